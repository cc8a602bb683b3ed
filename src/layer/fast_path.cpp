#include "layer/fast_path.h"

#include "api/errors.h"
#include "layer/bindings.h"
#include "layer/collective_recorder.h"
#include "layer/dispatch.h"
#include "layer/incidents.h"
#include "layer/invoke.h"
#include "layer/lifetimes.h"
#include "layer/live_handles.h"
#include "layer/object_table.h"
#include "layer/quarantine.h"
#include "layer/recorder.h"

namespace culprit::layer {
namespace {

using api::Routine;

// Where all functions of a routine have their handles in the same words, the compiler is told so.
template <Routine kRoutine>
api::FastPathInfo handles_of(const Hook& hook) {
  using enum api::Kind;
  if (kRoutine == Routine::Launch) return {.subject = Function, .subject_word = 0, .stream_word = 8};
  if (kRoutine == Routine::ConfiguredLaunch) return {.subject = Function, .subject_word = 1};
  if (kRoutine == Routine::ByteMemset) return {.stream_word = 3};
  if (kRoutine == Routine::CreateEvent) return {};
  if (kRoutine == Routine::DestroyEvent) return {.subject = Event, .subject_word = 0};
  if (kRoutine == Routine::Record) return {.subject = Event, .subject_word = 0, .stream_word = 1};
  if (kRoutine == Routine::Wait) return {.subject = Event, .subject_word = 1, .stream_word = 0};
  if (kRoutine == Routine::HandleCall) return {.subject = hook.fast_path.subject, .subject_word = 0};
  if (kRoutine == Routine::Binding) return {.subject = hook.fast_path.subject, .subject_word = 0, .stream_word = 1};
  return hook.fast_path;
}

// What check_handles does. False if some handle is not known to be alive, or the call has more to be noted.
template <Routine kRoutine>
bool fits_fast_path(Call& call) {
  const api::FastPathInfo& handles = call.handles;
  if (handles.subject_word != api::FastPathInfo::kNoWord) [[likely]] {
    call.first = live_handle(call, handles.subject, call.words[handles.subject_word]);
    if (call.first == 0) [[unlikely]] {
      return false;
    }
  }
  if constexpr (kRoutine == Routine::ConfiguredLaunch) {
    const std::optional<uint64_t> stream = api::sole_stream_of_launch(call.words[0], OwnMemory());
    if (!stream) return false;
    call.stream_value = *stream;
  } else if (handles.stream_word != api::FastPathInfo::kNoWord) {
    call.stream_value = call.words[handles.stream_word];
  }
  if (!api::is_built_in(api::Kind::Stream, call.stream_value)) {
    call.stream = live_handle(call, api::Kind::Stream, call.stream_value);
    if (call.stream == 0) [[unlikely]] {
      return false;
    }
  }
  if (api::is_launch(kRoutine)) return (call.journal.objects[call.first].flags & journal::Object::kDescribed) != 0;
  if (kRoutine == Routine::CaptureInfo) return call.journal.captures == 0;
  if (kRoutine == Routine::Binding && is_new_binding(call)) [[unlikely]] {
    return false;
  }
  return true;
}

// False, with nothing changed, if the event is not simply put in quarantine. No other thread has used it, so none can
// be inside a call on it.
bool quarantine_own_event(Call& call) {
  journal::Object& event = call.journal.objects[call.first];
  call.victim = life_of(call.journal, call.first);
  if ((event.flags & journal::Object::kShared) != 0 || event.destroyer.replace_if(0, call.place().thread) != 0)
    return false;
  call.capture();
  if (quarantine(call) == api::kSuccess) [[likely]] {
    return true;
  }
  note_failed_destruction(call);
  return false;
}

// It hands on copies, so that the originals can stay in registers.
uint64_t take_general_path(const Hook& hook, const Frame& caller, const Registers& registers) {
  return dispatch(hook, {caller.pc, caller.stack_pointer, caller.frame_pointer}, registers.copy());
}

// It makes the Call anew, so that the caller's own can stay in registers.
[[gnu::noinline, gnu::cold]] void note_uncommon_result(const Hook& hook, Frame caller, const uint64_t* words,
                                                       uint64_t stream, int32_t result) {
  Call call(hook, words, caller, exact_time(*this_thread.journal));
  if (call.function.unfollowed != 0) note_unfollowed(call);
  if (result == api::kSuccess) return note_creations(call);
  call.stream_value = stream;
  record_after(call, result);
  note_failure(call, result);
}

bool found_known_kernel(const Call& call) {
  return call.words[0] != 0 && live_handle(call, api::Kind::Function, OwnMemory().get<uint64_t>(call.words[0])) != 0;
}

// It has then handed out the graph and its nodes.
bool found_capture(const Call& call) { return call.words[1] != 0 && OwnMemory().get<uint32_t>(call.words[1]) != 0; }

template <Routine kRoutine>
void note_start(Call& call) {
  if (api::is_launch(kRoutine) || !api::is_in_driver(kRoutine)) call.prefetch_next_record();
  if (kRoutine == Routine::Wait || kRoutine == Routine::ByteMemset || kRoutine == Routine::CreateEvent) call.capture();
  if (api::is_launch(kRoutine)) {
    prefetch_parameter_sizes(call.journal, call.first);
    call.capture(call.words[call.handles.subject_word]);
    consider_marker(call);
  }
  if (kRoutine == Routine::Collective) record_collective(call);
}

// False if the call has handed out a handle that is still to be noted.
template <Routine kRoutine>
bool note_success(Call& call) {
  if (kRoutine == Routine::Launch) record_launch(call, Recording::Launch, call.first);
  if (kRoutine == Routine::ConfiguredLaunch) record_launch(call, Recording::ConfiguredLaunch, call.first);
  if (kRoutine == Routine::ByteMemset) record_linear_memset(call, 1, 0);
  if (kRoutine == Routine::CreateEvent) note_new_event(call);
  if (kRoutine == Routine::Record) record_event_record(call);
  if (kRoutine == Routine::Wait) record_event_wait(call);
  if (kRoutine == Routine::CaptureInfo) return !found_capture(call);
  return kRoutine != Routine::KernelLookup || found_known_kernel(call);
}

// It is inlined into the function that the program calls, so calling_frame() gives `caller` again. That need not be
// kept, then.
template <Routine kRoutine, size_t kWords>
[[gnu::always_inline]] inline uint64_t dispatch_fast(const Hook& hook, const Frame& caller,
                                                     const Registers& registers) {
  constexpr bool kInDriver = api::is_in_driver(kRoutine);
  constexpr bool kHasFloats =
      kRoutine == Routine::DriverCall || kRoutine == Routine::LibraryCall || kRoutine == Routine::HandleCall;
  ThreadState& thread = this_thread;
  const uint16_t depth = kInDriver ? thread.driver_depth : thread.library_depth;
  if (thread.log == nullptr || thread.locked || thread.driver_depth > 0 || depth > 0 || thread.open_failures != 0 ||
      inside_main == 0) [[unlikely]] {
    return take_general_path(hook, caller, registers);
  }
  // Every register goes on, in case another release of a library has given the function a parameter more. The driver
  // gives such a function a new name.
  constexpr size_t kPassed = kInDriver ? kWords : std::max<size_t>(kWords, api::kRegisterWords);
  std::array<uint64_t, kPassed> words;
#pragma GCC unroll 40
  for (size_t i = 0; i < kPassed; ++i) words[i] = word_of(i, caller, registers);
  Call call(hook, words.data(), caller, thread.clock.estimate(clock_claim(*thread.journal, thread.log)));
  call.handles = handles_of<kRoutine>(hook);
  // Reports show only the handles of a library's call.
  constexpr size_t kKeptWords = kInDriver ? kWords : 1;
  // First, because the check reads the program's memory, and may be what crashes.
  call.begin(kKeptWords, kKeptWords == kWords ? kWords : kPassed);
  if (!fits_fast_path<kRoutine>(call) || (kRoutine == Routine::DestroyEvent && !quarantine_own_event(call)))
      [[unlikely]] {
    call.log.call_count = call.log.call_count - 1;
    // From the copy, so that the originals need not be kept.
    Registers again{.floats = kHasFloats ? registers.floats : Floats{}};
    std::copy_n(words.begin(), std::min(kPassed, again.words.size()), again.words.begin());
    return take_general_path(hook, calling_frame(), again);
  }
  if (kRoutine == Routine::DestroyEvent) {
    call.publish(api::kSuccess);
    return api::kSuccess;
  }
  note_start<kRoutine>(call);
  const Answer answer = invoke<true>(call, kInDriver, kKeptWords, [&] {
    return kHasFloats ? forward<kPassed>(hook, words.data(), registers.floats)
                      : forward<kPassed, 0>(hook, words.data(), {});
  });
  if (answer.is_forked) return answer.word;
  const int32_t result = answer.result();
  bool is_noted = !kInDriver || result == api::kNotReady;  // a library's failure with a live handle is never a finding
  if (result == api::kSuccess) [[likely]] {
    is_noted = note_success<kRoutine>(call);
  }
  if (!is_noted) note_uncommon_result(hook, calling_frame(), words.data(), call.stream_value, result);
  return answer.word;
}

// The least and the most words that have a copy of their own. The least fill one cache line of a Record.
constexpr size_t kFewWords = 5;
constexpr size_t kManyWords = 20;

template <Routine kRoutine, size_t kWords = kFewWords>
uint64_t entry_for_words(size_t words) {
  if constexpr (kWords > kManyWords) {
    return entry_of<dispatch>();
  } else {
    return words <= kWords ? entry_of<dispatch_fast<kRoutine, kWords>>() : entry_for_words<kRoutine, kWords + 1>(words);
  }
}

}  // namespace

uint64_t entry_for(const Hook& hook) {
  using enum Routine;
  const api::Function& function = *hook.function;
  constexpr size_t kLaunchWords = 11;
  constexpr size_t kEventCallWords = 3;
  constexpr size_t kCaptureInfoWords = 7;
  constexpr size_t kCollectiveWords = 8;
  const bool has_few = function.words <= kFewWords;
  const Routine routine = function.routine;
  const bool has_no_event = hook.recording == Recording::None || hook.recording == Recording::AskCapture;
  if (routine == DriverCall && has_no_event) return entry_for_words<DriverCall>(function.words);
  if (routine == LibraryCall && has_no_event) return entry_for_words<LibraryCall>(function.words);
  if (routine == HandleCall && has_no_event) return entry_for_words<HandleCall>(function.words);
  if (routine == ByteMemset) return entry_of<dispatch_fast<ByteMemset, 4>>();
  if (routine == CreateEvent) return entry_of<dispatch_fast<CreateEvent, 2>>();
  if (routine == DestroyEvent) return entry_of<dispatch_fast<DestroyEvent, 1>>();
  if (routine == Launch && function.words == kLaunchWords) return entry_of<dispatch_fast<Launch, kLaunchWords>>();
  if (routine == ConfiguredLaunch && has_few) return entry_of<dispatch_fast<ConfiguredLaunch, kFewWords>>();
  if (routine == Record && function.words <= kEventCallWords) return entry_of<dispatch_fast<Record, kEventCallWords>>();
  if (routine == Wait && function.words <= kEventCallWords) return entry_of<dispatch_fast<Wait, kEventCallWords>>();
  if (routine == CaptureInfo && function.words <= kCaptureInfoWords)
    return entry_of<dispatch_fast<CaptureInfo, kCaptureInfoWords>>();
  if (routine == Collective && function.words <= kCollectiveWords)
    return entry_of<dispatch_fast<Collective, kCollectiveWords>>();
  if (routine == Binding && has_few) return entry_of<dispatch_fast<Binding, kFewWords>>();
  if (routine == KernelLookup && has_few) return entry_of<dispatch_fast<KernelLookup, kFewWords>>();
  return entry_of<dispatch>();
}

}  // namespace culprit::layer
