#include "layer/quarantine.h"

#include <sched.h>

#include "api/errors.h"
#include "layer/driver.h"
#include "layer/object_table.h"

namespace culprit::layer {
namespace {

struct HeldHandle {
  uint32_t index = 0;
  uint64_t value = 0;
  uint64_t destroy = 0;  // the real function; 0 if the driver has destroyed it already
};

struct Queue {
  static constexpr uint32_t kCapacity = 8192;
  std::array<HeldHandle, kCapacity> handles;
  uint32_t first = 0;
  uint32_t size = 0;
};

std::array<Queue, 2> queues;  // streams hold far more than events do, and must not be pushed out by them
uint32_t emptiers = 0;

// By thread log: it has taken a handle out of quarantine, and the driver has yet to destroy it. Others wait for that,
// so it is not in the journal, which a faulty program may overwrite.
std::array<journal::Shared<uint8_t>, journal::Journal::kThreads> releasers;

journal::Shared<uint8_t>& is_releasing() { return releasers[this_thread.log - this_thread.journal->threads.data()]; }

HeldHandle take_oldest(journal::Journal& journal, Queue& queue, const ScopedLock&) {
  HeldHandle held = queue.handles[queue.first++ % Queue::kCapacity];
  --queue.size;
  journal::Object& object = journal.objects[held.index];
  if (object.value != held.value || (object.flags & journal::Object::kQuarantined) == 0 ||
      journal::has_ended(journal, object.context)) {
    held.destroy = 0;
  }
  object.flags = object.flags & ~journal::Object::kQuarantined;
  if (held.destroy != 0) is_releasing() = 1;
  return held;
}

void release(const HeldHandle& held) {
  if (held.destroy == 0) return;
  ++this_thread.driver_depth;
  reinterpret_cast<int (*)(uint64_t)>(held.destroy)(held.value);
  --this_thread.driver_depth;
  is_releasing().publish(0);
}

}  // namespace

std::optional<int32_t> quarantine(Call& call) {
  using journal::Object;
  journal::Journal& journal = call.journal;
  Object& object = object_of(journal, call.victim);
  const api::Kind kind = object.kind;
  if (kind != api::Kind::Stream && kind != api::Kind::Event) return std::nullopt;
  // A stream that has joined a capture is known as such only to the driver.
  const bool may_ask =
      journal.quarantine != 0 && inside_main != 0 && journal.forked == 0 && this_thread.driver_depth == 0;
  if (kind == api::Kind::Stream && may_ask && journal::is_alive(journal, object) && may_be_capturing(object.value))
    return std::nullopt;
  Queue& queue = queues[kind == api::Kind::Event ? 1 : 0];
  HeldHandle oldest;
  {
    const ScopedLock lock;
    if ((object.flags & Object::kQuarantined) != 0) return api::kInvalidHandle;
    // In these states the program could tell that the destruction had not happened.
    const bool is_visible = (object.flags & (Object::kCapturing | Object::kExported)) != 0 || journal.faulted != 0;
    // Without a known context, nothing would say when the driver has destroyed it.
    const bool is_safe = object.context.get().index != 0 && emptiers == 0 && this_thread.driver_depth == 0;
    if (journal.quarantine == 0 || is_visible || !is_safe || inside_main == 0 || !journal::is_alive(journal, object)) {
      return std::nullopt;
    }
    object.flags = object.flags | Object::kQuarantined;
    end_life(journal, call.victim, call.moment(), lock);
    queue.handles[(queue.first + queue.size++) % Queue::kCapacity] = {call.victim.index, object.value, call.hook.real};
    if (queue.size > std::min(journal.quarantine.get(), Queue::kCapacity - 1))
      oldest = take_oldest(journal, queue, lock);
  }
  release(oldest);
  return api::kSuccess;
}

ScopedEmptyQuarantine::ScopedEmptyQuarantine(journal::Journal& journal) {
  {
    const ScopedLock lock;
    ++emptiers;
  }
  for (Queue& queue : queues) {
    for (;;) {
      HeldHandle held;
      {
        const ScopedLock lock;
        if (queue.size == 0) break;
        held = take_oldest(journal, queue, lock);
      }
      release(held);
    }
  }
  // Inside a driver call, the release under way may be this thread's own.
  for (const journal::Shared<uint8_t>& releaser : releasers) {
    while (releaser.acquire() != 0 && this_thread.driver_depth == 0) sched_yield();
  }
}

ScopedEmptyQuarantine::~ScopedEmptyQuarantine() {
  const ScopedLock lock;
  --emptiers;
}

void abandon_quarantine() {
  for (Queue& queue : queues) queue.size = 0;
  emptiers = 0;
  std::ranges::fill(releasers, uint8_t{0});
}

}  // namespace culprit::layer
