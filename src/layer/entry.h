// How a call's arguments come into the layer from a thunk, and go on to the real function. Integers and floats travel
// apart in both calling conventions, so one signature serves every function.
#pragma once

#include <bit>
#include <tuple>
#include <utility>

#include "layer/hooks.h"
#include "layer/stack.h"

namespace culprit::layer {

template <size_t>
using Word = uint64_t;
using Floats = std::array<double, api::kMostFloats>;

struct Registers {
  std::array<uint64_t, api::kRegisterWords> words;
  Floats floats;

  // A copy of the whole would make the compiler keep the whole in memory, even on paths that make no copy.
  [[gnu::always_inline]] Registers copy() const {
    const auto each = [](auto... values) { return std::array{values...}; };
    return {std::apply(each, words), std::apply(each, floats)};
  }
};

template <auto kBody, size_t... kIndex>
[[gnu::flatten, gnu::hot]] uint64_t enter(Word<kIndex>... words, double f0, double f1, double f2, double f3, double f4,
                                          double f5, double f6, double hook) {
  return kBody(*std::bit_cast<const Hook*>(hook), calling_frame(), Registers{{words...}, {f0, f1, f2, f3, f4, f5, f6}});
}

// A Hook's entry that runs `uint64_t kBody(const Hook&, const Frame& caller, const Registers&)`.
template <auto kBody>
uint64_t entry_of() {
  return []<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return reinterpret_cast<uint64_t>(&enter<kBody, kIndex...>);
  }(std::make_index_sequence<api::kRegisterWords>());
}

[[gnu::always_inline]] inline uint64_t word_of(size_t index, const Frame& caller, const Registers& registers) {
  return index < api::kRegisterWords ? registers.words[index]
                                     : word_at(caller.stack_pointer + 8 * (index - api::kRegisterWords));
}

// Calls the real function with this many words, which may be more than it takes.
template <size_t kWords, size_t kFloats>
[[gnu::always_inline]] inline uint64_t forward(const Hook& hook, const uint64_t* words,
                                               const std::array<double, kFloats>& floats) {
  return [&]<size_t... kWord, size_t... kFloat>(std::index_sequence<kWord...>, std::index_sequence<kFloat...>) {
    using Real = uint64_t(Word<kWord>..., std::tuple_element_t<kFloat, Floats>...);
    return reinterpret_cast<Real*>(hook.real)(words[kWord]..., floats[kFloat]...);
  }(std::make_index_sequence<kWords>(), std::make_index_sequence<kFloats>());
}

}  // namespace culprit::layer
