#include "cli/run_report.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/file.h"
#include "base/format.h"
#include "cli/output.h"
#include "cli/surroundings.h"
#include "collect/stack/symbolizer.h"
#include "render/json.h"
#include "verdict/forked_worker.h"

namespace culprit {
namespace {

void add_new(std::vector<std::string>& gaps, const std::vector<std::string>& more) {
  constexpr size_t kMostGaps = 100;
  for (const std::string& gap : more) {
    if (gaps.size() < kMostGaps && std::ranges::find(gaps, gap) == gaps.end()) gaps.push_back(gap);
  }
}

void add_process(Report& whole, Report report, bool is_listed) {
  whole.suppressed += report.suppressed;
  whole.coverage.driver_calls += report.coverage.driver_calls;
  whole.coverage.processes += report.coverage.processes;
  whole.coverage.unchecked_processes += report.coverage.unchecked_processes;
  add_new(whole.coverage.gaps, report.coverage.gaps);
  if (is_listed) whole.processes.push_back(std::move(report.processes.front()));
  append(whole.findings, std::move(report.findings));
}

}  // namespace

RunReport::RunReport(const OutputOptions& output, std::string folder)
    : output_(output),
      folder_(std::move(folder)),
      report_paths_(report_paths(output)),
      early_output_(only_replaceable_files(output)) {
  if (!folder_.empty()) {
    std::error_code failure;
    std::filesystem::create_directories(folder_, failure);
    if (failure) throw system_failure("cannot write " + folder_, failure.value());
    check_writable(folder_ + "/report");
  }
  for (const std::string& path : report_paths_) check_writable(path);
}

Findings RunReport::findings_of(const Activity& activity) const {
  Report report = report_of(activity, std::nullopt);
  apply_suppressions(output_, report);
  return std::move(report.findings);
}

Report RunReport::report_for(const Activity& activity, bool is_program) {
  const int pid = activity.process.identity.pid;
  if (needs_set_up(activity, is_program) && !set_ups_.contains(pid)) set_ups_[pid] = read_set_up(activity);
  const auto set_up = set_ups_.find(pid);
  Report report = report_of(activity, set_up != set_ups_.end() ? set_up->second : std::nullopt);
  hangs_.amend(report, activity);
  add_new(report.coverage.gaps, activity.gaps);
  report.coverage.unchecked_processes = activity.missed_calls ? 1 : 0;
  if (!report.findings.empty()) {
    Symbolizer files;
    for (Module& library : report.processes.front().libraries) library.build_id = files.build_id(library);
  }
  apply_suppressions(output_, report);
  return report;
}

void RunReport::save_in_folder(const Report& report) {
  if (folder_.empty()) return;
  const Identity& identity = report.processes.front().identity;
  // Several machines may share the folder, and a pid may come round again.
  const std::string name = strfmt("{}{}.{}.{:.0f}.json", identity.rank ? strfmt("rank{}.", *identity.rank) : "",
                                  base_name(identity.host), identity.pid, identity.start_time * 1000);
  try {
    std::error_code reported_below;
    std::filesystem::create_directories(folder_, reported_below);
    write_file_atomically(folder_ + "/" + name, render_json(report));
    // Its rank may have been corrected since.
    const std::string before = std::exchange(saved_names_[identity.pid], name);
    if (!before.empty() && before != name) std::filesystem::remove(folder_ + "/" + before, reported_below);
  } catch (const Error& error) {
    if (!std::exchange(folder_failed_, true)) print_error(error.what());
  }
}

Report RunReport::whole() const {
  Report whole = ended_;
  for (const auto& [pid, report] : running_) add_process(whole, report, true);
  compare_ranks(whole);
  apply_suppressions(output_, whole);
  merge_repeats(whole.findings);
  return whole;
}

void RunReport::save_files_so_far() {
  if (report_paths(early_output_).empty()) return;
  Report report = whole();
  report.coverage.gaps.emplace_back("This report was written before the program ended, and shows nothing later.");
  // A full disk is named once, and tried again at the end.
  if (!write_report_files(early_output_, report)) early_output_ = {};
}

Report RunReport::update(const Activity& activity) {
  const Report& report = running_[activity.process.identity.pid] = report_for(activity, false);
  save_in_folder(report);
  save_files_so_far();
  return report;
}

void RunReport::update_stalled(std::span<const Activity> job) {
  for (const Activity& activity : job) {
    Report report = report_for(activity, false);
    const ProcessSummary& process = report.processes.front();
    const bool is_bystander = !activity.journalled && report.findings.empty() && !process.identity.rank &&
                              !(process.stall && process.stall->communicates);
    if (is_bystander && !running_.contains(process.identity.pid)) continue;
    save_in_folder(report);
    running_[activity.process.identity.pid] = std::move(report);
  }
  save_files_so_far();
}

Report RunReport::add(const Activity& activity, bool is_program, const std::function<void(Findings&)>& amend) {
  constexpr size_t kMostQuietProcesses = 64;
  Report report = report_for(activity, is_program);
  amend(report.findings);
  set_ups_.erase(activity.process.identity.pid);
  hangs_.forget(activity.process.identity.pid);
  const bool was_saved = running_.erase(activity.process.identity.pid) > 0;
  // A launcher's failure would hide the rank's own.
  const bool is_bystander =
      !activity.journalled && report.findings.empty() && !was_saved && (!is_program || ended_.coverage.processes > 0);
  if (is_bystander) report.coverage.processes = 0;
  if (!is_bystander) save_in_folder(report);
  saved_names_.erase(activity.process.identity.pid);
  if (!folder_.empty() && std::ranges::any_of(report.findings, is_refused_worker))
    refused_workers_[activity.process.identity.pid] = report;
  add_process(ended_, report,
              !report.findings.empty() || is_program || (report.processes.front().stall && !is_bystander) ||
                  (!is_bystander && ended_.processes.size() < kMostQuietProcesses));
  const bool has_alarm = !report.findings.empty() && report.findings.front().severity != Severity::Note;
  if (!is_program && (has_alarm || was_saved)) save_files_so_far();
  return report;
}

// `triage` reads the workers' own files.
void RunReport::save_blamed_workers(const Report& whole) {
  for (const Finding& blamed : whole.findings) {
    const auto worker = refused_workers_.find(blamed.pid);
    if (worker == refused_workers_.end() || blamed.cause != Cause::ForkAfterInit || !is_error(blamed)) continue;
    Findings& own = worker->second.findings;
    std::erase_if(own, is_refused_worker);
    own.insert(own.begin(), blamed);
    save_in_folder(worker->second);
  }
}

Report RunReport::finish(const std::vector<std::string>& gaps, uint64_t unwatched_processes) {
  Report report = whole();
  blame_forked_workers(report);
  save_blamed_workers(report);
  report.coverage.unchecked_processes += unwatched_processes;
  add_new(report.coverage.gaps, gaps);
  if (report.coverage.driver_calls == 0)
    add_new(report.coverage.gaps, {"No call reached the CUDA driver, so none was checked."});
  write_report_files(output_, report);
  return report;
}

}  // namespace culprit
