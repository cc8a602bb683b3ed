// A thread uses the same few handles again and again. To find one and to follow its context and its owners touches half
// a dozen cache lines, so the thread remembers those that were alive, until the object or any owner ends.
#pragma once

#include "layer/call.h"

namespace culprit::layer {

// live_handle, for one that is not remembered.
uint32_t find_live_handle(journal::Journal& journal, journal::ThreadLog& log, api::Kind kind, uint64_t value);

[[gnu::always_inline]] inline uint64_t& slot_of_handle(journal::ThreadLog& log, uint64_t value) {
  return log.live_handles[journal::mix(value) >> (64 - journal::ThreadLog::kHandleBits)];
}

inline constexpr uint32_t kHandleIndexMask = (1 << 24) - 1;

// Both counts only grow, so their sum stays the same only if each does. One word cannot be half written.
[[gnu::always_inline]] inline uint64_t handle_entry(uint32_t index, api::Kind kind, uint32_t life,
                                                    uint32_t ended_owners) {
  return uint64_t{life + ended_owners} << 32 | uint32_t{static_cast<uint8_t>(kind)} << 24 | index;
}

// The index of a live handle, whose use by this thread has been noted; or 0.
[[gnu::always_inline]] inline uint32_t live_handle(const Call& call, api::Kind kind, uint64_t value) {
  const uint64_t entry = slot_of_handle(call.log, value);
  const uint32_t index = entry & kHandleIndexMask;
  const journal::Object& object = journal::object_at(call.journal, index);
  if (object.value == value && entry == handle_entry(index, kind, object.life, call.journal.ended_owners)) [[likely]] {
    return index;
  }
  return find_live_handle(call.journal, call.log, kind, value);
}

}  // namespace culprit::layer
