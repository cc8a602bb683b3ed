// Finds pairs of operations on the same memory with nothing to order them. Where the program may have an order that
// calls do not show, it finds nothing: docs/causes.md lists those cases.
#pragma once

#include <map>
#include <tuple>

#include "evidence/gpu_work.h"
#include "timeline/allocations.h"
#include "timeline/streams.h"

namespace culprit::timeline {

struct Race {
  Hazard::Kind kind = Hazard::Kind::Overlap;
  Operation earlier;
  Operation later;
  bool earlier_writes = false;
  bool later_writes = false;
  AddressRange range;
  Allocation memory;
  bool kernels_between = false;
  uint64_t count = 1;
};

class Races {
 public:
  Races(const Streams& streams, const Allocations& allocations) : streams_(streams), allocations_(allocations) {}

  // Each is about the last operation of `stream`.
  void check_transfer(const Stream& stream);
  void check_graph_launch(const Stream& stream);

  // While it is still allocated. `stream` is null for a free that is not ordered in one.
  void check_free(const Allocation& memory, const Event& free, const Stream* stream);

  // Decides about the pairs found so far. Kernels that are queued just after a pair may show that flags order it, so
  // call this late, but before a synchronisation takes the kernels away.
  void decide();
  // An event is written when its call returns, so it can arrive after those of calls that began later. This drops the
  // undecided pairs that one from `time` may have ordered.
  void reconsider_after(uint64_t time);
  // Whether a pair was found before `time`, and there is no reason to wait for more of the program's calls.
  bool is_due(uint64_t time) const;

  // After events were lost, any order may be missing.
  void stop();

  const std::vector<Race>& found() const { return found_; }

 private:
  struct Suspect {
    Race race;
    Position earlier;
    Position later;
    VectorClock before_later;
  };
  struct Unsynced;
  using Key = std::tuple<Hazard::Kind, uint32_t, uint32_t>;

  static Key key_of(const Race& race);
  // `later` is the stream whose last operation is the later of the two, if there is one.
  void suspect(Race race, Position earlier, const Stream* later);
  bool may_be_ordered_by_flags(Suspect& suspect, const Unsynced& unsynced) const;

  const Streams& streams_;
  const Allocations& allocations_;
  std::vector<Suspect> suspects_;
  std::vector<Race> found_;
  std::map<Key, std::optional<size_t>> decided_;  // by the two places: its index in found_, if it is a race
  std::unordered_map<uint64_t, std::pair<const Graph*, uint64_t>> checked_graphs_;  // with the count of frees then
  bool is_stopped_ = false;
};

}  // namespace culprit::timeline
