// Turns calls into the timeline's events. The commonest are inline, for the fast path.
#pragma once

#include "layer/event_writer.h"
#include "layer/markers.h"

namespace culprit::layer {

// For any call.
void record_before(Call& call);
void record_after(Call& call, int32_t result);

[[gnu::always_inline]] inline void add_parameters(EventWriter& event, const journal::Depot& depot, uint32_t sizes_id,
                                                  uint64_t array) {
  const OwnMemory memory;
  const auto* sizes = reinterpret_cast<const std::byte*>(&depot.words[sizes_id + 1]);
  const uint32_t bytes = std::bit_cast<journal::Depot::Head>(depot.words[sizes_id]).size;
  unsigned room = journal::kMostParameterWords;
  for (uint32_t at = 0; at < bytes; at += 2, array += 8) {
    uint16_t size = 0;
    std::memcpy(&size, sizes + at, sizeof size);
    const bool is_plain = size == 4 || size == 8;
    const unsigned count = is_plain ? 1 : journal::kept_words(size);
    if (count > room) [[unlikely]] {
      return;
    }
    room -= count;
    const auto from = memory.get<uint64_t>(array);
    if (is_plain) [[likely]] {
      // Four or eight bytes, with no branch that would have to be predicted.
      const uint64_t upper = memory.get<uint32_t>(from + size - 4) * uint64_t{size / 8U};
      event.add(upper << 32 | memory.get<uint32_t>(from));
    } else if (size > 8) {
      for (unsigned word = 0; word < count; ++word) event.add(memory.get<uint64_t>(from + 8 * uint64_t{word}));
    } else {
      uint64_t value = 0;
      for (unsigned byte = 0; byte < size; ++byte) value |= uint64_t{memory.get<uint8_t>(from + byte)} << 8 * byte;
      event.add(value);
    }
  }
}

// Before the launch, so that they arrive while the driver works.
[[gnu::always_inline]] inline void prefetch_parameter_sizes(const journal::Journal& journal, uint32_t kernel_index) {
  __builtin_prefetch(&journal.depot.words[journal.objects[kernel_index].size % journal::Depot::kWords]);
}

// After it has succeeded, so the driver has read all that this reads.
[[gnu::always_inline]] inline void record_launch(const Call& call, Recording form, uint32_t kernel_index,
                                                 uint8_t flags = 0) {
  constexpr unsigned kFixedWords = sizeof(journal::LaunchData) / 8;
  EventWriter event(call, kFixedWords + journal::kMostParameterWords);
  if (!event) return;
  const journal::Object& kernel = call.journal.objects[kernel_index];
  const uint64_t array = form == Recording::OldLaunch ? 0 : call.words[form == Recording::Launch ? 9 : 2];
  const uint64_t described = kernel.size.acquire();
  const auto sizes = static_cast<uint32_t>(array != 0 && described < journal::Depot::kWords - 1 ? described : 0);
  uint32_t name = kernel.name;
  if (name == 0) name = journal::object_at(call.journal, kernel.owner.get().index).name;
  // Grid, then block.
  const auto extent = [&](unsigned index) -> uint64_t {
    if (form == Recording::OldLaunch) return 0;
    return form == Recording::Launch ? static_cast<uint32_t>(call.words[1 + index])
                                     : OwnMemory().get<uint32_t>(call.words[0] + 4 * uint64_t{index});
  };
  event.add(name | uint64_t{sizes} << 32);
  event.add(extent(0) | extent(1) << 32 | extent(2) << 48);
  event.add(extent(3) | extent(4) << 16 | extent(5) << 32);
  if (sizes != 0) [[likely]] {
    add_parameters(event, call.journal.depot, sizes, array);
  }
  event.finish(journal::EventKind::Launch, flags);
}

// A memset's value, which has `unit` bytes, repeated to fill four.
[[gnu::always_inline]] inline uint64_t memset_pattern(uint64_t value, uint64_t unit) {
  const uint64_t mask = (uint64_t{1} << 8 * unit) - 1;
  return (value & mask) * (UINT32_MAX / mask);
}

// Its words are (to, value, count).
[[gnu::always_inline]] inline void record_linear_memset(const Call& call, uint64_t unit, uint8_t flags) {
  write_event(call, journal::EventKind::Memset, flags,
              journal::TransferData{call.words[0], memset_pattern(call.words[1], unit), call.words[2] * unit, 1});
}

// A record of, or a wait for, the event with this handle and index.
[[gnu::always_inline]] inline void record_event_use(const Call& call, journal::EventKind kind, uint64_t handle,
                                                    uint32_t index, bool is_node = false) {
  const journal::Object& object = call.journal.objects[index];
  const bool is_external = is_node || index == 0 || (object.flags & journal::Object::kExported) != 0;
  write_event(call, kind, is_external ? journal::Event::kExternal : 0,
              journal::EventData{handle, uint64_t{index} << 32 | object.life});
}

[[gnu::always_inline]] inline void record_event_record(const Call& call) {
  record_event_use(call, journal::EventKind::Record, call.words[0], call.first,
                   call.hook.recording == Recording::RecordWithFlags && (call.words[2] & 1) != 0);
}

[[gnu::always_inline]] inline void record_event_wait(const Call& call) {
  record_event_use(call, journal::EventKind::WaitEvent, call.words[1], call.first, (call.words[2] & 1) != 0);
}

}  // namespace culprit::layer
