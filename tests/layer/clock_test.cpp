#include "layer/clock.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

namespace culprit::layer {
namespace {

uint64_t ticks = 0;
uint64_t readings = 0;

uint64_t counter() {
  ++readings;
  return ticks;
}

using TestClock = ThreadClock<counter>;

class Clocks : public testing::Test {
 protected:
  Clocks() { ticks = readings = 0; }

  // A call on the fast path, after a pause.
  uint64_t call(size_t thread, uint64_t microseconds = 5) {
    ticks += microseconds * journal::rough_ticks_per_millisecond() / 1000;
    return clocks.at(thread).estimate(claim(thread));
  }

  void burst(size_t thread, int calls = 1000) {
    for (int i = 0; i < calls; ++i) call(thread);
  }

  ClockClaim claim(size_t thread) { return {holder, thread + 1}; }

  std::array<TestClock, 3> clocks{};
  journal::Shared<uint64_t> holder = 0;
};

TEST_F(Clocks, TheFirstCallsAndThoseAfterAPauseHaveExactTimes) {
  for (int i = 0; i < 16; ++i) {
    const uint64_t time = call(0, i == 0 ? 6000 : 5);
    EXPECT_EQ(time, ticks);
  }
  for (int i = 0; i < 100; ++i) {
    const uint64_t time = call(0, 6000);
    EXPECT_EQ(time, ticks);
  }
}

TEST_F(Clocks, ABurstOnOneThreadSeldomReadsTheCounter) {
  if (!TestClock::kCanHold) GTEST_SKIP() << "every call reads the counter here";
  burst(0, 64'000);
  EXPECT_LT(readings, 1100);
  // As PyTorch's main thread and its backward thread take turns.
  readings = 0;
  for (int turn = 0; turn < 100; ++turn) burst(turn % 2, 128);
  EXPECT_LT(readings, 500);
}

TEST_F(Clocks, AThreadThatLosesTheClockAtTheEndOfItsTurnSoonHoldsItAgain) {
  if (!TestClock::kCanHold) GTEST_SKIP() << "every call reads the counter here";
  for (int length = 16; length <= 256; ++length) {
    for (int turn = 0; turn < 6; ++turn) burst(turn % 2, length);
    burst(0, length - 1);
    holder = 0;
    call(0);
    readings = 0;
    for (int turn = 1; turn <= 8; ++turn) burst(turn % 2, length);
    EXPECT_LE(readings, 8 * (3 + length / 64)) << "turns of " << length;
  }
}

TEST_F(Clocks, TheSupervisorEndsAnEstimate) {
  burst(0);
  holder = 0;
  const uint64_t time = call(0, 60'000'000);
  EXPECT_EQ(time, ticks);
}

TEST_F(Clocks, AThreadLearnsThatAnotherBeganACallDuringItsOwn) {
  burst(0);
  EXPECT_FALSE(clocks[0].was_interrupted(claim(0)));
  call(1);
  EXPECT_EQ(clocks[0].was_interrupted(claim(0)), TestClock::kCanHold);
  EXPECT_FALSE(clocks[1].was_interrupted(claim(1)));
}

// Each change costs every thread a cache miss.
TEST_F(Clocks, ThreadsThatCallAtOnceSeldomTakeTheClock) {
  int taken = 0;
  for (size_t i = 0; i < 30'000; ++i) {
    call(i % clocks.size());
    taken += holder != 0 ? 1 : 0;
  }
  EXPECT_LT(taken, 150);
}

TEST_F(Clocks, TimesKeepTheOrderOfTheCallsAndAreNeverLate) {
  std::mt19937 random(18);
  uint64_t last = 0;
  for (int turn = 0; turn < 5000; ++turn) {
    const size_t thread = random() % clocks.size();
    if (random() % 8 == 0) holder = 0;
    for (unsigned calls = 1 + random() % (1U << random() % 9); calls > 0; --calls) {
      uint64_t time = call(thread, random() % 100 == 0 ? 6000 : 1);
      ASSERT_GT(time, last);
      if (random() % 50 == 0) {
        ++ticks;
        time = clocks.at(thread).read(claim(thread));
      }
      ASSERT_LE(time, ticks);
      last = time;
    }
  }
}

}  // namespace
}  // namespace culprit::layer
