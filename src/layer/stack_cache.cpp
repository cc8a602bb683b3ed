#include "layer/stack_cache.h"

#include <sys/mman.h>

#include <ranges>
#include <utility>

#include "layer/depot.h"
#include "layer/session.h"

namespace culprit::layer {

StackCache* stack_cache_for(size_t log_index) {
  static std::array<StackCache*, journal::Journal::kThreads> caches;
  StackCache*& cache = caches[log_index];
  if (cache == nullptr) {
    void* memory = mmap(nullptr, sizeof *cache, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cache = memory != MAP_FAILED ? static_cast<StackCache*>(memory) : nullptr;
  }
  return cache;
}

[[gnu::noinline]] StackCache::Entry& find_stack(journal::Journal& journal, StackCache& cache, Frame frame,
                                                uint64_t hint) {
  const size_t first =
      (journal::mix(frame.pc + frame.stack_pointer) >> 32) % (cache.ways.size() - StackCache::kWays + 1);
  const auto ways = std::span(cache.ways).subspan(first, StackCache::kWays);
  for (const uint8_t way : ways) {
    if (holds(cache.entries[way], frame)) return cache.choose(cache.last_for(frame, hint) = way);
  }
  // A call from a signal handler must not meet a half-written entry.
  const bool was_locked = std::exchange(this_thread.locked, true);
  uint8_t* replaced = &ways[cache.walks++ % ways.size()];
  for (uint8_t& way : ways | std::views::reverse) {
    if (cache.entries[way].epoch != stack_epoch || cache.entries[way].trail.start.pc == 0) replaced = &way;
  }
  if (*replaced == 0) *replaced = ++cache.used;
  StackCache::Entry& entry = cache.choose(cache.last_for(frame, hint) = *replaced);
  std::array<uint64_t, kCapturedFrames> stack;
  const uint32_t epoch = stack_epoch;
  const size_t depth = walk_stack(frame, stack, &entry.trail);
  entry.id = intern(journal, std::as_bytes(std::span(stack).first(depth)));
  entry.epoch = epoch;
  this_thread.locked = was_locked;
  return entry;
}

}  // namespace culprit::layer
