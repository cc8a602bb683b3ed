// Times driver calls made ten frames deep, on whichever driver the loader finds.
//
//   bench_calls launch|record|create [THREADS [BATCHES]]    for each line of input, prints the median ns of a call
//   bench_calls thread|process [COUNT]                      prints those for starting one and waiting for its end
//   bench_calls load                                        100 million calls with a million live events
//   bench_calls steady MILLIONS PER_SECOND                  that many launches at that rate, on two streams
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <barrier>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "cuda_api.h"

namespace {

constexpr const char* kKernel =
    ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry idle(.param .u64 p, .param .u32 v){ret;}";

Context context;
Function kernel;

void check(int error) {
  if (error == 0) return;
  std::fprintf(stderr, "CUDA error %d\n", error);
  std::exit(1);
}

// Batches are shorter than the driver's queue, so the GPU is never waited for inside one.
constexpr int kCalls = 250;

struct Batch {
  std::chrono::steady_clock::time_point start;
  std::chrono::steady_clock::time_point end;
};

template <int kDepth>
[[gnu::noinline]] Batch time_batch(std::string_view what, Stream stream, Event event) {
  if constexpr (kDepth > 1) return time_batch<kDepth - 1>(what, stream, event);
  DevicePointer pointer = 0;
  unsigned value = 0;
  void* arguments[] = {&pointer, &value};
  const char kind = what.front();
  const auto start = std::chrono::steady_clock::now();
  for (int call = 0; call < kCalls; ++call) {
    if (kind == 'l') check(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr));
    if (kind == 'r') check(cuEventRecord(event, stream));
    if (kind == 'c') check(cuEventCreate(&event, 0) + cuEventDestroy_v2(event));
  }
  return {start, std::chrono::steady_clock::now()};
}

// Threads that may change cores vary by more than culprit adds. So thread 0 gets the last, thread 1 the one before.
void stay_on_one_core(size_t thread) {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) std::abort();
  size_t skipped = thread % CPU_COUNT(&cores);
  int core = CPU_SETSIZE - 1;
  while (!CPU_ISSET(core, &cores) || skipped-- > 0) --core;
  CPU_ZERO(&cores);
  CPU_SET(core, &cores);
  if (sched_setaffinity(0, sizeof cores, &cores) != 0) std::abort();
}

void time_batches(std::string_view what, size_t thread, std::barrier<>& together, std::vector<Batch>& batches) {
  stay_on_one_core(thread);
  constexpr unsigned kNonBlocking = 1;
  constexpr unsigned kNoTiming = 2;
  Stream stream = nullptr;
  Event event = nullptr;
  check(cuCtxSetCurrent(context));
  check(cuStreamCreate(&stream, kNonBlocking));
  check(cuEventCreate(&event, kNoTiming));
  // With the thread's function, its start-up code and libc's two, that makes ten.
  for (Batch& batch : batches) {
    check(cuStreamSynchronize(stream));
    together.arrive_and_wait();
    batch = time_batch<6>(what, stream, event);
  }
  check(cuStreamSynchronize(stream));
  check(cuEventDestroy_v2(event));
  check(cuStreamDestroy_v2(stream));
}

void print_median(std::vector<double>& times) {
  std::ranges::sort(times);
  std::printf("%.1f\n", times[times.size() / 2]);
  std::fflush(stdout);
}

// The threads start each batch together, and it lasts until the last has ended. Left to themselves, they would contend
// more in some runs than in others.
void time_calls(std::string_view what, size_t thread_count, size_t batch_count) {
  std::vector batches(thread_count, std::vector<Batch>(batch_count));
  std::barrier together(static_cast<ptrdiff_t>(thread_count));
  std::vector<std::jthread> threads;
  threads.reserve(thread_count);
  for (size_t i = 0; i < thread_count; ++i)
    threads.emplace_back(time_batches, what, i, std::ref(together), std::ref(batches[i]));
  threads.clear();
  std::vector<double> times;
  for (size_t i = 0; i < batch_count; ++i) {
    Batch all = batches[0][i];
    for (const std::vector<Batch>& own : batches)
      all = {std::min(all.start, own[i].start), std::max(all.end, own[i].end)};
    times.push_back(std::chrono::duration<double, std::nano>(all.end - all.start).count() / kCalls);
  }
  print_median(times);
}

void run_thread() {
  std::thread([] {}).join();
}

void run_process() {
  char name[] = "true";
  char* words[] = {name, nullptr};
  int pid = 0;
  if (posix_spawnp(&pid, name, nullptr, nullptr, words, environ) != 0 || waitpid(pid, nullptr, 0) != pid) std::abort();
}

void time_starts(void (*run)(), size_t count) {
  std::vector<double> times(count);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    run();
    time = std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
  }
  print_median(times);
}

void load() {
  std::vector<Event> events(1'000'000);
  for (Event& event : events) check(cuEventCreate(&event, 0));
  for (int round = 0; round < 100; ++round) {
    for (Event event : events) check(cuEventRecord(event, nullptr));
  }
}

// Each batch also has a copy, an event between the streams and a stream-ordered buffer, as a real step does.
void steady(uint64_t millions, uint64_t per_second) {
  constexpr uint64_t kBatch = 500;
  constexpr size_t kSize = 4096;
  Stream streams[2] = {};
  Event event = nullptr;
  for (Stream& stream : streams) check(cuStreamCreate(&stream, simulated::kNonBlocking));
  check(cuEventCreate(&event, 0));
  const auto start = std::chrono::steady_clock::now();
  for (uint64_t done = 0; done < millions * 1'000'000; done += kBatch) {
    DevicePointer pointer = 0;
    unsigned value = 0;
    void* arguments[] = {&pointer, &value};
    Stream stream = streams[done / kBatch % 2];
    check(cuStreamWaitEvent(stream, event, 0));
    check(cuMemAllocAsync(&pointer, kSize, stream));
    check(cuMemsetD8Async(pointer, 0, kSize, stream));
    for (uint64_t i = 0; i < kBatch; ++i)
      check(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr));
    check(cuMemFreeAsync(pointer, stream));
    check(cuEventRecord(event, stream));
    std::this_thread::sleep_until(start + std::chrono::microseconds(done * 1'000'000 / per_second));
  }
}

}  // namespace

int main(int argc, char** argv) {
  Module module = nullptr;
  check(argc < 2 ? -1 : cuInit(0));
  check(cuDevicePrimaryCtxRetain(&context, 0));
  check(cuCtxSetCurrent(context));
  check(cuModuleLoadData(&module, kKernel));
  check(cuModuleGetFunction(&kernel, module, "idle"));
  const std::string_view what = argv[1];
  if (what == "load") return load(), 0;
  if (what == "thread" || what == "process")
    return time_starts(what == "thread" ? run_thread : run_process,
                       argc > 2 ? std::strtoul(argv[2], nullptr, 10) : 300),
           0;
  if (what == "steady" && argc == 4)
    return steady(std::strtoul(argv[2], nullptr, 10), std::strtoul(argv[3], nullptr, 10)), 0;
  const size_t thread_count = argc > 2 ? std::strtoul(argv[2], nullptr, 10) : 1;
  const size_t batches = argc > 3 ? std::strtoul(argv[3], nullptr, 10) : 400;
  for (std::string line; std::getline(std::cin, line);) time_calls(what, thread_count, batches);
}
