//   timeline_cases NAME [fixed]    makes a mistake in the order of GPU work, or does the same work correctly
//
// "// AT name" marks the line that a report must give.
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>
#include <thread>

#include "cuda_api.h"

namespace {

constexpr size_t kSize = 4096;
bool fixed = false;
Context context;

void check(int error) {
  if (error != 0) std::exit(1);
}

Stream new_stream(unsigned flags = simulated::kNonBlocking) {
  Stream stream = nullptr;
  check(cuStreamCreate(&stream, flags));
  return stream;
}

DevicePointer new_buffer() {
  DevicePointer buffer = 0;
  check(cuMemAlloc_v2(&buffer, kSize));
  return buffer;
}

Function kernel_named(const char* name) {
  Module module = nullptr;
  Function kernel = nullptr;
  check(cuModuleLoadData(&module, ""));
  check(cuModuleGetFunction(&kernel, module, name));
  return kernel;
}

#define LAUNCH(kernel, stream, pointer, number)                                     \
  do {                                                                              \
    DevicePointer first = (pointer);                                                \
    unsigned second = (number);                                                     \
    std::array<void*, 2> arguments = {&first, &second};                             \
    cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments.data(), nullptr); \
  } while (false)

Event mark(Stream stream) {
  Event event = nullptr;
  check(cuEventCreate(&event, 0));
  check(cuEventRecord(event, stream));
  return event;
}

GraphExec end_capture(Stream stream) {
  Graph graph = nullptr;
  GraphExec executable = nullptr;
  check(cuStreamEndCapture(stream, &graph));
  check(cuGraphInstantiateWithFlags(&executable, graph, 0));
  return executable;
}

void copy_overtakes_memset() {
  const DevicePointer from = new_buffer();
  const DevicePointer to = new_buffer();
  Stream stream = new_stream();
  cuMemsetD32_v2(from, 7, kSize / 4);
  if (fixed) cuStreamWaitEvent(stream, mark(nullptr), 0);
  cuMemcpyDtoDAsync_v2(to, from + kSize - 4, 4, stream);  // AT copy_overtakes_memset
  check(cuCtxSynchronize());
}

// With CU_CTX_SYNC_MEMOPS, the memset waits.
void context_lacks_sync_memops() {
  const DevicePointer buffer = new_buffer();
  check(cuCtxSetFlags(fixed ? 128 | 4 : 4));
  cuMemsetD32_v2(buffer, 7, kSize / 4);
  cuMemsetD8Async(buffer, 1, kSize, new_stream());  // AT context_lacks_sync_memops
  check(cuCtxSynchronize());
}

// To set CU_POINTER_ATTRIBUTE_SYNC_MEMOPS waits for a memset that is pending.
void buffer_lacks_sync_memops() {
  const DevicePointer buffer = new_buffer();
  const unsigned value = fixed ? 1 : 0;
  cuMemsetD32_v2(buffer, 7, kSize / 4);
  check(cuPointerSetAttribute(&value, 6, buffer));
  cuMemsetD8Async(buffer, 1, kSize, new_stream());  // AT buffer_lacks_sync_memops
  check(cuCtxSynchronize());
}

// In the twin, the host can see what the kernel writes, and so may have waited for it.
void flag_is_out_of_reach() {
  const MemoryProperties properties{.location_type = fixed ? MemoryProperties::kHostNode : MemoryProperties::kDevice};
  const DevicePointer buffer = new_buffer();
  DevicePointer flag = 0;
  uint64_t physical = 0;
  check(cuMemAddressReserve(&flag, kSize, 0, 0, 0));
  check(cuMemCreate(&physical, kSize, &properties, 0));
  check(cuMemMap(flag, kSize, 0, physical, 0));
  Stream producer = new_stream();
  cuMemsetD8Async(buffer, 7, kSize, producer);
  LAUNCH(kernel_named("scale"), producer, flag, 0);
  cuMemsetD8Async(buffer, 1, kSize, new_stream());  // AT flag_is_out_of_reach
  check(cuCtxSynchronize());
}

// In the twin, the flag is in another API's memory, as Vulkan's would be.
void flag_is_not_imported() {
  const DevicePointer buffer = new_buffer();
  const ExternalBuffer external{.size = kSize};
  DevicePointer flag = new_buffer();
  if (fixed) check(cuExternalMemoryGetMappedBuffer(&flag, nullptr, &external));
  Stream producer = new_stream();
  cuMemsetD8Async(buffer, 7, kSize, producer);
  LAUNCH(kernel_named("scale"), producer, flag, 0);
  cuMemsetD8Async(buffer, 1, kSize, new_stream());  // AT flag_is_not_imported
  check(cuCtxSynchronize());
}

// In the twin, the event is recorded by a thread that has made no call since before the other's memset.
void threads_share_default_stream_handle() {
  const DevicePointer buffer = new_buffer();
  Stream first = fixed ? new_stream() : simulated::per_thread_stream();
  Event done = mark(first);
  std::thread([&] {
    cuCtxSetCurrent(context);
    cuMemsetD8Async(buffer, 1, kSize, first);
  }).join();
  cuEventRecord(done, first);
  cuStreamWaitEvent(simulated::per_thread_stream(), done, 0);
  cuMemsetD8Async_ptsz(buffer, 2, kSize, nullptr);  // AT threads_share_default_stream_handle
  check(cuCtxSynchronize());
}

void freed_on_other_stream() {
  Stream owner = new_stream();
  Stream user = new_stream();
  DevicePointer buffer = 0;
  check(cuMemAllocAsync(&buffer, kSize, owner));
  cuStreamWaitEvent(user, mark(owner), 0);
  LAUNCH(kernel_named("scale"), user, buffer, 0);
  cuMemFreeAsync(buffer, fixed ? user : owner);  // AT freed_on_other_stream
  check(cuCtxSynchronize());
}

// The kernel's fault is the consequence.
void graph_outlives_buffer() {
  Stream stream = new_stream();
  Function kernel = kernel_named("reading");
  const DevicePointer buffer = new_buffer();
  check(cuStreamBeginCapture_v2(stream, simulated::kCaptureGlobal));
  LAUNCH(kernel, stream, buffer, 0);
  GraphExec graph = end_capture(stream);
  if (!fixed) cuMemFree_v2(buffer);
  cuGraphLaunch(graph, stream);  // AT graph_outlives_buffer
  check(cuStreamSynchronize(stream));
}

void wait_in_capture() {
  Stream stream = new_stream();
  Function kernel = kernel_named("scale");
  check(cuStreamBeginCapture_v2(stream, simulated::kCaptureGlobal));
  LAUNCH(kernel, stream, 0, 0);
  if (!fixed) cuStreamSynchronize(stream);  // AT wait_in_capture
  LAUNCH(kernel, stream, 0, 0);
  end_capture(stream);
}

void other_thread_allocates_in_capture() {
  Stream stream = new_stream();
  check(cuStreamBeginCapture_v2(stream, fixed ? simulated::kCaptureThreadLocal : simulated::kCaptureGlobal));
  std::thread([] {
    DevicePointer buffer = 0;
    cuCtxSetCurrent(context);
    cuMemAlloc_v2(&buffer, kSize);  // AT other_thread_allocates_in_capture
  }).join();
  end_capture(stream);
}

void fork_never_joined() {
  Stream stream = new_stream();
  Stream side = new_stream();
  Function kernel = kernel_named("scale");
  check(cuStreamBeginCapture_v2(stream, simulated::kCaptureGlobal));
  cuStreamWaitEvent(side, mark(stream), 0);  // AT fork_never_joined
  LAUNCH(kernel, side, 0, 0);
  if (fixed) cuStreamWaitEvent(stream, mark(side), 0);
  end_capture(stream);
}

// Sixteen lines launch one kernel, thousands of times.
void one_line_of_many_faults() {
  Function kernel = kernel_named("checking");
  for (int step = 0; step < 200; ++step) {
    if (step == 170) LAUNCH(kernel_named("slow"), nullptr, 0, 200);
    LAUNCH(kernel, nullptr, 0, 0);
    LAUNCH(kernel, nullptr, 0, 0);
    LAUNCH(kernel, nullptr, 0, 0);
    LAUNCH(kernel, nullptr, 0, 0);
    LAUNCH(kernel, nullptr, 0, 0);
    LAUNCH(kernel, nullptr, 0, 0);
    LAUNCH(kernel, nullptr, 0, 0);
    LAUNCH(kernel, nullptr, 0, 0);
    LAUNCH(kernel, nullptr, 0, 0);
    LAUNCH(kernel, nullptr, 0, !fixed && step == 180);  // AT one_line_of_many_faults
    LAUNCH(kernel, nullptr, 0, 0);
    LAUNCH(kernel, nullptr, 0, 0);
    LAUNCH(kernel, nullptr, 0, 0);
    LAUNCH(kernel, nullptr, 0, 0);
    LAUNCH(kernel, nullptr, 0, 0);
    LAUNCH(kernel, nullptr, 0, 0);
  }
  check(cuCtxSynchronize());
}

// A quick phase, which gets few markers, and then a slow one from the same two lines.
void slow_loop_faults() {
  Function kernel = kernel_named("checking");
  constexpr int kQuickSteps = 5000;
  constexpr int kLastStep = kQuickSteps + 80;
  for (int step = 0; step <= kLastStep; ++step) {
    if (step >= kQuickSteps) usleep(12'000);
    LAUNCH(kernel, nullptr, 0, 0);
    LAUNCH(kernel, nullptr, 0, step == kLastStep);  // AT slow_loop_faults
  }
  check(cuCtxSynchronize());
}

// With a marker for each launch, the driver's queue would fill before the host could release it.
void queue_nearly_full() {
  static volatile uint32_t flag = 0;
  alarm(60);
  Function kernel = kernel_named("scale");
  LAUNCH(kernel_named("waiting"), nullptr, reinterpret_cast<DevicePointer>(&flag), 0);
  for (int i = 0; i < 900; ++i) LAUNCH(kernel, nullptr, 0, 0);
  flag = 1;
  check(cuCtxSynchronize());
}

void race_then_killed() {
  copy_overtakes_memset();
  sleep(5);
  kill(getppid(), SIGKILL);
}

// More events than the journal holds.
void supervisor_stopped() {
  KernelBehaviour wide{.parameter_sizes = {64, 64, 64, 64}};
  Function kernel = simulateKernel(kernel_named("scale"), wide);
  std::array<char, 64> value{};
  std::array<void*, 4> arguments = {&value, &value, &value, &value};
  kill(getppid(), SIGSTOP);
  for (int i = 0; i < 230'000; ++i) cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments.data(), nullptr);
  kill(getppid(), SIGCONT);
  copy_overtakes_memset();
}

}  // namespace

int main(int argc, char** argv) {
#define CASE(name) \
  {                \
    #name, name    \
  }
  const std::map<std::string, std::function<void()>> cases = {
      CASE(copy_overtakes_memset),    CASE(threads_share_default_stream_handle),
      CASE(freed_on_other_stream),    CASE(graph_outlives_buffer),
      CASE(wait_in_capture),          CASE(other_thread_allocates_in_capture),
      CASE(fork_never_joined),        CASE(one_line_of_many_faults),
      CASE(queue_nearly_full),        CASE(race_then_killed),
      CASE(supervisor_stopped),       CASE(context_lacks_sync_memops),
      CASE(buffer_lacks_sync_memops), CASE(flag_is_out_of_reach),
      CASE(flag_is_not_imported),     CASE(slow_loop_faults)};
  const auto found = argc > 1 ? cases.find(argv[1]) : cases.end();
  if (found == cases.end()) return 2;
  fixed = argc > 2;
  check(cuInit(0));
  check(cuDevicePrimaryCtxRetain(&context, 0));
  check(cuCtxSetCurrent(context));
  found->second();
}
