#include <random>
#include <set>

#include "timeline/rectangle.h"
#include "timeline/script.h"

namespace culprit::testing {
namespace {

using journal::Event;

// One stream fills a buffer, `between` happens, and another stream fills it.
bool races_despite(const std::function<void(Script&)>& between, uint64_t first = kA, uint64_t second = kB) {
  Script script;
  const uint64_t buffer = script.allocate();
  script.fill(first, buffer);
  between(script);
  script.fill(second, buffer);
  return !script.races().empty();
}

TEST(Races, TwoUnorderedWritesAreProven) {
  Script script;
  const uint64_t buffer = script.allocate();
  const int first = script.fill(kA, buffer);
  const int second = script.copy(kB, buffer + 100, script.allocate(), 50);
  const Findings findings = script.findings(0);
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(std::tuple(findings[0].cause, findings[0].severity, findings[0].certainty),
            std::tuple(Cause::StreamRace, Severity::Error, Certainty::Proven));
  EXPECT_EQ(findings[0].location->line, second);
  EXPECT_EQ(findings[0].sites.at(1).stack[0].line, first);
  EXPECT_THAT(findings[0].evidence.at(0), HasSubstr("50 bytes at 100 bytes into"));
}

TEST(Races, EveryKindOfOrderIsSilent) {
  const auto flag_kernels = [](Script& s) {
    const uint64_t flag = s.allocate();
    s.launch(kA, {flag});
    s.launch(kB, {flag});
  };
  const std::vector<std::function<void(Script&)>> orders = {
      [](Script& s) { s.order(kA, kB); },
      [](Script& s) { s.order(kA, kC), s.order(kC, kB); },
      [](Script& s) { s.sync(kA); },
      [](Script& s) { s.record(kA, 7), s.sync_event(7); },
      [](Script& s) { s.add(EventKind::SyncContext, kLegacy); },
      [](Script& s) { s.add(EventKind::OrderAll, kLegacy); },
      [](Script& s) { s.free(s.allocate()); },
      [](Script& s) { s.add(EventKind::HostFunction, kA); },
      [](Script& s) { s.add(EventKind::WriteValue, kA); },
      [](Script& s) { s.add(EventKind::WaitValue, kB); },
      [](Script& s) { s.add(EventKind::Semaphore, kB); },
      [](Script& s) { s.add(EventKind::Collective, kA); },
      [](Script& s) { s.wait(kB, 404); },
      [](Script& s) { s.replay(kA, 404); },
      [](Script& s) { s.add(EventKind::Record, kA, journal::EventData{7}, Event::kExternal); },
      [](Script& s) { s.launch(kA, {s.allocate(api::Kind::Pinned)}); },
      [](Script& s) { s.copy(kA, s.allocate(api::Kind::Pinned), s.allocate(), 4); },
      [](Script& s) { s.copy(kA, 0x999, s.allocate()); },
      [](Script& s) { s.timeline.note_lost_events(); },
      flag_kernels};
  for (size_t i = 0; i < orders.size(); ++i) EXPECT_FALSE(races_despite(orders[i])) << i;
}

TEST(Races, AnyWorkInTheLegacyStreamOrdersBlockingStreams) {
  EXPECT_FALSE(races_despite([](Script& s) { s.add(EventKind::OtherWork, kLegacy); }, kBlocking, kBlocking + 1));
  EXPECT_TRUE(races_despite([](Script& s) { s.add(EventKind::OtherWork, kA); }, kBlocking, kBlocking + 1));
  EXPECT_TRUE(races_despite([](Script& s) { s.add(EventKind::OtherWork, kLegacy); }));
}

TEST(Races, WhatGivesNoOrderIsNotTakenForIt) {
  EXPECT_TRUE(races_despite([](Script& s) { s.order(kB, kA); }));
  EXPECT_TRUE(races_despite([](Script& s) { s.sync(kB); }));
  EXPECT_TRUE(races_despite([](Script& s) { s.launch(kLegacy); }));
  EXPECT_TRUE(races_despite([](Script& s) { s.launch(kA, {s.allocate()}), s.launch(kB, {s.allocate()}); }));
  EXPECT_TRUE(races_despite([](Script& s) { s.thread = 2; }, kPerThread, kPerThread));
  // The program cannot see culprit's markers.
  EXPECT_TRUE(races_despite([](Script& s) {
    s.marker(kA, 1);
    s.cells[1] = 1;
    s.timeline.catch_up(0);
  }));
}

TEST(Races, ACopyFromHostToHostIsSynchronous) {
  using enum api::Kind;
  for (const api::Kind source : {None, Pinned, Registered, Device}) {
    Script script;
    const uint64_t staging = script.allocate(Pinned);
    script.copy(kA, staging, source == None ? 0x999 : script.allocate(source));
    script.copy(kB, script.allocate(), staging);
    EXPECT_EQ(script.races().size(), source == Device ? 1U : 0U);
  }
}

TEST(Races, LaunchesOfOneExecutableGraphFollowEachOther) {
  enum Second { kSame, kOther, kAtTheSameAddress };
  for (const Second second : {kSame, kOther, kAtTheSameAddress}) {
    Script script;
    const uint64_t buffer = script.allocate(api::Kind::Pooled);
    script.begin_capture(kA);
    script.fill(kA, buffer);
    script.end_capture(kA, 50);
    script.replay(kA, 50);
    const uint64_t graph = second == kOther ? 60 : 50;
    if (second == kAtTheSameAddress) script.add(EventKind::DestroyGraph, kLegacy, journal::HandleData{51});
    if (second != kSame) script.add(EventKind::Instantiate, kLegacy, journal::HandleData{graph + 1, 50});
    script.replay(kB, graph);
    script.free_on(kB, buffer);
    EXPECT_EQ(script.races().size(), second == kSame ? 0U : 1U);
  }
}

TEST(Races, TheHostLearnsOfAnOrderThatCallsDoNotShow) {
  for (const EventKind wait : {EventKind::WaitValue, EventKind::Launch}) {
    for (const bool host_waits : {true, false}) {
      const auto between = [&](Script& s) {
        const uint64_t flag = s.allocate();
        s.fill(kA, flag, 4);
        wait == EventKind::Launch ? s.launch(kC, {flag}) : s.add(wait, kC);
        if (host_waits) s.sync(kC);
      };
      EXPECT_EQ(races_despite(between), !host_waits);
    }
  }
}

TEST(Races, TheHostMayPollAFlagByCopies) {
  for (const bool reads_flag : {true, false}) {
    const auto between = [&](Script& s) {
      const uint64_t flag = s.allocate();
      s.launch(kA, {flag});
      s.copy(kC, 0x999, reads_flag ? flag : s.allocate(), 4);
    };
    EXPECT_EQ(races_despite(between), !reads_flag);
  }
}

TEST(Races, AThirdStreamMayWaitForTheFlag) {
  for (const bool is_awaited : {true, false}) {
    const auto between = [&](Script& s) {
      const uint64_t flag = s.allocate();
      s.launch(kA, {flag});
      s.launch(kC, {flag});
      if (is_awaited) s.order(kC, kB);
    };
    EXPECT_EQ(races_despite(between), !is_awaited);
  }
}

// The flag is a device variable, so no kernel is given it.
TEST(Races, AreNotProvenIfAKernelMayWaitForAFlag) {
  const auto certainty_with = [](const std::function<void(Script&)>& between) {
    Script script;
    const uint64_t buffer = script.allocate();
    script.fill(kA, buffer);
    between(script);
    script.fill(kB, buffer);
    return script.findings(0).at(0).certainty;
  };
  EXPECT_EQ(certainty_with([](Script& s) { s.fill(kA, s.allocate(), 4), s.launch(kB); }), Certainty::Likely);
  EXPECT_EQ(certainty_with([](Script& s) { s.order(kA, kC), s.launch(kC), s.launch(kB); }), Certainty::Likely);
  EXPECT_EQ(certainty_with([](Script& s) { s.fill(kA, s.allocate(), 4); }), Certainty::Proven);
  EXPECT_EQ(certainty_with([](Script& s) { s.fill(kA, s.allocate()), s.launch(kB); }), Certainty::Proven);
  EXPECT_EQ(certainty_with([](Script& s) { s.launch(kC), s.launch(kB); }), Certainty::Proven);
}

// An event is written when its call returns, and the function may have woken another thread before that.
TEST(Races, AHostFunctionCountsFromWhenItsCallBegan) {
  for (const bool began_before : {true, false}) {
    Script script;
    const uint64_t buffer = script.allocate();
    script.fill(kA, buffer);
    const uint64_t before = script.time;
    script.time *= 10;
    script.thread = 2;
    script.fill(kB, buffer);
    script.thread = 1;
    if (began_before) script.time = before;
    script.add(EventKind::HostFunction, kA);
    EXPECT_EQ(script.races().empty(), began_before);
  }
}

TEST(Races, AnAllocationInTheLegacyStreamOrdersBlockingStreams) {
  const auto allocate_on = [](uint64_t stream) {
    return [=](Script& s) { s.add(EventKind::Allocate, stream, journal::MemoryData{1 << 30, kSize}); };
  };
  EXPECT_FALSE(races_despite(allocate_on(kLegacy), kBlocking, kBlocking + 1));
  EXPECT_TRUE(races_despite(allocate_on(kLegacy), kA, kBlocking));
  EXPECT_TRUE(races_despite(allocate_on(kC), kBlocking, kBlocking + 1));
  EXPECT_TRUE(races_despite([](Script& s) { s.allocate(); }, kBlocking, kBlocking + 1));
}

TEST(Races, ADestroyedStreamsWorkStaysInItsContext) {
  EXPECT_FALSE(races_despite([](Script& s) {
    s.context = 2, s.device = 1;
    s.launch(kA);
    s.context = 1, s.device = 0;
    s.add(EventKind::SyncContext, kLegacy);
  }));
}

TEST(Races, ADestroyedStreamsWorkStaysBlocking) {
  const auto between = [](Script& s) {
    s.add(EventKind::Record, kBlocking, journal::EventData{7}, Event::kNonBlocking);
    s.sync(kLegacy);
  };
  EXPECT_FALSE(races_despite(between, kBlocking, kB));
}

TEST(Races, AnEventThatStandsForOtherStreamsIsKept) {
  for (const bool host_waits : {true, false}) {
    const auto between = [&](Script& s) {
      s.record(kLegacy, 7);
      for (uint64_t event = 10; event < 2000; ++event) s.record(kC, event);
      if (host_waits) s.sync_event(7);
    };
    EXPECT_EQ(races_despite(between, kBlocking, kB), !host_waits);
  }
}

TEST(Races, AForgottenEventMayHaveGivenOrder) {
  EXPECT_FALSE(races_despite([](Script& s) {
    for (uint64_t event = 1; event < 600000; ++event) s.record(kA, event);
    s.sync_event(1);
  }));
}

TEST(Races, AForgottenStreamMayHaveGivenOrder) {
  Script script;
  const uint64_t buffer = script.allocate();
  script.launch(kB);
  for (uint64_t i = 0; i < 3000; ++i) script.launch(kBlocking + i);
  script.fill(kA, buffer);
  script.order(kA, kB);
  for (uint64_t i = 3000; i < 4500; ++i) script.launch(kBlocking + i);
  script.fill(kB, buffer);
  EXPECT_THAT(script.races(), IsEmpty());
}

TEST(Races, AKernelInBetweenLeavesOnlyAWarning) {
  Script script;
  const uint64_t buffer = script.allocate();
  script.fill(kA, buffer);
  script.launch(kA);
  script.fill(kB, buffer);
  const Finding finding = script.findings(0).at(0);
  EXPECT_EQ(std::pair(finding.severity, finding.certainty), std::pair(Severity::Warning, Certainty::Likely));
}

TEST(Races, AConsumerThatIsQueuedFirstMayWaitForAFlag) {
  Script script;
  const uint64_t buffer = script.allocate();
  const uint64_t flag = script.allocate();
  script.launch(kB, {flag});
  script.copy(kB, script.allocate(), buffer);
  script.fill(kA, buffer);
  script.launch(kA, {flag});
  EXPECT_THAT(script.races(), IsEmpty());
}

TEST(Races, AConsumerMayWaitForSecondsUntilItsFlagIsSet) {
  for (const bool has_kernel : {true, false}) {
    Script script;
    const uint64_t buffer = script.allocate();
    if (has_kernel) script.launch(kB, {script.allocate()});
    script.copy(kB, script.allocate(), buffer);
    script.fill(kA, buffer);
    const auto found_after = [&](uint64_t seconds) {
      script.timeline.catch_up(script.time + seconds * 1000 * journal::rough_ticks_per_millisecond());
      return script.timeline.races().found().size();
    };
    EXPECT_EQ(found_after(5), has_kernel ? 0U : 1U);
    EXPECT_EQ(found_after(15), 1U);
  }
}

TEST(Races, AFlagMayBeInMemoryThatIsSharedOrOnTheHost) {
  const auto expose = [](Script& s, uint64_t address, api::Kind kind) {
    s.add(EventKind::Expose, kLegacy, journal::MemoryData{address, 0, static_cast<uint64_t>(kind)});
  };
  for (const bool is_the_flag : {true, false}) {
    const auto exported = [&](Script& s) {
      const uint64_t flag = s.allocate();
      expose(s, is_the_flag ? flag : s.allocate(), api::Kind::None);
      s.launch(kA, {flag});
    };
    const auto mapped_before = [&](Script& s) {
      const uint64_t flag = s.allocate(api::Kind::Mapped);
      expose(s, 0, is_the_flag ? api::Kind::Mapped : api::Kind::Pooled);
      s.launch(kA, {flag});
    };
    const auto pooled_after = [&](Script& s) {
      expose(s, 0, is_the_flag ? api::Kind::Pooled : api::Kind::Mapped);
      s.launch(kA, {s.allocate(api::Kind::Pooled)});
    };
    EXPECT_EQ(races_despite(exported), !is_the_flag);
    EXPECT_EQ(races_despite(mapped_before), !is_the_flag);
    EXPECT_EQ(races_despite(pooled_after), !is_the_flag);
  }
}

TEST(Races, EqualWritesAndKernelsThatShareAPointerAreSilent) {
  Script script;
  const uint64_t buffer = script.allocate();
  for (const uint64_t stream : {kA, kB}) {
    script.add(EventKind::Memset, stream, journal::TransferData{buffer, 0, kSize, 1});
    script.launch(stream, {buffer});
  }
  EXPECT_THAT(script.races(), IsEmpty());
}

TEST(Races, AFreeMustComeAfterEveryUse) {
  for (const bool is_ordered : {false, true}) {
    Script script;
    const uint64_t buffer = script.allocate(api::Kind::Pooled);
    const int use = script.launch(kA, {buffer + 16});
    if (is_ordered) script.order(kA, kB);
    const int free = script.free_on(kB, buffer);
    EXPECT_EQ(script.races(), is_ordered ? decltype(script.races()){} : std::vector{std::pair(use, free)});
  }
}

TEST(Races, OnlySomeFreesWaitForTheGpu) {
  using enum api::Kind;
  for (const api::Kind kind : {Device, Pinned, Registered, Pooled, Mapped}) {
    Script script;
    const uint64_t buffer = script.allocate(kind);
    script.fill(kA, buffer);
    script.free(buffer);
    EXPECT_EQ(script.races().size(), kind == Pooled || kind == Mapped ? 1U : 0U);
  }
}

TEST(Races, AnEndPointerIsNoUseOfTheNextBuffer) {
  Script script;
  const uint64_t first = script.allocate(api::Kind::Pooled);
  const uint64_t next = script.allocate(api::Kind::Pooled, 0);
  script.launch(kA, {first, first + kSize});
  script.free_on(kB, next);
  EXPECT_THAT(script.races(), IsEmpty());
}

TEST(Races, AnEndPointerStaysOneWhenItsBufferIsFreed) {
  for (const bool has_start : {true, false}) {
    Script script;
    const uint64_t first = script.allocate(api::Kind::Pooled);
    const uint64_t next = script.allocate(api::Kind::Pooled, 0);
    script.launch(kA, {has_start ? first : 0, first + kSize});
    script.free_on(kA, first);
    script.free_on(kB, next);
    EXPECT_EQ(script.races().empty(), has_start);
  }
}

TEST(Races, ACopyOfNothingUsesNoMemory) {
  for (const uint64_t size : {0, 1}) {
    Script script;
    const uint64_t buffer = script.allocate(api::Kind::Pooled);
    script.copy(kA, script.allocate(), buffer, size);
    script.free_on(kB, buffer);
    EXPECT_EQ(script.races().size(), size);
  }
}

TEST(Races, MemoryOfAnotherProcessStaysUntilItsLastClose) {
  Script script;
  const uint64_t shared = script.allocate(api::Kind::Ipc);
  script.add(EventKind::Allocate, kLegacy, journal::MemoryData{shared, kSize, static_cast<uint64_t>(api::Kind::Ipc)},
             Event::kSynchronous);
  script.begin_capture(kA);
  script.fill(kA, shared);
  script.end_capture(kA, 50);
  for (const size_t races : {0, 1}) {
    script.free(shared);
    script.replay(kA, 50);
    EXPECT_EQ(script.races().size(), races);
  }
}

TEST(Races, ARequestToStopLeavesAWarningAWarning) {
  Script script;
  const uint64_t buffer = script.allocate(api::Kind::Pooled);
  script.launch(kA, {buffer});
  script.free_on(kB, buffer);
  EXPECT_EQ(script.findings(143).at(0).severity, Severity::Warning);
  EXPECT_EQ(script.findings(1).at(0).severity, Severity::Error);
}

TEST(Races, AGraphMustNotOutliveItsMemory) {
  enum Remedy { kNone, kEdited, kMappedAgain };
  for (const Remedy remedy : {kNone, kEdited, kMappedAgain}) {
    Script script;
    const uint64_t buffer = script.allocate();
    script.begin_capture(kA);
    const int captured = script.launch(kA, {buffer});
    script.end_capture(kA, 50);
    script.replay(kA, 50);
    script.free(buffer);
    if (remedy == kEdited) script.add(EventKind::EditGraph, kLegacy, journal::HandleData{51});
    if (remedy == kMappedAgain) script.add(EventKind::Allocate, kLegacy, journal::MemoryData{buffer, kSize});
    const int replay = script.replay(kA, 50);
    EXPECT_EQ(script.races(), remedy != kNone ? decltype(script.races()){} : std::vector{std::pair(captured, replay)});
  }
}

TEST(Rectangles, OverlapAsTheirBytesDo) {
  std::mt19937 random(1);
  const auto any = [&] {
    const uint64_t width = 1 + random() % 6;
    return timeline::Rectangle{random() % 40, width, 1 + random() % 5, width + random() % 8};
  };
  const auto bytes_of = [](const timeline::Rectangle& rectangle) {
    std::set<uint64_t> bytes;
    for (uint64_t i = 0; i < rectangle.width * rectangle.height; ++i)
      bytes.insert(rectangle.start + i / rectangle.width * rectangle.pitch + i % rectangle.width);
    return bytes;
  };
  for (int round = 0; round < 30000; ++round) {
    const timeline::Rectangle first = any();
    const timeline::Rectangle second = any();
    std::vector<uint64_t> shared;
    std::ranges::set_intersection(bytes_of(first), bytes_of(second), std::back_inserter(shared));
    const std::optional<AddressRange> found = first_overlap(first, second);
    ASSERT_EQ(found.has_value(), !shared.empty());
    ASSERT_TRUE(!found || found->start.value == shared.front());
  }
}

TEST(Rectangles, OverlapHoweverFarDown) {
  const timeline::Rectangle column{0, 8, 10000, 64};
  EXPECT_TRUE(first_overlap(column, {9999 * 64 + 4, 8, 20000, 64}));
  EXPECT_FALSE(first_overlap(column, {9999 * 64 + 8, 8, 20000, 64}));
}

// The order of a program as a graph, with no clocks: each step lists every step before it.
class Model {
 public:
  size_t queue(uint64_t stream, std::optional<size_t> awaited = {}) {
    std::set<size_t> before = seen_by_host_;
    for (size_t step = 0; step < streams_.size(); ++step) {
      const uint64_t other = streams_[step];
      const bool by_default = (stream == kLegacy && other >= kBlocking) || (other == kLegacy && stream >= kBlocking);
      if (other == stream || by_default || step == awaited) add_with_past(before, step);
    }
    streams_.push_back(stream);
    before_.push_back(std::move(before));
    return streams_.size() - 1;
  }
  void host_waits_for(size_t step) { add_with_past(seen_by_host_, step); }
  // As though the host waited for a step that it queued there and then took back.
  void host_waits_for_stream(uint64_t stream) {
    host_waits_for(queue(stream));
    streams_.back() = 0;
  }
  bool is_before(size_t first, size_t second) const { return before_[second].contains(first); }

 private:
  void add_with_past(std::set<size_t>& steps, size_t step) const {
    steps.insert(step);
    steps.insert(before_[step].begin(), before_[step].end());
  }

  std::vector<uint64_t> streams_;
  std::vector<std::set<size_t>> before_;
  std::set<size_t> seen_by_host_;
};

TEST(Races, AreThoseOfABruteForceModel) {
  struct Transfer {
    int line;
    size_t step;
    uint64_t to;
    uint64_t from;
  };
  constexpr std::array kStreams = {kLegacy, kA, kB, kBlocking, kBlocking + 1};
  constexpr uint64_t kWidth = 128;
  size_t races = 0;
  size_t ordered = 0;
  for (unsigned seed = 0; seed < 1500; ++seed) {
    std::mt19937 random(seed);
    Script script;
    Model model;
    const uint64_t buffer = script.allocate();
    std::map<uint64_t, size_t> events;
    std::vector<Transfer> transfers;
    for (int i = 0; i < 30; ++i) {
      const uint64_t stream = kStreams.at(random() % kStreams.size());
      const uint64_t event = 1 + random() % 3;
      const uint64_t choice = random() % 12;
      if (choice < 4 && transfers.size() < 10) {
        const uint64_t to = buffer + random() % 6 * 100;
        const uint64_t from = choice < 2 ? 0 : buffer + random() % 12 * 100 + transfers.size();
        transfers.push_back({from == 0 ? script.fill(stream, to, kWidth) : script.copy(stream, to, from, kWidth),
                             model.queue(stream), to, from});
      } else if (choice < 7) {
        script.record(stream, event);
        events[event] = model.queue(stream);
      } else if (choice < 10 && events.contains(event)) {
        script.wait(stream, event);
        model.queue(stream, events[event]);
      } else if (choice == 10 && events.contains(event)) {
        script.sync_event(event);
        model.host_waits_for(events[event]);
      } else if (choice == 11) {
        script.sync(stream);
        model.host_waits_for_stream(stream);
      }
    }
    const auto overlap = [](uint64_t a, uint64_t b) { return a != 0 && b != 0 && a < b + kWidth && b < a + kWidth; };
    std::vector<std::pair<int, int>> expected;
    for (const Transfer& a : transfers) {
      for (const Transfer& b : transfers) {
        if (a.step >= b.step || !(overlap(a.to, b.to) || overlap(a.to, b.from) || overlap(a.from, b.to))) continue;
        if (model.is_before(a.step, b.step)) {
          ++ordered;
        } else {
          expected.emplace_back(a.line, b.line);
        }
      }
    }
    races += expected.size();
    ASSERT_THAT(script.races(), ::testing::UnorderedElementsAreArray(expected)) << "seed " << seed;
  }
  EXPECT_GT(std::min(races, ordered), 1000U);
}

TEST(Timeline, TakesAnySequenceOfEvents) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    Script script;
    for (int i = 0; i < 300; ++i) {
      std::array<uint64_t, 6> words{};
      for (uint64_t& word : words) word = random() % 8 == 0 ? -(random() % 4) : random() % 5;
      if (random() % 4 == 0) words[1] = 900 + random() % 9;
      const auto kind = static_cast<EventKind>(random() % 32);
      if (kind == EventKind::Launch) words[0] = random() % 4 << 32;
      script.thread = 1 + random() % 2;
      script.add(kind, 1 + random() % 4, words, random() % 3 == 0 ? random() % 32 : 0);
    }
    for (const StreamQueue& queue : script.describe().queues) ASSERT_LE(queue.reachable, queue.work.size());
    ASSERT_LE(script.timeline.streams().finished_count(), script.timeline.streams().queued_count());
  }
}

}  // namespace
}  // namespace culprit::testing
