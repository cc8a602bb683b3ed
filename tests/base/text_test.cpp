#include "base/text.h"

#include <gmock/gmock.h>

namespace culprit {
namespace {

using ::testing::ElementsAre;

TEST(Parts, LinesAreTheSameHoweverAFileWasSaved) {
  for (const char* text : {"a b\nc", "a b\r\nc\r\n", "a b\rc\r",
                           "\xEF\xBB\xBF"
                           "a b\n\nc\n"}) {
    EXPECT_THAT(lines_of(text), ElementsAre("a b", "c")) << text;
  }
}

TEST(Parts, TakingKeepsEmptyFieldsAndSplittingDropsThem) {
  std::string_view text = "a::b";
  EXPECT_THAT(split_words(text, ":"), ElementsAre("a", "b"));
  EXPECT_EQ(take_until(text, ':'), "a");
  EXPECT_EQ(take_until(text, ':'), "");
  EXPECT_EQ(take_until(text, ':'), "b");
  EXPECT_EQ(text, "");
}

TEST(Parts, EveryPathHasAFolder) {
  EXPECT_EQ(folder_of("/usr/lib/a.so"), "/usr/lib");
  EXPECT_EQ(folder_of("/a.so"), "/");
  EXPECT_EQ(folder_of("a.so"), ".");
}

}  // namespace
}  // namespace culprit
