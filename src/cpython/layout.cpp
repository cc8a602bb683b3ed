#include "cpython/layout.h"

#include <array>
#include <cstring>

namespace culprit {
namespace {

// A member's offset in each version from 3.9 to 3.15. From 3.13 on, _PyRuntime begins with a table of offsets, and the
// number is the member's place in that table. 0 there means that the version has no such member.
struct Member {
  uint64_t PythonLayout::* field;
  std::array<uint16_t, kNewestPython - kOldestPython + 1> by_version;
};

// clang-format off
constexpr std::array<Member, 23> kMembers = {{
    //                                  3.9  3.10 3.11 3.12 3.13 3.14 3.15
    {&PythonLayout::finalizing,        { 16,  16,  24,  24,  32,  32,  32}},
    {&PythonLayout::interpreters_head, { 32,  32,  40,  40,  40,  40,  40}},
    {&PythonLayout::interpreter_next,  {  0,   0,   0,   0,  64,  64,  64}},
    {&PythonLayout::threads_head,      {  8,   8,  16,  72,  72,  72,  72}},
    {&PythonLayout::thread_next,       {  8,   8,   8,   8, 168, 192, 192}},
    {&PythonLayout::thread_id,         {176, 176, 152, 136, 192, 216, 240}},
    {&PythonLayout::current_frame,     { 24,  24,  56,  56, 184, 208, 208}},
    {&PythonLayout::previous,          { 24,  24,  48,   8, 232, 256, 320}},
    {&PythonLayout::code,              { 32,  32,  32,   0, 240, 264, 328}},
    {&PythonLayout::instruction,       {104,  96,  56,  56, 248, 272, 336}},
    {&PythonLayout::entry_mark,        {  0,   0,  68,  70, 264, 288, 352}},
    {&PythonLayout::tlbc_index,        {  0,   0,   0,   0,   0, 304, 368}},
    {&PythonLayout::filename,          {104, 104, 112, 112, 280, 320, 384}},
    {&PythonLayout::name,              {112, 112, 120, 120, 288, 328, 392}},
    {&PythonLayout::first_line,        { 40,  40,  72,  68, 312, 352, 416}},
    {&PythonLayout::line_table,        {120, 120, 136, 136, 304, 344, 408}},
    {&PythonLayout::bytecode,          {  0,   0, 184, 192, 344, 384, 448}},
    {&PythonLayout::tlbc,              {  0,   0,   0,   0,   0, 392, 456}},
    {&PythonLayout::bytes_size,        { 16,  16,  16,  16, 520, 600, 696}},
    {&PythonLayout::bytes_data,        { 32,  32,  32,  32, 528, 608, 704}},
    {&PythonLayout::text_length,       { 16,  16,  16,  16, 552, 632, 728}},
    {&PythonLayout::text_state,        { 32,  32,  32,  32, 544, 624, 720}},
    {&PythonLayout::ascii_data,        { 48,  48,  48,  40, 560, 640, 736}},
}};
// clang-format on

}  // namespace

std::optional<PythonLayout> python_layout(int minor, std::span<const uint64_t, kPythonOffsetWords> runtime) {
  if (minor < kOldestPython || minor > kNewestPython) return std::nullopt;
  const bool describes_itself = minor >= kFirstSelfDescribingPython;
  if (describes_itself && std::memcmp(runtime.data(), "xdebugpy", sizeof runtime[0]) != 0) return std::nullopt;
  PythonLayout layout{.minor = minor};
  for (const Member& member : kMembers) {
    const uint64_t number = member.by_version[minor - kOldestPython];
    layout.*member.field = describes_itself && number != 0 ? runtime[number / sizeof runtime[0]] : number;
  }
  constexpr size_t kFreeThreadedFlag = 2;
  layout.free_threaded = describes_itself && runtime[kFreeThreadedFlag] == 1;
  if (layout.free_threaded) {
    constexpr uint64_t kLongerHeader = 16;
    layout.object_type += kLongerHeader;
    layout.object_size += kLongerHeader;
    layout.type_name += kLongerHeader;
    layout.type_dealloc += kLongerHeader;
  }
  // No table has these, but their neighbours are known.
  constexpr uint64_t kToEndOfBlockStack = 256;
  layout.localsplus = minor <= 10 ? layout.instruction + kToEndOfBlockStack : (layout.entry_mark | 7) + 1;
  layout.variable_count = minor <= 10 ? layout.first_line - 12 : layout.first_line + 4;
  if (minor >= 11) layout.stack_size = layout.first_line - 4;
  if (minor == 11) layout.frame_in_cframe = 8;
  if (minor == 12) layout.frame_in_cframe = 0;
  return layout;
}

}  // namespace culprit
