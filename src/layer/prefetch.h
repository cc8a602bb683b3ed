#pragma once

namespace culprit::layer {

// A store to a line that is not in the cache does not wait, but the driver's next lock would wait for the store.
[[gnu::always_inline]] inline void prefetch_for_writing(const void* line) {
#ifdef __x86_64__
  // The compiler's own would fetch it only for reading, unless the build were limited to newer processors.
  asm volatile("prefetchw %0" : : "m"(*static_cast<const char*>(line)));
#else
  __builtin_prefetch(line, 1);
#endif
}

}  // namespace culprit::layer
