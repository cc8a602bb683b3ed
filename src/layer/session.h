// This process's journal and each thread's log in it, from the first CUDA call to fork and exit.
#pragma once

#include "journal/journal.h"
#include "layer/clock.h"
#include "layer/stack_cache.h"

namespace culprit::layer {

struct alignas(64) ThreadState {
  journal::Journal* journal;
  journal::ThreadLog* log;  // null until the thread's first call
  StackCache* stacks;
  uint64_t place_word;    // with the log's number and device
  uint16_t driver_depth;  // calls in flight
  uint16_t library_depth;
  uint32_t driver_copy;   // of the outermost driver call
  bool locked;            // a call from a signal handler must then leave the layer alone
  bool jumped;            // longjmp was called during a call, which may have been left that way
  uint8_t open_failures;  // while there are any, every call that succeeds must reach note_sequel
  ThreadClock<journal::now> clock;
};

inline constinit thread_local ThreadState this_thread{};

inline ClockClaim clock_claim(journal::Journal& journal, const journal::ThreadLog* log) {
  return {journal.clock_holder, reinterpret_cast<uint64_t>(log)};
}

inline void set_device(journal::ThreadLog& log, int8_t device) {
  log.device = device;
  this_thread.place_word = journal::place_word(device, 0, log.number);
}

// For whatever is compared with the times of calls.
inline uint64_t exact_time(journal::Journal& journal) {
  return this_thread.clock.read(clock_claim(journal, this_thread.log));
}

#ifdef __aarch64__
inline constexpr size_t kLargestPage = 64 << 10;
#else
inline constexpr size_t kLargestPage = 4 << 10;
#endif

// The kernel clears this page in every child, also in one from _Fork or clone, which run no fork handler. Such a
// child's first call therefore leaves the fast path, and the fast path needs no check of its own.
struct alignas(kLargestPage) ClearedOnFork {
  journal::Shared<uint8_t> inside_main;
  journal::Shared<uint8_t> queries_pass;
  journal::Shared<uint8_t> is_intact;
};
inline constinit ClearedOnFork cleared_on_fork{};

// True from the start of `main` to the start of `exit`.
inline constexpr journal::Shared<uint8_t>& inside_main = cleared_on_fork.inside_main;

// While it is 1, a query goes straight to the driver.
inline constexpr journal::Shared<uint8_t>& queries_pass = cleared_on_fork.queries_pass;

// Guards every change to the objects and the quarantine. It is never held across a call into CUDA, and a launch never
// takes it.
class ScopedLock {
 public:
  ScopedLock();
  ScopedLock(const ScopedLock&) = delete;
  ~ScopedLock();
};

// A signal handler is jumping out of the layer itself. Other threads must not wait for this one.
void break_lock();

// Gives the thread a log, and the process a journal. False if calls are to pass through unseen.
bool join_session();

// Null if the process has made no CUDA call.
journal::Journal* journal_if_open();

void repair_session(Frame caller);

// Comes first in every call that leaves the fast path. It notices a fork without handlers, and a jump out of a call.
inline void check_session(const Frame& caller) {
  if (cleared_on_fork.is_intact == 0 || this_thread.jumped) [[unlikely]] {
    repair_session(caller);
  }
}

void note_new_modules();
void note_main();
void note_exit(Frame frame);
void note_init(journal::Journal& journal, const journal::Moment& moment, Frame frame);

}  // namespace culprit::layer
