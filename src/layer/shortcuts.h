// Frameworks make a few kinds of call by the hundred in each step: queries such as `cuCtxGetDevice`, and settings such
// as `cublasSetStream`. Each of these has a shortcut in front of its thunk, which passes the call on without
// journalling it as long as nothing about it is in doubt.
#pragma once

#include "layer/hooks.h"

namespace culprit::layer {

// Does nothing unless the hook's function is of such a kind, and there is room. There is room for one copy of each
// library.
void claim_shortcut(const Hook& hook, uint64_t thunk);

// `thunk` itself if it has no shortcut.
uint64_t shortcut_for(uint64_t thunk);

// `address` itself unless it is a shortcut.
uint64_t thunk_behind(uint64_t address);

}  // namespace culprit::layer
