// A thread uses the same few handles again and again. To find one and to follow its context and its owners touches half
// a dozen cache lines, so the thread remembers those that were alive, until the object or any owner ends.
#pragma once

#include "layer/call.h"

namespace culprit::layer {

// live_handle, for one that is not remembered.
[[gnu::cold]] uint32_t find_live_handle(journal::Journal& journal, journal::ThreadLog& log, api::Kind kind,
                                        uint64_t value);

// A kernel is used both as a kernel and as a function.
[[gnu::always_inline]] inline uint64_t& slot_of_handle(journal::ThreadLog& log, api::Kind kind, uint64_t value) {
  return log.live_handles[journal::mix(value + static_cast<uint8_t>(kind)) >> (64 - journal::ThreadLog::kHandleBits)];
}

// Both counts only grow, so their sum stays the same only if each does.
[[gnu::always_inline]] inline uint32_t stamp_of(api::Kind kind, uint32_t life, uint32_t ended_owners) {
  return life + ended_owners + (uint32_t{static_cast<uint8_t>(kind)} << 26);
}

// The counts must be from before the object was seen to be alive, or from under the same lock. One word cannot be half
// written.
inline void remember_handle(journal::ThreadLog& log, api::Kind kind, uint64_t value, journal::Reference life,
                            uint32_t ended_owners) {
  slot_of_handle(log, kind, value) = uint64_t{stamp_of(kind, life.life, ended_owners)} << 32 | life.index;
}

// As live_handle, but 0 also for a live one that the thread does not remember.
[[gnu::always_inline]] inline uint32_t remembered_handle(const journal::Journal& journal, journal::ThreadLog& log,
                                                         api::Kind kind, uint64_t value) {
  const uint64_t entry = slot_of_handle(log, kind, value);
  const auto index = static_cast<uint32_t>(entry);
  if (index - 1 < journal::Journal::kObjects - 1) [[likely]] {
    const journal::Object& object = journal.objects[index];
    if (object.value == value) [[likely]] {
      if (entry >> 32 == stamp_of(kind, object.life, journal.ended_owners)) [[likely]] {
        return index;
      }
    }
  }
  return 0;
}

// The index of a live handle, whose use by this thread has been noted; or 0.
[[gnu::always_inline]] inline uint32_t live_handle(const Call& call, api::Kind kind, uint64_t value) {
  if (const uint32_t index = remembered_handle(call.journal, call.log, kind, value); index != 0) [[likely]] {
    return index;
  }
  return find_live_handle(call.journal, call.log, kind, value);
}

}  // namespace culprit::layer
