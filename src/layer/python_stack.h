// The calling thread's Python frames. They stand still while the thread is in a native call, so no GIL is needed.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "journal/journal.h"
#include "journal/stacks.h"

namespace culprit::layer {

// The last answer that with_python_frames gave to a caller, which saves it a look in a large table. It starts as 0.
using PythonMemo = journal::Shared<uint64_t>;

// The id of the stack that has these native frames and the thread's Python frames: `native` itself if it has none.
// There must be an interpreter.
uint32_t with_python_frames(journal::Journal& journal, uint32_t native, PythonMemo& memo);

// The id of a stack that has these native frames, if any, and these Python frames, innermost first.
uint32_t intern_python_stack(journal::Journal& journal, uint32_t native, std::span<const journal::PythonFrame> frames);

// A hash of the Python frames alone, as with_python_frames last saw them on this thread; 0 if there were none.
inline constinit thread_local uint32_t last_python_place = 0;

// The thread has called PyTorch's autograd engine, whose threads will now work for it.
void note_backward_call(journal::Journal& journal);

// The thread is one of that engine's own.
void note_autograd_thread();

// The innermost Python frames of a thread, held outside any journal so that they can outlive one in a fork.
class SavedPythonStack {
 public:
  void capture();

  // As with_python_frames.
  uint32_t with_native(journal::Journal& journal, uint32_t native) const;

 private:
  struct SavedFrame {
    uint16_t function_size;
    uint16_t file_size;
    int32_t line;
    bool ends_activation;
  };

  size_t count_ = 0;
  std::array<SavedFrame, 48> frames_{};
  std::array<char, 4096> text_{};  // each frame's function, then its file
};

}  // namespace culprit::layer
