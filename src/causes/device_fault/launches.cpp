// The finding about a kernel that failed in a watched process.
#include <algorithm>
#include <csignal>

#include "api/errors.h"
#include "causes/common/call_findings.h"
#include "causes/device_fault/asserts.h"
#include "causes/device_fault/dumps.h"
#include "causes/device_fault/kernel_names.h"
#include "causes/device_fault/rules.h"
#include "causes/device_fault/suspects.h"

namespace culprit::device_fault {
namespace {

// As many as the text report lists.
constexpr size_t kListedCandidates = 12;

const Call* first_call_to_meet_fault(const Activity& activity) {
  const auto call = std::ranges::find_if(
      activity.calls, [](const Call& c) { return c.function->in_driver && api::is_device_fault(c.error); });
  return call != activity.calls.end() ? &*call : nullptr;
}

std::string work_name(const Work& work) {
  if (!work.name.empty()) return readable_name(work.name);
  if (work.kind == Work::Kind::Copy) return "a copy";
  if (work.kind == Work::Kind::Memset) return "a memset";
  return work.kind == Work::Kind::Graph ? "a graph" : "a kernel";
}

// "64" or "(8, 8, 1)", as a launch is written.
std::string size_text(const std::vector<uint32_t>& size) {
  return size[1] == 1 && size[2] == 1 ? std::to_string(size[0]) : strfmt("({}, {}, {})", size[0], size[1], size[2]);
}

std::string launch_text(const Work& work) {
  const bool has_sizes = work.grid.size() == 3 && work.block.size() == 3 && !work.name.empty();
  std::string text = work_name(work);
  if (has_sizes) text += strfmt("<<<{}, {}>>>", size_text(work.grid), size_text(work.block));
  return text + (work.graph_launch ? " was captured" : " was launched");
}

// One failure, and the launches that may be behind it.
class Investigation {
 public:
  Investigation(const Activity& activity, const Knowledge& knowledge)
      : activity_(activity),
        knowledge_(knowledge),
        detail_(activity.fault_detail ? *activity.fault_detail : kNoDetail),
        call_(first_call_to_meet_fault(activity)),
        kind_(kind_of_failure(call_ != nullptr ? call_->error : 0, detail_)) {
    if (!has_failure() || is_hardware()) return;
    const KnownAssert* known = has_assert() ? known_assert(knowledge, *detail_.failed_assert, {}) : nullptr;
    const bool is_launch = call_ != nullptr && call_->function->launches();
    if (activity.gpu && !(is_launch && detail_.launches_block)) {
      suspects_ = suspects_in(*activity.gpu, {detail_, kind_, known != nullptr ? known->kernels : std::nullopt,
                                              call_ != nullptr ? call_->at.device : std::nullopt});
    }
    // A launch that waits for its kernel returns the error itself.
    if (!is_launch || !detail_.launches_block) return;
    own_launch_ = {
        .kind = call_->kernel.empty() ? Work::Kind::Graph : Work::Kind::Kernel, .name = call_->kernel, .at = call_->at};
    suspects_ = {{location_of(call_->at.stack), {&own_launch_}}};
  }
  Investigation(const Investigation&) = delete;

  bool has_failure() const { return call_ != nullptr || has_dump() || detail_.failed_assert; }
  const Call* call() const { return call_; }
  const std::vector<Suspect>& suspects() const { return suspects_; }

  Finding finding() const {
    Finding finding = call_ != nullptr ? finding_at(*call_, Cause::DeviceFault, Certainty::Proven, "", "")
                                       : Finding{.cause = Cause::DeviceFault, .certainty = Certainty::Proven};
    if (is_hardware()) return blame_hardware(std::move(finding));
    finding.evidence.clear();
    const std::string kernel = kernel_name();
    const FailureWords words = words_for(kind_);
    finding.message = strfmt("{} {} on the GPU", kernel.empty() ? "a kernel" : "kernel " + kernel, deed());
    finding.fix = words.fix;
    if (!kernel.empty()) finding.kernel = Kernel{kernel};
    is_exact() ? add_launch(finding) : add_candidates(finding);
    if (has_assert()) add_assert(finding, *detail_.failed_assert, known_assert_of_suspects());
    if (has_dump()) add_dump(finding, *detail_.dump);
    if (is_exact() && has_one_launch() && !has_assert()) add_arguments(finding, suspects_[0].work());
    add_bad_argument(finding);
    add_ending(finding);
    add_doubts(finding);
    return finding;
  }

 private:
  static inline const FaultDetail kNoDetail;

  bool has_dump() const { return detail_.dump && detail_.dump->shows_failure(); }
  bool has_assert() const { return kind_ == FailureKind::Assert && detail_.failed_assert; }
  bool is_hardware() const { return call_ != nullptr && api::error_kind(call_->error) == api::ErrorKind::Hardware; }
  bool is_exact() const { return suspects_.size() == 1; }
  bool has_one_launch() const { return suspects_[0].launches.size() == 1 && suspects_[0].work().count == 1; }

  std::string_view deed() const {
    constexpr std::string_view kSubject = "a kernel ";
    if (kind_ != FailureKind::Other || call_ == nullptr) return words_for(kind_).deed;
    return api::error_info(call_->error).meaning.substr(kSubject.size());
  }

  // Empty unless the dump names it, or all suspects agree.
  std::string kernel_name() const {
    if (has_dump() && !detail_.dump->kernel.empty()) return readable_name(detail_.dump->kernel);
    if (suspects_.empty()) return {};
    const std::string name = readable_name(suspects_[0].work().name);
    const bool is_shared = std::ranges::all_of(suspects_, [&](const Suspect& suspect) {
      return std::ranges::all_of(suspect.launches, [&](const Work* work) { return readable_name(work->name) == name; });
    });
    return is_shared ? name : "";
  }

  // The launch's stack may tell more than the text does, if all suspects agree.
  const KnownAssert* known_assert_of_suspects() const {
    const auto known_for = [&](const Stack& launch) {
      return known_assert(knowledge_, *detail_.failed_assert, launch);
    };
    const KnownAssert* known = known_for(suspects_.empty() ? Stack() : suspects_[0].work().at.stack);
    const auto agrees = [&](const Suspect& suspect) { return known_for(suspect.work().at.stack) == known; };
    return std::ranges::all_of(suspects_, agrees) ? known : known_for({});
  }

  Finding blame_hardware(Finding finding) const {
    finding.message = api::error_info(call_->error).meaning;
    finding.fix = "Reset the GPU or restart the machine. If it happens again, have the GPU checked.";
    finding.next_step = "`culprit doctor` reads the kernel's log, which says what failed.";
    return finding;
  }

  void add_launch(Finding& finding) const {
    const Suspect& suspect = suspects_[0];
    const Work& work = suspect.work();
    if (&work == &own_launch_) {
      finding.evidence.emplace_back("With CUDA_LAUNCH_BLOCKING=1, a launch returns its own kernel's error.");
      return;
    }
    const bool is_known_launch = suspect.launches.size() == 1 || finding.kernel;
    const std::string launch = is_known_launch ? launch_text(work) : "one of several kernels launched";
    std::vector<Site> sites = {work.graph_launch ? site_of(Site::Role::Use, launch, work.at)
                                                 : site_on_stream(Site::Role::Use, launch, work.stream, work.at)};
    if (work.graph_launch)
      sites.push_back(site_on_stream(Site::Role::Related, "its graph was launched", work.stream, *work.graph_launch));
    for (Site& surfaced : finding.sites) {
      const bool is_counted = has_one_launch() && work.later_launches > 0;
      surfaced.role = Site::Role::Related;
      surfaced.action = "the error surfaced";
      surfaced.label =
          strfmt("the error surfaced {}in {}",
                 is_counted ? count_of(work.later_launches, "launch", "launches") + " later, " : "", surfaced.label);
      sites.push_back(std::move(surfaced));
    }
    finding.sites = std::move(sites);
  }

  void add_candidates(Finding& finding) const {
    for (Site& surfaced : finding.sites) surfaced.label = "the error surfaced in " + surfaced.label;
    for (const Suspect& suspect : suspects_)
      finding.candidates.push_back({work_name(suspect.work()), suspect.location});
    if (call_ != nullptr)
      finding.evidence.emplace_back(
          "Kernels run behind the program, so this call only met the error of an earlier launch.");
  }

  // The kernel may never have used the argument, so this makes a reason likely, and no more.
  void add_bad_argument(Finding& finding) const {
    const std::optional<BadArgument> bad =
        suspects_.empty() ? std::nullopt : bad_argument_of(suspects_[0].work(), kind_);
    if (!bad) return;
    const Work& work = suspects_[0].work();
    finding.evidence.push_back(describe(work, *bad));
    if (bad->kind != BadArgument::Kind::Freed) return;
    const Object& memory = *work.arguments[bad->index].memory;
    const std::string freed_at = memory.end->moment ? line_of(memory.end->moment->stack) : "";
    finding.message = is_exact() ? strfmt("{}{} was given memory that had been freed",
                                          work.name.empty() ? "" : "kernel ", work_name(work))
                                 : "a kernel accessed an illegal address, probably of memory that had been freed";
    finding.fix = strfmt("Free the buffer{} only after its last use, or give the launch the buffer that replaced it.",
                         freed_at.empty() ? "" : strfmt(" (at {})", freed_at));
    finding.unseen.emplace_back("the address that the kernel accessed");
    add_life(finding, memory, work.graph_launch.value_or(work.at).time);
  }

  void add_ending(Finding& finding) const {
    const std::optional<Crash>& crash = activity_.process.crash;
    if (call_ != nullptr) {
      finding.evidence.push_back(
          strfmt("{} returned error {}, as every later call does.", call_->at.function, call_->error));
    } else if (crash && crash->signal == SIGABRT && detail_.dump) {
      finding.evidence.emplace_back("The driver wrote a GPU core dump, and then ended the process with SIGABRT.");
    } else if (!crash) {
      finding.evidence.emplace_back("No call returned the error to the program.");
    }
  }

  void add_doubts(Finding& finding) const {
    const bool is_own = is_exact() && &suspects_[0].work() == &own_launch_;
    if (suspects_.empty()) {
      finding.unseen.emplace_back("the launch");
    } else if (!is_own && !activity_.gpu->complete) {
      finding.unseen.emplace_back("some of the launches");
    } else if (suspects_.size() > kListedCandidates) {
      finding.unseen.emplace_back("which of the launches failed");
    } else if (std::ranges::any_of(suspects_, [](const Suspect& s) { return !s.location; })) {
      finding.unseen.emplace_back("the program's own line of a launch");
    }
    const bool has_device_line = finding.kernel && finding.kernel->location;
    if (is_exact() && has_device_line && finding.unseen.empty()) return;
    if (!detail_.locating && !(is_exact() && has_device_line)) {
      finding.next_step =
          strfmt("`culprit run --locate-faults -- {}` gives {}.", command_of(activity_),
                 is_exact() ? "the line inside the kernel" : "the exact launch and the line inside the kernel");
    } else {
      finding.next_step = strfmt("`compute-sanitizer --tool memcheck {}` gives the address that the kernel accessed.",
                                 command_of(activity_));
    }
  }

  const Activity& activity_;
  const Knowledge& knowledge_;
  const FaultDetail& detail_;
  const Call* call_;
  FailureKind kind_;
  Work own_launch_;
  std::vector<Suspect> suspects_;
};

bool takes_part_in(const Work& work, const Hazard& hazard) {
  const auto is_in_range = [&](const WorkArgument& argument) {
    return argument.value && hazard.range.contains(Address{*argument.value});
  };
  return work.at.time == hazard.earlier.at.time || work.at.time == hazard.later.at.time ||
         std::ranges::any_of(work.arguments, is_in_range);
}

}  // namespace

Hypotheses failed_kernel(const Evidence& evidence) {
  // To load the knowledge would be most of what a clean run costs at its end.
  const Activity* activity = evidence.activity;
  if (activity == nullptr || (!activity->fault_detail && first_call_to_meet_fault(*activity) == nullptr)) return {};
  const Investigation fault(*evidence.activity, knowledge_in(evidence));
  if (!fault.has_failure()) return {};
  // While the process runs, a call may yet meet the error.
  if (fault.call() == nullptr && !evidence.activity->ended && !evidence.activity->process.crash) return {};
  // After a dump the driver aborts the process, and no call returns the error.
  const std::optional<Crash>& crash = evidence.activity->process.crash;
  const bool is_abort = crash && crash->signal == SIGABRT && !crash->sender;
  const Subject subject = fault.call() != nullptr ? Subject::Call : is_abort ? Subject::Crash : Subject::Process;
  return {{fault.finding(), Basis::Observed, subject, fault.call()}};
}

const Hazard* race_behind_fault(const Activity& activity) {
  if (!activity.gpu || activity.gpu->hazards.empty()) return nullptr;
  const Investigation fault(activity, built_in_knowledge());
  for (const Hazard& hazard : activity.gpu->hazards) {
    // Wrong data seldom makes a kernel fault, so such a race counts only for the launch that is known to have failed.
    if (hazard.kind == Hazard::Kind::Overlap && fault.suspects().size() != 1) continue;
    for (const Suspect& suspect : fault.suspects()) {
      if (std::ranges::any_of(suspect.launches, [&](const Work* work) { return takes_part_in(*work, hazard); }))
        return &hazard;
    }
  }
  return nullptr;
}

}  // namespace culprit::device_fault
