#include "layer/allocation_failures.h"

#include "layer/driver.h"
#include "layer/keep_errno.h"
#include "layer/sequels.h"
#include "layer/uncaught_exception.h"

namespace culprit::layer {
namespace {

using MemoryHolder = journal::AllocationFailure::Holder;

MemoryHolder& holder_of(journal::AllocationFailure& failure, const MemoryHolder& block) {
  constexpr size_t kProbes = 64;
  const size_t home = journal::mix(block.stack) >> (64 - journal::AllocationFailure::kHolderBits);
  for (size_t probe = 0; probe < kProbes; ++probe) {
    const size_t index = (home + probe) % failure.holders.size();
    MemoryHolder& entry = failure.holders[index];
    if (index != 0 && (entry.bytes == 0 || (entry.stack == block.stack && entry.kind == block.kind))) return entry;
  }
  // The first entry takes whatever finds no room.
  return failure.holders[0];
}

void add_to_totals(journal::AllocationFailure& failure, const MemoryHolder& block) {
  MemoryHolder& holder = holder_of(failure, block);
  if (holder.bytes == 0) {
    holder = block;
    failure.holders[0].stack = 0;
    return;
  }
  holder.count += block.count;
  holder.bytes += block.bytes;
  holder.sampled |= block.sampled;
  holder.oldest = std::min(holder.oldest, block.oldest);
  if (block.newest < holder.newest) return;
  holder.newest = block.newest;
  holder.thread = block.thread;
}

// The totals must be complete.
void add_to_growth(journal::AllocationFailure& failure, const MemoryHolder& block) {
  MemoryHolder& holder = holder_of(failure, block);
  const uint64_t ticks_per_part = (holder.newest - holder.oldest) / holder.added.size() + 1;
  const uint64_t part = (block.newest - holder.oldest) / ticks_per_part;
  holder.added[std::min<uint64_t>(part, holder.added.size() - 1)] += static_cast<float>(block.bytes);
}

using AddBlock = void(journal::AllocationFailure&, const MemoryHolder&);

// Managed memory is left out, because the driver moves it to the host to make room.
bool takes_device_memory(api::Kind kind) {
  using enum api::Kind;
  return kind == Device || kind == Pitched || kind == Pooled || kind == Mapped;
}

void add_allocations(journal::Journal& journal, AddBlock* add) {
  journal::AllocationFailure& failure = journal.memory.failure;
  const uint32_t count = std::min<uint32_t>(journal.object_count, journal::Journal::kObjects);
  for (const journal::Object& object : std::span(journal.objects).first(count)) {
    const journal::Place place = object.created.place;
    const bool is_on_device = takes_device_memory(object.kind) && (place.device < 0 || place.device == failure.device);
    if (!(api::is_pinned(failure.kind) ? api::is_pinned(object.kind) : is_on_device)) continue;
    if ((object.flags & journal::Object::kFound) != 0 || !journal::is_alive(journal, object)) continue;
    add(failure, {place.stack, object.kind, 0, place.thread, place.function, 1, object.size, object.created.time,
                  object.created.time});
  }
}

void add_tensors(journal::MemoryRecords& records, AddBlock* add) {
  using journal::TensorTable;
  journal::AllocationFailure& failure = records.failure;
  const TensorTable& table = records.tensors;
  const auto device = static_cast<uint8_t>(failure.device);
  failure.torch_allocated = failure.torch_reserved = 0;
  if (api::is_pinned(failure.kind) || device >= table.totals.size()) return;
  failure.torch_allocated = table.totals[device].allocated;
  failure.torch_reserved = table.totals[device].reserved;
  for (const auto& tensor : std::span(table.tensors).first(std::min(table.count + 1, TensorTable::kTensors))) {
    if (tensor.size == 0 || tensor.device != failure.device) continue;
    const uint64_t bytes = std::max(tensor.size, TensorTable::kSampleBytes);
    add(failure, {tensor.stack, api::Kind::None, bytes != tensor.size, tensor.thread, 0, bytes / tensor.size, bytes,
                  tensor.time, tensor.time});
  }
}

// What the call would have made, and its size.
Refusal request_of(const Call& call) {
  Refusal refusal{.function = call.function.id, .stack = call.place().stack};
  for (const api::Parameter& parameter : call.function.parameters) {
    const bool is_made = parameter.role == api::Role::Create || parameter.role == api::Role::Adopt;
    if (is_made && (api::is_memory(parameter.kind) || parameter.kind == api::Kind::Physical))
      refusal.kind = parameter.kind;
    if (parameter.role == api::Role::Size || parameter.name == "WidthInBytes" ||
        (refusal.kind == api::Kind::Physical && parameter.name == "size")) {
      refusal.request = std::max<uint64_t>(refusal.request, 1) * call.words[parameter.word];
    }
  }
  return refusal;
}

}  // namespace

void note_out_of_memory(Call& call) {
  // These lack addresses or a sound machine, and not memory.
  if (call.function.operation == api::Operation::Init || call.function.name == "cuMemAddressReserve") return;
  call.capture();
  note_refusal(request_of(call));
}

void note_refusal(const Refusal& refusal) {
  const KeepErrno keep;
  journal::Journal& journal = *this_thread.journal;
  const bool has_context = driver_current_context() != 0;
  const int device = has_context ? driver_current_device(journal) : -1;
  const DeviceMemory memory = has_context ? driver_memory() : DeviceMemory{};
  watch_for_uncaught_exception();
  watch_allocation_failure();

  const ScopedLock lock;
  journal::AllocationFailure& failure = journal.memory.failure;
  failure.thread = this_thread.log->number;
  failure.worked_on = 0;
  failure.refuser = refusal.refuser;
  failure.kind = refusal.kind;
  failure.device = static_cast<int8_t>(device);
  failure.function = refusal.function;
  failure.stack = refusal.stack;
  failure.request = refusal.request;
  failure.free = memory.free;
  failure.total = memory.total;
  failure.limit = refusal.limit;
  failure.holders.fill({});
  for (AddBlock* add : {add_to_totals, add_to_growth}) {
    add_allocations(journal, add);
    add_tensors(journal.memory, add);
  }
  failure.time.publish(exact_time(journal));
}

}  // namespace culprit::layer
