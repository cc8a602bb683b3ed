// From a program's calls, through the layer's events, to a finding. tests/timeline has the rules' own tests.
#include <algorithm>
#include <csignal>

#include "cli/run/run_support.h"

namespace culprit::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;

std::string line_marked(const std::string& name) {
  const std::string source = read_file(CULPRIT_TEST_DIR "/cases.cpp", 1 << 20);
  const std::string before = source.substr(0, source.find("// AT " + name + "\n"));
  return strfmt("cases.cpp:{}", 1 + std::ranges::count(before, '\n'));
}

// Its location, and those of its candidates.
std::vector<std::string> places_of(const nlohmann::json& finding) {
  std::vector<std::string> places = {place_of(finding)};
  for (const nlohmann::json& candidate : finding.value("candidates", nlohmann::json::array()))
    places.push_back(place_of(candidate));
  return places;
}

TEST(Timeline, EachMistakeGivesOneFindingAtItsLineAndItsTwinNone) {
  for (const auto& [name, cause] : {std::pair("copy_overtakes_memset", "stream-race"),
                                    {"threads_share_default_stream_handle", "stream-race"},
                                    {"context_lacks_sync_memops", "stream-race"},
                                    {"buffer_lacks_sync_memops", "stream-race"},
                                    {"flag_is_out_of_reach", "stream-race"},
                                    {"flag_is_not_imported", "stream-race"},
                                    {"freed_on_other_stream", "stream-race"},
                                    {"graph_outlives_buffer", "stream-race"},
                                    {"wait_in_capture", "capture-violation"},
                                    {"other_thread_allocates_in_capture", "capture-violation"},
                                    {"fork_never_joined", "capture-violation"}}) {
    const Outcome faulty = run_simulated({CASES, name});
    SCOPED_TRACE(name + ("\n" + faulty.err));
    ASSERT_THAT(alarms_of(faulty), ElementsAre(cause));
    EXPECT_EQ(place_of(faulty.report["findings"][0]), line_marked(name));
    EXPECT_THAT(faulty.err, Not(HasSubstr("tail call")));
    const Outcome twin = run_simulated({CASES, name, "fixed"});
    EXPECT_THAT(alarms_of(twin), IsEmpty()) << twin.err;
    EXPECT_EQ(twin.status, 0);
  }
}

TEST(Timeline, ThePageHasALaneForEachStreamOfARaceOrACapture) {
  const ScopedFolder folder;
  const auto page_of = [&](const char* name) {
    run_simulated({"--html", folder / "page.html", CASES, name});
    return read_file(folder / "page.html", 1 << 20);
  };
  const auto lanes_in = [](const std::string& page) {
    size_t count = 0;
    for (size_t at = 0; (at = page.find("class='lane stream'", at + 1)) != std::string::npos;) ++count;
    return count;
  };
  EXPECT_EQ(lanes_in(page_of("copy_overtakes_memset")), 2U);
  EXPECT_EQ(lanes_in(page_of("fork_never_joined")), 2U);
  // An allocation takes no stream.
  const std::string capture = page_of("other_thread_allocates_in_capture");
  EXPECT_EQ(lanes_in(capture), 1U);
  EXPECT_THAT(capture, ::testing::ContainsRegex(">capturing<.*>broken<.*>thread 2<"));
}

TEST(Timeline, MarkersKeepTheCandidatesFewAndTheGuiltyLineAmongThem) {
  const std::string name = "one_line_of_many_faults";
  const auto places = [&](std::vector<std::string> words) {
    words.insert(words.end(), {CASES, name});
    return places_of(run_simulated(words).report.at("findings").at(0));
  };
  EXPECT_THAT(places({}), ::testing::AllOf(Contains(line_marked(name)), ::testing::SizeIs(::testing::Le(13))));
  EXPECT_THAT(places({"--no-markers"}),
              ::testing::AllOf(Contains(line_marked(name)), ::testing::SizeIs(::testing::Gt(16))));
  EXPECT_THAT(places({"--locate-faults"}), ElementsAre(line_marked(name)));
}

TEST(Timeline, ALoopWithTimeToSpareGetsAMarkerForEachLaunch) {
  const std::string name = "slow_loop_faults";
  EXPECT_THAT(places_of(run_simulated({CASES, name}).report.at("findings").at(0)), ElementsAre(line_marked(name)));
}

TEST(Timeline, MarkersLeaveRoomInTheDriversQueue) { EXPECT_EQ(run_simulated({CASES, "queue_nearly_full"}).status, 0); }

TEST(Timeline, ARaceIsSavedWhileTheProgramRuns) {
  const Outcome outcome = run_simulated({CASES, "race_then_killed"});
  EXPECT_EQ(outcome.signal, SIGKILL);
  EXPECT_THAT(alarms_of(outcome), ElementsAre("stream-race"));
  EXPECT_THAT(outcome.err, HasSubstr("[stream-race, proven]"));
}

TEST(Timeline, TheProgramDoesNotWaitForTheSupervisorAndALossIsAGap) {
  const Outcome outcome = run_simulated({CASES, "supervisor_stopped"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(alarms_of(outcome), IsEmpty());
  EXPECT_THAT(gaps_of(outcome), HasSubstr("races were not checked"));
}

}  // namespace
}  // namespace culprit::testing
