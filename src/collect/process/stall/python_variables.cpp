#include "collect/process/stall/python_variables.h"

#include <algorithm>

#include "collect/python/object_reader.h"
#include "collect/stack/cached_memory.h"
#include "journal/journal.h"

namespace culprit {
namespace {

// A frame's `localsplus`: its variables, and then its stack of values, which holds the iterators of its loops.
struct Slots {
  Address start;
  uint64_t variables = 0;
  uint64_t count = 0;
};

Slots slots_of(const Memory& memory, const PythonLayout& layout, Address frame) {
  const Address code{PythonObjectReader(memory, layout).code_of(frame.value)};
  const auto number_at = [&](Address address) -> uint64_t { return memory.get<uint32_t>(address).value_or(0); };
  const uint64_t variables = number_at(code + layout.variable_count);
  return {frame + layout.localsplus, variables,
          layout.minor <= 10 ? number_at(frame + layout.object_size) : variables + number_at(code + layout.stack_size)};
}

// An iterator changes in place, and a counter's next value often gets an earlier one's address. Other objects are left
// out because other threads may change them, and so are numbers on the stack, whose unused slots point to freed memory.
uint32_t count_in(const Memory& memory, const PythonLayout& layout, Address object, bool is_variable) {
  constexpr size_t kLongestName = 20;
  const Address type = memory.pointer_at(object + layout.object_type);
  const std::string name = type.value != 0 ? memory.text(memory.pointer_at(type + layout.type_name), kLongestName) : "";
  const Address body = object + layout.object_type + 8;
  if (name == "int" && is_variable) return memory.get<uint32_t>(body + 8).value_or(0);
  const bool is_iterator =
      name == "range_iterator" || name == "list_iterator" || name == "tuple_iterator" || name == "enumerate";
  return is_iterator && !is_variable ? memory.get<uint32_t>(body).value_or(0) : 0;
}

}  // namespace

uint64_t hash_of_variables(const Memory& memory, const PythonStack& python) {
  constexpr uint64_t kMostSlots = 1024;  // of all frames together, because the thread is stopped meanwhile
  const CachedMemory cached(memory);
  uint64_t hash = 0;
  uint64_t seen = 0;
  for (const Address frame : python.frames) {
    const Slots slots = slots_of(cached, python.layout, frame);
    for (uint64_t i = 0; i < slots.count && seen < kMostSlots; ++i, ++seen) {
      const uint64_t reference = cached.pointer_at(slots.start + 8 * i).value;
      // From 3.14 on, a reference has flags in its low bits.
      const Address object{reference & ~uint64_t{3}};
      hash = journal::mix(hash ^ reference) + 1;
      if (object.value != 0) hash += count_in(cached, python.layout, object, i < slots.variables);
    }
  }
  return hash;
}

}  // namespace culprit
