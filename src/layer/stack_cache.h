// A thread makes most of its calls from a few places. A walk is a chain of loads that each wait for the last, but the
// words that an earlier walk read can be compared all at once, and if none has changed the stack is the same.
#pragma once

#include "journal/journal.h"
#include "layer/python.h"
#include "layer/python_stack.h"
#include "layer/stack.h"

namespace culprit::layer {

// One thread's. It starts as zeros. Entries are handed out in order, so those in use lie on few pages.
struct StackCache {
  struct alignas(64) Entry {
    uint32_t id;  // in the depot
    uint32_t epoch;
    PythonMemo with_python;
    Trail trail;
  };
  static constexpr unsigned kHintBits = 10;
  // Calls from one place at one depth may differ further out, as the two products of a backward pass do.
  static constexpr size_t kWays = 4;

  // Indexes of entries. A caller's hint is any number that tends to tell such calls apart, such as a launch's kernel.
  std::array<uint8_t, 1 << kHintBits> last_by_hint;
  std::array<uint8_t, UINT8_MAX> ways;
  uint8_t used;
  uint8_t latest;  // the entry of the thread's last call, which also tells such calls apart
  uint32_t walks;
  std::array<Entry, UINT8_MAX + 1> entries;  // the first is never used

  uint8_t& last_for(const Frame& frame, uint64_t hint) {
    return last_by_hint[journal::mix(frame.pc + frame.stack_pointer + ((hint + latest) << 12)) >> (64 - kHintBits)];
  }

  Entry& choose(uint8_t index) { return entries[latest = index]; }
};

// Grows whenever what was cached becomes wrong.
inline constinit journal::Shared<uint32_t> stack_epoch{};

// For when code has been unloaded, or the journal replaced.
inline void forget_stacks() { stack_epoch.add(1); }

// For the thread that has the log of this index; null if there is no memory for it.
StackCache* stack_cache_for(size_t log_index);

[[gnu::always_inline]] inline bool holds(const StackCache::Entry& entry, const Frame& frame) {
  if (entry.epoch != stack_epoch) [[unlikely]] {
    return false;
  }
  return entry.trail.is_unchanged_from(frame);
}

// entry_for_stack, for when the hint's entry does not hold.
[[gnu::cold]] StackCache::Entry& find_stack(journal::Journal& journal, StackCache& cache, Frame frame, uint64_t hint);

[[gnu::always_inline]] inline StackCache::Entry& entry_for_stack(journal::Journal& journal, StackCache& cache,
                                                                 const Frame& frame, uint64_t hint) {
  const uint8_t index = cache.last_for(frame, hint);
  if (holds(cache.entries[index], frame)) [[likely]] {
    return cache.choose(index);
  }
  return find_stack(journal, cache, frame, hint);
}

// The innermost native frames and Python frames, as one depot id.
[[gnu::always_inline]] inline uint32_t capture_stack(journal::Journal& journal, StackCache& cache, const Frame& frame,
                                                     uint64_t hint = 0) {
  StackCache::Entry& entry = entry_for_stack(journal, cache, frame, hint);
  return python_interpreter.get() != nullptr ? with_python_frames(journal, entry.id, entry.with_python) : entry.id;
}

}  // namespace culprit::layer
