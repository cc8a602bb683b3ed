#pragma once

#include "collect/stack/symbolizer.h"

namespace culprit {

// Correct programs meet some incidents as a matter of course, and reading the symbols of a framework takes seconds.
enum class Detail {
  Brief,  // names only in the user's modules and the CUDA runtime
  Full,
};

Stack symbolize(Symbolizer& symbolizer, std::span<const Module> modules, std::span<const RawFrame> frames,
                Provenance provenance, Detail detail);

}  // namespace culprit
