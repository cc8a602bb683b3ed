// The times of a thread's calls. To read the processor's counter costs as much as all else that the layer does for a
// launch. So a thread that makes calls in a burst, while no other makes any, holds the journal's clock: it reads the
// counter now and then, and adds one tick for each call in between. Any other thread's reading ends that, and so does
// the supervisor each time that it reads the events. Times thus keep the order of the calls, and are at most as early
// as the supervisor's last look.
#pragma once

#include <algorithm>

#include "journal/place.h"
#include "journal/shared.h"

namespace culprit::layer {

// Journal::clock_holder, and the value that stands for this thread there. 0 stands for none.
struct ClockClaim {
  journal::Shared<uint64_t>& holder;
  uint64_t thread;

  bool is_held() const { return holder == thread; }
};

// It starts as zeros.
template <uint64_t (*kCounter)()>
class ThreadClock {
 public:
#ifdef __aarch64__
  // Its counter is cheap, and a reading is not ordered with the load that follows.
  static constexpr bool kCanHold = false;
#else
  static constexpr bool kCanHold = true;
#endif

  // The exact time.
  uint64_t read(ClockClaim claim) {
    calls_left_ = 0;
    time_ = kCounter();
    // After the reading: a thread that takes the clock later than this will then start from a later time.
    if (const uint64_t other = claim.holder; other != 0 && other != claim.thread) [[unlikely]] {
      claim.holder = 0;
    }
    return time_;
  }

  [[gnu::always_inline]] uint64_t estimate(ClockClaim claim) {
    if (calls_left_ <= 1) [[unlikely]] {
      return read_and_try_to_hold(claim);
    }
    if (!claim.is_held()) [[unlikely]] {
      return read_and_try_to_hold(claim);
    }
    --calls_left_;
    return ++time_;
  }

  // Whether the last time may be early, and another thread may have begun a call since.
  [[gnu::always_inline]] bool was_interrupted(ClockClaim claim) const {
    if (claim.is_held()) [[likely]] {
      return false;
    }
    return calls_left_ != 0;
  }

 private:
  static constexpr uint8_t kCallsPerReading = 64;
  static constexpr uint64_t kMillisecondsOfPause = 5;
  // The readings that come after a pause, before a thread takes the clock.
  static constexpr uint8_t kWaitAfterPause = 16;

  [[gnu::noinline, gnu::cold]] uint64_t read_and_try_to_hold(ClockClaim claim) {
    const uint64_t before = time_;
    const uint64_t now = read(claim);
    if (now - before > kMillisecondsOfPause * journal::rough_ticks_per_millisecond()) {
      wait_ = std::max(wait_, kWaitAfterPause);
      if (claim.is_held()) claim.holder = 0;
    } else if (claim.is_held()) {
      calls_left_ = kCallsPerReading;
      wait_ = 0;
      backoff_ /= 4;
    } else if (wait_ > 0) {
      --wait_;
    } else if (kCanHold && claim.holder.replace_if(0, claim.thread) == 0) {
      // Estimates start from the next reading, since this one came before the others could see who holds the clock.
      backoff_ = std::min(2 * backoff_ + 1, UINT8_MAX);
      wait_ = backoff_;
    }
    return now;
  }

  uint64_t time_;
  uint8_t calls_left_;  // until the next reading; 0 unless the thread held the clock at its last call
  uint8_t wait_;        // readings until it takes the clock
  // The wait after it has taken the clock and lost it at once. If that were fixed, a thread that takes turns with
  // another could take the clock at the end of its turn every time, and never hold it.
  uint8_t backoff_;
};

}  // namespace culprit::layer
