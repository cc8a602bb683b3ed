#include <algorithm>

#include "base/pattern.h"
#include "causes/common/blame.h"
#include "causes/common/call_findings.h"
#include "causes/common/error_codes.h"
#include "causes/ignored_error/reasons.h"
#include "causes/ignored_error/rules.h"
#include "evidence/gpu_work.h"

namespace culprit::ignored_error {
namespace {

bool is_rejected_work(const Call& call) {
  const api::ErrorKind kind = api::error_kind(call.error);
  return call.rejection && call.function->works && call.at.phase != Phase::Exit &&
         (kind == api::ErrorKind::Argument || kind == api::ErrorKind::OutOfMemory);
}

bool has_null_pointer(const Call& call) {
  return call.rejection && std::ranges::count(call.rejection->pointers, 0, &RejectedPointer::address) > 0;
}

bool met_illegal_address(const Call& call) {
  constexpr int kIllegalAddress = 700;
  return call.function->in_driver && call.error == kIllegalAddress;
}

// Whether the work may have been given what a failed allocation has left. Of several launches from one place, only the
// first one's arguments are known.
bool may_have_unset_pointer(const Work& work) {
  if (work.kind != Work::Kind::Kernel) return work.kind == Work::Kind::Graph;
  return work.count > 1 || work.arguments.empty() || std::ranges::any_of(work.arguments, [](const WorkArgument& given) {
           return given.size >= 8 && !given.memory;
         });
}

bool may_have_run_with_unset_pointer(const Activity& activity) {
  if (!activity.gpu || !activity.gpu->complete || activity.gpu->queues.empty()) return true;
  return std::ranges::any_of(activity.gpu->queues, [](const StreamQueue& queue) {
    return std::ranges::any_of(std::span(queue.work).first(queue.reachable), may_have_unset_pointer);
  });
}

bool has_later(const Activity& activity, const Call& call, bool (*is_wanted)(const Call&)) {
  return std::ranges::any_of(activity.calls,
                             [&](const Call& other) { return other.at.time > call.at.time && is_wanted(other); });
}

// cuda.bindings and ctypes hand an error to Python as a value, where every other binding raises it. Null unless the
// user's own Python code made the call through one of them.
const Frame* python_line_given_result(const Stack& stack) {
  static const Pattern kReturnsErrors("/cuda/bindings/|/cuda/(cuda|cudart)\\.|/_ctypes\\.|/libffi");
  const auto line = std::ranges::find_if(stack, &Frame::python);
  const auto is_binding = [](const Frame& frame) { return kReturnsErrors.occurs_in(frame.module); };
  if (line == stack.end() || std::none_of(stack.begin(), line, is_binding)) return nullptr;
  const std::vector<Origin> origins = origins_of(stack);
  const auto index = line - stack.begin();
  // A library that was called through ctypes may have dealt with the error itself.
  const auto caller = std::ranges::find_if(origins, [](Origin origin) { return origin != Origin::Runtime; });
  return origins[index] == Origin::User && is_binding(stack[caller - origins.begin()]) ? &*line : nullptr;
}

// `f(...)` or `_, value = f(...)`, where `f` is no helper around the CUDA call.
bool seems_to_discard(const Frame& line) {
  static const Pattern kStatement(R"(^\s*(\(?_\s*,[\w\s,.()]*=\s*)?[\w.]+\()");
  static const Pattern kWrapped(R"(\(.*\bcu(da)?[A-Z]\w*\()");
  return kStatement.occurs_in(line.source) && !kWrapped.occurs_in(line.source);
}

// Empty if the program may have dealt with the error.
std::optional<Certainty> ignored_in_python(const Activity& activity, const Call& call) {
  const Frame* line = python_line_given_result(call.at.stack);
  const bool is_ignored =
      line != nullptr && call.outcome == Call::Outcome::Failed && failed_after(activity, call) &&
      (seems_to_discard(*line) || (call.rejection->requested && has_later(activity, call, has_null_pointer)));
  return is_ignored ? std::optional(Certainty::Likely) : std::nullopt;
}

std::optional<Certainty> ignored_in_native_code(const Activity& activity, const Call& call) {
  const Rejection& rejection = *call.rejection;
  const std::vector<Origin> origins = origins_of(call.at.stack);
  // A library tries what may fail, and has its own answers.
  if (!rejection.discarded || rejection.check_is_next || std::ranges::count(origins, Origin::Library) > 0)
    return std::nullopt;
  const bool is_retried = call.outcome == Call::Outcome::Retried;
  // No work is lost, so all that matters is the error that the runtime keeps for its next check.
  if (launches_nothing(rejection))
    return rejection.in_runtime && failed_after(activity, call) ? std::optional(Certainty::Likely) : std::nullopt;
  // A program can also tell by the pointer, and fall back on other memory.
  if (rejection.requested) {
    if (is_retried || *rejection.requested == 0) return std::nullopt;
    if (has_later(activity, call, has_null_pointer)) return Certainty::Proven;
    if (has_later(activity, call, met_illegal_address))
      return may_have_run_with_unset_pointer(activity) ? std::optional(Certainty::Likely) : std::nullopt;
    return failed_after(activity, call) ? std::optional(Certainty::Likely) : std::nullopt;
  }
  if (is_retried) return failed_after(activity, call) ? std::optional(Certainty::Likely) : std::nullopt;
  if (call.result_ignored) return Certainty::Proven;
  if (!failed_by_itself(activity)) return std::nullopt;
  return failed_after(activity, call) ? Certainty::Proven : Certainty::Likely;
}

std::optional<Certainty> is_ignored(const Activity& activity, const Call& call) {
  if (!is_rejected_work(call)) return std::nullopt;
  return caller_of(call).party == Caller::Party::User && !call.at.stack.empty() && call.rejection->discarded
             ? ignored_in_native_code(activity, call)
             : ignored_in_python(activity, call);
}

bool follows_ignored_allocation(const Activity& activity, const Call& call) {
  return has_null_pointer(call) && std::ranges::any_of(activity.calls, [&](const Call& other) {
           return other.at.time < call.at.time && other.function->creates && is_ignored(activity, other);
         });
}

std::string work_of(const Call& call) {
  if (call.function->launches()) return call.kernel.empty() ? "the launch" : "the launch of " + call.kernel;
  if (call.rejection->requested) return "the allocation";
  return call.function->name.starts_with("cuMemset") ? "the memset" : "the copy";
}

Finding rejection_finding(const Call& call, Certainty certainty, const std::optional<Reason>& reason) {
  Finding finding = finding_at(call, Cause::IgnoredError, certainty,
                               strfmt("{} was rejected: {}", work_of(call),
                                      reason ? reason->problem : std::string(api::error_info(call.error).meaning)),
                               reason ? reason->fix : "Compare each argument of this call with its documentation.");
  if (call.outcome == Call::Outcome::Retried)
    finding.evidence.push_back(strfmt("{} returned error {}.", call.at.function, call.error));
  if (reason && reason->memory != nullptr) add_life(finding, *reason->memory, call.at.time);
  return finding;
}

}  // namespace

MaybeFinding in_call(const Activity& activity, const Call& call) {
  const std::optional<Certainty> certainty = is_ignored(activity, call);
  if (!certainty || follows_ignored_allocation(activity, call)) return std::nullopt;
  const Rejection& rejection = *call.rejection;
  Finding finding = rejection_finding(call, *certainty, reason_for(call));
  const char* check = call.function->launches() && rejection.in_runtime ? "Call cudaGetLastError right after the launch"
                                                                        : "Check what this call returns";
  finding.fix += strfmt(" {}, and stop on an error.", check);
  if (rejection.may_check_unseen) finding.unseen.emplace_back("whether the next call, through a pointer, is a check");
  if (*certainty != Certainty::Proven || rejection.may_check_unseen)
    finding.next_step = strfmt("{}: the program should then fail at this line.", check);
  finding.evidence.emplace_back(
      launches_nothing(rejection)
          ? "The program did not look at the result, so the runtime kept the error for a later check."
          : "The program did not look at the result, and went on without the work being done.");
  if (!rejection.check.empty()) {
    finding.sites.push_back({.role = Site::Role::Related,
                             .label = "a later check gets this error, although the call before it is sound",
                             .stack = rejection.check});
  }
  return finding;
}

MaybeFinding in_last_call(const Activity& activity, const Call& call) {
  if (!is_rejected_work(call) || !may_have_ended_process(activity, call)) return std::nullopt;
  if (call.error == api::kOutOfMemory && !is_negative(call.rejection->requested.value_or(0))) return std::nullopt;
  const std::optional<Reason> reason = reason_for(call);
  if (!reason) return std::nullopt;
  Finding finding = rejection_finding(call, Certainty::Likely, reason);
  finding.evidence.emplace_back("The process failed soon after, and its thread gave the GPU no more work.");
  finding.next_step = "See whether the program's own last message is about this call.";
  return finding;
}

}  // namespace culprit::ignored_error
