#include "layer/dispatch.h"

#include "api/errors.h"
#include "layer/bindings.h"
#include "layer/checks.h"
#include "layer/driver.h"
#include "layer/driver_log.h"
#include "layer/gpu_dumps.h"
#include "layer/incidents.h"
#include "layer/invoke.h"
#include "layer/lifetimes.h"
#include "layer/object_table.h"
#include "layer/quarantine.h"
#include "layer/recorder.h"
#include "layer/sequels.h"

namespace culprit::layer {
namespace {

using api::Operation;

// Of a function of any length. The words past its own are junk, because to clear them would cost more than the call.
struct Arguments {
  [[gnu::always_inline]] Arguments(const Hook& hook, const Frame& caller, const Registers& registers)
      : floats(registers.floats) {
    std::ranges::copy(registers.words, words.begin());
    for (size_t i = api::kRegisterWords; i < hook.function->words; ++i) words[i] = word_of(i, caller, registers);
  }

  [[gnu::always_inline]] uint64_t forward_to(const Hook& hook) const {
    constexpr size_t kSomeWords = 12;
    const unsigned count = hook.function->words;
    if (count <= api::kRegisterWords) return forward<api::kRegisterWords>(hook, words.data(), floats);
    if (count <= kSomeWords) return forward<kSomeWords>(hook, words.data(), floats);
    return forward<api::kMostWords>(hook, words.data(), floats);
  }

  std::array<uint64_t, api::kMostWords> words;
  const Floats& floats;
};

// Whether to make it outside main is a mistake. The call itself must not be counted in the depths.
bool needs_main(const api::Function& function) {
  return !function.probe && this_thread.driver_depth == 0 && this_thread.library_depth == 0;
}

bool ends_context(const Call& call) {
  const Operation operation = call.function.operation;
  const api::Kind victim = object_of(call.journal, call.victim).kind;
  return operation == Operation::Release || operation == Operation::Reset ||
         (operation == Operation::Switch && call.function.destroys) || victim == api::Kind::GreenContext;
}

void before(Call& call) {
  const api::Function& function = call.function;
  const Operation operation = function.operation;
  if (function.launches() || function.destroys || function.copies() || function.mutates) call.capture();
  check_handles(call);
  if (operation == Operation::Bind && is_new_binding(call)) call.capture();
  // If it crashes and nobody is tracing, this stack is all there is.
  if (call.doubtful && !function.probe) call.capture();
  call.inside_main = inside_main != 0;
  if (!call.inside_main && !call.reported && needs_main(function)) [[unlikely]] {
    call.tally = raise_incident(call, journal::Trigger::OutsideMain, journal::kInFlight);
  }
  if (operation == Operation::Release || operation == Operation::Reset) {
    call.capture();
    call.victim = primary_context(call);
  }
  if (call.victim.index != 0 && operation != Operation::Release) check_rivals(call, call.victim);
  if (function.mutates) claim_graph(call);
  if (function.copies()) check_copy(call);
  journal::Object& kernel = call.journal.objects[call.kernel];
  if (call.kernel != 0 && (kernel.flags & journal::Object::kDescribed) == 0 &&
      (operation == Operation::Launch || operation == Operation::KernelNode)) [[unlikely]] {
    kernel.flags.set_bits(journal::Object::kDescribed);
    describe_kernel(call.journal, kernel);
  }
  if (call.hook.recording != Recording::None) record_before(call);
}

[[gnu::always_inline]] inline void after_success(Call& call) {
  const api::Function& function = call.function;
  if (this_thread.open_failures != 0) note_sequel(call);
  if (function.creates) note_creations(call);
  if (function.destroys) note_destruction(call);
  switch (function.operation) {
    case Operation::Init:
      use_driver(call.hook.copy);
      prepare_for_faults(call.journal.fault_notes, call.hook.copy);
      return note_init(call.journal, call.moment(), call.caller);
    case Operation::Lookup:
      if (auto* found = reinterpret_cast<uint64_t*>(call.words[1])) *found = thunk_for(*found);
      return;
    case Operation::Retain:
    case Operation::Release:
    case Operation::Reset:
      return note_primary_change(call);
    case Operation::Switch:
      refresh_context(call);
      return;
    case Operation::Share:
      return note_sharing(call);
    case Operation::Bind:
      return note_binding(call);
    case Operation::Capture:
      if (call.stream != 0) call.journal.objects[call.stream].flags.set_bits(journal::Object::kCapturing);
      return;
    case Operation::EndCapture:
      call.journal.objects[call.stream].flags.clear_bits(journal::Object::kCapturing);
      return;
    default:
      return;
  }
}

[[gnu::always_inline]] inline void after(Call& call, int32_t result) {
  if (call.graph != 0) release_graph(call);
  if (call.tally >= 0) finish_incident(call, result);
  if (call.function.unfollowed != 0) note_unfollowed(call);
  if (result == api::kSuccess) [[likely]] {
    after_success(call);
  }
  if (call.hook.recording != Recording::None || result != api::kSuccess) record_after(call, result);
  if (result != api::kSuccess && result != api::kNotReady) note_failure(call, result);
}

// A wrapper that calls itself a driver may stand in front of the real one. Each call must count once.
bool is_passed_on(const Hook& hook) {
  return hook.function->in_driver && this_thread.driver_depth > 0 && this_thread.driver_copy != hook.copy;
}

[[gnu::always_inline]] inline uint64_t make_call(Call& call, const Arguments& arguments) {
  const Answer answer = invoke<false>(call, call.function.in_driver, call.function.words,
                                      [&] { return arguments.forward_to(call.hook); });
  if (!answer.is_forked) after(call, answer.result());
  return answer.word;
}

[[gnu::noinline]] uint64_t make_ending_call(Call& call, const Arguments& arguments) {
  if (const std::optional<int32_t> result =
          call.function.operation == Operation::Log ? use_driver_log(call) : quarantine(call)) {
    call.publish(*result);
    if (call.tally >= 0) finish_incident(call, *result);
    return *result;
  }
  std::optional<ScopedEmptyQuarantine> empty;
  if (ends_context(call)) empty.emplace(call.journal);
  return make_call(call, arguments);
}

}  // namespace

uint64_t dispatch(const Hook& hook, const Frame& caller, const Registers& registers) {
  const api::Function& function = *hook.function;
  Arguments arguments(hook, caller, registers);
  check_session(caller);
  if (this_thread.locked || (this_thread.log == nullptr && !join_session()) || is_passed_on(hook)) [[unlikely]] {
    return arguments.forward_to(hook);
  }
  Call call(hook, arguments.words.data(), caller, exact_time(*this_thread.journal));
  call.begin(function.words);
  before(call);
  if (function.destroys || function.operation == Operation::Release || function.operation == Operation::Reset ||
      function.operation == Operation::Log) {
    return make_ending_call(call, arguments);
  }
  return make_call(call, arguments);
}

void note_outliving(const Hook& hook, Frame caller, const uint64_t* words, int32_t result) {
  Call call(hook, words, caller, exact_time(*this_thread.journal));
  if (needs_main(call.function)) raise_incident(call, journal::Trigger::OutsideMain, result);
}

}  // namespace culprit::layer
