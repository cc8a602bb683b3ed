// The fast path through the layer, for the calls that programs make by the million. It takes a routine call whose
// handles are alive, and leaves anything else to `dispatch`. Both are made of the same steps: invoke.h and recorder.h.
// In a real program its code is cold each time, so what counts is how few cache lines and branches it takes: hence one
// instance for each shape of call.
#pragma once

#include "layer/hooks.h"

namespace culprit::layer {

// The value of Hook::entry, once the rest is filled in.
uint64_t entry_for(const Hook& hook);

}  // namespace culprit::layer
