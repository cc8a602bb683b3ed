#include "collect/process/rejection_reader.h"

#include <algorithm>

#include "api/errors.h"
#include "base/format.h"
#include "base/pattern.h"
#include "collect/process/call_text.h"
#include "evidence/rejection.h"

namespace culprit {
namespace {

// A launch's arguments and a CUlaunchConfig both have the grid, the block and the shared memory in this order.
std::optional<RejectedLaunch> read_launch(const api::Function& function, const Words& words, const Memory& memory,
                                          const journal::Limits& limits) {
  using Shape = std::array<uint32_t, 7>;
  std::optional<Shape> shape;
  if (const api::Parameter* first = function.parameter("gridDimX")) {
    std::copy_n(words.begin() + first->word, Shape().size(), shape.emplace().begin());
  } else if (function.launches() && function.parameter("config") != nullptr) {
    shape = memory.get<Shape>(Address{api::argument(function, "config", words.data())});
  }
  if (!shape) return std::nullopt;
  const auto known = [](int32_t limit) { return static_cast<uint64_t>(std::max(limit, 0)); };
  RejectedLaunch launch{.dynamic_shared = shape->back(),
                        .device_threads = known(limits.device_threads),
                        .kernel_threads = known(limits.kernel_threads),
                        .registers = known(limits.registers),
                        .static_shared = known(limits.static_shared),
                        .kernel_shared = known(limits.dynamic_shared),
                        .device_shared = known(limits.device_shared)};
  for (size_t axis = 0; axis < 3; ++axis) {
    launch.grid[axis] = (*shape)[axis];
    launch.block[axis] = (*shape)[3 + axis];
    launch.largest_grid[axis] = known(limits.grid[axis]);
    launch.largest_block[axis] = known(limits.block[axis]);
  }
  return launch;
}

// A signed integer fills the upper half with ones.
std::optional<Object> memory_with_lower_half(History& history, uint64_t address) {
  if (address == 0 || (address >> 32 != 0 && address >> 31 != UINT64_MAX >> 31)) return std::nullopt;
  const journal::Journal& journal = history.journal();
  for (const journal::Object& raw : in_use(journal.objects, journal.object_count)) {
    const bool is_memory = api::is_memory(raw.kind) && raw.kind != api::Kind::Reserved;
    if (is_memory && static_cast<uint32_t>(address - raw.value) < raw.size && journal::is_alive(journal, raw))
      return history.object(raw);
  }
  return std::nullopt;
}

std::vector<RejectedPointer> read_pointers(const api::Function& function, const Words& words, History& history) {
  static const Pattern kFill(R"(^cuMemsetD(8|16|32))");
  uint64_t size = api::argument(function, "ByteCount", words.data());
  if (const Match fill = kFill.find(function.name))
    size = api::argument(function, "N", words.data()) * (std::stoul(fill.text(1)) / 8);
  std::vector<RejectedPointer> pointers;
  for (const api::Parameter& parameter : function.parameters) {
    const std::string_view name = parameter.name;
    if (name != "dst" && name != "src" && name != "dstDevice" && name != "srcDevice") continue;
    const uint64_t address = api::value_of(parameter, words.data());
    RejectedPointer pointer{address, size, name.starts_with("dst"), name.ends_with("Device"),
                            history.range_at(Address{address})};
    if (!pointer.range) pointer.uncut = memory_with_lower_half(history, address);
    pointers.push_back(std::move(pointer));
  }
  return pointers;
}

std::optional<uint64_t> requested_bytes(const api::Function& function, const Words& words) {
  if (!function.creates) return std::nullopt;
  const auto named = [&](std::string_view name) { return api::argument(function, name, words.data()); };
  return named("bytesize") + named("size") + named("WidthInBytes") * named("Height");
}

// The return addresses from the first frame that was compiled into the program: the toolkit's headers and nvcc's stubs
// count, because Thrust checks results too. Empty if that frame is a framework's.
std::vector<Address> returns_to_program(const Stack& stack, const journal::Incident& incident) {
  const std::vector<Origin> origins = origins_of(stack);
  const std::span<const uint64_t> raw = in_use(incident.stack, incident.depth);
  for (size_t i = 0; i < stack.size() && origins[i] != Origin::Framework && !stack[i].python; ++i) {
    const Frame& frame = stack[i];
    const bool is_prebuilt = is_nvidia(origins[i]) && frame.file.empty() && !contains(frame.function, "::");
    const auto first = frame.address ? std::ranges::find(raw, frame.address->value) : raw.end();
    if (is_prebuilt || origins[i] == Origin::Layer || first == raw.end()) continue;
    if (frame.function.empty() || origin_of_module(frame.module) != Origin::User) break;
    std::vector<Address> returns;
    for (const uint64_t address : std::span(first, raw.end())) returns.push_back(Address{address});
    return returns;
  }
  return {};
}

void read_callers_code(Rejection& rejection, const Call& call, const journal::Incident& incident, History& history,
                       Symbolizer& symbolizer) {
  const uint64_t time = incident.call.at.time;
  const std::vector<Origin> origins = origins_of(call.at.stack);
  rejection.in_runtime = !origins.empty() && origins.front() == Origin::Runtime;
  // Every program meets this as the runtime starts, and the runtime answers it by itself.
  const bool lacks_context = !call.context || call.context->end;
  if (rejection.in_runtime && lacks_context &&
      (call.error == api::kInvalidContext || call.error == api::kContextDestroyed))
    return;
  const std::vector<Address> returns = returns_to_program(call.at.stack, incident);
  if (returns.empty()) return;
  rejection.discarded =
      !launched_kernel(call.at.stack).empty() || symbolizer.is_result_discarded(history.modules(time), returns);
  if (!rejection.discarded || !rejection.in_runtime) return;
  if (const std::optional<ErrorCheck> check = symbolizer.find_error_check(history.modules(time), returns)) {
    rejection.check = history.stack(std::array{check->return_address.value}, time);
    rejection.check_is_next = check->is_next;
  }
  rejection.may_check_unseen = symbolizer.may_check_through_pointer(history.modules(time), returns);
}

}  // namespace

void add_rejection(Call& call, const journal::Incident& incident, History& history, Symbolizer& symbolizer,
                   const Memory& memory) {
  const api::Function& function = *call.function;
  if (function.in_driver && api::is_device_fault(call.error)) return;
  auto rejection = std::make_shared<Rejection>();
  const api::ErrorKind kind = api::error_kind(call.error);
  if (function.works && (kind == api::ErrorKind::Argument || kind == api::ErrorKind::OutOfMemory)) {
    const Words words = words_of(incident.call);
    *rejection = {read_launch(function, words, memory, incident.limits), read_pointers(function, words, history),
                  requested_bytes(function, words), incident.limits.device_memory};
  }
  read_callers_code(*rejection, call, incident, history, symbolizer);
  call.result_ignored = rejection->discarded && rejection->check.empty() && !rejection->may_check_unseen;
  call.rejection = std::move(rejection);
}

}  // namespace culprit
