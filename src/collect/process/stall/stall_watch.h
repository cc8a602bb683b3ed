// Notices the processes of a job whose GPU work does not advance, and gathers what their threads are doing.
//
// While work advances, it reads two counters a second. Once they stand still it samples the threads, at growing
// intervals. The last sample outlives the process, so a job that is killed can still be diagnosed.
#pragma once

#include <chrono>

#include "collect/process/gpu_watch.h"
#include "collect/process/stall/rank_numbers.h"
#include "collect/process/stall/snapshot_socket.h"
#include "collect/process/stall/thread_sampler.h"
#include "collect/process/supervisor.h"

namespace culprit {

class Target;

constexpr double kDefaultHangTimeout = 300;

// A snapshot takes this many samples. A wait counts if it has lasted for this share of the time between them all.
constexpr int kSnapshotSamples = 5;
constexpr double kShareOfSnapshot = 0.85;

class StallWatch {
 public:
  // Keeps all references. `pause` must neither add a target nor remove one.
  StallWatch(const Supervision& supervision, std::map<int, Target>& targets, Symbolizer& symbolizer, PauseThread pause);

  pollfd polled() const { return listener_.polled(); }

  // `milliseconds`, which is -1 for no limit, or the time until `watch` is due if that is shorter.
  int shorten_wait(int milliseconds) const;
  bool is_due() const { return shorten_wait(-1) == 0; }

  void watch();
  void answer_snapshot();

  // The activity of a process that has ended or is about to, with its stall if it was in one.
  Activity last_activity(int pid, bool ended, std::optional<int> status);
  bool is_stalled(int pid) const;
  bool was_reported(int pid) { return watched(pid).was_reported; }

  // Returns whether it has been a part of a report on a stall.
  bool forget(int pid);

  // If the job is being ended because it hangs, kills all that is left of it.
  void finish_killing();

 private:
  using Clock = std::chrono::steady_clock;

  struct Watched {
    explicit Watched(int pid) : sampler(pid) {}

    ThreadSampler sampler;
    GpuProgress progress;
    double unfinished = 0;  // seconds for which work has been pending, and none was seen to finish
    double pace = 0;        // as in Stall
    double quiet = 0;       // seconds since its GPU work last advanced; also the clock of its samples
    double sampled_at = 0;
    bool seemed_stopped = false;  // at the last tick
    bool is_stopped = false;
    bool was_reported = false;
    std::optional<Identity> identity;
    std::map<int, double> polling_since;  // by tid
  };

  double timeout() const;
  Watched& watched(int pid) { return processes_.try_emplace(pid, pid).first->second; }
  bool is_of_interest(int pid, Watched& process) const;
  bool has_advanced(int pid, Watched& process);
  void advance_clocks();
  void sample(int pid, Watched& process);
  uint64_t fingerprint();
  Activity activity_of(int pid, Stall::Occasion occasion, double shortest, bool ended, std::optional<int> status);
  void renumber(std::span<Activity> job);
  void signal_job(int signal) const;

  const Supervision& supervision_;
  std::map<int, Target>& targets_;
  Symbolizer& symbolizer_;
  PauseThread pause_;
  SnapshotListener listener_;
  RankNumbers ranks_;
  std::map<int, Watched> processes_;
  Clock::time_point last_tick_ = Clock::now();
  uint64_t reported_ = 0;  // the fingerprint at the last call of on_stall
  std::optional<Clock::time_point> killed_at_;
};

}  // namespace culprit
