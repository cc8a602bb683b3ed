#include "evidence/process.h"

#include <gmock/gmock.h>

#include <algorithm>

namespace culprit {
namespace {

TEST(OldestThreadFirst, PutsIdsThatHaveWrappedLast) {
  std::vector<int> tids = {300, 301, 32717, 32718, 32767};
  std::ranges::sort(tids, OldestThreadFirst{32717});
  EXPECT_THAT(tids, ::testing::ElementsAre(32717, 32718, 32767, 300, 301));
}

}  // namespace
}  // namespace culprit
