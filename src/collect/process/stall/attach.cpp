#include "collect/process/stall/attach.h"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <thread>

#include "base/error.h"
#include "base/file.h"
#include "base/format.h"
#include "collect/process/clock.h"
#include "collect/process/identity.h"
#include "collect/process/interrupted_calls.h"
#include "collect/process/proc.h"
#include "collect/process/ptrace.h"
#include "collect/process/stall/rank_numbers.h"
#include "collect/process/stall/stall_watch.h"

namespace culprit {
namespace {

long leading_number(const std::string& text) { return std::strtol(text.c_str(), nullptr, 10); }

std::string advice_on_refusal(int pid) {
  constexpr std::string_view kScope = "/proc/sys/kernel/yama/ptrace_scope";
  const long scope = leading_number(read_file_if_readable(std::string(kScope)).value_or("0"));
  const long owner = leading_number(status_field(pid, "Uid"));
  if (scope >= 3) return strfmt("{} is 3, which forbids all tracing until the machine restarts", kScope);
  if (geteuid() != 0 && owner != geteuid())
    return strfmt("it belongs to the user with id {}. Run culprit as that user, or with sudo", owner);
  if (geteuid() != 0 && scope > 0) {
    return strfmt(
        "{} is {}. Run culprit with sudo, or allow it with `sudo sysctl kernel.yama.ptrace_scope=0`, or start the job "
        "with `culprit run`",
        kScope, scope);
  }
  return "culprit needs the capability SYS_PTRACE. Run it with sudo; start a container with `--cap-add SYS_PTRACE`";
}

void let_go(int tid, int status) {
  if (!WIFSTOPPED(status)) return;
  const bool is_signal = status >> 16 == 0;
  if (!is_signal && WSTOPSIG(status) == SIGTRAP) restart_interrupted_call(tid);
  detach(tid, is_signal ? WSTOPSIG(status) : 0);
}

// Those that stopped only after culprit had given up waiting.
void let_go_of_late_threads() {
  int status = 0;
  for (int tid = 0; (tid = waitpid(-1, &status, __WALL | WNOHANG)) > 0;) let_go(tid, status);
}

struct AttachedProcess {
  explicit AttachedProcess(int id) : pid(id), sampler(id) {}

  void pause(int tid, const std::function<void()>& while_stopped) {
    if (ptrace(PTRACE_SEIZE, tid, nullptr, nullptr) != 0) {
      is_refused = is_refused || (errno == EPERM && tracer_of(tid) != getpid() &&
                                  status_field(tid, "State").find_first_of("RStT") == 0);
      return;
    }
    interrupt(tid);
    if (const std::optional<int> status = wait_for_stop(tid)) {
      if (WIFSTOPPED(*status)) while_stopped();
      let_go(tid, *status);
    }
  }

  std::string gap() const {
    const int tracer = tracer_of(pid);
    return strfmt("The threads of process {} could not be stopped, so the stacks of those that run are missing: {}.",
                  pid,
                  tracer != 0 ? strfmt("process {} traces it. Detach that first", tracer) : advice_on_refusal(pid));
  }

  int pid;
  ThreadSampler sampler;
  Identity identity;
  bool is_refused = false;
};

}  // namespace

int running_process_of(int id) {
  const int pid = process_of_thread(id);
  if (pid == 0) throw Error(strfmt("there is no process {}", id));
  if (pid == getpid()) throw Error(strfmt("process {} is this culprit itself", pid));
  if (!is_process_alive(pid)) throw Error(strfmt("process {} has ended", pid));
  return pid;
}

void check_attachable(int pid) {
  // The kernel makes the same check for this file as for ptrace.
  const ScopedFd memory(open(strfmt("/proc/{}/mem", pid).c_str(), O_RDONLY | O_CLOEXEC));
  if (!memory && (errno == EACCES || errno == EPERM))
    throw Error(strfmt("may not look into process {}: {}", pid, advice_on_refusal(pid)));
}

std::vector<Activity> observe(std::span<const int> pids, double seconds) {
  std::vector<AttachedProcess> processes(pids.begin(), pids.end());
  for (AttachedProcess& process : processes) read_identity(process.pid, process.identity);
  const auto start = std::chrono::steady_clock::now();
  double now = 0;
  for (int round = 0; round < kSnapshotSamples; ++round) {
    if (round > 0) std::this_thread::sleep_for(std::chrono::duration<double>(seconds / (kSnapshotSamples - 1)));
    now = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    for (AttachedProcess& process : processes) {
      process.sampler.sample(now, [&](int tid, const auto& while_stopped) { process.pause(tid, while_stopped); });
      let_go_of_late_threads();
    }
  }
  std::vector<Activity> activities;
  Symbolizer symbolizer;
  for (const AttachedProcess& process : processes) {
    Activity& activity = activities.emplace_back();
    activity.process.identity = process.identity;
    activity.process.identity.pid = process.pid;
    activity.process.modules.assign(process.sampler.modules().begin(), process.sampler.modules().end());
    if (process.is_refused) activity.gaps.push_back(process.gap());
    if (!is_process_alive(process.pid)) {
      activity.gaps.push_back(strfmt("Process {} ended during the snapshot.", process.pid));
      continue;
    }
    activity.stall = std::make_shared<Stall>(Stall{.occasion = Stall::Occasion::Snapshot,
                                                   .timeout = kDefaultHangTimeout,
                                                   .shortest = seconds * kShareOfSnapshot,
                                                   .covers_host = true,
                                                   .seconds = now,
                                                   .time = wall_time(),
                                                   .stopped = is_process_stopped(process.pid),
                                                   .alone = processes.size() == 1,
                                                   .threads = process.sampler.describe(symbolizer, activity.process)});
  }
  RankNumbers().correct(activities);
  return activities;
}

}  // namespace culprit
