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

  // Words are compared in groups. The last group is filled up with copies of the last word.
  static constexpr size_t kGroup = 4;

  Frame start;  // its pc is 0 if the walk cannot be repeated
  uint32_t count;
  bool needs_frame_pointer;
  std::array<Word, 2 * kCapturedFrames> words;

  // Whether a walk from `frame` would give the same. It stops at the first difference, so it reads only what that walk
  // would read.
  [[gnu::always_inline]] bool is_unchanged_from(const Frame& frame) const {
    const uint64_t frame_pointer_bits = -uint64_t{needs_frame_pointer};
    if (((start.pc ^ frame.pc) | (start.stack_pointer ^ frame.stack_pointer) |
         ((start.frame_pointer ^ frame.frame_pointer) & frame_pointer_bits)) != 0) [[unlikely]] {
      return false;
    }
    const Word* group = words.data();
    do {
#pragma GCC unroll 4
      for (size_t i = 0; i < kGroup; ++i) {
        if (static_cast<uint32_t>(word_at(frame.stack_pointer + group[i].offset)) != group[i].value) [[unlikely]] {
          return false;
        }
      }
      group += kGroup;
    } while (group < words.data() + count);
    return true;
  }
};

// Fills `into` with return addresses, innermost first, and returns how many. It stops at code without unwind tables.
size_t walk_stack(Frame frame, std::span<uint64_t> into, Trail* trail = nullptr);

// For when code has been unloaded.
void forget_unwind_rules();

}  // namespace culprit::layer
