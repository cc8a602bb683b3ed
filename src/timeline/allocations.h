// The memory that a process has allocated, and the pointers to it that an operation was given.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "timeline/operation.h"

namespace culprit::timeline {

struct Allocation {
  uint64_t start = 0;
  uint64_t size = 0;
  api::Kind kind = api::Kind::Device;
  Event allocated{};
  std::optional<Event> freed;
  uint32_t references = 1;  // each opening of another process's memory adds one
  // Of the buffers that ended where this one starts, and were freed during its life: the size of the largest, and when
  // the last was freed.
  uint64_t neighbour_size = 0;
  uint64_t neighbour_freed = 0;
  bool is_visible_outside = false;  // the CPU, or another process, can watch it change

  bool contains(uint64_t address) const { return address - start < size; }
};

// The sizes of a kernel's parameters, by LaunchData::sizes.
using ParameterSizes = std::function<std::vector<uint16_t>(uint32_t)>;

struct Parameter {
  unsigned size = 0;
  Words words;  // empty if they were not kept
};

class Allocations {
 public:
  explicit Allocations(ParameterSizes sizes) : read_sizes_(std::move(sizes)) {}

  void add(const Event& event, const journal::MemoryData& memory);
  void expose(const journal::MemoryData& memory);
  // Those that a Free event ends.
  std::vector<Allocation> freed_by(const journal::MemoryData& memory) const;
  void remove(const Allocation& allocation, const Event& event);
  void end_context(const Event& event);

  // Null if there is none.
  const Allocation* live_at(uint64_t address) const;
  // The live one if it is older than `time`, or else the last that was freed there, if that is still remembered.
  const Allocation* latest_at(uint64_t address, uint64_t time = UINT64_MAX) const;
  uint64_t free_count() const { return free_count_; }

  std::vector<Parameter> parameters_of(const Operation& launch) const;

  // The addresses in live allocations that a kernel, a copy or a memset was given. A struct counts only if it holds
  // nothing but such addresses, since its padding may hold anything. An address that may mark the end of another of
  // the kernel's buffers does not count.
  std::vector<uint64_t> pointers_of(const Operation& operation) const;

 private:
  std::map<uint64_t, Allocation> live_;
  std::deque<Allocation> freed_;
  std::set<api::Kind> visible_kinds_{api::Kind::Pinned, api::Kind::Registered, api::Kind::Managed, api::Kind::Ipc};
  uint64_t free_count_ = 0;
  ParameterSizes read_sizes_;
  mutable std::unordered_map<uint32_t, std::vector<uint16_t>> sizes_;
};

}  // namespace culprit::timeline
