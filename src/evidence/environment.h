#pragma once

#include <span>
#include <string>

#include "evidence/process.h"

namespace culprit {

// Takes from NAME=value entries the rank, the numbering, and the few variables that reports may hold (docs/run.md lists
// them).
void adopt_environment(Identity& identity, std::span<const std::string> entries);

}  // namespace culprit
