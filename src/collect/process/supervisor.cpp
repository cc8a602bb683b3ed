#include "collect/process/supervisor.h"

#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "base/format.h"
#include "collect/process/exec_policy.h"
#include "collect/process/layer_socket.h"
#include "collect/process/news_schedule.h"
#include "collect/process/oom_kills.h"
#include "collect/process/proc.h"
#include "collect/process/program.h"
#include "collect/process/ptrace.h"
#include "collect/process/signal_relay.h"
#include "collect/process/stall/stall_watch.h"
#include "collect/process/target.h"
#include "collect/process/tracer.h"

namespace culprit {
namespace {

constexpr std::string_view kWithoutTracing =
    "CUDA calls were checked, but a crash gives no stack and no fault address.";

std::vector<std::string> environment_for(const Supervision& supervision, const LayerSocket& socket) {
  std::vector<std::string> preloads = supervision.preloads;
  // Last, so that the user's own libraries keep their place.
  if (const char* own = getenv("LD_PRELOAD"); own != nullptr && *own != '\0') preloads.insert(preloads.begin(), own);
  std::vector<std::string> environment = supervision.environment;
  environment.push_back("LD_PRELOAD=" + join(preloads, ":"));
  environment.push_back(socket.variable());
  return environment;
}

class Supervisor final : Tracer::Observer {
 public:
  explicit Supervisor(const Supervision& supervision)
      : supervision_(supervision),
        program_(supervision.command, environment_for(supervision, socket_), signals_, supervision.trace),
        relay_(program_.pid()),
        tracer_(program_.pid(), supervision.trace && program_.trace_error() == 0, relay_, *this) {
    if (!supervision.trace) {
      add_gap(strfmt("The program was not traced (--no-ptrace): {}", kWithoutTracing));
    } else if (program_.trace_error() != 0) {
      add_gap(strfmt("{}. {}", system_failure("ptrace was refused", program_.trace_error()).what(), kWithoutTracing));
    }
    target_of(program_.pid());
  }

  RunResult run() {
    while (!status_) {
      std::vector<pollfd> polled = {
          {signals_.fd(), POLLIN, 0}, {supervision_.warnings_fd, POLLIN, 0}, stalls_.polled()};
      socket_.add_to(polled);
      poll(polled.data(), polled.size(), stalls_.shorten_wait(read_timelines(news_.shorten_wait(relay_.act()))));
      take_signals();
      tracer_.take_events();
      if (polled[1].revents != 0) take_warnings();
      if (std::any_of(polled.begin() + 3, polled.end(), [](const pollfd& entry) { return entry.revents != 0; })) {
        socket_.serve([&](const journal::Request& request) { return answer(request); });
      }
      for (const int pid : news_.take_due()) judge(pid);
      if (!status_ && (polled[2].revents != 0 || stalls_.is_due())) watch_for_stalls(polled[2].revents != 0);
    }
    return conclude();
  }

 private:
  void add_gap(std::string gap) {
    constexpr size_t kMostGaps = 64;
    if (gaps_.size() < kMostGaps && std::ranges::find(gaps_, gap) == gaps_.end()) gaps_.push_back(std::move(gap));
  }

  Target& target_of(int pid) {
    const auto [entry, is_new] = targets_.try_emplace(pid, pid, symbolizer_, clock_);
    if (is_new) supervision_.on_start(pid);
    return entry->second;
  }

  // The one way to say that a running process has news. What it leads to is printed and saved before this returns,
  // unless there is a flood of it.
  void report_news(int pid, bool thread_waits = false) {
    if (news_.admit(pid)) judge(pid, thread_waits);
  }

  // Returns `wait`, in milliseconds, shortened to the time until they are to be read again.
  int read_timelines(int wait) {
    constexpr int kWhileBusy = 10;
    constexpr int kWhileIdle = 25;
    const auto now = std::chrono::steady_clock::now();
    if (now >= next_reading_) {
      int period = kWhileIdle;
      for (auto& [pid, target] : targets_) {
        if (target.gpu() == nullptr) continue;
        if (target.gpu()->catch_up()) period = kWhileBusy;
        if (target.gpu()->take_news()) report_news(pid);
      }
      next_reading_ = now + std::chrono::milliseconds(period);
    }
    if (journals_ == 0) return wait;
    const auto left = static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(next_reading_ - now).count());
    return wait < 0 ? left : std::min(wait, left);
  }

  void judge(int pid, bool thread_waits = false) {
    const auto target = targets_.find(pid);
    if (target == targets_.end() || target->second.has_crashed()) return;
    if (supervision_.on_news(target->second.activity(false, std::nullopt), thread_waits)) news_.postpone(pid);
  }

  void finish(int pid, std::optional<int> status, bool is_program = false) {
    const auto target = targets_.find(pid);
    if (target == targets_.end()) return;
    Activity activity = stalls_.last_activity(pid, true, status);
    oom_kills_.note_end(activity, is_program);
    targets_.erase(target);
    if (stalls_.forget(pid) || is_program || activity.journalled || activity.process.crash || !activity.gaps.empty()) {
      supervision_.on_end(activity, is_program);
    }
  }

  void take_signals() {
    for (signalfd_siginfo info{}; read(signals_.fd(), &info, sizeof info) == sizeof info;) {
      const auto signal = static_cast<int>(info.ssi_signo);
      if (signal == status_signal()) {
        show_status();
      } else if (signal == detach_signal()) {
        release_all();
      } else if (signal != SIGCHLD) {
        if (signal == SIGTERM) warn(signal);
        relay_.culprit_received(signal, info.ssi_code <= 0 ? static_cast<int>(info.ssi_pid) : 0);
      }
    }
  }

  void take_warnings() {
    std::array<char, 4096> ignored{};
    if (read(supervision_.warnings_fd, ignored.data(), ignored.size()) > 0 && !is_terminated_) warn(std::nullopt);
  }

  void warn(std::optional<int> signal) {
    is_terminated_ = signal.has_value();
    for (auto& [pid, target] : targets_) {
      // A stall that is in the report must not leave it, even for a moment.
      const bool has_saved_stall = stalls_.is_stalled(pid) && stalls_.was_reported(pid);
      if (target.journal_number() != 0 && !has_saved_stall)
        supervision_.on_warning(target.activity(false, std::nullopt), signal);
    }
    // Only then the stacks, whose symbols may take longer than the launcher allows.
    for (const auto& [pid, target] : targets_) {
      if (stalls_.is_stalled(pid)) supervision_.on_warning(stalls_.last_activity(pid, false, std::nullopt), signal);
    }
  }

  bool on_exec(int pid) override {
    finish(pid, std::nullopt);
    target_of(pid);
    const std::optional<Untraceable> reason = why_untraceable(pid);
    if (reason && reason->privileged) {
      repeat_exec(pid);
      ++unwatched_;
    }
    if (reason) add_gap(reason->gap);
    return !reason;
  }

  bool on_fault(int pid, int tid, const siginfo_t& info, const Registers& registers) override {
    target_of(pid).note_fault(tid, info, registers);
    if (!supervision_.stop_at_crash || has_signal_in(tid, "SigCgt", info.si_signo)) return false;
    target_of(pid).note_certain_crash(tid);
    return true;
  }

  bool on_thread_exit(int pid, int tid, int status) override {
    Target& target = target_of(pid);
    if (pid != program_.pid() && status == 0 && !target.has_anything_to_report(tid)) return false;
    if (!target.note_thread_end(tid, status)) return false;
    supervision_.on_crash(target.activity(false, std::nullopt));
    return true;
  }

  void on_left_stopped(int pid) override { supervision_.on_stop(target_of(pid).activity(false, std::nullopt)); }

  void on_end(int id, int status) override {
    if (id == program_.pid()) {
      status_ = status;
    } else {
      finish(id, status);
    }
  }

  void release_all() {
    tracer_.release_all();
    add_gap(strfmt("culprit was told to detach. From then on {}", kWithoutTracing));
    std::string pids;
    for (const auto& [pid, target] : targets_) {
      if (target.journal_number() != 0 || pid == program_.pid()) pids += strfmt("\n  cuda-gdb -p {}", pid);
    }
    supervision_.on_notice("detached; a debugger can attach:" + pids);
  }

  void watch_for_stalls(bool is_asked) {
    // A child that has neither used CUDA nor called exec has no target yet.
    if (is_asked || supervision_.hang_timeout) {
      for (const int pid : tracer_.processes()) target_of(pid);
    }
    is_asked ? stalls_.answer_snapshot() : stalls_.watch();
    tracer_.take_deferred();
  }

  void show_status() {
    for (auto& entry : targets_) {
      for (const int tid : entry.second.busy_threads())
        tracer_.pause_thread(tid, [&] { entry.second.note_thread(tid); });
    }
    tracer_.take_deferred();
    for (auto& [pid, target] : targets_) {
      if (target.journal_number() != 0 || pid == program_.pid())
        supervision_.on_status(target.activity(false, std::nullopt));
    }
  }

  LayerSocket::Answer answer(const journal::Request& request) {
    if (request.topic == journal::Topic::NewJournal) return open_journal(request.pid);
    if (request.topic == journal::Topic::Checkpoint) return checkpoint(request.pid, request.index != 0);
    const auto entry =
        std::ranges::find(targets_, request.journal, [](auto& known) { return known.second.journal_number(); });
    if (request.journal == 0 || entry == targets_.end()) return {};
    auto& [pid, target] = *entry;
    const bool is_result = request.topic == journal::Topic::Result;
    if (!is_result && !target.read_incident(request.index)) return {};
    const Reaction reaction =
        supervision_.on_incident(target.activity_of_call(is_result ? std::optional(request.index) : std::nullopt));
    const journal::Verdict verdict = is_result ? journal::Verdict::Continue : reaction.verdict;
    if (verdict == journal::Verdict::Stop) {
      tracer_.release_process(pid);
      supervision_.on_stop(target.activity(false, std::nullopt));
    } else if (reaction.is_news) {
      report_news(pid, true);
    }
    if (verdict == journal::Verdict::Abort) target.expect_abort();
    return {{request.journal, verdict}};
  }

  LayerSocket::Answer checkpoint(int pid, bool step_failed) {
    target_of(pid);
    for (const int gone : vanished()) finish(gone, std::nullopt);
    const std::string text = supervision_.on_checkpoint(pid, step_failed, [&](int wanted, std::optional<int> status) {
      const auto target = targets_.find(wanted);
      return target != targets_.end() ? std::optional(target->second.activity(false, status)) : std::nullopt;
    });
    ScopedFd file(memfd_create("culprit-checkpoint", MFD_CLOEXEC));
    if (!file || !write_all(file.get(), text) || lseek(file.get(), 0, SEEK_SET) != 0) return {};
    return {{}, std::move(file)};
  }

  LayerSocket::Answer open_journal(int pid) {
    // Nothing tells of an untraced process's exec or end.
    if (target_of(pid).journal_number() != 0) finish(pid, std::nullopt);
    for (const int gone : vanished()) finish(gone, std::nullopt);
    try {
      const bool is_watched = !tracer_.traces(pid) && supervision_.trace && program_.trace_error() == 0;
      ScopedFd descriptor = target_of(pid).open_journal(++journals_, supervision_.layer, is_watched);
      return {{journals_}, std::move(descriptor)};
    } catch (const Error& error) {
      add_gap(strfmt("The CUDA calls of a process were not checked: {}.", error.what()));
      return {};
    }
  }

  std::vector<int> vanished() const {
    std::vector<int> pids;
    for (const auto& [pid, target] : targets_) {
      if (pid != program_.pid() && !tracer_.traces(pid) && kill(pid, 0) != 0 && errno == ESRCH) pids.push_back(pid);
    }
    return pids;
  }

  // The kernel lets go of whatever is still traced when culprit exits.
  RunResult conclude() {
    stalls_.finish_killing();
    const int pid = program_.pid();
    // A shell passes on its child's fatal signal as 128 plus the signal.
    const int signal = WIFSIGNALED(*status_) ? WTERMSIG(*status_) : WEXITSTATUS(*status_) - 128;
    if (WIFSIGNALED(*status_) && is_crash_signal(signal)) target_of(pid).assume_crash(signal);
    for (const int gone : vanished()) {
      if (is_crash_signal(signal) && !target_of(gone).busy_threads().empty()) target_of(gone).assume_crash(signal);
      finish(gone, std::nullopt);
    }
    std::set<int> survivors = tracer_.processes();
    for (const auto& target : targets_) survivors.insert(target.first);
    survivors.erase(pid);
    for (const int survivor : survivors) finish(survivor, std::nullopt);
    if (!survivors.empty()) {
      add_gap(strfmt("{} outlived the program, and went unwatched from then on.",
                     count_of(survivors.size(), "process", "processes")));
    }
    target_of(pid);
    const int exec_error = program_.exec_error();
    if (exec_error == 0) finish(pid, status_, true);
    return {*status_, exec_error, std::move(gaps_), unwatched_};
  }

  const Supervision& supervision_;
  ScopedSignals signals_;
  LayerSocket socket_;
  TickClock clock_;
  OomKills oom_kills_;
  Program program_;
  SignalRelay relay_;
  Tracer tracer_;
  Symbolizer symbolizer_;
  NewsSchedule news_;
  std::chrono::steady_clock::time_point next_reading_;
  uint64_t unwatched_ = 0;  // processes
  bool is_terminated_ = false;
  std::map<int, Target> targets_;
  StallWatch stalls_{supervision_, targets_, symbolizer_, std::bind_front(&Tracer::pause_thread, &tracer_)};
  uint32_t journals_ = 0;
  std::optional<int> status_;
  std::vector<std::string> gaps_;
};

}  // namespace

int status_signal() { return SIGRTMIN + 1; }
int detach_signal() { return SIGRTMIN + 2; }

RunResult supervise(const Supervision& supervision) { return Supervisor(supervision).run(); }

}  // namespace culprit
