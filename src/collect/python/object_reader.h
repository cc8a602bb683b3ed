#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collect/python/layout.h"
#include "evidence/stack.h"

namespace culprit {

// Decodes CPython's objects. It keeps references to both arguments.
class PythonObjectReader {
 public:
  PythonObjectReader(const Memory& memory, const PythonLayout& layout) : memory_(memory), layout_(layout) {}

  // The function, file and line of an interpreter frame. Empty if what it points to is not a code object.
  std::optional<Frame> frame_at(Address frame) const;

 private:
  std::optional<std::string> text_at(Address object) const;
  std::vector<uint8_t> bytes_at(Address object) const;
  int64_t instruction_offset(Address frame, Address code) const;

  const Memory& memory_;
  const PythonLayout& layout_;
};

}  // namespace culprit
