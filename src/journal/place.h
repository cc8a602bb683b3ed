// When and where a call was made.
#pragma once

#include <bit>
#include <cstdint>

namespace culprit::journal {

// The processor's own counter: the cheapest clock, and the same in every process.
inline uint64_t now() {
#ifdef __aarch64__
  uint64_t ticks = 0;
  asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
#else
  return __builtin_ia32_rdtsc();
#endif
}

// Close enough for a rate limit.
inline uint64_t rough_ticks_per_millisecond() {
#ifdef __aarch64__
  uint64_t per_second = 0;
  asm("mrs %0, cntfrq_el0" : "=r"(per_second));
  return per_second / 1000;
#else
  return 2'500'000;
#endif
}

struct Place {
  uint32_t stack : 24;  // in the depot; 0 if none was captured
  int32_t device : 8;   // -1 if the thread had no context
  uint16_t function;    // api::Function::id
  uint16_t thread;      // ThreadLog::number
};

// The bits of a Place without a stack, whose id goes in the lowest.
constexpr uint64_t place_word(int8_t device, uint16_t function, uint16_t thread) {
  return uint64_t{static_cast<uint8_t>(device)} << 24 | uint64_t{function} << 32 | uint64_t{thread} << 48;
}

}  // namespace culprit::journal
