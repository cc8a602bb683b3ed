// The names of functions.
#pragma once

#include <string>
#include <string_view>

namespace culprit {

// Whether `name` is spelled like a function of CUDA or of one of NVIDIA's libraries.
bool is_api_name(std::string_view name);

// A CUDA function's name without `_v2`, `_ptsz` and the like.
std::string source_name(const std::string& symbol);

// A function's name without its return type, template arguments and parameters.
std::string bare_name(const std::string& function);

// `symbol` demangled, or unchanged if it is not a mangled name.
std::string demangled(const std::string& symbol);

}  // namespace culprit
