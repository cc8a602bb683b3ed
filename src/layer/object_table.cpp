#include "layer/object_table.h"

namespace culprit::layer {
namespace {

using journal::Journal;
using journal::Object;

bool has_dependants(api::Kind kind) {
  constexpr uint64_t kOwners = [] {
    const auto bit = [](api::Kind owner) { return uint64_t{1} << static_cast<unsigned>(owner); };
    // A function also ends with the kernel that it was made from.
    uint64_t owners = bit(api::Kind::Context) | bit(api::Kind::Kernel);
    for (const api::KindFacts& facts : api::kKinds) owners |= bit(facts.owner);
    return owners & ~bit(api::Kind::None);
  }();
  return (kOwners >> static_cast<unsigned>(kind) % 64 & 1) != 0;
}

// Its dependants find how it ended in Journal::destroyed.
void keep_destroyed(Journal& journal, uint32_t index) {
  const Object& object = journal.objects[index];
  if (!has_dependants(object.kind)) [[likely]] {
    return;
  }
  journal::DestroyedObject& destroyed = journal.destroyed[journal.destroyed_count.add(1) % journal.destroyed.size()];
  destroyed.object = object;
  destroyed.of = life_of(journal, index);
}

void unlink(Journal& journal, uint32_t index) {
  const Object& object = journal.objects[index];
  journal::Shared<uint32_t>* link = &journal.buckets[journal::bucket_of(object.value)];
  for (uint32_t step = 0; *link != 0 && *link != index && step < Journal::kObjects; ++step) {
    link = &object_of(journal, {*link, 0}).next;
  }
  if (*link == index) *link = object.next;
}

// Once there are many, dead objects make room, so memory follows the number of live ones.
[[gnu::noinline, gnu::cold]] uint32_t claim_object(Journal& journal) {
  constexpr uint32_t kKeptObjects = 1 << 16;
  constexpr int kTries = 4;
  static uint32_t hand = 0;
  const uint32_t count = std::min<uint32_t>(journal.object_count, Journal::kObjects);
  for (int tried = 0; count >= kKeptObjects && tried < kTries; ++tried) {
    hand = hand + 1 < count ? hand + 1 : 1;
    const Object& object = journal.objects[hand];
    if ((object.flags & Object::kQuarantined) != 0 || journal::is_alive(journal, object)) continue;
    keep_destroyed(journal, hand);
    unlink(journal, hand);
    return hand;
  }
  if (count == Journal::kObjects) {
    journal.shortages.set_bits(journal::kObjectsFull);
    return 0;
  }
  journal.object_count = count + 1;
  return count;
}

}  // namespace

journal::Reference begin_life(Journal& journal, const NewObject& created, const ScopedLock&) {
  const uint32_t known = journal::find_object(journal, created.kind, created.value);
  if (known != 0) keep_destroyed(journal, known);
  const uint32_t index = known != 0 ? known : claim_object(journal);
  if (index == 0) return {};
  Object& object = journal.objects[index];
  const bool ends_owner = has_dependants(object.kind);
  object.value = created.value;
  object.kind = created.kind;
  object.flags = created.flags;
  object.writer = 0;
  object.sharers = 0;
  object.destroyer = 0;
  object.context = created.context;
  object.owner = created.owner;
  object.name = created.name;
  object.size = created.size;
  object.created = created.moment;
  object.ended.time = 0;
  object.bound.time = 0;
  object.life.publish((object.life | 1) + 1);
  if (ends_owner) journal.ended_owners.add(1);
  if (known == 0) {
    journal::Shared<uint32_t>& bucket = journal.buckets[journal::bucket_of(created.value)];
    object.next = bucket;
    bucket.publish(index);
  }
  return {index, object.life};
}

void end_life(Journal& journal, journal::Reference life, const journal::Moment& moment, const ScopedLock&) {
  Object& object = object_of(journal, life);
  if (life.index == 0 || object.life != life.life) return;
  object.ended = moment;
  object.life.publish(life.life | 1);
  if (has_dependants(object.kind)) journal.ended_owners.add(1);
}

}  // namespace culprit::layer
