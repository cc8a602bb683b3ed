// The report of one `culprit run`, and the files that hold it. They are brought up to date whenever it changes.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "cli/options.h"
#include "evidence/activity.h"
#include "findings/report.h"
#include "verdict/hangs.h"
#include "verdict/process_report.h"

namespace culprit {

class RunReport {
 public:
  // Creates the folder, if one is given. Throws Error if it or a report file cannot be written.
  RunReport(const OutputOptions& output, std::string folder);

  // The findings alone, with suppressions applied.
  Findings findings_of(const Activity& activity) const;

  // The report of a process that has not ended. It is saved, in place of any earlier one of that process.
  Report update(const Activity& activity);

  // The same for a process that has ended. `amend` may change its findings first.
  Report add(const Activity& activity, bool is_program, const std::function<void(Findings&)>& amend);

  // The whole run's report, which is saved for the last time.
  Report finish(const std::vector<std::string>& gaps, uint64_t unwatched_processes);

  // As `update`, for each process of a job that stalls.
  void update_stalled(std::span<const Activity> job);

  Report whole() const;
  const Report& ended() const { return ended_; }
  HangHistory& hangs() { return hangs_; }

  bool has_files() const { return !folder_.empty() || !report_paths_.empty(); }

  // Whether there is a report folder, and it has taken every report so far.
  bool is_saving() const { return !folder_.empty() && !folder_failed_; }

 private:
  Report report_for(const Activity& activity, bool is_program);
  void save_in_folder(const Report& report);
  void save_files_so_far();
  void save_blamed_workers(const Report& whole);

  const OutputOptions& output_;
  std::string folder_;
  std::vector<std::string> report_paths_;
  OutputOptions early_output_;  // the files that are written before the end
  Report ended_;
  HangHistory hangs_;
  std::map<int, Report> running_;
  std::map<int, std::string> saved_names_;       // of running processes
  std::map<int, std::optional<SetUp>> set_ups_;  // of processes that are dying
  std::map<int, Report> refused_workers_;        // whose notes the end of the run may turn into errors
  bool folder_failed_ = false;
};

}  // namespace culprit
