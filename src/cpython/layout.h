// Where a 64-bit CPython keeps what a stack needs. The names are those of its own structures' members.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace culprit {

struct PythonLayout {
  int minor = 0;  // of 3.x
  bool free_threaded = false;

  uint64_t finalizing = 0;  // _PyRuntimeState
  uint64_t interpreters_head = 0;

  uint64_t interpreter_next = 0;  // PyInterpreterState
  uint64_t threads_head = 0;

  uint64_t thread_next = 0;  // PyThreadState
  uint64_t thread_id = 0;
  uint64_t current_frame = 0;
  std::optional<uint64_t> frame_in_cframe;  // where `current_frame` leads to a _PyCFrame first

  uint64_t previous = 0;  // PyFrameObject, or from 3.11 _PyInterpreterFrame
  uint64_t code = 0;
  uint64_t instruction = 0;  // an index, or from 3.11 a pointer
  uint64_t entry_mark = 0;   // `is_entry` in 3.11, then `owner`
  uint64_t tlbc_index = 0;
  uint64_t localsplus = 0;  // its variables, and then its stack of values

  uint64_t filename = 0;  // PyCodeObject
  uint64_t name = 0;
  uint64_t first_line = 0;
  uint64_t line_table = 0;
  uint64_t variable_count = 0;  // `co_nlocals`, or from 3.11 `co_nlocalsplus`
  uint64_t stack_size = 0;      // from 3.11
  uint64_t bytecode = 0;
  uint64_t tlbc = 0;  // 0 unless each thread has its own copy of the bytecode

  uint64_t object_type = 8;  // PyObject

  uint64_t object_size = 16;  // PyVarObject

  uint64_t type_name = 24;  // PyTypeObject
  uint64_t type_dealloc = 48;

  uint64_t bytes_size = 16;  // PyBytesObject
  uint64_t bytes_data = 32;

  uint64_t text_length = 16;  // PyASCIIObject
  uint64_t text_state = 32;
  uint64_t ascii_data = 48;
};

inline constexpr int kOldestPython = 9;
inline constexpr int kNewestPython = 15;

// From this version on, _PyRuntime begins with a table of offsets.
inline constexpr int kFirstSelfDescribingPython = 13;
inline constexpr size_t kPythonOffsetWords = 96;

// The minor version, from Py_Version. Before 3.11 there is none, but each version added functions. 0 for a version
// before 3.9, or one that is not 3.x.
inline int python_minor(std::optional<uint32_t> py_version, bool has_py_new_ref, bool has_py_frame_get_code) {
  if (py_version) return *py_version >> 24 == 3 ? static_cast<int>((*py_version >> 16) & 0xff) : 0;
  if (has_py_new_ref) return 10;
  return has_py_frame_get_code ? 9 : 0;
}

// `runtime` is the start of _PyRuntime. Empty if the version is not supported, or its table of offsets is missing.
std::optional<PythonLayout> python_layout(int minor, std::span<const uint64_t, kPythonOffsetWords> runtime);

}  // namespace culprit
