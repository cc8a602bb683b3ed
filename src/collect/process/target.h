// One watched process, from its start or its exec to its end. It gathers evidence while the process still exists.
#pragma once

#include <map>
#include <memory>

#include "collect/process/call_reader.h"
#include "collect/process/fault_reader.h"
#include "collect/process/faults.h"
#include "collect/process/gpu_watch.h"
#include "collect/process/history.h"
#include "collect/process/layer_settings.h"
#include "collect/python/python_stack.h"
#include "evidence/stall.h"

namespace culprit {

class Target {
 public:
  Target(int pid, Symbolizer& symbolizer, const TickClock& clock);

  // Returns the descriptor for the layer. Throws Error.
  ScopedFd open_journal(uint32_t number, const LayerSettings& settings, bool watched);
  uint32_t journal_number() const { return journal_number_; }

  // While that thread waits. False if the request makes no sense.
  bool read_incident(uint32_t thread_index);

  // The signal is about to be delivered.
  void note_fault(int tid, const siginfo_t& info, const Registers& registers);

  // The last fault is about to kill the process. For when it will not be seen to end.
  void note_certain_crash(int tid);

  // For a thread that is ending with status 0. False for the helpers that a job starts by the thousand: they have had
  // no fault, and nothing to do with CUDA or the guarded heap.
  bool has_anything_to_report(int tid) const;

  // The thread is stopped at its exit. True if this shows that it crashed.
  bool note_thread_end(int tid, int status);

  // While the thread is stopped: keeps its stack for the next activity().
  void note_thread(int tid);

  // It has not been traced, and was killed by this signal.
  void assume_crash(int signal);

  const Identity& identity() const { return seen_.process.identity; }
  // In place of the rank in its environment.
  void set_rank(std::optional<int> rank);

  // The abort that follows is culprit's own.
  void expect_abort() { abort_expected_ = true; }

  // Null until the process has a journal.
  GpuWatch* gpu() { return gpu_ ? &*gpu_ : nullptr; }
  GpuProgress gpu_progress() { return gpu_ ? gpu_->progress() : GpuProgress{}; }
  // Makes the next activity() carry the queues.
  void note_gpu_work() {
    if (gpu_) gpu_->note_queues();
  }

  // The threads that are inside a CUDA call.
  std::vector<int> busy_threads() const;

  // Those of them whose call has lasted that long.
  std::vector<int> threads_in_call(double seconds) const;

  // The threads that have been told "not ready" within that time.
  std::vector<int> polling_threads(double seconds) const;

  // The thread's call in flight, or else its last such query if it `polls`.
  std::optional<CudaWait> cuda_wait(int tid, bool polls);

  // `status` is the wait status, once there is one.
  Activity activity(bool ended, std::optional<int> status);

  // With one call and no threads: the call of that tally, or else of the last incident.
  Activity activity_of_call(std::optional<uint32_t> tally);

  bool has_crashed() const { return seen_.process.crash.has_value(); }

 private:
  struct ThreadStack {
    std::string name;
    std::vector<RawFrame> frames;
    PythonStack python;
    std::optional<Call> call;
  };
  struct NotedCall {
    Call call;
    uint32_t tally;
    uint64_t time;
  };

  const journal::ThreadLog* log_of(int tid) const;
  bool has_too_many_modules() const;
  void read_layout(int tid);
  ThreadStack capture(int tid, const Registers& registers);
  Stack stack_of(const ThreadStack& thread, Detail detail);
  void note_crash(int tid, const Fault& fault);
  bool was_abandoned(int tid, const Fault& fault);
  bool is_cut_off_by_exit(const journal::ThreadLog& log) const;
  void note_missing_layer(int tid);
  void count_unguarded(int tid);
  void add_calls(Activity& activity, std::span<const NotedCall> calls);
  void add_calls_in_flight(Activity& activity);
  std::optional<Call> last_failure();
  void add_threads(Activity& activity);
  void add_journal(Activity& activity);

  int pid_;
  Symbolizer& symbolizer_;
  const TickClock& clock_;
  uint64_t start_ = journal::now();
  Activity seen_;
  uint32_t journal_number_ = 0;
  std::unique_ptr<JournalFile> journal_;
  std::optional<History> history_;
  std::optional<GpuWatch> gpu_;
  std::vector<NotedCall> calls_;
  std::map<int, FaultList> faults_;
  FaultReader fault_reader_;
  std::map<int, ThreadStack, OldestThreadFirst> stacks_{OldestThreadFirst{pid_}};
  int crashed_tid_ = 0;
  uint64_t crash_time_ = UINT64_MAX;
  uint64_t unguarded_ = 0;
  bool has_final_layout_ = false;
  bool abort_expected_ = false;
};

}  // namespace culprit
