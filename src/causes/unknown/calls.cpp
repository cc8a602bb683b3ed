#include <algorithm>

#include "base/notation.h"
#include "causes/common/blame.h"
#include "causes/common/call_findings.h"
#include "causes/common/error_codes.h"
#include "causes/unknown/rules.h"

namespace culprit::unknown {

namespace {

Finding unexplained_call(const Activity& activity, const Call& call) {
  const Crash& crash = *activity.process.crash;
  const bool handles_are_sound = std::ranges::all_of(call.handles, [](const HandleArgument& handle) {
    return api::is_built_in(handle.kind, handle.value) || (handle.object && !handle.object->end);
  });
  // A pointer to a result or a descriptor is as easily wrong as a handle.
  const bool takes_pointers = std::ranges::any_of(call.function->parameters, [](const api::Parameter& p) {
    return p.role != api::Role::Use && p.role != api::Role::Destroy && (p.type == 'p' || p.type == 's');
  });
  const bool pointers_are_sound =
      call.function->in_driver &&
      (!takes_pointers || !call.buffers.empty() || (call.kernel_arguments && call.kernel_arguments->counted));
  const bool is_clean = handles_are_sound && pointers_are_sound && activity.heap.examined;
  const std::string signal = format_signal(crash.signal);
  Finding finding = is_clean ? finding_at(call, Cause::VendorBug, Certainty::Possible,
                                          strfmt("{} inside {}, whose arguments are sound", signal, api_of(call)),
                                          "If the next step finds nothing, try another driver version, and send NVIDIA "
                                          "the report that --markdown writes.")
                             : finding_at(call, Cause::Unknown, Certainty::Possible,
                                          strfmt("{} inside {}, for a reason that was not seen", signal, api_of(call)),
                                          "Check each pointer that this call is given: those to results and "
                                          "descriptors must be live host memory.");
  finding.next_step = strfmt("culprit run --guard-heap -- {}", command_of(activity));
  if (crash.address) finding.evidence.push_back(strfmt("The fault address is {:#x}.", crash.address->value));
  if (handles_are_sound && !call.handles.empty()) finding.ruled_out.emplace_back("a destroyed or uncreated handle");
  if (crash.address) finding.ruled_out.emplace_back("device memory touched by the CPU");
  if (!call.buffers.empty()) finding.ruled_out.emplace_back("an unmapped host buffer");
  if (call.kernel_arguments && call.kernel_arguments->counted)
    finding.ruled_out.emplace_back("unreadable kernel arguments");
  if (activity.heap.examined) finding.ruled_out.emplace_back("broken malloc headers");
  if (crash.stack_pointer) finding.ruled_out.emplace_back("a stack overflow");
  if (call.at.phase == Phase::Main) finding.ruled_out.emplace_back("a fork, or a call outside main");
  return finding;
}

}  // namespace

MaybeFinding unexplained_crash(const Activity& activity, const Crash& crash) {
  if (const Call* call = call_to_blame_for_crash(activity)) return unexplained_call(activity, *call);
  Finding finding = finding_at(activity, Cause::Unknown, Certainty::Possible,
                               strfmt("{}, for a reason that was not seen", format_signal(crash.signal)),
                               "Check the pointers that are used at this line.");
  finding.next_step = strfmt("culprit run --guard-heap -- {}", command_of(activity));
  if (activity.journalled && !activity.missed_calls)
    finding.ruled_out = {"a destroyed or uncreated handle", "device memory touched by the CPU"};
  return finding;
}

MaybeFinding unexplained_error(const Activity& activity, const Call& call) {
  if (!may_have_ended_process(activity, call)) return std::nullopt;
  const std::string error = call.function->in_driver ? describe_error(call.error) : strfmt("error {}", call.error);
  Finding finding = finding_at(
      call, Cause::Unknown, Certainty::Possible, strfmt("the process failed after {} returned {}", api_of(call), error),
      "Compare the arguments of this call with its documentation, which lists the reasons for the error.");
  finding.evidence.clear();
  finding.next_step = strfmt("The driver may say more in its log: CUDA_LOG_FILE=stderr {}", command_of(activity));
  return finding;
}

Findings unexplained_exit(const Activity& activity) {
  const int status = activity.process.identity.exit_status.value_or(0);
  if (!failed_by_itself(activity) || activity.process.crash) return {};
  const Call* call = activity.last_failure ? &*activity.last_failure : nullptr;
  const auto start_up_error = std::ranges::find(activity.set_up_errors, api::ErrorKind::StartUp,
                                                [](int error) { return api::error_kind(error); });
  if (call == nullptr && start_up_error == activity.set_up_errors.end()) return {};
  const int error = call != nullptr ? call->error : *start_up_error;
  const std::string message = strfmt(
      "the process ended with status {} after {} returned {}", status, call != nullptr ? api_of(*call) : "a call",
      call == nullptr || call->function->in_driver ? describe_error(error) : strfmt("error {}", error));
  const std::string fix = "If that error is why the program gave up, check the arguments of this call.";
  Finding finding =
      call != nullptr ? finding_at(*call, Cause::Unknown, Certainty::Possible, message, fix)
                      : Finding{Cause::Unknown, Severity::Note, Certainty::Possible, message, "Run `culprit doctor`."};
  finding.severity = Severity::Note;
  finding.next_step = "Give what the program printed to `culprit explain`.";
  return {finding};
}

}  // namespace culprit::unknown
