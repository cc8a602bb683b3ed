#include "timeline/allocations.h"

#include <ranges>

namespace culprit::timeline {

void Allocations::add(const Event& event, const journal::MemoryData& memory) {
  constexpr size_t kMostAllocations = 1 << 20;
  if (memory.size == 0 || live_.size() >= kMostAllocations) return;
  const auto kind = static_cast<api::Kind>(memory.kind);
  if (const auto same = live_.find(memory.address);
      kind == api::Kind::Ipc && same != live_.end() && same->second.kind == kind) {
    ++same->second.references;
    return;
  }
  // Whatever was here has ended unseen.
  if (const Allocation* before = live_at(memory.address)) live_.erase(before->start);
  auto next = live_.lower_bound(memory.address);
  while (next != live_.end() && next->first - memory.address < memory.size) next = live_.erase(next);
  live_[memory.address] = {.start = memory.address,
                           .size = memory.size,
                           .kind = kind,
                           .allocated = event,
                           .is_visible_outside = visible_kinds_.contains(kind)};
}

void Allocations::expose(const journal::MemoryData& memory) {
  const auto kind = static_cast<api::Kind>(memory.kind);
  if (memory.address != 0) {
    if (const Allocation* one = live_at(memory.address)) live_.at(one->start).is_visible_outside = true;
  } else if (visible_kinds_.insert(kind).second) {
    for (auto& [start, allocation] : live_) allocation.is_visible_outside |= allocation.kind == kind;
  }
}

std::vector<Allocation> Allocations::freed_by(const journal::MemoryData& memory) const {
  std::vector<Allocation> found;
  for (auto at = live_.lower_bound(memory.address);
       at != live_.end() && at->first - memory.address < std::max<uint64_t>(memory.size, 1); ++at) {
    found.push_back(at->second);
  }
  return found;
}

void Allocations::remove(const Allocation& allocation, const Event& event) {
  constexpr size_t kRemembered = 4096;
  if (allocation.references > 1) {
    --live_.at(allocation.start).references;
    return;
  }
  if (const auto next = live_.find(allocation.start + allocation.size); next != live_.end()) {
    next->second.neighbour_size = std::max(next->second.neighbour_size, allocation.size);
    next->second.neighbour_freed = event.time;
  }
  freed_.emplace_back(allocation).freed = event;
  if (freed_.size() > kRemembered) freed_.pop_front();
  live_.erase(freed_.back().start);
  ++free_count_;
}

void Allocations::end_context(const Event& event) {
  std::erase_if(live_, [&](const auto& entry) {
    return entry.second.allocated.context == event.context &&
           api::facts_of(entry.second.kind).binding == api::Binding::Ends;
  });
}

const Allocation* Allocations::live_at(uint64_t address) const {
  const auto after = live_.upper_bound(address);
  if (after == live_.begin()) return nullptr;
  const Allocation& allocation = std::prev(after)->second;
  return allocation.contains(address) ? &allocation : nullptr;
}

const Allocation* Allocations::latest_at(uint64_t address, uint64_t time) const {
  const Allocation* live = live_at(address);
  if (live != nullptr && live->allocated.time <= time) return live;
  for (const Allocation& freed : std::views::reverse(freed_)) {
    if (freed.contains(address) && freed.allocated.time <= time) return &freed;
  }
  return nullptr;
}

std::vector<Parameter> Allocations::parameters_of(const Operation& launch) const {
  constexpr size_t kFixedWords = sizeof(journal::LaunchData) / 8;
  const uint32_t id = data_in<journal::LaunchData>(launch.words).sizes;
  if (id == 0 || launch.words.size() < kFixedWords) return {};
  const auto [sizes, is_new] = sizes_.try_emplace(id);
  if (is_new) sizes->second = read_sizes_(id);
  std::vector<Parameter> parameters;
  Words rest = Words(launch.words).subspan(kFixedWords);
  for (const unsigned size : sizes->second) {
    const size_t count = journal::kept_words(size);
    parameters.push_back({size, count <= rest.size() ? rest.first(count) : Words()});
    rest = rest.subspan(std::min(count, rest.size()));
  }
  return parameters;
}

std::vector<uint64_t> Allocations::pointers_of(const Operation& operation) const {
  const auto is_pointer = [&](uint64_t word) {
    const Allocation* allocation = live_at(word);
    return allocation != nullptr && allocation->allocated.time <= operation.event.time;
  };
  std::vector<uint64_t> pointers;
  if (operation.is_transfer()) {
    const auto transfer = data_in<journal::TransferData>(operation.words);
    if (transfer.width == 0 || transfer.height == 0) return pointers;
    if (is_pointer(transfer.to)) pointers.push_back(transfer.to);
    if (operation.event.kind == EventKind::Copy && is_pointer(transfer.from)) pointers.push_back(transfer.from);
  }
  if (!operation.is_kernel()) return pointers;
  const std::vector<Parameter> parameters = parameters_of(operation);
  const auto may_be_end = [&](uint64_t pointer) {
    const Allocation& own = *live_at(pointer);
    if (own.start != pointer) return false;
    const Allocation* before = live_at(pointer - 1);
    const uint64_t size = std::max(before != nullptr ? before->size : 0,
                                   own.neighbour_freed >= operation.event.time ? own.neighbour_size : 0);
    return std::ranges::any_of(parameters, [&](const Parameter& parameter) {
      return std::ranges::any_of(parameter.words,
                                 [&](uint64_t word) { return word < pointer && pointer - word <= size; });
    });
  };
  for (const Parameter& parameter : parameters) {
    if (parameter.size >= 8 && std::ranges::all_of(parameter.words, is_pointer))
      std::ranges::remove_copy_if(parameter.words, std::back_inserter(pointers), may_be_end);
  }
  return pointers;
}

}  // namespace culprit::timeline
