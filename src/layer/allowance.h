// A token bucket, in the journal's ticks. Two threads that take from one at once may get one token each for the price
// of one.
#pragma once

#include <algorithm>

#include "journal/place.h"
#include "journal/shared.h"

namespace culprit::layer {

// It starts as zeros, and full.
template <uint64_t kMicrosecondsEach, uint64_t kBurst>
class Allowance {
 public:
  bool has_token(uint64_t now) const { return spent_until_ <= now + ticks_of(kBurst * kMicrosecondsEach); }

  // By default, one token. Its debt is never more than two; false if it is now that much.
  bool spend(uint64_t now, uint64_t microseconds = kMicrosecondsEach) {
    const uint64_t limit = now + ticks_of((kBurst + 2) * kMicrosecondsEach);
    const uint64_t until = std::max(spent_until_.get(), now) + ticks_of(microseconds);
    spent_until_ = std::min(until, limit);
    return until < limit;
  }

 private:
  static uint64_t ticks_of(uint64_t microseconds) {
    return microseconds * journal::rough_ticks_per_millisecond() / 1000;
  }

  journal::Shared<uint64_t> spent_until_;
};

}  // namespace culprit::layer
