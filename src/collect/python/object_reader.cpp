#include "collect/python/object_reader.h"

#include <cstring>

#include "collect/python/line_table.h"

namespace culprit {
namespace {

constexpr uint64_t kLongestText = 4096;
constexpr uint64_t kLargestLineTable = uint64_t{16} << 20;

void append_utf8(std::string& text, uint32_t code_point) {
  // Python keeps a path's undecodable bytes as these surrogates.
  const bool is_raw_byte = code_point >= 0xdc80 && code_point <= 0xdcff;
  if (code_point < 0x80 || is_raw_byte) {
    text += static_cast<char>(code_point & 0xff);
    return;
  }
  const int tail = code_point < 0x800 ? 1 : (code_point < 0x10000 ? 2 : 3);
  text += static_cast<char>((0xff80U >> tail) | (code_point >> (6 * tail)));
  for (int i = tail; i-- > 0;) text += static_cast<char>(0x80 | ((code_point >> (6 * i)) & 63));
}

}  // namespace

std::optional<std::string> PythonObjectReader::text_at(Address object) const {
  const auto length = memory_.get<uint64_t>(object + layout_.text_length);
  const auto state = memory_.get<uint32_t>(object + layout_.text_state);
  if (!length || !state || *length > kLongestText) return std::nullopt;
  // The bit fields are `interned`, `kind`:3, `compact`:1 and `ascii`:1.
  const uint32_t flags = *state >> (layout_.free_threaded && layout_.minor >= 14 ? 8 : 2);
  const size_t width = flags & 7;
  if (width != 1 && width != 2 && width != 4) return std::nullopt;
  Address data = object + layout_.ascii_data;
  const bool compact = (flags & 8) != 0;
  if (!compact || (flags & 16) == 0) data = data + (layout_.minor >= 12 ? 16 : 24);
  if (!compact) data = memory_.pointer_at(data);

  std::vector<std::byte> units(*length * width);
  if (!memory_.read(data, units)) return std::nullopt;
  std::string text;
  for (size_t i = 0; i < units.size(); i += width) {
    uint32_t code_point = 0;
    std::memcpy(&code_point, &units[i], width);
    append_utf8(text, code_point);
  }
  return text;
}

std::vector<uint8_t> PythonObjectReader::bytes_at(Address object) const {
  const uint64_t size = memory_.get<uint64_t>(object + layout_.bytes_size).value_or(0);
  std::vector<uint8_t> bytes(size <= kLargestLineTable ? size : 0);
  if (!memory_.read(object + layout_.bytes_data, std::as_writable_bytes(std::span(bytes)))) return {};
  return bytes;
}

int64_t PythonObjectReader::instruction_offset(Address frame, Address code) const {
  if (layout_.minor <= 10) {
    const int64_t index = memory_.get<int32_t>(frame + layout_.instruction).value_or(-1);
    return layout_.minor == 10 ? index * 2 : index;
  }
  Address bytecode = code + layout_.bytecode;
  const uint64_t copy = layout_.tlbc != 0 ? memory_.get<uint32_t>(frame + layout_.tlbc_index).value_or(0) : 0;
  // The copies are listed after their count.
  if (copy != 0) bytecode = memory_.pointer_at(memory_.pointer_at(code + layout_.tlbc) + 8 * (1 + copy));
  return static_cast<int64_t>(memory_.pointer_at(frame + layout_.instruction) - bytecode);
}

std::optional<Frame> PythonObjectReader::frame_at(Address frame) const {
  // From 3.14 on, a reference has flags in its low bits.
  const Address code{memory_.pointer_at(frame + layout_.code).value & ~uint64_t{3}};
  std::optional<std::string> name = text_at(memory_.pointer_at(code + layout_.name));
  std::optional<std::string> file = text_at(memory_.pointer_at(code + layout_.filename));
  const auto first_line = memory_.get<int32_t>(code + layout_.first_line);
  if (!name || !file || !first_line) return std::nullopt;
  const std::vector<uint8_t> table = bytes_at(memory_.pointer_at(code + layout_.line_table));
  return Frame{.function = std::move(*name),
               .file = std::move(*file),
               .line = python_line_at(layout_.minor, table, *first_line, instruction_offset(frame, code)),
               .python = true};
}

}  // namespace culprit
