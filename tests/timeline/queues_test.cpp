// Which work may still be running.
#include "timeline/script.h"

namespace culprit::testing {
namespace {

TEST(Queues, HoldWhatNoWaitHasCovered) {
  Script script;
  script.launch(kA);
  script.record(kA, 7);
  const int after_event = script.launch(kA);
  script.launch(kB);
  const int other = script.launch(kC);
  script.sync_event(7);
  script.sync(kB);
  EXPECT_THAT(script.reachable(), ElementsAre(after_event, other));
  script.add(EventKind::SyncContext, kLegacy);
  EXPECT_THAT(script.describe().queues, IsEmpty());
}

TEST(Queues, AWaitCoversWhatItsStreamWaitedFor) {
  Script script;
  script.launch(kA);
  script.order(kA, kB);
  const int later = script.launch(kA);
  script.sync(kB);
  EXPECT_THAT(script.reachable(), ElementsAre(later));
}

TEST(Queues, EachThreadHasItsOwnDefaultStream) {
  Script script;
  const int first_threads = script.launch(kPerThread);
  script.thread = 2;
  script.launch(kPerThread);
  script.sync(kPerThread);
  EXPECT_THAT(script.reachable(), ElementsAre(first_threads));
}

TEST(Queues, TheLegacyStreamCoversOnlyBlockingStreams) {
  Script script;
  script.launch(kBlocking);
  const int apart = script.launch(kA);
  script.launch(kLegacy);
  script.sync(kLegacy);
  EXPECT_THAT(script.reachable(), ElementsAre(apart));
}

TEST(Queues, AWaitDoesNotCoverWhatAnotherThreadQueuedMeanwhile) {
  Script script;
  script.launch(kA);
  const uint64_t wait_begins = script.time;
  script.time *= 10;
  script.thread = 2;
  const int meanwhile = script.launch(kA);
  script.thread = 1;
  script.time = wait_begins;
  script.sync(kA);
  EXPECT_THAT(script.reachable(), ElementsAre(meanwhile));
}

TEST(Queues, MarkersLeaveTheLaunchBetweenThem) {
  Script script;
  std::vector<int> lines;
  for (uint32_t number = 1; number <= 5; ++number) {
    script.marker(kA, number);
    lines.push_back(script.launch(kA));
  }
  script.cells = {{1, 1}, {2, 2}, {3, 3}};
  EXPECT_THAT(script.reachable(), ElementsAre(lines[2]));
  EXPECT_EQ(script.describe().queues.at(0).work.at(0).later_launches, 2U);
  // A later marker of another stream has used the cell.
  script.cells[4] = 8196;
  EXPECT_THAT(script.reachable(), ElementsAre(lines[2], lines[3]));
}

// The launch's time says that it came well before the marker, but that is only an estimate.
TEST(Queues, AnotherThreadsMarkerDoesNotClearALaunchThatItMayHavePassed) {
  for (const bool is_early : {false, true}) {
    Script script;
    const int first = script.add(EventKind::Launch, kA, journal::LaunchData{}, is_early ? journal::Event::kEarly : 0);
    script.thread = 2;
    script.marker(kA, 1);
    const int second = script.launch(kA);
    script.cells = {{1, 1}};
    EXPECT_EQ(script.reachable(), (is_early ? std::vector{first, second} : std::vector{second}));
  }
}

TEST(Queues, AGraphShowsItsCapturedLaunches) {
  Script script;
  script.begin_capture(kA);
  std::vector<int> lines;
  for (uint32_t number = 1; number <= 3; ++number) {
    script.add(EventKind::Marker, kA, journal::MarkerData{9, number});
    lines.push_back(script.launch(kA));
  }
  script.end_capture(kA, 50);
  EXPECT_THAT(script.reachable(), IsEmpty());
  const int replay = script.replay(kB, 50);
  script.cells[9] = 77;
  EXPECT_EQ(script.reachable(), lines);
  script.cells[9] = 2;
  EXPECT_THAT(script.reachable(), ElementsAre(lines[1]));
  EXPECT_EQ(script.describe().queues.at(0).work.at(0).graph_launch->stack[0].line, replay);
}

TEST(Queues, ArgumentsShowTheirMemory) {
  Script script;
  const uint64_t live = script.allocate();
  const uint64_t dead = script.allocate();
  const int freed = script.free(dead);
  script.launch(kA, {live + 8, dead, 5});
  const std::vector<WorkArgument> arguments = script.describe().queues.at(0).work.at(0).arguments;
  ASSERT_EQ(arguments.size(), 3U);
  EXPECT_EQ(arguments[0].memory->value, live);
  EXPECT_FALSE(arguments[0].memory->end);
  EXPECT_EQ(arguments[1].memory->end->moment->stack[0].line, freed);
  EXPECT_FALSE(arguments[2].memory);
}

TEST(Queues, StayBoundedWhenNothingWaits) {
  Script script;
  script.fixed_line = 1;
  for (int i = 0; i < 40000; ++i) script.launch(kA);
  for (uint64_t i = 0; i < 6000; ++i) script.launch(kBlocking + i);
  EXPECT_LT(script.timeline.streams().all().size(), 4200U);
  for (const auto& [id, stream] : script.timeline.streams().all())
    EXPECT_LE(stream.operations.size(), timeline::Streams::kLongestQueue);
  EXPECT_FALSE(script.timeline.is_complete());
}

TEST(Collectives, AreNumberedForEachCommunicator) {
  Script script;
  script.add(EventKind::NewCommunicator, kLegacy, journal::CommunicatorData{0x50, 99, 0, 1, 2});
  script.add(EventKind::Collective, kA, journal::CollectiveData{0x50, 1024, 7, -1});
  script.launch(kA);
  script.sync(kA);
  script.add(EventKind::SendOrReceive, kA, journal::CollectiveData{0x50, 4, 7, 0});
  script.add(EventKind::Collective, kA, journal::CollectiveData{0x50, 1, 7, -1});
  script.launch(kA);
  const Communicator communicator = script.describe().communicators.at(0);
  EXPECT_EQ(std::tuple(communicator.id, communicator.rank, communicator.collectives), std::tuple(99U, 1, 2U));
  std::vector<std::pair<uint64_t, bool>> calls;
  calls.reserve(communicator.calls.size());
  for (const CollectiveCall& call : communicator.calls) calls.emplace_back(call.sequence, call.pending);
  EXPECT_THAT(calls, ElementsAre(std::pair(1, false), std::pair(0, true), std::pair(2, true)));
}

}  // namespace
}  // namespace culprit::testing
