// Stacks that cost a few nanoseconds a frame: each return address's unwind rule is worked out once, and cached.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace culprit::layer {

// Where a walk starts.
struct Frame {
  uint64_t pc;
  uint64_t stack_pointer;
  uint64_t frame_pointer;
};

// The frame of whoever called the function that this is inlined into.
[[gnu::always_inline]] inline Frame calling_frame() {
  return {reinterpret_cast<uint64_t>(__builtin_return_address(0)), reinterpret_cast<uint64_t>(__builtin_dwarf_cfa()),
          *static_cast<const uint64_t*>(__builtin_frame_address(0))};
}

inline constexpr size_t kCapturedFrames = 32;

[[gnu::no_sanitize_thread]] inline uint64_t word_at(uint64_t address) {
  return *reinterpret_cast<const uint64_t*>(address);
}

// All that a walk depended on.
struct Trail {
  struct Word {
    uint32_t offset;  // from the stack pointer
    uint32_t value;   // the lower half
  };

  Frame start;  // its pc is 0 if the walk cannot be repeated
  uint32_t count;
  bool needs_frame_pointer;
  std::array<Word, 2 * kCapturedFrames> words;

  // Whether a walk from `frame` would give the same. It stops at the first difference, so it reads only what that walk
  // would read.
  bool is_unchanged_from(const Frame& frame) const {
    if (start.pc != frame.pc || start.stack_pointer != frame.stack_pointer) return false;
    if (needs_frame_pointer && start.frame_pointer != frame.frame_pointer) return false;
    for (const Word& word : std::span(words).first(count)) {
      if (static_cast<uint32_t>(word_at(frame.stack_pointer + word.offset)) != word.value) return false;
    }
    return true;
  }
};

// Fills `into` with return addresses, innermost first, and returns how many. It stops at code without unwind tables.
size_t walk_stack(Frame frame, std::span<uint64_t> into, Trail* trail = nullptr);

// For when code has been unloaded.
void forget_unwind_rules();

}  // namespace culprit::layer
