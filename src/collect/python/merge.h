#pragma once

#include "collect/python/python_stack.h"

namespace culprit {

// `native` with each activation placed at the interpreter loop that runs it. Activations whose native frames are
// missing, because the stack was cut or has no symbols, follow the innermost native frames. It adds the text of
// the Python lines, looking below `sysroot` first.
Stack merge_python_stack(Stack native, const PythonStack& python, const std::string& sysroot = {});

}  // namespace culprit
