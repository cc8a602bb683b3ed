#include "layer/incidents.h"

#include <pthread.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstdlib>

#include "api/errors.h"
#include "layer/allocation_failures.h"
#include "layer/driver.h"
#include "layer/keep_errno.h"
#include "layer/lifetimes.h"
#include "layer/sequels.h"
#include "layer/supervisor_link.h"

namespace culprit::layer {
namespace {

struct Counted {
  int32_t tally = -1;  // if there is no room
  bool is_first = false;
};

Counted count_incident(Call& call, journal::Trigger trigger, int32_t result) {
  constexpr size_t kProbes = 32;
  journal::Journal& journal = call.journal;
  call.capture();
  const uint64_t key = uint64_t{call.place().stack} << 40 | uint64_t{call.function.id} << 24 |
                       (static_cast<uint32_t>(result) & 0xffff) << 8 | static_cast<uint8_t>(trigger);
  for (size_t probe = 0; probe < kProbes; ++probe) {
    const size_t index = ((journal::mix(key) >> 40) + probe) % journal.tallies.size();
    journal::Tally& tally = journal.tallies[index];
    const uint64_t before = tally.key.replace_if(0, key);
    if (before != 0 && before != key) continue;
    if (tally.count != UINT32_MAX) tally.count.add(1);
    return {static_cast<int32_t>(index), before == 0};
  }
  journal.shortages.set_bits(journal::kTalliesFull);
  return {};
}

uint64_t thread_pointer() {
#ifdef __aarch64__
  return reinterpret_cast<uint64_t>(__builtin_thread_pointer());
#else
  return pthread_self();
#endif
}

void obey(journal::Verdict verdict) {
  const KeepErrno keep;
  if (verdict == journal::Verdict::Abort) abort();
  if (verdict == journal::Verdict::Stop) {
    // Yama lets only ancestors attach, and the debugger will be none.
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    raise(SIGSTOP);
  }
}

void note_set_up_error(journal::Journal& journal, int32_t result) {
  for (journal::Shared<int32_t>& known : journal.set_up_errors) {
    const int32_t before = known.replace_if(0, result);
    if (before == 0 || before == result) return;
  }
}

bool is_worth_a_look(const Call& call, int32_t result) {
  if (!call.function.in_driver) return call.doubtful && this_thread.library_depth == 0;
  if (api::is_device_fault(result)) return call.journal.faulted.replace_if(0, 1) == 0;
  if (this_thread.driver_depth > 0) return false;
  if (result == api::kNotInitialized) return call.journal.forked != 0;
  // Once the driver has shut down, this is often all of a runtime call that reaches it.
  if (result == api::kDeinitialized) return true;
  // The same goes for a runtime call in a host callback.
  if (result == api::kNotPermitted) return true;
  if (call.function.probe || api::is_set_up_error(result)) return false;
  return inside_main != 0 || (api::is_rejection(result) && (result != api::kInvalidValue || call.doubtful));
}

const journal::Object& launched_kernel(const Call& call) {
  const api::Parameter* kernel = call.function.launches() ? call.function.parameter("f") : nullptr;
  return call.journal
      .objects[kernel != nullptr ? journal::find_object(call.journal, kernel->kind, call.words[kernel->word]) : 0];
}

void show_incident(Call& call, journal::Trigger trigger, int32_t result, int32_t tally) {
  journal::Incident& incident = call.log.incident;
  call.journal.tallies[tally].result = result;
  if (call.journal.forked == 0) refresh_context(call);
  const api::ErrorKind kind = api::error_kind(result);
  const bool may_break_limit = call.function.works && call.journal.forked == 0 &&
                               (kind == api::ErrorKind::Argument || kind == api::ErrorKind::OutOfMemory);
  incident.limits =
      may_break_limit ? limits_of(call.journal, call.place().device, launched_kernel(call)) : journal::Limits{};
  incident.trigger = trigger;
  incident.tally = tally;
  incident.thread_pointer = thread_pointer();
  call.write(incident.call, call.function.words);
  incident.call.result = result;
  incident.depth = walk_stack(call.caller, incident.stack);
  obey(report_incident(&call.log - call.journal.threads.data()));
}

}  // namespace

int32_t raise_incident(Call& call, journal::Trigger trigger, int32_t result, const journal::Object* object,
                       const journal::Record* rival) {
  // First, before other threads move on.
  if (object != nullptr) call.log.incident.object = *object;
  if (rival != nullptr) call.log.incident.rival = *rival;
  const Counted counted = count_incident(call, trigger, result);
  if (!counted.is_first) return -1;
  show_incident(call, trigger, result, counted.tally);
  return counted.tally;
}

void finish_incident(const Call& call, int32_t result) {
  call.journal.tallies[call.tally].result = result;
  report_result(call.tally);
}

void note_failure(Call& call, int32_t result) {
  if (call.victim.index != 0) note_failed_destruction(call);
  // Whatever else cuInit says, the driver has not started. These two tell of a fork and of exit.
  const bool is_refused_start = call.function.operation == api::Operation::Init && result != api::kNotInitialized &&
                                result != api::kDeinitialized;
  if (is_refused_start || (call.function.in_driver && api::is_set_up_error(result)))
    note_set_up_error(call.journal, result);
  if (result == api::kOutOfMemory && call.function.in_driver) note_out_of_memory(call);
  const bool is_fault = call.function.in_driver && api::is_device_fault(result);
  if ((call.reported && !is_fault) || !is_worth_a_look(call, result)) return;
  const Counted counted = count_incident(call, journal::Trigger::Failure, result);
  if (counted.tally >= 0 && !is_fault) watch_failure(call, counted.tally);
  if (counted.is_first) show_incident(call, journal::Trigger::Failure, result, counted.tally);
}

}  // namespace culprit::layer
