#include "layer/allowance.h"

#include <gtest/gtest.h>

namespace culprit::layer {
namespace {

// Launches that each spend 50 µs, as markers.cpp has them do.
class Allowances : public testing::Test {
 protected:
  int tokens_taken(int launches, uint64_t microseconds_apart) {
    int taken = 0;
    for (int i = 0; i < launches; ++i) {
      microseconds_ += microseconds_apart;
      const uint64_t now = microseconds_ * journal::rough_ticks_per_millisecond() / 1000;
      is_hurried_ = !allowance_.spend(now, 50);
      if (!allowance_.has_token(now)) continue;
      allowance_.spend(now);
      ++taken;
    }
    return taken;
  }

  Allowance<4000, 16> allowance_{};
  uint64_t microseconds_ = 0;
  bool is_hurried_ = false;
};

TEST_F(Allowances, SlowLaunchesGetATokenEach) { EXPECT_EQ(tokens_taken(1000, 5000), 1000); }

TEST_F(Allowances, QuickerOnesShareTheTimeThatTheyLeave) {
  EXPECT_NEAR(tokens_taken(10'000, 100), 16 + 125, 1);
  EXPECT_FALSE(is_hurried_);
}

TEST_F(Allowances, HurriedOnesGetOnlyTheFirstBurst) {
  EXPECT_EQ(tokens_taken(100'000, 20), 16);
  EXPECT_TRUE(is_hurried_);
}

TEST_F(Allowances, AShortPauseMakesUpForAnyHurry) {
  tokens_taken(100'000, 3);
  EXPECT_EQ(tokens_taken(1, 9000), 1);
}

}  // namespace
}  // namespace culprit::layer
