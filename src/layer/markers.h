// Progress markers: before some launches, the GPU is asked to write a number to host memory. They show how far a stream
// had come when it faulted or stalled. A marker costs about as much as half a launch, so by default they are few.
//
// A marker always comes just before a launch in the same stream, which would wait for the same work. After one, it
// could hold up another stream that shares the hardware's queue.
#pragma once

#include "layer/event_writer.h"
#include "layer/python_stack.h"

namespace culprit::layer {

// A thread's launches on one stream since its last marker there.
struct Segment {
  std::array<uint64_t, 4> places;  // a bit for each, by hash
  uint8_t place_count;
  uint8_t unexamined;       // launches from those places that may still pass without a look
  uint8_t last_unexamined;  // as the last look left it
  bool after_rare_place;
  uint16_t launches;
};

inline constinit thread_local std::array<Segment, 8> segments{};

// What the fast path must keep in registers is passed by value.
[[gnu::noinline, gnu::cold]] void examine_for_marker(const Hook& hook, Frame caller, const uint64_t* words,
                                                     uint64_t time, journal::Place place, uint32_t stream,
                                                     uint64_t stream_value);

[[gnu::always_inline]] inline Segment& segment_of(uint64_t stream) { return segments[journal::mix(stream) >> 61]; }

// One line of Python launches from many native stacks, and a report lists it once. So they count as one place.
[[gnu::always_inline]] inline uint64_t hash_of_place(journal::Place place) {
  return journal::mix(last_python_place != 0 ? last_python_place : place.stack);
}
[[gnu::always_inline]] inline unsigned place_bit(journal::Place place) { return hash_of_place(place) >> 56; }

// Before a launch whose handles are alive and whose stack has been captured.
[[gnu::always_inline]] inline void consider_marker(const Call& call) {
  Segment& segment = segment_of(stream_of(call));
  const unsigned bit = place_bit(call.place());
  if (segment.unexamined > 0 && (segment.places[bit / 64] >> bit % 64 & 1) != 0) [[likely]] {
    --segment.unexamined;
    return;
  }
  examine_for_marker(call.hook, call.caller, call.words, call.time, call.place(), call.stream, call.stream_value);
}

}  // namespace culprit::layer
