// The middle of every call, on the fast and the general path alike: what is noted just before and just after the real
// function. Where the fast path passes constants, the compiler leaves only what that shape of call needs.
#pragma once

#include <optional>

#include "layer/call.h"
#include "layer/dispatch.h"

namespace culprit::layer {

struct Answer {
  uint64_t word;   // for the caller
  bool is_forked;  // a callback has forked and this is the child, so nothing more may be noted

  int32_t result() const { return static_cast<int32_t>(word); }
};

// `kept_words` is how many of a library call's words are kept. The fast path takes only outermost calls, and is
// inlined into the function that the program calls.
template <bool kIsFastPath>
[[gnu::always_inline]] inline Answer invoke(const Call& call, bool in_driver, unsigned kept_words, auto forward_call) {
  ThreadState& thread = this_thread;
  uint16_t& depth = in_driver ? thread.driver_depth : thread.library_depth;
  if (in_driver) {
    thread.driver_copy = call.hook.copy;
  } else {
    call.log.library_call_count = call.log.library_call_count + 1;
    if (kIsFastPath || depth == 0) call.write(call.log.library_call, kept_words);
  }
  depth = kIsFastPath ? 1 : depth + 1;
  const Answer answer{forward_call(), false};
  if (thread.log != &call.log || depth == 0) [[unlikely]] {
    return {answer.word, true};
  }
  depth = kIsFastPath ? 0 : depth - 1;
  if (call.inside_main && inside_main == 0)
    note_outliving(call.hook, kIsFastPath ? calling_frame() : call.caller, call.words, answer.result());
  if (!in_driver && (kIsFastPath || depth == 0)) call.log.library_call.result.publish(answer.result());
  call.publish(answer.result());
  return answer;
}

}  // namespace culprit::layer
