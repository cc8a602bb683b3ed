#include <unistd.h>

#include <atomic>
#include <thread>

#include "fault.h"

FAULT(event_after_destroy, "stale-handle") {
  Event event = new_event();
  if (!fixed) cuEventDestroy_v2(event);
  cuEventRecord(event, nullptr);  // AT event_after_destroy
}

FAULT(wait_for_destroyed_event, "stale-handle") {
  Event event = new_event();
  Stream stream = new_stream();
  cuEventRecord(event, nullptr);
  if (!fixed) cuEventDestroy_v2(event);
  cuStreamWaitEvent(stream, event, 0);  // AT wait_for_destroyed_event
}

FAULT(capture_info_of_destroyed_stream, "stale-handle") {
  Stream stream = new_stream();
  int status = 0;
  if (!fixed) cuStreamDestroy_v2(stream);
  cuStreamGetCaptureInfo_v2(stream, &status, nullptr, nullptr, nullptr, nullptr);  // AT capture_info_of_destroyed_stream
}

FAULT(stream_address_reused, "stale-handle") {
  Stream first = new_stream();
  cuStreamDestroy_v2(first);
  Stream second = new_stream();
  cuStreamSynchronize(fixed ? second : first);  // AT stream_address_reused
}

FAULT(stream_destroyed_twice, "stale-handle") {
  Stream stream = new_stream();
  if (!fixed) cuStreamDestroy_v2(stream);
  cuStreamDestroy_v2(stream);  // AT stream_destroyed_twice
}

FAULT(stream_inside_config, "stale-handle") {
  const LaunchConfig config{.stream = new_stream()};
  if (!fixed) cuStreamDestroy_v2(config.stream);
  cuLaunchKernelEx(&config, new_kernel(), arguments(), nullptr);  // AT stream_inside_config
}

FAULT(config_used_again, "stale-handle") {
  const LaunchConfig config{.stream = new_stream()};
  Function kernel = new_kernel();
  for (int round = 0; round < 3; ++round) {
    if (round == 2 && !fixed) cuStreamDestroy_v2(config.stream);
    cuLaunchKernelEx(&config, kernel, arguments(), nullptr);  // AT config_used_again
  }
}

FAULT(event_inside_attribute, "stale-handle") {
  constexpr uint64_t kCompletionEvent = 12;
  Event event = new_event();
  uint64_t attributes[2][9] = {{1}, {kCompletionEvent, reinterpret_cast<uint64_t>(event)}};
  const LaunchConfig config{.attributes = attributes, .attribute_count = 2};
  Function kernel = new_kernel();
  cuLaunchKernelEx(&config, kernel, arguments(), nullptr);
  if (!fixed) cuEventDestroy_v2(event);
  cuLaunchKernelEx(&config, kernel, arguments(), nullptr);  // AT event_inside_attribute
}

FAULT(stream_in_sixteenth_place, "stale-handle") {
  BlasLt blas = nullptr;
  Stream stream = new_stream();
  cublasLtCreate(&blas);
  for (int round = 0; round < 2; ++round) {
    if (round == 1 && !fixed) cuStreamDestroy_v2(stream);
    cublasLtMatmul(blas, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, stream);  // AT stream_in_sixteenth_place
  }
}

FAULT(event_after_reset, "stale-handle") {
  Event event = nullptr;
  cudaEventCreate(&event);
  cudaDeviceReset();
  void* restarted = nullptr;
  cudaMalloc(&restarted, 4096);
  if (fixed) cudaEventCreate(&event);
  cudaEventRecord(event, nullptr);  // AT event_after_reset
}

FAULT(event_after_last_release, "stale-handle") {
  Event event = new_event();
  if (fixed) use_device();
  cuDevicePrimaryCtxRelease_v2(0);
  cuEventSynchronize(event);  // AT event_after_last_release
}

FAULT(context_destroyed_elsewhere, "stale-handle") {
  Context context = nullptr;
  cuCtxCreate_v2(&context, 0, 0);
  if (!fixed) std::thread(cuCtxDestroy_v2, context).join();
  cuCtxSynchronize();  // AT context_destroyed_elsewhere
}

FAULT(function_after_unload, "stale-handle") {
  Module module = nullptr;
  Function kernel = new_kernel("scale", &module);
  if (!fixed) cuModuleUnload(module);
  cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments(), nullptr);  // AT function_after_unload
}

// The layer remembers the handles that a thread has used, and must notice that their owner has ended.
FAULT(busy_function_after_unload, "stale-handle") {
  Module module = nullptr;
  Function kernel = new_kernel("scale", &module);
  for (int round = 0; round < 4; ++round) {
    if (round == 3 && !fixed) std::thread(cuModuleUnload, module).join();
    cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments(), nullptr);  // AT busy_function_after_unload
  }
}

FAULT(busy_stream_after_destroy, "stale-handle") {
  Stream stream = new_stream();
  Function kernel = new_kernel();
  for (int round = 0; round < 4; ++round) {
    if (round == 3 && !fixed) cuStreamDestroy_v2(stream);
    cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments(), nullptr);  // AT busy_stream_after_destroy
  }
}

FAULT(busy_event_after_its_context, "stale-handle") {
  Context context = nullptr;
  cuCtxCreate_v2(&context, 0, 0);
  Event event = new_event();
  for (int round = 0; round < 4; ++round) {
    if (round == 3 && !fixed) cuCtxDestroy_v2(context);
    cuEventRecord(event, nullptr);  // AT busy_event_after_its_context
  }
}

FAULT(busy_stream_passed_as_event, "invalid-handle") {
  Stream stream = new_stream();
  Event event = new_event();
  cuEventRecord(event, stream);
  cuEventRecord(fixed ? event : reinterpret_cast<Event>(stream), stream);  // AT busy_stream_passed_as_event
}

FAULT(node_of_destroyed_graph, "stale-handle") {
  Graph first = nullptr;
  Graph second = nullptr;
  Node node = nullptr;
  cuGraphCreate(&first, 0);
  cuGraphCreate(&second, 0);
  cuGraphAddEmptyNode(&node, fixed ? second : first, nullptr, 0);
  cuGraphDestroy(first);
  cuGraphAddEmptyNode(&node, second, &node, 1);  // AT node_of_destroyed_graph
}

FAULT(executable_graph_after_destroy, "stale-handle") {
  Graph graph = nullptr;
  GraphExec exec = nullptr;
  cuGraphCreate(&graph, 0);
  cuGraphInstantiateWithFlags(&exec, graph, 0);
  cuGraphDestroy(graph);
  if (!fixed) cuGraphExecDestroy(exec);
  cuGraphLaunch(exec, nullptr);  // AT executable_graph_after_destroy
}

FAULT(memory_freed_twice, "stale-handle") {
  const auto buffer = reinterpret_cast<DevicePointer>(device_buffer());
  if (!fixed) cuMemFree_v2(buffer);
  cuMemFree_v2(buffer);  // AT memory_freed_twice
}

FAULT(library_handle_after_destroy, "stale-handle") {
  const float two = 2;
  Blas blas = nullptr;
  cublasCreate_v2(&blas);
  if (!fixed) cublasDestroy_v2(blas);
  cublasSscal_v2(blas, 1, &two, nullptr, 1);  // AT library_handle_after_destroy
}

FAULT(library_bound_to_destroyed_stream, "stale-handle") {
  const float two = 2;
  Blas blas = nullptr;
  Stream stream = new_stream();
  cublasCreate_v2(&blas);
  cublasSetStream_v2(blas, stream);
  cuStreamDestroy_v2(stream);
  if (fixed) cublasSetStream_v2(blas, nullptr);
  cublasSscal_v2(blas, 1, &two, nullptr, 1);  // AT library_bound_to_destroyed_stream
}

// A repeated setting takes the shortest path that still checks handles.
FAULT(library_bound_again_to_destroyed_stream, "stale-handle") {
  Blas blas = nullptr;
  Stream stream = new_stream();
  cublasCreate_v2(&blas);
  for (int i = 0; i < 3; ++i) cublasSetStream_v2(blas, stream);
  if (!fixed) cuStreamDestroy_v2(stream);
  cublasSetStream_v2(blas, stream);  // AT library_bound_again_to_destroyed_stream
}

FAULT(destroyed_library_bound_again, "stale-handle") {
  Blas blas = nullptr;
  Stream stream = new_stream();
  cublasCreate_v2(&blas);
  for (int i = 0; i < 3; ++i) cublasSetStream_v2(blas, stream);
  if (!fixed) cublasDestroy_v2(blas);
  cublasSetStream_v2(blas, stream);  // AT destroyed_library_bound_again
}

FAULT(event_never_created, "invalid-handle") {
  Event event = fixed ? new_event() : reinterpret_cast<Event>(0x5a5a5a5a5a50);
  cuEventRecord(event, nullptr);  // AT event_never_created
}

FAULT(null_event, "invalid-handle") {
  cuEventDestroy_v2(nullptr);
  cuEventRecord(fixed ? new_event() : nullptr, nullptr);  // AT null_event
}

// The driver finds no context behind it. Through the runtime, that error is otherwise routine.
FAULT(address_of_stream_in_runtime, "invalid-handle") {
  static Context nothing = nullptr;
  static void* holder[8] = {new_stream(), nullptr, nullptr, nullptr, &nothing};
  cudaEventRecord(new_event(), static_cast<Stream>(fixed ? holder[0] : holder));  // AT address_of_stream_in_runtime
}

FAULT(address_of_stream, "invalid-handle") {
  Stream holder[8] = {new_stream()};
  cuStreamSynchronize(fixed ? holder[0] : reinterpret_cast<Stream>(holder));  // AT address_of_stream
}

FAULT(null_library_handle, "invalid-handle") {
  const float two = 2;
  Blas blas = nullptr;
  if (fixed) cublasCreate_v2(&blas);
  cublasSscal_v2(blas, 1, &two, nullptr, 1);  // AT null_library_handle
}

// A pool's worker takes a task whose event was made for device 1, and the worker is still on device 0.
FAULT(worker_on_other_device, "wrong-context") {
  Event stop = nullptr;
  cudaSetDevice(1);
  cudaEventCreate(&stop);
  std::thread([stop] {
    if (fixed) cudaSetDevice(1);
    cudaEventRecord(stop, nullptr);  // AT worker_on_other_device
  }).join();
}

FAULT(launch_into_other_devices_stream, "wrong-context") {
  Stream stream = new_stream();
  Event event = new_event();
  use_device(1);
  Function kernel = new_kernel();
  // These cross devices legally.
  cuStreamWaitEvent(new_stream(), event, 0);
  cuEventSynchronize(event);
  cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, fixed ? new_stream() : stream, arguments(), nullptr);  // AT launch_into_other_devices_stream
}

FAULT(time_across_devices, "wrong-context") {
  Event start = new_event();
  use_device(fixed ? 0 : 1);
  float time = 0;
  cuEventElapsedTime(&time, start, new_event());  // AT time_across_devices
}

FAULT(thread_without_context, "wrong-context") {
  std::thread([] {
    DevicePointer pointer = 0;
    // To try, and then to set the context and try again, is no mistake.
    if (fixed && cuMemAlloc_v2(&pointer, 4) != 0) use_device();
    cuMemAlloc_v2(&pointer, 4);  // AT thread_without_context
  }).join();
}

namespace {

std::atomic<int> step = 0;

// Runs `second` while another thread is inside `first`, or after it in the twin.
template <typename First, typename Second>
void overlap(First first, Second second) {
  std::thread other([first] {
    use_device();
    simulateInsideNextCall([] {
      for (step = 1; step == 1 && !fixed;) std::this_thread::yield();
    });
    first();
  });
  while (step == 0) std::this_thread::yield();
  if (fixed) other.join();
  second();
  step = 2;
  if (!fixed) other.join();
}

}  // namespace

FAULT(stream_destroyed_during_wait, "data-race") {
  Stream stream = new_stream();
  const auto destroy = [=] { cuStreamDestroy_v2(stream); };  // AT stream_destroyed_during_wait
  overlap([=] { cuStreamSynchronize(stream); }, destroy);
}

FAULT(graph_destroyed_by_two_threads, "data-race") {
  static Graph graph = nullptr;
  cuGraphCreate(&graph, 0);
  overlap([] { cuGraphDestroy(graph); },
          [] {
            if (fixed) return;
            cuGraphDestroy(graph);  // AT graph_destroyed_by_two_threads
            _exit(0);
          });
}

FAULT(graph_changed_by_two_threads, "data-race") {
  static Graph graph = nullptr;
  cuGraphCreate(&graph, 0);
  const auto add = [] {
    Node node = nullptr;
    cuGraphAddEmptyNode(&node, graph, nullptr, 0);  // AT graph_changed_by_two_threads
  };
  overlap(add, add);
}
