#include "collect/python/merge.h"

#include <algorithm>

#include "collect/stack/source_lines.h"

namespace culprit {
namespace {

// A whole stack begins in libc or the loader, at most below the program's own `_start`.
bool seems_whole(const Stack& stack) {
  const std::vector<Origin> origins = origins_of(stack);
  return origins.size() >= 2 && (origins.back() == Origin::System || origins[origins.size() - 2] == Origin::System);
}

// The native frames that run Python, innermost first; with no names to go by, the interpreter's innermost frame.
std::vector<size_t> loops_in(const Stack& native, const std::string& interpreter) {
  std::vector<size_t> loops;
  for (size_t i = 0; i < native.size(); ++i) {
    if (native[i].function == "_PyEval_EvalFrameDefault") loops.push_back(i);
  }
  if (!loops.empty() || interpreter.empty()) return loops;
  const auto first = std::ranges::find(native, interpreter, &Frame::module);
  if (first != native.end()) loops.push_back(static_cast<size_t>(first - native.begin()));
  return loops;
}

}  // namespace

Stack merge_python_stack(Stack native, const PythonStack& python, const std::string& sysroot) {
  if (python.activations.empty()) return native;
  const std::vector<size_t> loops = loops_in(native, python.interpreter);
  const size_t place_of_rest = !loops.empty() && seems_whole(native) ? loops.back() : native.size();
  SourceLines sources(sysroot);
  Stack merged;
  size_t taken = 0;
  const auto take_native_before = [&](size_t end) {
    for (; taken < end; ++taken) merged.push_back(std::move(native[taken]));
  };
  for (size_t i = 0; i < python.activations.size(); ++i) {
    size_t place = i < loops.size() ? loops[i] : place_of_rest;
    // Frames inlined into the loop stay next to it.
    while (place > taken && place < native.size() && native[place - 1].inlined) --place;
    take_native_before(place);
    for (Frame frame : python.activations[i]) {
      frame.source = sources.text_of(frame.file, frame.line);
      merged.push_back(std::move(frame));
    }
  }
  take_native_before(native.size());
  return merged;
}

}  // namespace culprit
