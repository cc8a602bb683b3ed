// Functions of other libraries that the layer finds by name, and stands in front of for one module only.
#pragma once

#include "layer/loaded_elf.h"

namespace culprit::layer {

// The first definition among the loaded modules; 0 if there is none.
uint64_t find_exported(std::string_view name);

// The first that follows the layer's own.
uint64_t find_next_exported(std::string_view name);

// Before glibc 2.34 some functions are in libdl and libpthread. The layer links neither, because to load them would add
// a fifth to the start of every subprocess. Null if the program has not loaded it.
template <typename Function>
Function* find_function(std::string_view name) {
  return reinterpret_cast<Function*>(find_exported(name));
}

// Sends the calls that `module` makes of `name` to `replacement`, after setting `real` to where they would have gone.
// It does nothing if `real` already holds another address.
void redirect_import(const LoadedElf& module, std::string_view name, uint64_t replacement, uint64_t& real);

}  // namespace culprit::layer
