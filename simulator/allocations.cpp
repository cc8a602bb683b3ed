#include "allocations.h"

#include <sys/mman.h>

#include <array>
#include <cstdlib>
#include <map>

#include "capture.h"

namespace {

constexpr int kOutOfMemory = 2;
constexpr int kAlreadyRegistered = 712;
constexpr int kNotRegistered = 713;

size_t mebibytes_from(const char* variable, size_t otherwise) {
  const char* text = getenv(variable);
  return (text != nullptr ? strtoul(text, nullptr, 10) : otherwise) << 20;
}

size_t total_memory() {
  static const size_t total = mebibytes_from("SIMULATED_MEMORY_MIB", 80 << 10);
  return total;
}

std::array<std::atomic<size_t>, 2> used_memory;

size_t free_memory(int device) {
  static const size_t others = mebibytes_from("SIMULATED_OTHERS_MIB", 0);
  return total_memory() - others - used_memory.at(device);
}

// A share of a device's memory.
struct Physical {
  Physical(int owner, size_t bytes) : device(owner), size(bytes) { used_memory.at(device) += size; }
  Physical(const Physical&) = delete;
  ~Physical() { used_memory.at(device) -= size; }

  int device;
  size_t size;
};

std::shared_ptr<Physical> take_memory(int device, size_t size) {
  return size <= free_memory(device) ? std::make_shared<Physical>(device, size) : nullptr;
}

struct Allocation;
// These outlive the program's destructors.
auto& allocations = *new std::map<uint64_t, Allocation*>;
auto& physical_handles = *new std::map<uint64_t, std::shared_ptr<Physical>>;
std::atomic<uint64_t> allocations_ended = 0;

struct Allocation : Resource {
  Allocation(Context owner, Space where, void* address, size_t bytes, std::shared_ptr<Physical> memory = nullptr)
      : Resource(owner), space(where), size(bytes), start(address), physical(std::move(memory)) {
    allocations[reinterpret_cast<uint64_t>(start)] = this;
  }

  // The addresses stay reserved.
  ~Allocation() override {
    if (space == Space::Managed || space == Space::Pinned) mprotect(start, size, PROT_NONE);
    allocations.erase(reinterpret_cast<uint64_t>(start));
    ++allocations_ended;
  }

  uint64_t end() const { return reinterpret_cast<uint64_t>(start) + size; }

  Space space;
  size_t size;
  void* start;
  std::shared_ptr<Physical> physical;
  bool mapped = false;
};

Allocation* allocation_at(uint64_t address) {
  const auto after = allocations.upper_bound(address);
  Allocation* before = after != allocations.begin() ? std::prev(after)->second : nullptr;
  return before != nullptr && address < before->end() ? before : nullptr;
}

void* reserve(size_t size, int protection) {
  return mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

template <typename Pointer>
int allocate_in(Context context, Pointer* pointer, Space space, size_t size) {
  if (size == 0) return kInvalidValue;
  const std::scoped_lock lock(driver_lock);
  auto physical = space == Space::Device ? take_memory(context->device, size) : nullptr;
  if (space == Space::Device && physical == nullptr) return kOutOfMemory;
  void* start = reserve(size, space == Space::Device ? PROT_NONE : PROT_READ | PROT_WRITE);
  if (start == MAP_FAILED) return kOutOfMemory;
  *pointer = reinterpret_cast<Pointer>((new Allocation(context, space, start, size, std::move(physical)))->start);
  return 0;
}

template <typename Pointer>
int allocate(Pointer* pointer, Space space, size_t size) {
  if (const int error = enter_context()) return error;
  if (const int error = check_unsafe_call()) return error;
  return allocate_in(current_context, pointer, space, size);
}

Context owner_of(DevicePointer pointer) {
  const std::scoped_lock lock(driver_lock);
  const auto found = allocations.find(pointer);
  return found != allocations.end() ? found->second->context() : nullptr;
}

void release(DevicePointer pointer) {
  const std::scoped_lock lock(driver_lock);
  if (const auto found = allocations.find(pointer); found != allocations.end()) delete found->second;
}

int wait_and_release(DevicePointer pointer, int error_if_unknown) {
  if (const int error = enter()) return error;
  if (const int error = check_unsafe_call()) return error;
  Context owner = owner_of(pointer);
  if (owner == nullptr) return pointer == 0 ? 0 : error_if_unknown;
  if (const int error = wait_for_context(owner)) return error;
  return release(pointer), 0;
}

}  // namespace

Space space_of(DevicePointer start, size_t size) {
  // A tool's progress markers ask for the same page with every launch.
  thread_local struct {
    uint64_t start, end, allocations_ended;
    Space space;
  } last{};
  if (start + size < start) return Space::None;
  if (start >= last.start && start + size <= last.end && last.allocations_ended == allocations_ended) return last.space;
  const std::scoped_lock lock(driver_lock);
  const Allocation* holder = allocation_at(start);
  while (holder != nullptr && holder->end() < start + size)
    holder = holder->mapped ? allocation_at(holder->end()) : nullptr;
  if (holder == nullptr) return Space::None;
  last = {reinterpret_cast<uint64_t>(holder->start), holder->end(), allocations_ended, holder->space};
  return holder->space;
}

void lend_managed_memory(bool to_gpu) {
  if (!is_jetson()) return;
  const std::scoped_lock lock(driver_lock);
  for (const auto& [address, allocation] : allocations) {
    if (allocation->space == Space::Managed)
      mprotect(allocation->start, allocation->size, to_gpu ? PROT_NONE : PROT_READ | PROT_WRITE);
  }
}

int cuDeviceTotalMem_v2(size_t* total, int) { return *total = total_memory(), driver_status(); }

int cuMemGetInfo_v2(size_t* free, size_t* total) {
  if (const int error = context_status(current_context)) return error;
  return *free = free_memory(current_context->device), *total = total_memory(), 0;
}

int cuMemAlloc_v2(DevicePointer* pointer, size_t size) { return allocate(pointer, Space::Device, size); }
int cuMemAllocManaged(DevicePointer* pointer, size_t size, unsigned) { return allocate(pointer, Space::Managed, size); }
int cuMemAllocHost_v2(void** pointer, size_t size) { return allocate(pointer, Space::Pinned, size); }
int cuMemHostAlloc(void** pointer, size_t size, unsigned) { return allocate(pointer, Space::Pinned, size); }
int cuMemFree_v2(DevicePointer pointer) { return wait_and_release(pointer, kInvalidValue); }
int cuMemFreeHost(void* pointer) { return cuMemFree_v2(reinterpret_cast<DevicePointer>(pointer)); }

int cuMemAllocAsync(DevicePointer* pointer, size_t size, Stream stream) {
  if (const int error = (enter(), submit(stream, {}))) return error;
  return allocate_in(context_of(stream), pointer, Space::Device, size);
}

int cuMemFreeAsync(DevicePointer pointer, Stream stream) {
  if (const int error = (enter(), context_status(context_of(stream)))) return error;
  if (owner_of(pointer) == nullptr) return pointer == 0 ? 0 : kInvalidValue;
  GpuLock lock(gpu_lock);
  const auto queue = queue_of(stream);
  // A graph's own memory has the same address at every launch.
  if (queue->capture != nullptr) return capture_work(*queue, {});
  return submit(lock, queue, {[=](Execution&) { return release(pointer), 0; }});
}

int cuMemHostRegister_v2(void* pointer, size_t size, unsigned) {
  if (const int error = context_status(current_context)) return error;
  if (pointer == nullptr || size == 0) return kInvalidValue;
  if (const int error = check_unsafe_call()) return error;
  const std::scoped_lock lock(driver_lock);
  if (allocation_at(reinterpret_cast<uint64_t>(pointer)) != nullptr) return kAlreadyRegistered;
  new Allocation(current_context, Space::Registered, pointer, size);
  return 0;
}

int cuMemHostUnregister(void* pointer) {
  return wait_and_release(reinterpret_cast<DevicePointer>(pointer), kNotRegistered);
}

int cuMemHostGetDevicePointer_v2(DevicePointer* device, void* host, unsigned) {
  if (const int error = context_status(current_context)) return error;
  const Space space = space_of(reinterpret_cast<DevicePointer>(host), 1);
  if (space != Space::Pinned && space != Space::Registered) return kInvalidValue;
  return *device = reinterpret_cast<DevicePointer>(host), 0;
}

int cuMemGetAddressRange_v2(DevicePointer* start, size_t* size, DevicePointer pointer) {
  constexpr int kNotFound = 500;
  if (const int error = context_status(current_context)) return error;
  const std::scoped_lock lock(driver_lock);
  const Allocation* holder = allocation_at(pointer);
  if (holder == nullptr) return kNotFound;
  return *start = reinterpret_cast<DevicePointer>(holder->start), *size = holder->size, 0;
}

int cuExternalMemoryGetMappedBuffer(DevicePointer* pointer, void*, const ExternalBuffer* buffer) {
  return allocate(pointer, Space::Device, buffer->size);
}

int cuMemCreate(uint64_t* handle, size_t size, const MemoryProperties* properties, uint64_t) {
  if (const int error = enter_context()) return error;
  if (properties == nullptr) return kInvalidValue;
  const std::scoped_lock lock(driver_lock);
  const auto physical = take_memory(current_context->device, size);
  if (physical == nullptr) return kOutOfMemory;
  *handle = reinterpret_cast<uint64_t>(physical.get());
  physical_handles[*handle] = physical;
  return 0;
}

int cuMemRelease(uint64_t handle) {
  if (const int error = enter()) return error;
  const std::scoped_lock lock(driver_lock);
  return physical_handles.erase(handle) != 0 ? 0 : kInvalidValue;
}

int cuMemAddressReserve(DevicePointer* pointer, size_t size, size_t, DevicePointer, uint64_t) {
  if (const int error = enter()) return error;
  void* start = reserve(size, PROT_NONE);
  return start == MAP_FAILED ? kOutOfMemory : (*pointer = reinterpret_cast<DevicePointer>(start), 0);
}

int cuMemMap(DevicePointer pointer, size_t size, size_t, uint64_t handle, uint64_t) {
  if (const int error = enter()) return error;
  const std::scoped_lock lock(driver_lock);
  if (!physical_handles.contains(handle) || allocation_at(pointer) != nullptr) return kInvalidValue;
  (new Allocation(nullptr, Space::Device, reinterpret_cast<void*>(pointer), size, physical_handles[handle]))->mapped =
      true;
  return 0;
}

int cuMemUnmap(DevicePointer pointer, size_t size) {
  if (const int error = enter()) return error;
  const std::scoped_lock lock(driver_lock);
  if (!allocations.contains(pointer)) return kInvalidValue;
  for (auto next = allocations.find(pointer); next != allocations.end() && next->first < pointer + size;)
    delete (next++)->second;
  return 0;
}
