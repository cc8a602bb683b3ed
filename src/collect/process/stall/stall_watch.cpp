#include "collect/process/stall/stall_watch.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "collect/process/identity.h"
#include "collect/process/proc.h"
#include "collect/process/target.h"

namespace culprit {
namespace {

// All in seconds.
constexpr double kLongestTick = 1;
constexpr double kShortestTick = 0.02;
constexpr double kFirstSample = 3;
constexpr double kShortestAtEnd = 10;  // for a job that is killed before the time-out
constexpr double kTimeToObeySigterm = 3;
constexpr double kSlowestPoll = 5;
constexpr int kSamplesPerTimeout = 8;

double seconds_since(std::chrono::steady_clock::time_point time) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - time).count();
}

double tick_for(double timeout) { return std::clamp(timeout / kSamplesPerTimeout / 2, kShortestTick, kLongestTick); }

double sample_interval(double timeout, double quiet) {
  return std::min(timeout / kSamplesPerTimeout, std::clamp(quiet / 4, kFirstSample / 2, 5 * kFirstSample));
}

// The number of a process that ended unseen may be another's by now.
bool belongs_to_job(int pid) {
  const int own = getpid();
  if (tracer_of(pid) == own) return true;
  for (int parent = parent_of(pid); parent != 0; parent = parent_of(parent)) {
    if (parent == own) return true;
  }
  return false;
}

// A target reads its identity only when it uses CUDA or fails.
void complete_identity(Identity& identity, const std::optional<Identity>& sampled) {
  if (!identity.command.empty() || !sampled) return;
  identity.command = sampled->command;
  identity.host = sampled->host;
  identity.rank = sampled->rank;
  identity.numbering = sampled->numbering;
}

}  // namespace

StallWatch::StallWatch(const Supervision& supervision, std::map<int, Target>& targets, Symbolizer& symbolizer,
                       PauseThread pause)
    : supervision_(supervision), targets_(targets), symbolizer_(symbolizer), pause_(std::move(pause)) {}

double StallWatch::timeout() const {
  return supervision_.hang_timeout.value_or(0) > 0 ? *supervision_.hang_timeout : kDefaultHangTimeout;
}

int StallWatch::shorten_wait(int milliseconds) const {
  if (supervision_.hang_timeout == 0.0) return milliseconds;
  const auto left = static_cast<int>(std::ceil(std::max(tick_for(timeout()) - seconds_since(last_tick_), 0.0) * 1000));
  return milliseconds < 0 ? left : std::min(milliseconds, left);
}

// Unless the user asks for more, those that can wait for a GPU or a collective.
bool StallWatch::is_of_interest(int pid, Watched& process) const {
  const Target& target = targets_.at(pid);
  if (!supervision_.hang_timeout && target.journal_number() == 0) {
    if (!process.identity) read_identity(pid, process.identity.emplace());
    if (!process.identity->rank) return false;
  }
  // Nothing tells of the end of a process that is not traced.
  return !target.has_crashed() && is_process_alive(pid);
}

bool StallWatch::has_advanced(int pid, Watched& process) {
  const GpuProgress now = targets_.at(pid).gpu_progress();
  const GpuProgress before = std::exchange(process.progress, now);
  if (now.finished != before.finished) {
    if (before.pending && now.pending)
      process.pace = process.unfinished / static_cast<double>(now.finished - before.finished);
    process.unfinished = 0;
  }
  return now.queued != before.queued || now.finished != before.finished;
}

void StallWatch::advance_clocks() {
  // Time in which culprit itself was stopped, or the machine asleep, does not count.
  const double elapsed = std::min(seconds_since(last_tick_), 2 * kLongestTick);
  last_tick_ = Clock::now();
  for (const auto& [pid, target] : targets_) {
    Watched& process = watched(pid);
    if (process.progress.pending) process.unfinished += elapsed;
    const bool advanced = has_advanced(pid, process);
    // All threads of a dying process stop for their tracer too, but only until the supervisor's next round.
    const bool seems_stopped = !advanced && is_of_interest(pid, process) && is_process_stopped(pid);
    process.is_stopped = std::exchange(process.seemed_stopped, seems_stopped) && seems_stopped;
    if (seems_stopped && !process.is_stopped) continue;
    process.quiet += elapsed;
    if (!advanced && !process.is_stopped) continue;
    process.quiet = process.sampled_at = 0;
    process.sampler.forget();
    process.polling_since.clear();
  }
}

void StallWatch::sample(int pid, Watched& process) {
  if (!process.identity) read_identity(pid, process.identity.emplace());
  std::map<int, double> polling_since;
  for (const int tid : targets_.at(pid).polling_threads(kSlowestPoll))
    polling_since[tid] = process.polling_since.contains(tid) ? process.polling_since[tid] : process.quiet;
  process.polling_since = std::move(polling_since);
  process.sampler.sample(process.quiet, pause_);
  process.sampled_at = process.quiet;
}

// It changes whenever the diagnosis may. It is 0 while no process has been quiet for the time-out.
uint64_t StallWatch::fingerprint() {
  uint64_t hash = 0;
  bool is_overdue = false;
  const auto add = [&](uint64_t value) { hash = journal::mix(hash ^ value) + 1; };
  for (auto& [pid, process] : processes_) {
    if (!targets_.contains(pid) || !is_of_interest(pid, process)) continue;
    add(static_cast<uint64_t>(pid) * 2 + (process.is_stopped ? 1 : 0));
    if (process.sampled_at < timeout()) continue;
    is_overdue = true;
    // A wait that may only have been slow work grows less doubtful with time.
    add(static_cast<uint64_t>(std::ilogb(process.sampled_at / timeout())));
    add(process.sampler.fingerprint(timeout()));
    for (const int tid : targets_.at(pid).threads_in_call(timeout())) add(static_cast<uint64_t>(tid));
    for (const auto& [tid, since] : process.polling_since) add(process.sampled_at - since >= timeout() ? tid : 0);
  }
  return is_overdue ? hash : 0;
}

void StallWatch::watch() {
  advance_clocks();
  if (killed_at_) {
    if (seconds_since(*killed_at_) > kTimeToObeySigterm) signal_job(SIGKILL);
    return;
  }
  for (const auto& [pid, target] : targets_) {
    Watched& process = watched(pid);
    const double wait = process.sampler.has_sample() ? sample_interval(timeout(), process.quiet)
                                                     : std::min(timeout() / kSamplesPerTimeout, kFirstSample);
    const double slack = tick_for(timeout()) / 2;
    if (process.quiet - process.sampled_at > wait - slack && is_of_interest(pid, process)) sample(pid, process);
  }
  const uint64_t seen = fingerprint();
  if (seen == reported_) return;

  std::vector<Activity> job;
  for (const auto& [pid, target] : targets_) {
    if (!is_of_interest(pid, watched(pid))) continue;
    if (!watched(pid).sampler.has_sample()) sample(pid, watched(pid));
    job.push_back(activity_of(pid, Stall::Occasion::Timeout, timeout(), false, std::nullopt));
  }
  // The stacks are older than the calls, by as long as their symbols took. If a wait has ended since, they disagree.
  const auto count_overdue = [&] {
    return std::ranges::count_if(processes_, [&](const auto& entry) { return entry.second.sampled_at >= timeout(); });
  };
  const auto overdue = count_overdue();
  advance_clocks();
  if (count_overdue() < overdue) return;
  reported_ = seen;
  renumber(job);
  if (!supervision_.on_stall(job)) return;
  killed_at_ = Clock::now();
  signal_job(SIGTERM);
}

void StallWatch::renumber(std::span<Activity> job) {
  ranks_.correct(job);
  for (const Activity& activity : job)
    targets_.at(activity.process.identity.pid).set_rank(activity.process.identity.rank);
}

bool StallWatch::forget(int pid) {
  const auto process = processes_.extract(pid);
  return !process.empty() && process.mapped().was_reported;
}

void StallWatch::signal_job(int signal) const {
  for (const auto& [pid, target] : targets_) {
    if (belongs_to_job(pid)) kill(pid, signal);
  }
}

void StallWatch::finish_killing() {
  if (killed_at_) signal_job(SIGKILL);
}

void StallWatch::answer_snapshot() {
  listener_.serve([&](const SnapshotRequest& request) -> std::optional<std::string> {
    if (request.pid != getpid() && !targets_.contains(request.pid)) return std::nullopt;
    advance_clocks();
    std::vector<Activity> job;
    // Each process can keep the others from being called blocked.
    for (const auto& [pid, target] : targets_) {
      if (target.has_crashed() || !is_process_alive(pid)) continue;
      sample(pid, watched(pid));
      if (request.last != 0) {
        job.push_back(activity_of(pid, Stall::Occasion::Snapshot,
                                  std::min(request.seconds * kShareOfSnapshot, timeout()), false, std::nullopt));
      }
    }
    renumber(job);
    return request.last != 0 ? supervision_.on_snapshot(job) : "sampled";
  });
}

Activity StallWatch::activity_of(int pid, Stall::Occasion occasion, double shortest, bool ended,
                                 std::optional<int> status) {
  Target& target = targets_.at(pid);
  Watched& process = watched(pid);
  process.was_reported = process.was_reported || occasion != Stall::Occasion::Snapshot;
  target.note_gpu_work();
  Activity activity = target.activity(ended, status);
  complete_identity(activity.process.identity, process.identity);
  Stall stall{.occasion = occasion,
              .timeout = timeout(),
              .shortest = shortest,
              .covers_host = supervision_.hang_timeout || occasion == Stall::Occasion::Snapshot,
              .seconds = process.quiet,
              .time = wall_time(),
              .pace = process.pace,
              .pending = target.gpu_progress().pending,
              .stopped = process.is_stopped,
              .alone = targets_.size() == 1,
              .threads = process.sampler.describe(symbolizer_, activity.process)};
  for (ThreadWait& wait : stall.threads) {
    const auto polling = process.polling_since.find(wait.thread.tid);
    const bool polls = polling != process.polling_since.end();
    wait.cuda = target.cuda_wait(wait.thread.tid, polls);
    if (!wait.cuda) continue;
    wait.cuda->seconds = wait.cuda->polls ? (polls ? process.sampled_at - polling->second : 0)
                                          : std::min(wait.cuda->seconds, process.quiet);
  }
  activity.stall = std::make_shared<Stall>(std::move(stall));
  return activity;
}

bool StallWatch::is_stalled(int pid) const {
  const auto entry = processes_.find(pid);
  if (entry == processes_.end() || !entry->second.sampler.has_sample() || supervision_.hang_timeout == 0.0)
    return false;
  // Reading a framework's symbols takes seconds, which an idle program's end should not have to wait for.
  const Watched& process = entry->second;
  return process.was_reported || process.identity->rank || process.sampler.waits_for_lock() ||
         !process.polling_since.empty() || !targets_.at(pid).threads_in_call(process.quiet / 2).empty();
}

Activity StallWatch::last_activity(int pid, bool ended, std::optional<int> status) {
  const bool has_succeeded = status && WIFEXITED(*status) && WEXITSTATUS(*status) == 0;
  if (is_stalled(pid) && has_advanced(pid, watched(pid))) watched(pid).sampler.forget();
  if (!has_succeeded && is_stalled(pid))
    return activity_of(pid, Stall::Occasion::End, std::min(timeout(), kShortestAtEnd), ended, status);
  // Other ranks may yet wait for this one.
  Target& target = targets_.at(pid);
  if (target.gpu() != nullptr) target.gpu()->note_communicators();
  Activity activity = target.activity(ended, status);
  if (watched(pid).was_reported) complete_identity(activity.process.identity, watched(pid).identity);
  if (!has_doubtful_rank(activity)) return activity;
  std::vector<Activity> job = {std::move(activity)};
  for (auto& [other, fellow] : targets_) {
    if (other == pid || fellow.gpu() == nullptr) continue;
    if (auto work = fellow.gpu()->communicators())
      job.push_back({.process = {.identity = fellow.identity()}, .gpu = std::move(work)});
  }
  renumber(job);
  return std::move(job.front());
}

}  // namespace culprit
