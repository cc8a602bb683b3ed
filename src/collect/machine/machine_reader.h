// Reads a machine, or a tree of files that stands for one. It needs no privilege and changes nothing.
#pragma once

#include <string>

#include "collect/binary/binary_store.h"
#include "collect/machine/variables.h"
#include "evidence/machine.h"

namespace culprit {

// All but the probe and the kernel's log, which can take time. `user` is the caller if it is empty; an unknown one is
// an Error.
Machine read_machine(BinaryStore& store, const Environment& environment, const std::string& user = {});

}  // namespace culprit
