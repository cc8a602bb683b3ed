// The stand-ins for hooked functions. Each thunk jumps to its Hook's entry with the caller's arguments as they are, and
// with the Hook's address in the eighth floating-point argument, which no CUDA function has.
#pragma once

#define CULPRIT_THUNKS 7680
#define CULPRIT_THUNK_SIZE 32
#define CULPRIT_HOOK_SIZE 32

#ifndef __ASSEMBLER__
// NOLINTNEXTLINE(bugprone-dynamic-static-initializers): it is the code of thunks.S
extern "C" [[gnu::visibility("hidden")]] const char culprit_thunks[];
#endif
