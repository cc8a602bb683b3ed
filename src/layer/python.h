// The process's CPython interpreter, if it has one that culprit can read.
#pragma once

#include "cpython/layout.h"
#include "journal/shared.h"

namespace culprit::layer {

struct PythonInterpreter {
  PythonLayout layout;
  int (*is_initialized)() = nullptr;
  uint64_t (*state_of_this_thread)() = nullptr;
  uint64_t runtime = 0;  // the address of _PyRuntime
  uint64_t runtime_size = 0;
};

// Null until one is loaded. It then stays.
inline constinit journal::Shared<const PythonInterpreter*> python_interpreter{};

// Looks in the modules that are new for the interpreter, and for PyTorch's autograd engine.
void find_python();

}  // namespace culprit::layer
