#include "collect/python/python_stack.h"

#include <utility>

#include "base/format.h"
#include "collect/python/object_reader.h"
#include "collect/stack/cached_memory.h"
#include "collect/stack/modules.h"

namespace culprit {
namespace {

constexpr size_t kMostFrames = 256;
constexpr size_t kMostStates = 65536;  // of interpreters and threads together: a damaged list can be a loop

struct Interpreter {
  const Module* module;
  Address runtime;
};

std::optional<Interpreter> find_interpreter(const Memory& memory, std::span<const Module> modules) {
  // A program that embeds the interpreter can have any name, but asking hundreds of libraries takes a while.
  for (const bool named_so : {true, false}) {
    for (const Module& module : modules) {
      if (contains(base_name(module.path), "python") != named_so) continue;
      if (const auto runtime = LoadedImage(memory, module).exported("_PyRuntime")) return {{&module, runtime->start}};
    }
  }
  return std::nullopt;
}

class StackReader {
 public:
  StackReader(const Memory& memory, const PythonLayout& layout, PythonStack& stack)
      : memory_(memory), layout_(layout), objects_(memory, layout), stack_(stack) {}

  // Interpreters are listed newest first, so a subinterpreter's frames come before those of the one that runs it.
  void read_thread(Address runtime, Address thread_pointer) {
    size_t states = 0;
    for (Address interpreter = memory_.pointer_at(runtime + layout_.interpreters_head);
         interpreter.value != 0 && ++states < kMostStates;
         interpreter = memory_.pointer_at(interpreter + layout_.interpreter_next)) {
      for (Address state = memory_.pointer_at(interpreter + layout_.threads_head);
           state.value != 0 && ++states < kMostStates; state = memory_.pointer_at(state + layout_.thread_next)) {
        if (belongs_to(state, thread_pointer)) read_frames(state);
      }
    }
  }

 private:
  // `thread_id` is pthread_self(). That is the thread pointer on x86-64, and just below it on AArch64.
  bool belongs_to(Address state, Address thread_pointer) const {
    constexpr uint64_t kLargestThreadDescriptor = 4096;
    return thread_pointer - memory_.pointer_at(state + layout_.thread_id) < kLargestThreadDescriptor;
  }

  void read_frames(Address state) {
    // From 3.12 on, each native call of the loop pushes a marker frame, whose owner is this or above.
    constexpr uint8_t kOwnedByLoop = 3;
    Address frame = memory_.pointer_at(state + layout_.current_frame);
    if (layout_.frame_in_cframe) frame = memory_.pointer_at(frame + *layout_.frame_in_cframe);
    Stack activation;
    for (size_t steps = 0; frame.value != 0 && frames_ < kMostFrames && steps < 4 * kMostFrames;
         ++steps, frame = memory_.pointer_at(frame + layout_.previous)) {
      const uint8_t mark = memory_.get<uint8_t>(frame + layout_.entry_mark).value_or(0);
      const bool is_marker = layout_.minor >= 12 && mark >= kOwnedByLoop;
      if (!is_marker && !add_frame(frame, activation)) break;
      if (is_marker || layout_.minor <= 10 || (layout_.minor == 11 && mark != 0)) {
        stack_.activations.push_back(std::exchange(activation, {}));
      }
    }
    if (!activation.empty()) stack_.activations.push_back(std::move(activation));
  }

  bool add_frame(Address address, Stack& activation) {
    std::optional<Frame> frame = objects_.frame_at(address);
    if (!frame) {
      stack_.gap = "some Python frames are missing: the interpreter's record of them is damaged or unreadable";
      return false;
    }
    ++frames_;
    // From 3.13 on, a class's `__init__` returns through a frame of the interpreter's own, whose file has that name.
    if (frame->file != "__init__") activation.push_back(std::move(*frame));
    return true;
  }

  const Memory& memory_;
  const PythonLayout& layout_;
  PythonObjectReader objects_;
  PythonStack& stack_;
  size_t frames_ = 0;
};

}  // namespace

PythonStack read_python_stack(const Memory& memory, std::span<const Module> modules, Address thread_pointer) {
  const CachedMemory cached(memory);
  const std::optional<Interpreter> interpreter = find_interpreter(cached, modules);
  if (!interpreter) return {};
  const LayoutResult found = python_layout(cached, LoadedImage(cached, *interpreter->module), interpreter->runtime);
  PythonStack stack{.interpreter = original_path(interpreter->module->path), .gap = found.gap};
  if (found.layout && thread_pointer.value == 0) {
    stack.gap = "Python frames are missing: the thread's TLS register is not known";
  } else if (found.layout) {
    StackReader(cached, *found.layout, stack).read_thread(interpreter->runtime, thread_pointer);
  }
  return stack;
}

}  // namespace culprit
