// Frameworks ask a few things by the hundred, such as the current device. Such a query matters only where it fails for
// being made at all: during exit, in a forked child and in a host callback. So it is not noted otherwise, and has a
// stand-in of its own that is shorter than the way through a thunk.
#pragma once

#include "layer/hooks.h"

namespace culprit::layer {

// Gives the hook of a query a stand-in, if one is left. Call it again when the hook has changed.
void hook_query(const Hook& hook);

// 0 if the hook has none.
uint64_t query_stand_in(const Hook& hook);

// Null unless `address` is such a stand-in.
const Hook* query_at(uint64_t address);

}  // namespace culprit::layer
