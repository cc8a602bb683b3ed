#include "causes/common/process_failure.h"

#include <csignal>

#include "api/errors.h"
#include "base/format.h"

namespace culprit {

bool gave_up(const ProcessFailure& failure) {
  const Process& process = failure.process;
  if (const std::optional<Crash>& crash = process.crash) {
    // Any other last words are those of glibc's own checks.
    const bool is_own = crash->abort_message.empty() || contains(crash->abort_message, "ssertion") ||
                        contains(crash->abort_message, "terminate called");
    return crash->signal == SIGABRT && !crash->sender && is_own;
  }
  return !process.identity.signal && process.identity.exit_status != 0;
}

bool crashed_or_gave_up(const ProcessFailure& failure) { return failure.process.crash || gave_up(failure); }

bool loader_failed(const ProcessFailure& failure) {
  constexpr int kLoaderFailed = 127;
  return failure.process.identity.exit_status == kLoaderFailed;
}

bool crashed_in_file_of(const ProcessFailure& failure, const Finding& finding) {
  const std::string_view stem = library_stem(finding.location->module);
  return crash_has_frame(failure, [&](const Frame& frame) { return library_stem(frame.module) == stem; });
}

bool runtime_refused_driver(const ProcessFailure& failure, const LinkMap& map) {
  const bool tried_cuda =
      is_built_on_cuda(map) || !failure.errors.empty() || file_named(map, "libcuda.so.1") != nullptr;
  return gave_up(failure) && tried_cuda && failure.compute_capabilities.empty() && !loader_failed(failure);
}

std::optional<int> start_up_error(const ProcessFailure& failure) {
  const auto found = std::ranges::find_if(
      failure.errors, [](int error) { return api::error_kind(error) != api::ErrorKind::DeviceCode; });
  return found == failure.errors.end() ? std::nullopt : std::optional(*found);
}

std::optional<Machine> machine_at_failed_start(const ProcessFailure& failure, Machine machine) {
  // A process that has used a GPU has shown that CUDA starts.
  if (!failure.compute_capabilities.empty()) return std::nullopt;
  const std::optional<int> error = start_up_error(failure);
  // A driver that is there, and refused nothing, either worked or was never asked.
  if (!error && machine.driver && !machine.driver->stub) return std::nullopt;
  if (error) machine.probe = DriverProbe{.init = error, .could_create_nodes = true};
  return machine;
}

}  // namespace culprit
