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

[[gnu::noinline]] uint32_t capture_other_stack(journal::Journal& journal, StackCache* cache, Frame frame) {
  StackCache::Entry* entry = nullptr;
  if (cache != nullptr) {
    const StackCache::Ways ways = cache->ways_for(frame);
    for (const StackCache::Entry& way : ways.subspan<1>()) {
      if (holds(way, frame)) return way.id;
    }
    entry = &ways[cache->walks++ % ways.size()];
    for (StackCache::Entry& way : ways | std::views::reverse) {
      if (way.epoch != stack_epoch || way.trail.start.pc == 0) entry = &way;
    }
  }
  std::array<uint64_t, kCapturedFrames> stack;
  // A call from a signal handler must not meet a half-written entry.
  const bool was_locked = std::exchange(this_thread.locked, true);
  const uint32_t epoch = stack_epoch;
  const size_t depth = walk_stack(frame, stack, entry != nullptr ? &entry->trail : nullptr);
  const uint32_t id = intern(journal, std::as_bytes(std::span(stack).first(depth)));
  if (entry != nullptr) {
    entry->id = id;
    entry->epoch = epoch;
  }
  this_thread.locked = was_locked;
  return id;
}

}  // namespace culprit::layer
