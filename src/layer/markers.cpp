#include "layer/markers.h"

#include "layer/allowance.h"
#include "layer/marker_page.h"

namespace culprit::layer {
namespace {

// A report lists 12 candidates, and a few places may share a bit.
constexpr unsigned kMostPlaces = 10;
constexpr unsigned kMostLaunches = 1024;
constexpr uint8_t kLaunchesBetweenLooks = 15;
constexpr uint8_t kLaunchesBetweenHurriedLooks = 127;

// Each marker takes a slot in the driver's queue, which holds about a thousand. A program may count on that room.
constexpr unsigned kMostUnreached = 100;
constexpr unsigned kMostUnreachedForRarePlace = 64;
constexpr unsigned kMostUnreachedForSpare = 16;

struct MarkerHistory {
  const MarkerPage* page;
  uint32_t count;
  std::array<uint32_t, 128> numbers;  // the thread's latest
  Allowance<2000, 128> for_rare_places;
};

constinit thread_local MarkerHistory marker_history{};

// For the whole process, because a marker holds a lock of the driver that all threads' launches need.
alignas(64) constinit Allowance<4000, kMostUnreachedForSpare> spare_markers{};

// Every launch spends this much of that allowance. So a program that launches faster, and whose speed is therefore the
// host's, gets no spare markers. Each of them would cover many turns of its loop anyway.
constexpr uint64_t kMicrosecondsPerLaunch = 50;

// Markers that a context left unreached when it ended do not count.
bool has_fewer_unreached(const journal::Journal& journal, unsigned limit) {
  const MarkerHistory& history = marker_history;
  if (history.count < limit) return true;
  const uint32_t number = history.numbers[(history.count - limit) % history.numbers.size()];
  return history.page->is_reached(journal, number) || history.page->has_ended(journal) ||
         history.page->is_older(number);
}

// Whether nothing was launched from here for a second. Such a launch is the likeliest to fail.
bool is_rare_place(journal::Place place, uint64_t time) {
  static std::array<journal::Shared<uint32_t>, 1 << 13> last_seen;
  constexpr uint32_t kQuarters = 4;
  journal::Shared<uint32_t>& seen = last_seen[hash_of_place(place) >> 51];
  const auto now = static_cast<uint32_t>(time / (250 * journal::rough_ticks_per_millisecond()));
  const uint32_t before = seen;
  if (before != now) seen = now;
  return before == 0 || static_cast<int32_t>(now - before) > static_cast<int32_t>(kQuarters);
}

// Such a kernel is meant to overlap the one before it.
bool is_dependent_launch(const Call& call) {
  constexpr uint64_t kAttributeSize = 72;
  constexpr uint32_t kProgrammaticSerialization = 6;
  if (call.hook.recording != Recording::ConfiguredLaunch) return false;
  const OwnMemory memory;
  const auto attributes = memory.get<uint64_t>(call.words[0] + 40);
  const auto count = std::min<uint64_t>(memory.get<uint32_t>(call.words[0] + 48), api::kMostElements);
  for (uint64_t i = 0; attributes != 0 && i < count; ++i) {
    const uint64_t attribute = attributes + i * kAttributeSize;
    if (memory.get<uint32_t>(attribute) == kProgrammaticSerialization && memory.get<uint32_t>(attribute + 8) != 0)
      return true;
  }
  return false;
}

bool is_marker_due(const Call& call, const Segment& segment, bool is_new_place, bool is_rare) {
  MarkerHistory& history = marker_history;
  if (call.journal.captures != 0 || is_dependent_launch(call)) return false;
  if ((is_new_place && segment.place_count >= kMostPlaces) || segment.launches >= kMostLaunches)
    return has_fewer_unreached(call.journal, kMostUnreached);
  const auto take = [&](auto& allowance, unsigned most_unreached) {
    if (!allowance.has_token(call.time) || !has_fewer_unreached(call.journal, most_unreached)) return false;
    allowance.spend(call.time);
    return true;
  };
  return (is_new_place && (is_rare || segment.after_rare_place) &&
          take(history.for_rare_places, kMostUnreachedForRarePlace)) ||
         take(spare_markers, kMostUnreachedForSpare);
}

bool place_marker(const Call& call) {
  MarkerHistory& history = marker_history;
  MarkerPage* page = marker_page_for(call);
  const std::optional<journal::MarkerData> marker = page != nullptr ? page->mark(call) : std::nullopt;
  if (!marker) return false;
  if (history.page != page || page->is_older(history.numbers[(history.count - 1) % history.numbers.size()]))
    history.count = 0;
  history.page = page;
  history.numbers[history.count++ % history.numbers.size()] = marker->number;
  write_event(call, journal::EventKind::Marker, 0, *marker);
  return true;
}

}  // namespace

void examine_for_marker(const Hook& hook, Frame caller, const uint64_t* words, uint64_t time, journal::Place place,
                        uint32_t stream, uint64_t stream_value) {
  Call call(hook, words, caller, time);
  call.set_place(place);
  call.stream = stream;
  call.stream_value = stream_value;
  Segment& segment = segment_of(stream_of(call));
  if (this_thread.driver_depth > 0 || inside_main == 0) return;
  if (call.journal.no_markers != 0) {
    segment = {.places = {UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX}, .unexamined = UINT8_MAX};
    return;
  }
  if (call.journal.locate_faults != 0) {
    place_marker(call);
    return;
  }
  const unsigned bit = place_bit(place);
  const bool is_new_place = (segment.places[bit / 64] >> bit % 64 & 1) == 0;
  const bool is_rare = is_rare_place(place, time);
  const unsigned launches = segment.last_unexamined - segment.unexamined + 1;
  segment.launches = std::min(segment.launches + launches, kMostLaunches);
  const bool is_hurried = !spare_markers.spend(time, launches * kMicrosecondsPerLaunch);
  const bool is_marked = is_marker_due(call, segment, is_new_place, is_rare) && place_marker(call);
  if (is_marked) segment = {};
  segment.places[bit / 64] |= uint64_t{1} << bit % 64;
  if ((is_marked || is_new_place) && segment.place_count < UINT8_MAX) ++segment.place_count;
  segment.after_rare_place = is_rare || (segment.after_rare_place && !is_new_place);
  segment.unexamined = is_marked ? 0 : is_hurried ? kLaunchesBetweenHurriedLooks : kLaunchesBetweenLooks;
  segment.last_unexamined = segment.unexamined;
}

}  // namespace culprit::layer
