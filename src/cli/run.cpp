// culprit run
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/error.h"
#include "base/format.h"
#include "cli/fellow_ranks.h"
#include "cli/injected.h"
#include "cli/output.h"
#include "cli/run_report.h"
#include "collect/process/supervisor.h"
#include "evidence/names.h"

namespace culprit {
namespace {

void print_attach_command(const Activity& activity) {
  const int pid = activity.process.identity.pid;
  print_error(
      strfmt("process {} is stopped at the bad call. Attach with `cuda-gdb -p {}`, or go on with `kill -CONT {}`", pid,
             pid, pid));
}

void print_status(const Activity& activity) {
  const Process& process = activity.process;
  print_error(strfmt("process {} after {}:", process.identity.pid, count_of(activity.driver_calls, "driver call")));
  for (const Thread& thread : process.threads) {
    const Frame* frame = user_frame(thread.stack);
    const std::string place =
        frame != nullptr ? strfmt(", from {} {}:{}", bare_name(frame->function), frame->file, frame->line) : "";
    print_error(thread.call_in_flight.empty()
                    ? strfmt("  thread {} is outside CUDA; its last call was {}", thread.number,
                             thread.last_calls.empty() ? "none" : thread.last_calls.back())
                    : strfmt("  thread {} is inside {}{}", thread.number, thread.call_in_flight, place));
  }
}

Supervision supervision_for(const RunOptions& options, const OutputOptions& output, RunReport& report) {
  const bool stops = options.on_error == "stop";
  Supervision supervision{.command = options.command,
                          .preloads = {injected_library("libculprit_layer.so")},
                          .trace = !options.no_ptrace,
                          .quarantine = options.quarantine,
                          .stop_at_crash = stops};
  if (options.guard_heap) {
    supervision.preloads.push_back(injected_library("libculprit_guard.so"));
    supervision.environment.push_back(strfmt("CULPRIT_GUARD_BUDGET={}", options.guard_heap_mib));
  }
  if (options.on_error != "continue") {
    supervision.on_incident = [&, stops](Activity activity) {
      activity.calls.erase(activity.calls.begin(), activity.calls.end() - (activity.calls.empty() ? 0 : 1));
      const Report now = report.of(activity);
      if (!has_error(now.findings)) return journal::Verdict::Continue;
      if (!stops) return journal::Verdict::Abort;
      print_report(output, now, STDERR_FILENO);
      print_attach_command(activity);
      return journal::Verdict::Stop;
    };
  }
  if (stops) {
    supervision.on_crash = [&](const Activity& activity) {
      print_report(output, report.of(activity), STDERR_FILENO);
      print_attach_command(activity);
    };
  }
  supervision.on_end = [&](const Activity& activity, bool is_program) { report.add(activity, is_program); };
  supervision.on_status = print_status;
  supervision.on_notice = print_error;
  return supervision;
}

// Reports reach the folder before the launcher can act. A process's report at its end replaces its earlier ones.
void save_early(Supervision& supervision, const OutputOptions& output, RunReport& report, FellowRanks& ranks,
                size_t& printed) {
  supervision.warnings_fd = ranks.warnings_fd();
  supervision.on_warning = [&](Activity activity, std::optional<int> signal) {
    activity.process.identity.signal = signal;
    if (!activity.process.crash) report.save(report.of(activity));
  };
  if (supervision.stop_at_crash) return;
  supervision.on_crash = [&](const Activity& activity) {
    const Report crash = report.of(activity);
    report.save(crash);
    if (!ranks.exist() || crash.findings.empty()) return;
    print_report(output, crash, STDERR_FILENO);
    printed += crash.findings.size();
    ranks.warn();
  };
}

// The program has written its own core, which a second would replace.
void die_by(int signal) {
  prctl(PR_SET_DUMPABLE, 0);
  const rlimit none{};
  setrlimit(RLIMIT_CORE, &none);
  std::signal(signal, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  raise(signal);
}

}  // namespace

int run_command(const RunOptions& options, const OutputOptions& output) {
  constexpr int kSignalBase = 128;
  RunReport run(output, options.report_dir);
  FellowRanks ranks(options.report_dir);
  size_t printed = 0;  // findings
  Supervision supervision = supervision_for(options, output, run);
  if (!options.report_dir.empty()) save_early(supervision, output, run, ranks, printed);
  const Ending ending = supervise(supervision);
  if (ending.exec_error != 0) {
    print_error(system_failure("cannot run " + options.command.front(), ending.exec_error).what());
    return WEXITSTATUS(ending.status);
  }
  const Report report = run.finish(ending.gaps);
  write_report_files(output, report);
  // In a job, a thousand clean ranks would drown the one that matters.
  const bool has_news = !report.findings.empty() && report.findings.front().severity != Severity::Note;
  const bool is_told = printed > 0 && printed >= report.findings.size();
  if (!is_told && (has_news || !run.is_saving() || output.verbose)) print_report(output, report, STDERR_FILENO);
  if (WIFSIGNALED(ending.status)) {
    if (WTERMSIG(ending.status) == SIGTERM && run.is_saving()) ranks.wait();
    die_by(WTERMSIG(ending.status));
    return kSignalBase + WTERMSIG(ending.status);
  }
  const int status = WEXITSTATUS(ending.status);
  return status == 0 && has_error(report.findings) ? options.error_exitcode : status;
}

}  // namespace culprit
