#include "timeline/races.h"

#include <array>
#include <ranges>
#include <set>
#include <utility>

namespace culprit::timeline {
namespace {

// Each check looks back this far in each other stream, so that its cost does not grow with the queues.
constexpr size_t kTransfersLookedAt = 64;
constexpr uint64_t kOperationsLookedAt = 256;

struct Access {
  Rectangle bytes;
  bool writes = false;
};

std::array<Access, 2> accesses_of(const Operation& operation) {
  return {{{operation.written(), true}, {operation.read(), false}}};
}

// Then their order cannot matter.
bool write_the_same(const Operation& first, const Operation& second) {
  const auto a = data_in<journal::TransferData>(first.words);
  const auto b = data_in<journal::TransferData>(second.words);
  if (first.event.kind != second.event.kind) return false;
  if (first.event.kind == EventKind::Memset) return a.from == b.from;
  return a.from != 0 && a.to - a.from == b.to - b.from && a.to_pitch - a.from_pitch == b.to_pitch - b.from_pitch;
}

// The allocations that some operations were given.
struct Touched {
  std::set<const Allocation*> by_kernels;
  std::set<const Allocation*> by_transfers;
  std::set<const Graph*> graphs;
  bool has_kernel = false;
  bool may_set_flag = false;  // by a copy or a memset
};

void add_operation(Touched& touched, const Operation& operation, const Allocations& allocations) {
  touched.has_kernel |= operation.is_kernel() || operation.graph != nullptr;
  touched.may_set_flag |= operation.may_set_flag();
  for (const uint64_t address : allocations.pointers_of(operation))
    (operation.is_kernel() ? touched.by_kernels : touched.by_transfers).insert(allocations.live_at(address));
  if (operation.graph == nullptr || !touched.graphs.insert(operation.graph.get()).second) return;
  for (const Graph::Use& use : operation.graph->uses) {
    if (const Allocation* memory = allocations.live_at(use.address)) touched.by_kernels.insert(memory);
  }
}

// Of a stream's operations from `first` to `last`, those that the host has not waited for.
void add_operations(Touched& touched, const Stream* stream, uint64_t first, uint64_t last,
                    const Allocations& allocations) {
  if (stream == nullptr) return;
  last = std::min(last, stream->count);
  first = std::max({first, stream->synced + 1, stream->dropped() + 1});
  for (uint64_t number = first; number <= last; ++number)
    add_operation(touched, stream->operation(number), allocations);
}

// Null if the graph does not use it.
const Operation* first_use_in(const Graph& graph, const Allocation& memory) {
  size_t first = graph.operations.size();
  for (auto use = std::ranges::lower_bound(graph.uses, memory.start, {}, &Graph::Use::address);
       use != graph.uses.end() && memory.contains(use->address); ++use) {
    first = std::min(first, use->operation);
  }
  return first < graph.operations.size() ? &graph.operations[first] : nullptr;
}

}  // namespace

// What all work that the host has not waited for may do to flags.
struct Races::Unsynced {
  std::set<uint64_t> visible_outside;  // the starts of such memory that kernels were given
  std::vector<const Stream*> writers;  // the streams that may set one
};

Races::Key Races::key_of(const Race& race) {
  return {race.kind, race.earlier.event.place.stack, race.later.event.place.stack};
}

void Races::suspect(Race race, Position earlier, const Stream* later) {
  constexpr size_t kMostPairs = 4096;
  constexpr size_t kMostSuspects = 256;
  if (const auto decided = decided_.find(key_of(race)); decided != decided_.end()) {
    if (decided->second) ++found_[*decided->second].count;
    return;
  }
  const auto same =
      std::ranges::find_if(suspects_, [&](const Suspect& other) { return key_of(other.race) == key_of(race); });
  if (same != suspects_.end()) {
    ++same->race.count;
  } else if (decided_.size() < kMostPairs && suspects_.size() < kMostSuspects) {
    Suspect& added = suspects_.emplace_back(Suspect{std::move(race), earlier});
    if (later == nullptr) return;
    added.later = {later->id, later->count};
    added.before_later = later->after;
  }
}

void Races::check_transfer(const Stream& stream) {
  const Operation& later = stream.operations.back();
  if (is_stopped_ || later.gated) return;
  const std::array accesses = accesses_of(later);
  const Stream::Transfer& own = stream.transfers.back();
  const auto compare = [&](const Operation& earlier, Position position) {
    for (const Access& first : accesses_of(earlier)) {
      for (const Access& second : accesses) {
        if (first.bytes.start == 0 || second.bytes.start == 0) continue;
        if ((!first.writes && !second.writes) || (first.writes && second.writes && write_the_same(earlier, later)))
          continue;
        const std::optional<AddressRange> shared = first_overlap(first.bytes, second.bytes);
        // Pageable memory is staged, so the GPU does not touch it later.
        const Allocation* memory = shared ? allocations_.live_at(shared->start.value) : nullptr;
        if (memory == nullptr || memory->allocated.time > earlier.event.time) continue;
        return suspect({Hazard::Kind::Overlap, earlier, later, first.writes, second.writes, *shared, *memory}, position,
                       &stream);
      }
    }
  };
  for (const auto& [id, other] : streams_.all()) {
    if (other.transfers.empty()) continue;
    const uint64_t ordered = Streams::ordered_before(other, stream);
    for (const auto& [number, written, read] :
         other.transfers | std::views::reverse | std::views::take(kTransfersLookedAt)) {
      if (number <= ordered) break;
      const bool may_overlap = written.meets(own.written) || written.meets(own.read) || read.meets(own.written);
      if (may_overlap && !other.operation(number).gated) compare(other.operation(number), {id, number});
    }
  }
}

void Races::check_free(const Allocation& memory, const Event& free, const Stream* stream) {
  if (is_stopped_ || (stream != nullptr && stream->operations.back().gated)) return;
  const auto is_inside = [&](uint64_t address) { return memory.contains(address); };
  const auto use_in = [&](const Operation& operation) -> const Operation* {
    if (operation.event.time < memory.allocated.time) return nullptr;
    if (operation.graph == nullptr) {
      const bool uses = std::ranges::any_of(operation.words, is_inside) &&
                        std::ranges::any_of(allocations_.pointers_of(operation), is_inside);
      return uses ? &operation : nullptr;
    }
    return first_use_in(*operation.graph, memory);
  };
  for (const auto& [id, other] : streams_.all()) {
    const uint64_t ordered = stream != nullptr ? Streams::ordered_before(other, *stream)
                                               : std::max({other.synced, other.signalled, other.dropped()});
    for (uint64_t number = other.count; number > ordered && other.count - number < kOperationsLookedAt; --number) {
      const Operation* use = use_in(other.operation(number));
      if (use == nullptr || (use->event.flags & Event::kUnknownStream) != 0) continue;
      Race race{Hazard::Kind::FreedWhileUsed, *use, {free}, false, true, {Address{memory.start}, memory.size}, memory};
      race.earlier.event.stream = other.handle;
      suspect(std::move(race), {id, number}, stream);
      break;
    }
  }
}

// Memory that is at the same address again is what a program may count on: a range that is mapped anew, or a pool.
void Races::check_graph_launch(const Stream& stream) {
  constexpr size_t kMostGraphs = 1 << 16;
  const Operation& launch = stream.operations.back();
  if (is_stopped_ || launch.graph == nullptr) return;
  if (checked_graphs_.size() >= kMostGraphs) checked_graphs_.clear();
  const std::pair state(launch.graph.get(), allocations_.free_count());
  if (std::exchange(checked_graphs_[data_in<journal::HandleData>(launch.words).handle], state) == state) return;
  const Graph::Use* first = nullptr;
  const Allocation* memory = nullptr;
  for (const Graph::Use& use : launch.graph->uses) {
    if ((first != nullptr && first->operation <= use.operation) || allocations_.live_at(use.address) != nullptr)
      continue;
    if (const Allocation* freed = allocations_.latest_at(use.address)) {
      first = &use;
      memory = freed;
    }
  }
  if (first == nullptr) return;
  suspect({Hazard::Kind::GraphOutlivedMemory,
           launch.graph->operations[first->operation],
           launch,
           false,
           false,
           {Address{memory->start}, memory->size},
           *memory},
          {}, nullptr);
}

bool Races::may_be_ordered_by_flags(Suspect& suspect, const Unsynced& unsynced) const {
  Race& race = suspect.race;
  if (race.kind == Hazard::Kind::GraphOutlivedMemory) return false;
  // The host may watch what a kernel writes, and a kernel what the host writes.
  if (unsynced.visible_outside.size() > unsynced.visible_outside.count(race.memory.start)) return true;

  // One side writes a flag after its access, and what comes before the other side's access waits for that flag.
  const auto may_signal = [&](Position from, Position to, Touched before) {
    add_operations(before, streams_.find(to.stream), 1, to.count, allocations_);
    Touched after;
    add_operations(after, streams_.find(from.stream), from.count + 1, UINT64_MAX, allocations_);
    const bool may_write = after.may_set_flag || std::ranges::any_of(unsynced.writers, [&](const Stream* other) {
                             return other->id != to.stream && other->after.count_of(from.stream) >= from.count;
                           });
    add_operations(after, streams_.find(from.stream), from.count, from.count, allocations_);
    race.kernels_between |= after.has_kernel || (may_write && before.has_kernel);
    return std::ranges::any_of(before.by_kernels, [&](const Allocation* memory) {
      return memory->start != race.memory.start &&
             (after.by_kernels.contains(memory) || after.by_transfers.contains(memory));
    });
  };
  // The later side also comes after work in third streams, and after what the host has waited for or read meanwhile.
  Touched elsewhere;
  for (const AwaitedWork& work : streams_.awaited()) {
    if (work.stream != suspect.earlier.stream && work.time >= race.earlier.event.time)
      add_operation(elsewhere, work.operation, allocations_);
  }
  elsewhere.by_kernels.merge(elsewhere.by_transfers);
  for (const Position& position : suspect.before_later.positions()) {
    if (position.stream != suspect.earlier.stream)
      add_operations(elsewhere, streams_.find(position.stream), 1, position.count, allocations_);
  }
  return may_signal(suspect.earlier, suspect.later, std::move(elsewhere)) ||
         (race.kind == Hazard::Kind::Overlap && may_signal(suspect.later, suspect.earlier, {}));
}

void Races::decide() {
  constexpr size_t kMostRaces = 256;
  if (suspects_.empty()) return;
  Unsynced unsynced;
  for (const auto& [id, stream] : streams_.all()) {
    Touched all;
    add_operations(all, &stream, 1, stream.count, allocations_);
    if (all.has_kernel || all.may_set_flag) unsynced.writers.push_back(&stream);
    for (const Allocation* memory : all.by_kernels) {
      if (memory->is_visible_outside) unsynced.visible_outside.insert(memory->start);
    }
  }
  for (Suspect& suspect : suspects_) {
    std::optional<size_t>& index = decided_[key_of(suspect.race)];
    if (found_.size() >= kMostRaces || may_be_ordered_by_flags(suspect, unsynced)) continue;
    index = found_.size();
    found_.push_back(std::move(suspect.race));
  }
  suspects_.clear();
}

// A kernel that is ahead of the earlier side may spin until work that is not yet queued sets a flag.
bool Races::is_due(uint64_t time) const {
  constexpr uint64_t kMillisecondsOfSpinning = 10'000;
  if (suspects_.empty()) return false;
  const uint64_t since = suspects_.front().race.later.event.time;
  const auto is_behind_kernel = [&](const Suspect& suspect) {
    const Stream* stream = streams_.find(suspect.earlier.stream);
    if (stream == nullptr) return false;
    for (uint64_t number = std::max(stream->finished, stream->dropped()) + 1; number < suspect.earlier.count;
         ++number) {
      if (stream->operation(number).is_kernel() || stream->operation(number).graph != nullptr) return true;
    }
    return false;
  };
  return since < time && (time - since > kMillisecondsOfSpinning * journal::rough_ticks_per_millisecond() ||
                          std::ranges::none_of(suspects_, is_behind_kernel));
}

void Races::reconsider_after(uint64_t time) {
  if (suspects_.empty() || suspects_.back().race.later.event.time <= time) return;
  std::erase_if(suspects_, [&](const Suspect& suspect) {
    const Stream* earlier = streams_.find(suspect.earlier.stream);
    return suspect.race.later.event.time > time && earlier != nullptr && earlier->signalled >= suspect.earlier.count;
  });
}

void Races::stop() {
  is_stopped_ = true;
  suspects_.clear();
}

}  // namespace culprit::timeline
