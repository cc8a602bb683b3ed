#include "causes/capture_violation/messages.h"

#include <algorithm>

#include "api/errors.h"
#include "base/format.h"
#include "causes/common/symptoms.h"
#include "evidence/names.h"

namespace culprit::capture_violation {
namespace {

bool reports_capture_error(const Message& message) {
  return message.code && api::error_kind(*message.code) == api::ErrorKind::Capture;
}

// "cudaMalloc", "a CUDA call in forward()" or "a CUDA call".
std::string refused_operation(const Message& message) {
  std::string api = message.api.empty() ? entered_api(message.stack) : message.api;
  if (!api.empty()) return api;
  static const Pattern kCheck("(?i)throw|error|check");
  const bool has_script = std::ranges::any_of(message.stack, &Frame::python);
  for (const Frame& frame : message.stack) {
    if (frame.python == has_script && !frame.function.empty() && !kCheck.occurs_in(frame.function))
      return strfmt("a CUDA call in {}()", frame.python ? frame.function : bare_name(frame.function));
  }
  return "a CUDA call";
}

}  // namespace

Hypotheses from_messages(const Evidence& evidence) {
  if (evidence.failure == nullptr) return {};
  const std::vector<Message>& messages = evidence.failure->messages;
  // Every call after the offending one says only that the capture is invalid.
  auto first = std::ranges::find_if(messages, [](const Message& message) {
    return reports_capture_error(message) && message.code != api::kCaptureInvalidated;
  });
  if (first == messages.end()) first = std::ranges::find_if(messages, reports_capture_error);
  if (first == messages.end()) return {};
  const int code = first->code.value_or(0);
  Guess guess{.cause = Cause::CaptureViolation, .weight = 90};
  if (code == api::kCaptureInvalidated) {
    guess.weight = 80;
    guess.message = "an earlier call broke the stream capture, and the text does not show which";
    guess.why = "The call that is shown only met the broken capture. The offending one may be on another thread.";
  } else if (code == api::kCaptureUnjoined) {
    guess.message = api::error_info(code).meaning;
    guess.fix = "Before the capture ends, make the capturing stream wait for every stream that joined it.";
  } else {
    guess.message = strfmt("{} broke a stream capture: {}", refused_operation(*first), api::error_info(code).meaning);
    guess.why = "In the default capture mode, a call on any thread of the process can do this.";
  }
  return {resting_on(&*first, std::move(guess))};
}

}  // namespace culprit::capture_violation
