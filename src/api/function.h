// The table of CUDA functions and of what they do with their parameters. The layer and the supervisor both read it,
// so this folder obeys the layer's fence (layer/CMakeLists.txt).
//
// functions.txt has a `[library]` line, then one line per exported symbol. Its words are:
//   @operation  %flag     see Operation and Function
//   ~kind                 may hand out handles of that kind that are not followed
//   name:=kind  -kind     a handle that is used; one that is destroyed
//   name:+kind  ?kind     receives a new handle; one that may exist already
//   name:&kind            receives one more reference to a handle that may exist already
//   name:!kind            is itself the start of a new range
//   name:#  name:*        a factor of a new range's size; a pointer to one
//   name:i u z p s d f bN int, unsigned, size, pointer, string, device, float, a struct of N bytes
//   _N                    N integer parameters of no interest
//   name:=kind/STEP...    a handle behind the parameter before it; see Step
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "api/kind.h"

namespace culprit::api {

// Integer arguments are numbered as words: first the registers, then the stack.
#ifdef __aarch64__
inline constexpr unsigned kRegisterWords = 8;
#else
inline constexpr unsigned kRegisterWords = 6;
#endif
inline constexpr unsigned kMostWords = 40;
inline constexpr unsigned kMostFloats = 7;  // tools/generate_api.py holds the table to it

enum class Role : uint8_t { Value, Use, Destroy, Create, Get, Acquire, Adopt, Size, SizePointer };

// One step from a pointer to a handle.
struct Step {
  enum class Type : char {
    Elements = 'w',  // wA.B: for each of the elements, of B bytes, that the parameter in word A counts
    Tag = 't',       // tA.B: only if the 32 bits at offset A are B
    Flag = 'f',      // fA.B: only if the 32 bits at offset A have one of the bits B
    Follow = 'a',    // aA.B.C: for each element, of C bytes, of the array at offset A that offset B counts
    Handle = 'h',    // hA: the handle is at offset A
  };

  Type type = Type::Handle;
  uint16_t a = 0;
  uint16_t b = 0;
  uint16_t c = 0;
};

struct Parameter {
  std::string_view name;
  std::span<const Step> steps;  // empty unless the handle is behind a pointer
  Role role = Role::Value;
  Kind kind = Kind::None;
  char type = 'p';
  uint8_t word = 0;
};

// clang-format off
enum class Operation : uint8_t {
  None, Init, Lookup, Launch, GraphLaunch, KernelNode, Record, Elapsed, SyncContext, SyncStream, SyncEvent,
  Copy, Copy2d, Copy3d, CopyBatch, Copy3dBatch, Retain, Release, Reset, Switch, Capture, EndCapture, Share, Log, Bind,
};
// clang-format on

// The calls that take at most one stream and one other handle. They begin and end no life but that of an event, of a
// kernel which is looked up for the first time, or of the graph of a stream that is being captured. A HandleCall is a
// library's call whose only handle is its first argument.
// clang-format off
enum class Routine : uint8_t {
  No, DriverCall, Launch, ConfiguredLaunch, ByteMemset, CreateEvent, DestroyEvent, Record, Wait, KernelLookup,
  CaptureInfo, LibraryCall, HandleCall, Binding, Collective,
};
// clang-format on

constexpr bool is_launch(Routine routine) { return routine == Routine::Launch || routine == Routine::ConfiguredLaunch; }
constexpr bool is_in_driver(Routine routine) { return routine < Routine::LibraryCall; }

// What a routine call needs to know of its function.
struct FastPathInfo {
  static constexpr uint8_t kNoWord = UINT8_MAX;

  uint16_t id = 0;
  bool per_thread = false;
  Kind subject = Kind::None;  // the handle that is no stream
  uint8_t subject_word = kNoWord;
  uint8_t stream_word = kNoWord;
};

struct Function {
  std::string_view name;
  std::string_view library;
  std::span<const Parameter> parameters;  // as declared; a library function's plain ones are left out
  std::span<const Parameter> inputs;      // every handle that is used or destroyed, nested ones too
  uint64_t unfollowed = 0;                // a bit per Kind
  uint16_t id = 0;
  uint8_t words = 0;
  Operation operation = Operation::None;
  bool in_driver = false;
  bool per_thread = false;  // a null stream means the per-thread default stream
  bool probe = false;       // programs call it to find out, and expect it to fail
  bool query = false;       // a probe that frameworks make by the hundred; see layer/shortcuts.h
  bool setting = false;     // it only stores a value in a library's handle, and frameworks repeat it before each use
  bool mutates = false;     // it changes a graph
  bool works = false;       // it launches, copies, fills or allocates
  bool creates = false;     // some parameter is Create, Get, Acquire or Adopt
  bool destroys = false;
  Routine routine = Routine::No;
  FastPathInfo fast_path;

  bool copies() const { return operation >= Operation::Copy && operation <= Operation::Copy3dBatch; }
  bool launches() const { return operation == Operation::Launch || operation == Operation::GraphLaunch; }

  // Null if there is none.
  const Parameter* parameter(std::string_view wanted) const {
    for (const Parameter& candidate : parameters) {
      if (candidate.name == wanted) return &candidate;
    }
    return nullptr;
  }
};

// By Function::id; the first is a nameless stand-in. The first call parses the table, and must not race with another.
std::span<const Function> functions();

// The stand-in if `id` is out of range.
inline const Function& function_by_id(size_t id) { return functions()[id < functions().size() ? id : 0]; }

}  // namespace culprit::api
