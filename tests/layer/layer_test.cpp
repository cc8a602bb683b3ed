#include <execinfo.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <set>

#include "journal/journal.h"
#include "layer/stack_cache.h"
#include "support/command.h"

void through_frames_of_every_shape(void (*inside)());

namespace culprit::layer {
namespace {

[[gnu::noinline]] std::vector<uint64_t> walked() {
  std::vector<uint64_t> stack(64);
  stack.resize(walk_stack(calling_frame(), stack));
  return stack;
}

TEST(Stack, AgreesWithLibgccFromColdAndCachedRules) {
  for (int round = 0; round < 2; ++round) {
    through_frames_of_every_shape([] {
      std::vector<uint64_t> expected(64);
      expected.resize(backtrace(reinterpret_cast<void**>(expected.data()), static_cast<int>(expected.size())));
      const std::vector<uint64_t> stack = walked();
      ASSERT_GT(stack.size(), 8);
      // Each begins at its own call, and a sanitizer adds a frame to libgcc's.
      ASSERT_GE(expected.size(), stack.size());
      EXPECT_LE(expected.size(), stack.size() + 1);
      EXPECT_TRUE(std::equal(stack.rbegin(), stack.rend() - 1, expected.rbegin()));
    });
  }
}

// Whether the last walk's trail still holds. If it does, a new walk must give the same.
[[gnu::noinline]] bool trail_holds() {
  static Trail trail{};
  static std::array<uint64_t, kCapturedFrames> last{};
  const bool holds = trail.is_unchanged_from(calling_frame());
  std::array<uint64_t, kCapturedFrames> stack{};
  walk_stack(calling_frame(), stack, &trail);
  EXPECT_TRUE(!holds || stack == last);
  last = stack;
  return holds;
}

TEST(Stack, ATrailHoldsForTheSameCallersAndForNoOthers) {
  static std::string seen;
  // AddressSanitizer's qsort makes its callback more than once.
  const auto inside = [] {
    while (seen.size() < 3) seen += trail_holds() ? '=' : 'x';
  };
  seen.clear();
  through_frames_of_every_shape(inside);
  EXPECT_EQ(seen, "x==");
  seen.clear();
  through_frames_of_every_shape(inside);
  EXPECT_EQ(seen, "x==");
}

// Calls from one place at one depth, through callers that differ. Tests are not optimised, so each has a frame.
class Captures {
 public:
  template <size_t... kCaller>
  std::vector<uint32_t> through(std::index_sequence<kCaller...> /*callers*/) {
    std::vector<uint32_t> ids;
    for (const auto caller : {&Captures::outer<kCaller>...}) ids.push_back((this->*caller)());
    return ids;
  }

  uint32_t walks() const { return cache_->walks; }
  uint32_t wrong_guesses() const { return wrong_guesses_; }

 private:
  [[gnu::noinline]] uint32_t innermost() {
    const StackCache::Entry& guess = cache_->entries[cache_->last_for(calling_frame(), 0)];
    const StackCache::Entry& entry = entry_for_stack(*journal_, *cache_, calling_frame(), 0);
    if (&entry != &guess) ++wrong_guesses_;
    return entry.id;
  }
  [[gnu::noinline]] uint32_t inner() { return innermost(); }
  template <size_t kCaller>
  [[gnu::noinline]] uint32_t outer() {
    return inner();
  }

  std::unique_ptr<journal::Journal, void (*)(void*)> journal_{
      static_cast<journal::Journal*>(std::calloc(1, sizeof(journal::Journal))), std::free};
  std::unique_ptr<StackCache> cache_ = std::make_unique<StackCache>();
  uint32_t wrong_guesses_ = 0;
};

template <size_t kCallers>
uint32_t walks_for_ten_rounds() {
  Captures captures;
  std::set<std::vector<uint32_t>> rounds;
  for (int round = 0; round < 10; ++round) rounds.insert(captures.through(std::make_index_sequence<kCallers>()));
  EXPECT_EQ(rounds.size(), 1);
  EXPECT_EQ(std::set(rounds.begin()->begin(), rounds.begin()->end()).size(), kCallers);
  return captures.walks();
}

TEST(Stack, CallersThatShareAPlaceAreToldApartAndAFewAreWalkedOnce) {
  EXPECT_EQ(walks_for_ten_rounds<StackCache::kWays>(), StackCache::kWays);
  EXPECT_GT(walks_for_ten_rounds<StackCache::kWays + 3>(), StackCache::kWays + 3);
}

TEST(Stack, CallersThatTakeTurnsAtOnePlaceAreGuessedAtOnce) {
  Captures captures;
  for (int round = 0; round < 10; ++round) captures.through(std::make_index_sequence<2>());
  EXPECT_EQ(captures.wrong_guesses(), 3);
}

TEST(Stack, StopsAtCodeWithoutTables) {
  std::array<uint64_t, 8> stack{};
  EXPECT_EQ(walk_stack({.pc = 0x1234}, stack), 1);
}

TEST(Layer, ARecordHasAPlaceForEachHandle) {
  using journal::Record;
  for (const api::Function& function : api::functions()) {
    for (const api::Parameter& input : function.inputs) {
      const bool is_outlined =
          input.word == function.fast_path.stream_word || input.word == function.fast_path.subject_word;
      EXPECT_TRUE(input.word < Record::kWords || is_outlined) << function.name;
      for (const api::Parameter& other : function.parameters) {
        EXPECT_TRUE(other.word == input.word || Record::slot_of(other.word) != Record::slot_of(input.word))
            << function.name;
      }
    }
  }
}

TEST(Layer, NeedsOnlyTheCLibraryAndExportsNoCudaName) {
  const std::string dynamic =
      testing::run_program({"readelf", "-dW", "--dyn-syms", CULPRIT_BUILD_DIR "/lib/culprit/libculprit_layer.so"}).out;
  EXPECT_THAT(dynamic, ::testing::HasSubstr("[libc.so.6]"));
  EXPECT_THAT(dynamic, ::testing::Not(::testing::ContainsRegex("libstdc|libgcc| cu[A-Z]|dlsym\n")));
}

TEST(Layer, IsCleanUnderThreadSanitizer) {
  namespace fs = std::filesystem;
  if (!fs::exists(CULPRIT_LAYER_TESTS "/stress"))
    GTEST_SKIP() << "ThreadSanitizer is not built with the other sanitizers";
  const testing::ScopedFolder tree;
  fs::create_directories(tree / "bin");
  fs::create_directories(tree / "lib/culprit");
  fs::copy(CULPRIT_BINARY, tree / "bin");
  fs::copy(CULPRIT_LAYER_TESTS "/libculprit_layer.so", tree / "lib/culprit");
  // The simulator is not instrumented, but its locks would order the threads and hide the layer's races.
  const std::string options = "TSAN_OPTIONS=suppressions=" + tree.write("quiet", "called_from_lib:libcuda.so.1\n");
  // ThreadSanitizer cannot place its shadow on kernels that randomise more address bits.
  const testing::Outcome outcome = testing::run_program(
      {"setarch", "-R", tree / "bin/culprit", "run", CULPRIT_LAYER_TESTS "/stress"}, {.environment = {options}});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, ::testing::Not(::testing::HasSubstr("ThreadSanitizer")));
  EXPECT_THAT(outcome.err, ::testing::ContainsRegex("no errors in 1 process; 288,?[0-9]{3} driver calls"));
}

}  // namespace
}  // namespace culprit::layer
