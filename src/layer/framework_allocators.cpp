#include "layer/framework_allocators.h"

#include "layer/allocation_failures.h"
#include "layer/python.h"
#include "layer/python_api.h"
#include "layer/python_stack.h"
#include "layer/uncaught_exception.h"

namespace culprit::layer {
namespace {

using journal::TensorTable;

bool can_take_notes() { return !this_thread.locked && (this_thread.log != nullptr || join_session()); }

// Where there are Python frames, a framework's native ones add nothing and cost the most.
uint32_t stack_of_request(const Frame& frame) {
  journal::Journal& journal = *this_thread.journal;
  PythonMemo memo = 0;
  const uint32_t python = python_interpreter.get() != nullptr ? with_python_frames(journal, 0, memo) : 0;
  return python != 0 ? python : capture_stack(journal, *this_thread.stacks, frame);
}

journal::Shared<uint32_t>& bucket_of_tensor(TensorTable& table, uint64_t address) {
  return table.buckets[journal::mix(address) >> (64 - TensorTable::kBucketBits)];
}

journal::Shared<uint16_t>& count_near(TensorTable& table, uint64_t address) {
  return table.counts[(&bucket_of_tensor(table, address) - table.buckets.data()) /
                      (table.buckets.size() / table.counts.size())];
}

bool is_sampled(uint64_t size) {
  static constinit thread_local uint64_t state = 0;
  state = journal::mix(state + 1);
  return (state >> 32) % TensorTable::kSampleBytes < size;
}

[[gnu::noinline, gnu::cold]] void add_tensor(uint64_t address, uint64_t size, int8_t device, Frame caller) {
  TensorTable& table = this_thread.journal->memory.tensors;
  TensorTable::Tensor tensor{address, size, journal::now(), stack_of_request(caller), 0, this_thread.log->number,
                             device};
  const ScopedLock lock;
  uint32_t index = table.first_free % TensorTable::kTensors;
  if (index == 0 && table.count + 1 >= TensorTable::kTensors) return;
  if (index == 0) {
    index = ++table.count;
  } else {
    table.first_free = table.tensors[index].next;
  }
  journal::Shared<uint32_t>& bucket = bucket_of_tensor(table, tensor.address);
  tensor.next = bucket;
  table.tensors[index] = tensor;
  bucket = index;
  count_near(table, address) = count_near(table, address) + 1;
}

[[gnu::noinline, gnu::cold]] void remove_tensor(TensorTable& table, uint64_t address) {
  constexpr int kLongestChain = 256;
  journal::Shared<uint32_t>& bucket = bucket_of_tensor(table, address);
  if (bucket == 0) return;
  const ScopedLock lock;
  TensorTable::Tensor* previous = nullptr;
  uint32_t index = bucket;
  for (int step = 0; index != 0 && index < TensorTable::kTensors && step < kLongestChain; ++step) {
    TensorTable::Tensor& tensor = table.tensors[index];
    if (tensor.address == address) {
      if (previous != nullptr) previous->next = tensor.next;
      if (previous == nullptr) bucket = tensor.next;
      tensor = {.next = std::exchange(table.first_free, index)};
      count_near(table, address) = count_near(table, address) - 1;
      return;
    }
    previous = &tensor;
    index = tensor.next;
  }
}

// c10::Device, which is passed in a register.
struct TorchDevice {
  int8_t type;
  int8_t index;
};

void note_totals(TorchDevice device, uint64_t allocated, uint64_t reserved) {
  auto& totals = this_thread.journal->memory.tensors.totals;
  totals[static_cast<uint8_t>(device.index) % totals.size()] = {allocated, reserved};
}

uint64_t real_report_usage = 0;
uint64_t real_report_out_of_memory = 0;
uint64_t real_throw = 0;
uint64_t real_set_exception = 0;
// Between the caching allocator's report of a failure and its exception.
constinit thread_local bool is_refusal_noted = false;

// A negative size is a free.
[[gnu::hot]] void report_usage(uint64_t address, int64_t size, uint64_t allocated, uint64_t reserved,
                               TorchDevice device) {
  if (can_take_notes()) [[likely]] {
    journal::MemoryRecords& records = this_thread.journal->memory;
    note_totals(device, allocated, reserved);
    if (this_thread.open_failures != 0 && size > 0) [[unlikely]] {
      records.failure.note_work_by(this_thread.log->number);
    }
    if (size < 0 && count_near(records.tensors, address) != 0) remove_tensor(records.tensors, address);
    if (size > 0 && is_sampled(size)) add_tensor(address, size, device.index, calling_frame());
  }
  reinterpret_cast<decltype(&report_usage)>(real_report_usage)(address, size, allocated, reserved, device);
}

void report_out_of_memory(int64_t size, uint64_t allocated, uint64_t reserved, TorchDevice device) {
  if (can_take_notes()) {
    note_totals(device, allocated, reserved);
    note_refusal({.refuser = journal::Refuser::Torch,
                  .stack = stack_of_request(calling_frame()),
                  .request = static_cast<uint64_t>(size)});
    is_refusal_noted = true;
  }
  reinterpret_cast<decltype(&report_out_of_memory)>(real_report_out_of_memory)(size, allocated, reserved, device);
}

// A framework's failure often follows the driver's, which then knows the size.
uint64_t size_just_refused() {
  const journal::AllocationFailure& failure = this_thread.journal->memory.failure;
  const bool is_fresh = failure.refuser == journal::Refuser::Driver && failure.thread == this_thread.log->number &&
                        failure.worked_on == 0;
  return is_fresh ? failure.request : 0;
}

// PyTorch's cudaMallocAsync back end reports nothing, and only throws.
void throw_exception(void* exception, const char* const* type, void (*destructor)(void*)) {
  const bool is_out_of_memory = std::string_view(type[1]) == "N3c1016OutOfMemoryErrorE";
  if (is_out_of_memory && !std::exchange(is_refusal_noted, false) && can_take_notes()) {
    note_refusal({.refuser = journal::Refuser::Torch,
                  .stack = stack_of_request(calling_frame()),
                  .request = size_just_refused()});
  }
  reinterpret_cast<decltype(&throw_exception)>(real_throw)(exception, type, destructor);
}

// Cython's `raise` ends here. The layer runs no Python while an exception is pending.
void set_exception(PythonObject type, PythonObject value) {
  const auto* name = reinterpret_cast<const char*>(
      word_at(reinterpret_cast<uint64_t>(type) + python_interpreter.get()->layout.type_name));
  if (std::string_view(name) == "OutOfMemoryError" && call_python<PythonObject>("PyErr_Occurred") == nullptr &&
      can_take_notes()) {
    note_refusal({.refuser = journal::Refuser::CuPy,
                  .stack = stack_of_request(calling_frame()),
                  .request = PythonReference::attribute_of(value, "_size").number(),
                  .limit = PythonReference::attribute_of(value, "_limit").number()});
  }
  reinterpret_cast<decltype(&set_exception)>(real_set_exception)(type, value);
}

}  // namespace

void hook_framework_allocators() {
  static uint64_t seen = 0;
  for_each_new_module(seen, [](const dl_phdr_info& info) {
    const LoadedElf module(info);
    const auto redirect = [&](std::string_view name, auto* replacement, uint64_t& real) {
      redirect_import(module, name, reinterpret_cast<uint64_t>(replacement), real);
    };
    if (module.name().starts_with("libc10_cuda")) {
      redirect("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE", report_usage, real_report_usage);
      redirect("_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE", report_out_of_memory, real_report_out_of_memory);
      redirect("__cxa_throw", throw_exception, real_throw);
    }
    if (std::strstr(info.dlpi_name, "/cupy/cuda/memory.") != nullptr && python_interpreter.get() != nullptr)
      redirect("PyErr_SetObject", set_exception, real_set_exception);
    // These allocators have nothing to hook, and tell of a failure only by an exception.
    if (std::strstr(info.dlpi_name, "/xla_cuda_plugin.") != nullptr ||
        std::strstr(info.dlpi_name, "/libtensorflow_framework.") != nullptr) {
      watch_for_uncaught_exception();
    }
  });
}

}  // namespace culprit::layer
