// In a framework, each jump to cold code shows. So the functions that it calls most skip the thunk: each has a copy of
// its entry for itself, which knows its Hook. None of them takes a float.
#pragma once

#include <algorithm>

#include "layer/entry.h"

namespace culprit::layer {

struct StandIn {
  const Hook* hook;
  uint64_t address;
};

inline constinit std::array<StandIn, 11> stand_ins{};

template <auto kBody, size_t kSlot, size_t... kIndex>
[[gnu::flatten, gnu::hot, gnu::aligned(64)]] uint64_t enter_directly(Word<kIndex>... words) {
  return kBody(*std::get<kSlot>(stand_ins).hook, calling_frame(), Registers{{words...}});
}

template <auto kBody, size_t kSlot, size_t... kIndex>
bool claim_stand_in(const Hook& hook, std::index_sequence<kIndex...> /*words*/) {
  StandIn& stand_in = std::get<kSlot>(stand_ins);
  if (stand_in.hook == nullptr)
    stand_in = {&hook, reinterpret_cast<uint64_t>(&enter_directly<kBody, kSlot, kIndex...>)};
  return stand_in.hook == &hook;
}

// As entry_of, and gives the hook a stand-in in the first of these slots that is free.
template <auto kBody, size_t... kSlot>
uint64_t entry_with_stand_in(const Hook& hook) {
  std::ignore = (claim_stand_in<kBody, kSlot>(hook, std::make_index_sequence<api::kRegisterWords>()) || ...);
  return entry_of<kBody>();
}

// 0 if the hook has none.
inline uint64_t stand_in_for(const Hook& hook) {
  const auto* found = std::ranges::find(stand_ins, &hook, &StandIn::hook);
  return found != stand_ins.end() ? found->address : 0;
}

// Null unless `address` is a stand-in.
inline const Hook* hook_of_stand_in(uint64_t address) {
  const auto* found = std::ranges::find(stand_ins, address, &StandIn::address);
  return found != stand_ins.end() ? found->hook : nullptr;
}

}  // namespace culprit::layer
