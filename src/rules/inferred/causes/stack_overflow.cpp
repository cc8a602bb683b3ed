#include <algorithm>
#include <csignal>
#include <map>

#include "base/format.h"
#include "evidence/names.h"
#include "rules/inferred/rules.h"

namespace culprit::inferred {
namespace {

// A push, a call, the red zone or a stack probe reaches this far below the stack pointer.
constexpr uint64_t kReach = 16 << 10;
constexpr int kImplausibleDepth = 3000;

struct Recursion {
  std::string function;
  size_t depth = 0;
};

// The call that is repeated most, of those that the innermost frames make.
Recursion recursion_in(const LabelledStack& stack) {
  // An interpreter's loop repeats in every healthy stack.
  static const Pattern kInterpreter(
      R"(^(_?Py|i?jl_|method_|slot_|function_|fast_function|call_function|do_call)|python)");
  constexpr size_t kInnermost = 32;
  std::map<std::string, size_t> counts;
  Recursion most;
  for (size_t i = 0; i < stack.frames.size(); ++i) {
    const Frame& frame = stack.frames[i];
    const bool is_named = !frame.function.empty() && frame.provenance != Provenance::Doubtful;
    if (frame.python || (!is_named && frame.module.empty()) || kInterpreter.occurs_in(stack.labels[i])) continue;
    const std::string call = strfmt("{}:{}:{}", frame.function, frame.line, frame.address.value_or(Address{}).value);
    if (i >= kInnermost && !counts.contains(call)) continue;
    if (const size_t depth = ++counts[call]; depth > most.depth) {
      most = {is_named ? bare_name(frame.function) + "()" : std::string(base_name(frame.module)), depth};
    }
  }
  return most;
}

// The stack whose lower end the crash went past, if it did.
const Mapping* overrun_stack(const Scene& scene) {
  constexpr uint64_t kLargestFrame = uint64_t{16} << 30;
  const Address fault = *scene.crash.address;
  const Address pointer = *scene.crash.stack_pointer;
  if (scene.near_null() || (fault < pointer && pointer - fault > kReach)) return nullptr;
  const Mapping* above = nullptr;
  for (const Mapping& mapping : scene.process.mappings) {
    if (mapping.writable && mapping.range.end() > std::min(fault, pointer) &&
        (above == nullptr || mapping.range.start < above->range.start)) {
      above = &mapping;
    }
  }
  return above != nullptr && fault < above->range.start && above->range.start - fault < kLargestFrame ? above : nullptr;
}

Hypothesis overflow(const Scene& scene, int weight, std::string why) {
  constexpr size_t kRecursive = 6;
  const Recursion recursion = recursion_in(scene.stack);
  const std::string larger = scene.on_worker
                                 ? "give the thread a larger stack (pthread_attr_setstacksize, or OMP_STACKSIZE)"
                                 : "raise the limit with `ulimit -s`";
  if (recursion.depth >= kRecursive) {
    return {Cause::StackOverflow, weight, strfmt("stack overflow: {} recursed too deep", recursion.function),
            std::move(why),
            strfmt("Bound the recursion or turn it into a loop. If the depth is intended, {}.", larger)};
  }
  const std::optional<Location> user = location_of(scene.stack.frames);
  if (scene.from_log() || !user || user->function.empty())
    return {Cause::StackOverflow, weight, "stack overflow", std::move(why)};
  return {Cause::StackOverflow, weight,
          strfmt("stack overflow: the local variables of {}() and its callers do not fit", user->function),
          std::move(why),
          strfmt("Move large local arrays to the heap (std::vector, or cudaMallocHost for a staging buffer), or {}.",
                 larger)};
}

Hypotheses from_mappings(const Scene& scene) {
  const Mapping* stack = overrun_stack(scene);
  if (stack == nullptr) return {};
  std::string why =
      strfmt("The fault is {} below the lowest address of the thread's stack, and the stack pointer is at {}.",
             format_bytes(stack->range.start - *scene.crash.address), format_address(*scene.crash.stack_pointer));
  if (scene.process.stack_limit && !scene.on_worker) {
    why += strfmt(" The stack is limited to {}.", format_bytes(*scene.process.stack_limit));
  }
  return {overflow(scene, kProven, why)};
}

}  // namespace

Hypotheses stack_overflow(const Scene& scene) {
  for (const CheckerReport& report : scene.incident.checker_reports) {
    if (report.kind == "stack-overflow") return {overflow(scene, 95, report.tool + " saw the stack run out.")};
  }
  const Crash& crash = scene.crash;
  if (!scene.faulted || crash.signal == SIGILL || crash.access == Access::Execute) return {};
  if (crash.address && crash.stack_pointer) {
    if (!scene.process.mappings.empty()) return from_mappings(scene);
    const uint64_t distance =
        std::max(*crash.address, *crash.stack_pointer) - std::min(*crash.address, *crash.stack_pointer);
    if (distance > 4096 || scene.near_null()) return {};
    return {overflow(scene, 85, strfmt("The fault is {} from the stack pointer.", format_bytes(distance)))};
  }
  if (const int depth = scene.incident.deepest_frame; depth >= kImplausibleDepth)
    return {overflow(scene, 88, strfmt("The stack is at least {} frames deep.", depth))};
  const Recursion recursion = recursion_in(scene.stack);
  if (recursion.depth < 8 || scene.near_null()) return {};
  return {
      overflow(scene, recursion.depth >= 40 ? 88 : 62,
               strfmt("The same call in {} is on the stack at least {} times.", recursion.function, recursion.depth))};
}

}  // namespace culprit::inferred
