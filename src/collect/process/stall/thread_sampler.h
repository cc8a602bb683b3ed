// Looks at the threads of one live process from time to time, and remembers for how long each has been where it is.
//
// A sample stops one thread at a time, and only a thread that has run since the last sample and cannot notice a stop.
// The stack of any other is read while it sleeps. No symbol is read until `describe`, which needs no process.
#pragma once

#include <functional>
#include <map>

#include "collect/process/stall/futex.h"
#include "collect/python/python_stack.h"
#include "collect/stack/unwinder.h"

namespace culprit {

// Calls the function while the thread is in a ptrace stop, or not at all if the thread cannot be stopped.
using PauseThread = std::function<void(int tid, const std::function<void()>& while_stopped)>;

class ThreadSampler {
 public:
  explicit ThreadSampler(int pid) : pid_(pid) {}

  // `now` is in seconds, on any clock.
  void sample(double now, const PauseThread& pause);

  // The process has made progress, so no earlier sample counts.
  void forget() { threads_.clear(); }

  bool has_sample() const { return !threads_.empty(); }
  bool waits_for_lock() const;

  // It changes when the threads that have been in one place for `seconds` do.
  uint64_t fingerprint(double seconds) const;

  // The last sample. Threads keep the numbers that they have in `process`, and the others are numbered after them.
  std::vector<ThreadWait> describe(Symbolizer& symbolizer, const Process& process) const;

  std::span<const Module> modules() const { return modules_; }

 private:
  struct Status {
    std::string name;
    char state = '?';
    int own_tid = 0;
    uint64_t sleeps = 0;  // 0 if the kernel does not count them
    double processor_seconds = 0;
    bool catches_alarm = false;
  };
  struct Sample {
    Status status;
    std::optional<BlockedCall> call;
    FutexWait wait;
    bool was_paused = false;
    bool has_run = true;  // since the sample before
    bool busy = false;
    Address thread_pointer;
    std::vector<RawFrame> frames;
    std::vector<uint64_t> hashes;  // of each frame's place and local variables
    std::vector<double> since;     // of each frame
    PythonStack python;
  };
  using Samples = std::map<int, Sample, OldestThreadFirst>;
  class Reader;

  static Status read_status(int tid);
  void keep_ages(Sample& sample, const Sample* before, double now) const;
  ThreadWait describe(Symbolizer& symbolizer, const Sample& sample) const;

  int pid_;
  double time_ = 0;
  std::vector<Module> modules_;
  Samples threads_{OldestThreadFirst{pid_}};
};

bool is_process_alive(int pid);

// By a signal, or by a debugger.
bool is_process_stopped(int pid);

}  // namespace culprit
