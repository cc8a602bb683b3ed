// The one table of the error codes of the driver and the runtime. `run`, `explain` and `doctor` all read it.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace culprit::api {

inline constexpr int kSuccess = 0;
inline constexpr int kInvalidValue = 1;
inline constexpr int kOutOfMemory = 2;
inline constexpr int kNotInitialized = 3;
inline constexpr int kDeinitialized = 4;
inline constexpr int kInvalidContext = 201;
inline constexpr int kInvalidHandle = 400;
inline constexpr int kNotReady = 600;
inline constexpr int kContextDestroyed = 709;
inline constexpr int kAssertionFailed = 710;
inline constexpr int kNotPermitted = 800;
inline constexpr int kCaptureInvalidated = 901;
inline constexpr int kCaptureUnjoined = 904;

enum class ErrorKind : uint8_t {
  Other,
  Argument,  // the call was refused, and did nothing
  Handle,    // the driver refused a handle, or had no context to use it in
  OutOfMemory,
  KernelFault,  // a kernel failed, and every later call in its context says so
  Hardware,     // the same, but the program is not at fault
  Capture,      // a rule of stream capture was broken
  StartUp,      // the machine or the driver is at fault, not the call
  DeviceCode,   // the build is at fault, not the call
};

struct ErrorInfo {
  int code;
  ErrorKind kind;
  std::string_view driver_name;   // after CUDA_ERROR_; empty if only the runtime has it
  std::string_view runtime_name;  // after cudaError; empty if only the driver has it
  std::string_view cause;         // the id of its most probable cause; empty if it points to none
  std::string_view meaning;       // a clause. That of a start-up error says "it" for the driver.
  std::string_view text;          // what cudaGetErrorString gives, or the telling part of it
};

// In the order of their codes.
std::span<const ErrorInfo> all_errors();

// One with no names for a code that is not in the table.
const ErrorInfo& error_info(int code);

// For the layer. The table's texts would have to be relocated in every process that loads it.
ErrorKind error_kind(int code);

inline bool is_device_fault(int code) {
  const ErrorKind kind = error_kind(code);
  return kind == ErrorKind::KernelFault || kind == ErrorKind::Hardware;
}

inline bool is_rejection(int code) { return code == kInvalidValue || error_kind(code) == ErrorKind::Handle; }

inline bool is_set_up_error(int code) {
  const ErrorKind kind = error_kind(code);
  return kind == ErrorKind::StartUp || kind == ErrorKind::DeviceCode;
}

}  // namespace culprit::api
