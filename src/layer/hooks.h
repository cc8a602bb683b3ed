// Puts the thunks in front of the driver and NVIDIA's libraries, once the loader has chosen and mapped them. It edits
// the values in each one's own symbol table, so every later way of finding a function finds the thunk, and then the
// references that were bound already. docs/architecture.md gives the reasons.
#pragma once

#include <cstddef>
#include <cstdint>

#include "api/function.h"
#include "layer/recording.h"
#include "layer/thunks.h"

namespace culprit::layer {

// All that a routine call reads about its function, in half a cache line.
struct alignas(CULPRIT_HOOK_SIZE) Hook {
  uint64_t entry = 0;  // where its thunk jumps
  uint64_t real = 0;
  const api::Function* function = nullptr;
  api::FastPathInfo fast_path;
  Recording recording = Recording::None;
  uint8_t copy = 0;  // the hooks of one copy of a library share a number
};
static_assert(sizeof(Hook) == CULPRIT_HOOK_SIZE && offsetof(Hook, entry) == 0);

// By thunk.
extern "C" [[gnu::visibility("hidden")]] constinit std::array<Hook, CULPRIT_THUNKS> culprit_hooks;

// Call it only where no module can be half relocated: in a module's initialiser.
void hook_new_modules();

// True if some library could not be hooked.
bool hooking_failed();

// The function's name, in its library's own strings.
const char* symbol_of(const Hook& hook);

// The thunk for the function at `address`, or its shortcut; `address` itself if that is not hooked.
uint64_t thunk_for(uint64_t address);

// Null unless `address` is a thunk or a shortcut.
const Hook* hook_at(uint64_t address);

// The real function of that name in the given copy of its library; 0 if it has none.
uint64_t real_function(uint32_t copy, std::string_view name);

}  // namespace culprit::layer
