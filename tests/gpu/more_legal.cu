// More unusual but legal uses of CUDA: the objects that legal.cu leaves out, handled errors, and rare ways of putting
// work in order. legal_cases.h says how to build and run them.
#include <cooperative_groups.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <future>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "legal_cases.h"

constexpr size_t kPage = 4096, kMiB = 1 << 20;
constexpr unsigned kDelayMs = 200;

// For a call that must fail, where the documentation leaves the code open.
#define REFUSED(call) expect_refusal((long)(call), #call, __LINE__)

static void expect_refusal(long result, const char* text, int line) {
  printf("note: %s gave %ld\n", text, result);
  expect(result != 0, 1, text, line);
}

__global__ void add_from(int* total, const int* amount) { atomicAdd(total, *amount); }

__global__ void add_range(int* total, const int* begin, const int* end) {
  for (const int* item = begin; item != end; ++item) atomicAdd(total, *item);
}

__global__ void raise_flag(volatile int* flag) {
  __threadfence_system();
  *flag = 1;
}

// ---- Helpers

// Loading a kernel at its first launch may wait for the GPU, which would give an order that a case must do without.
static CUcontext start_loaded() {
  const CUcontext context = start_primary();
  for (const void* kernel : {(const void*)add, (const void*)add_from, (const void*)add_range, (const void*)raise_flag,
                             (const void*)wait_for, (const void*)busy}) {
    cudaFuncAttributes attributes;
    OK(cudaFuncGetAttributes(&attributes, kernel));
  }
  return context;
}

static void delay(CUstream stream) {
  busy<<<1, 1, 0, stream>>>(kDelayMs);
  OK(cudaGetLastError());
}

static CUevent new_event() {
  CUevent event;
  OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
  return event;
}

static CUdeviceptr new_buffer(size_t size, int value) {
  CUdeviceptr buffer;
  OK(cuMemAlloc(&buffer, size));
  OK(cuMemsetD32(buffer, value, size / sizeof(int)));
  OK(cuCtxSynchronize());
  return buffer;
}

// A word of pinned memory that both the host and the device can reach.
struct MappedFlag {
  MappedFlag() {
    OK(cuMemHostAlloc((void**)&host, sizeof(int), CU_MEMHOSTALLOC_DEVICEMAP));
    OK(cuMemHostGetDevicePointer(&device, (void*)host, 0));
    *host = 0;
  }
  volatile int* host;
  CUdeviceptr device;
};

template <typename Condition>
static void poll_until(Condition holds) {
  for (int tries = 0; !holds(); ++tries) {
    TRUE(tries < 20000);
    usleep(1000);
  }
}

static bool is_done(CUresult query) {
  if (query != CUDA_ERROR_NOT_READY) OK(query);
  return query == CUDA_SUCCESS;
}

template <typename Work>
static CUgraph capture(CUstream stream, Work work) {
  CUgraph graph;
  OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  work();
  OK(cuStreamEndCapture(stream, &graph));
  return graph;
}

// A chain of kernel nodes, one for each amount.
static CUgraph graph_of_adds(CUdeviceptr counter, std::initializer_list<int> amounts) {
  CUgraph graph;
  CUgraphNode last = nullptr;
  OK(cuGraphCreate(&graph, 0));
  for (const int amount : amounts) {
    const CUgraphNode before = last;
    AddNode node(counter, amount);
    OK(cudaGraphAddKernelNode(&last, graph, before ? &before : nullptr, before ? 1 : 0, &node.parameters));
  }
  return graph;
}

static CUgraphNode only_root(CUgraph graph) {
  CUgraphNode root;
  size_t count = 1;
  OK(cuGraphGetRootNodes(graph, &root, &count));
  EXPECT(count, 1);
  return root;
}

static CUgraphExec instantiate(CUgraph graph, unsigned long long flags = 0) {
  CUgraphExec executable;
  OK(cuGraphInstantiate(&executable, graph, flags));
  return executable;
}

static void run(CUgraphExec executable, CUstream stream) {
  OK(cuGraphLaunch(executable, stream));
  OK(cuStreamSynchronize(stream));
}

static CUmemPoolProps pool_properties() {
  CUmemPoolProps properties = {};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  return properties;
}

// Makes and maps physical memory, one granule at a time.
struct Granules {
  explicit Granules(CUmemAllocationHandleType export_as = CU_MEM_HANDLE_TYPE_NONE) {
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    properties.requestedHandleTypes = export_as;
    OK(cuMemGetAllocationGranularity(&size, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  }
  CUdeviceptr reserve(int count) const {
    CUdeviceptr address;
    OK(cuMemAddressReserve(&address, count * size, 0, 0, 0));
    return address;
  }
  CUmemGenericAllocationHandle create() const {
    CUmemGenericAllocationHandle handle;
    OK(cuMemCreate(&handle, size, &properties, 0));
    return handle;
  }
  // The mapping alone keeps the memory alive.
  void map_and_release(CUdeviceptr address, CUmemGenericAllocationHandle handle) const {
    const CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    OK(cuMemMap(address, size, 0, handle, 0));
    OK(cuMemSetAccess(address, size, &access, 1));
    OK(cuMemRelease(handle));
  }
  CUmemAllocationProp properties = {};
  size_t size;
};

// PTX with `count` copies of `add`, named add0, add1 and so on.
static std::string many_adds(int count) {
  const std::string one = kPtx;
  const size_t entry = one.find(".visible"), parameters = one.find('(');
  std::string text = one.substr(0, entry);
  for (int i = 0; i < count; ++i) text += ".visible .entry add" + std::to_string(i) + one.substr(parameters);
  return text;
}

// ---- Graphs

// The caller, a graph, its clone and an executable graph each hold references to one user object.
static void user_object_shared() {
  static std::atomic<int> destroyed;
  start_loaded();
  const CUdeviceptr counter = new_counter();
  const CUstream stream = new_stream();
  for (int round = 0; round < 4; ++round) {
    CUuserObject object;
    CUgraph graph = graph_of_adds(counter, {1}), clone;
    OK(cuUserObjectCreate(&object, nullptr, [](void*) { ++destroyed; }, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    OK(cuUserObjectRetain(object, 2));
    OK(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
    OK(cuUserObjectRelease(object, 1));
    OK(cuGraphRetainUserObject(graph, object, 2, 0));
    OK(cuUserObjectRelease(object, 1));
    OK(cuGraphReleaseUserObject(graph, object, 1));
    OK(cuGraphClone(&clone, graph));
    OK(cuGraphDestroy(graph));
    const CUgraphExec executable = instantiate(clone);
    OK(cuGraphDestroy(clone));
    run(executable, stream);
    EXPECT(destroyed.load(), round);
    OK(cuGraphExecDestroy(executable));
    OK(cuCtxSynchronize());
    poll_until([&] { return destroyed == round + 1; });
  }
  EXPECT(value_at(counter), 4);
}

// A child node holds a copy of a graph. The copy outlives the original, can be edited, and ends with its parent.
static void child_graph_edited() {
  start_loaded();
  const CUdeviceptr counter = new_counter();
  const CUstream stream = new_stream();
  for (int round = 0; round < 4; ++round) {
    CUgraph original = graph_of_adds(counter, {1}), parent, embedded;
    CUgraphNode child, appended;
    OK(cuGraphCreate(&parent, 0));
    OK(cuGraphAddChildGraphNode(&child, parent, nullptr, 0, original));
    OK(cuGraphDestroy(original));
    OK(cuGraphChildGraphNodeGetGraph(child, &embedded));
    const CUgraphNode root = only_root(embedded);
    AddNode ten(counter, 10);
    OK(cudaGraphAddKernelNode(&appended, embedded, &root, 1, &ten.parameters));
    const CUgraphExec executable = instantiate(parent);
    run(executable, stream);
    const CUgraph replacement = graph_of_adds(counter, {100, 1000});
    OK(cuGraphExecChildGraphNodeSetParams(executable, child, replacement));
    OK(cuGraphDestroy(replacement));
    OK(cuGraphDestroy(parent));
    run(executable, stream);
    OK(cuGraphExecDestroy(executable));
  }
  EXPECT(value_at(counter), 4444);
}

// A graph with memory nodes can only be moved into a parent. Its handle stays valid, and the parent destroys it.
static void child_graph_moved() {
  start_loaded();
  const CUdeviceptr counter = new_counter();
  const CUstream stream = new_stream();
  for (int round = 0; round < 4; ++round) {
    const CUgraph child = capture(stream, [&] {
      CUdeviceptr scratch;
      OK(cuMemAllocAsync(&scratch, kPage, stream));
      OK(cuMemsetD32Async(scratch, 3, 1, stream));
      add_from<<<1, 1, 0, stream>>>((int*)counter, (int*)scratch);
      OK(cuMemFreeAsync(scratch, stream));
    });
    CUgraph parent;
    CUgraphNode node;
    CUgraphNodeParams parameters = {CU_GRAPH_NODE_TYPE_GRAPH};
    parameters.graph.graph = child;
    parameters.graph.ownership = CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE;
    OK(cuGraphCreate(&parent, 0));
    OK(cuGraphAddNode(&node, parent, nullptr, nullptr, 0, &parameters));
    CUgraphNodeType type;
    OK(cuGraphNodeGetType(only_root(child), &type));
    EXPECT(type, CU_GRAPH_NODE_TYPE_MEM_ALLOC);
    const CUgraphExec executable = instantiate(parent);
    run(executable, stream);
    run(executable, stream);
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(parent));
  }
  EXPECT(value_at(counter), 24);
}

// A clone's nodes are found through the original's and through its edges, and are used after the original has gone.
static void clone_outlives_original() {
  start_loaded();
  const CUdeviceptr counter = new_counter();
  const CUstream stream = new_stream();
  for (int round = 0; round < 8; ++round) {
    CUgraph original = graph_of_adds(counter, {1, 10}), clone;
    CUgraphNode found, from, to;
    size_t edges = 1;
    OK(cuGraphClone(&clone, original));
    OK(cuGraphNodeFindInClone(&found, only_root(original), clone));
    OK(cuGraphDestroy(original));
    OK(cuGraphGetEdges(clone, &from, &to, nullptr, &edges));
    TRUE(from == found);
    OK(cuGraphDestroyNode(to));
    AddNode hundred(counter, 100);
    OK(cudaGraphKernelNodeSetParams(found, &hundred.parameters));
    const CUgraphExec executable = instantiate(clone);
    run(executable, stream);
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(clone));
  }
  EXPECT(value_at(counter), 800);
}

// Each step is captured anew and updates the executable graph. When the update is refused, a new one is made.
static void graph_update_refused() {
  start_loaded();
  const CUdeviceptr counter = new_counter();
  const CUstream stream = new_stream();
  CUgraphExec executable = nullptr;
  int instantiations = 0;
  for (const int launches : {2, 2, 3, 3, 1}) {
    const CUgraph graph = capture(stream, [&] {
      for (int i = 0; i < launches; ++i) add<<<1, 1, 0, stream>>>((int*)counter, launches);
    });
    CUgraphExecUpdateResultInfo outcome;
    if (executable && cuGraphExecUpdate(executable, graph, &outcome) != CUDA_SUCCESS) {
      EXPECT(outcome.result, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
      OK(cuGraphExecDestroy(executable));
      executable = nullptr;
    }
    if (!executable) {
      executable = instantiate(graph);
      ++instantiations;
    }
    OK(cuGraphDestroy(graph));
    OK(cuGraphLaunch(executable, stream));
  }
  EXPECT(value_at(counter), 27);
  EXPECT(instantiations, 3);
}

// One graph allocates and another reads and frees. The second is launched again after its own free.
static void memory_passed_between_graphs() {
  const CUcontext context = start_loaded();
  const CUdeviceptr counter = new_counter();
  const CUstream stream = new_stream();
  CUgraph producer;
  CUgraphNode allocation, fill, release;
  CUDA_MEM_ALLOC_NODE_PARAMS memory = {};
  memory.poolProps = pool_properties();
  memory.bytesize = kPage;
  OK(cuGraphCreate(&producer, 0));
  OK(cuGraphAddMemAllocNode(&allocation, producer, nullptr, 0, &memory));
  const CUDA_MEMSET_NODE_PARAMS fives = {memory.dptr, kPage, 5, sizeof(int), kPage / sizeof(int), 1};
  OK(cuGraphAddMemsetNode(&fill, producer, &allocation, 1, &fives, context));
  const CUgraph consumer = capture(stream, [&] { add_from<<<1, 1, 0, stream>>>((int*)counter, (int*)memory.dptr); });
  const CUgraphNode reader = only_root(consumer);
  OK(cuGraphAddMemFreeNode(&release, consumer, &reader, 1, memory.dptr));
  const CUgraphExec produce = instantiate(producer), consume = instantiate(consumer);
  for (int round = 0; round < 4; ++round) {
    OK(cuGraphLaunch(produce, stream));
    run(consume, stream);
    OK(cuDeviceGraphMemTrim(0));
  }
  EXPECT(value_at(counter), 20);
}

// With this flag a launch frees what the previous one allocated. Stream work uses the memory in between.
static void graph_frees_on_launch() {
  start_loaded();
  const CUdeviceptr counter = new_counter();
  const CUstream stream = new_stream();
  CUdeviceptr result;
  const CUgraph graph = capture(stream, [&] {
    OK(cuMemAllocAsync(&result, kPage, stream));
    OK(cuMemsetD32Async(result, 2, 1, stream));
  });
  const CUgraphExec executable = instantiate(graph, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
  for (int round = 0; round < 4; ++round) {
    OK(cuGraphLaunch(executable, stream));
    add_from<<<1, 1, 0, stream>>>((int*)counter, (int*)result);
  }
  OK(cuMemFreeAsync(result, stream));
  EXPECT(value_at(counter), 8);
}

// A graph of two kernels that has run once. The buffer of the first kernel has then been freed.
struct GraphWithFreedBuffer {
  GraphWithFreedBuffer() {
    const CUdeviceptr old = new_buffer(4 * kMiB, 0);
    graph = capture_with(old);
    executable = instantiate(graph);
    run(executable, stream);
    EXPECT(value_at(old), 1);
    OK(cuMemFree(old));
  }
  CUgraph capture_with(CUdeviceptr buffer) const {
    return capture(stream, [&] {
      add<<<1, 1, 0, stream>>>((int*)buffer, 1);
      add<<<1, 1, 0, stream>>>((int*)launches, 1);
    });
  }
  void run_again(int wanted_in_replacement) const {
    run(executable, stream);
    EXPECT(value_at(launches), 2);
    EXPECT(value_at(replacement), wanted_in_replacement);
  }
  const CUcontext context = start_loaded();
  const CUstream stream = new_stream();
  const CUdeviceptr launches = new_counter(), replacement = new_counter();
  CUgraph graph;
  CUgraphExec executable;
};

static void node_updated_after_free() {
  const GraphWithFreedBuffer step;
  AddNode moved(step.replacement, 1);
  OK(cudaGraphExecKernelNodeSetParams(step.executable, only_root(step.graph), &moved.parameters));
  step.run_again(1);
}

static void graph_updated_after_free() {
  const GraphWithFreedBuffer step;
  CUgraphExecUpdateResultInfo outcome;
  OK(cuGraphExecUpdate(step.executable, step.capture_with(step.replacement), &outcome));
  step.run_again(1);
}

static void node_disabled_after_free() {
  const GraphWithFreedBuffer step;
  OK(cuGraphNodeSetEnabled(step.executable, only_root(step.graph), 0));
  step.run_again(0);
}

// A server that sleeps gives its physical memory back, and maps new memory at the same address when it wakes.
static void graph_memory_remapped() {
  start_loaded();
  const CUstream stream = new_stream();
  const Granules granules;
  const CUdeviceptr address = granules.reserve(1);
  CUgraphExec executable = nullptr;
  for (int round = 0; round < 3; ++round) {
    granules.map_and_release(address, granules.create());
    if (!executable) executable = instantiate(graph_of_adds(address, {10}));
    OK(cuMemsetD32Async(address, round, 1, stream));
    run(executable, stream);
    EXPECT(value_at(address), 10 + round);
    OK(cuMemUnmap(address, granules.size));
  }
}

// ---- Captures

// A step that synchronises cannot be captured. The program finds that out, and runs it without a graph.
static void capture_falls_back_to_eager() {
  start_primary();
  const CUdeviceptr counter = new_counter();
  const CUstream stream = new_stream();
  CUmodule module;
  const CUfunction function = load_add(&module);
  const auto step = [&] {
    OK(launch_add(function, counter, 1, stream));
    return cuStreamSynchronize(stream);
  };
  CUgraph graph;
  OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  REFUSED(step());
  EXPECT(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  for (int i = 0; i < 3; ++i) OK(step());
  EXPECT(value_at(counter), 3);
}

// A thread may relax its own mode to allocate during a global capture, be it the capturing thread or another.
static void allocation_in_relaxed_thread() {
  const CUcontext context = start_loaded();
  const CUstream stream = new_stream();
  const auto allocate = [&](CUdeviceptr* buffer) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    OK(cuCtxSetCurrent(context));
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    OK(cuMemAlloc(buffer, kPage));
    OK(cuThreadExchangeStreamCaptureMode(&mode));
  };
  CUdeviceptr mine, theirs;
  const CUgraph graph = capture(stream, [&] {
    allocate(&mine);
    std::thread(allocate, &theirs).join();
    OK(cuMemsetD32Async(mine, 1, 1, stream));
    OK(cuMemsetD32Async(theirs, 2, 1, stream));
    add_from<<<1, 1, 0, stream>>>((int*)mine, (int*)theirs);
  });
  run(instantiate(graph), stream);
  EXPECT(value_at(mine), 3);
}

// Asking about the legacy stream during a capture gives an error and leaves the capture valid. A relaxed capture may
// end on another thread.
static void capture_probed_and_handed_over() {
  const CUcontext context = start_loaded();
  const CUdeviceptr counter = new_counter();
  CUstream stream;
  CUstreamCaptureStatus status;
  CUgraph graph;
  OK(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
  OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  add<<<1, 1, 0, stream>>>((int*)counter, 1);
  EXPECT(cuStreamIsCapturing(CU_STREAM_LEGACY, &status), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  std::thread([&] {
    OK(cuCtxSetCurrent(context));
    OK(cuStreamEndCapture(stream, &graph));
  }).join();
  run(instantiate(graph), stream);
  EXPECT(value_at(counter), 1);
}

// ---- Contexts, code and launches

// An old library attaches to its caller's context and detaches again. The context and its objects live on.
static void context_attached() {
  const CUcontext context = new_context();
  const CUdeviceptr counter = new_counter();
  const CUstream stream = new_stream();
  for (int round = 1; round <= 3; ++round) {
    CUcontext attached;
    OK(cuCtxAttach(&attached, 0));
    TRUE(attached == context);
    OK(cuMemsetD32Async(counter, round, 1, stream));
    OK(cuCtxDetach(attached));
    OK(cuCtxSetCurrent(context));
    EXPECT(value_at(counter), round);
  }
  OK(cuStreamDestroy(stream));
  OK(cuCtxDestroy(context));
}

// A module outlives the link state that held its image. A link of bad PTX is abandoned.
static void module_outlives_link() {
  start_primary();
  const CUdeviceptr counter = new_counter();
  for (int round = 0; round < 3; ++round) {
    CUlinkState link;
    std::string good = kPtx, bad = good + "this is not PTX";
    OK(cuLinkCreate(0, nullptr, nullptr, &link));
    REFUSED(cuLinkAddData(link, CU_JIT_INPUT_PTX, bad.data(), bad.size() + 1, "bad", 0, nullptr, nullptr));
    OK(cuLinkDestroy(link));
    void* image;
    size_t size;
    CUmodule module, owner;
    CUfunction function;
    OK(cuLinkCreate(0, nullptr, nullptr, &link));
    OK(cuLinkAddData(link, CU_JIT_INPUT_PTX, good.data(), good.size() + 1, "good", 0, nullptr, nullptr));
    OK(cuLinkComplete(link, &image, &size));
    OK(cuModuleLoadData(&module, image));
    OK(cuLinkDestroy(link));
    OK(cuModuleGetFunction(&function, module, "add"));
    OK(launch_add(function, counter, 1));
    OK(cuCtxSynchronize());
    OK(cuFuncGetModule(&owner, function));
    OK(cuModuleUnload(owner));
  }
  EXPECT(value_at(counter), 3);
}

// Kernels are named in one round and listed in the next. Their parameters are counted by asking until the driver
// refuses, and the library is unloaded through the handle that a kernel gives.
static void library_kernels_listed() {
  constexpr unsigned kKernels = 8;
  start_primary();
  const CUdeviceptr counter = new_counter();
  const std::string text = many_adds(kKernels);
  for (int round = 0; round < 6; ++round) {
    CUlibrary library, owner;
    CUkernel kernels[kKernels];
    unsigned count;
    OK(cuLibraryLoadData(&library, text.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    if (round % 2 == 0) {
      for (unsigned i = 0; i < kKernels; ++i) {
        OK(cuLibraryGetKernel(&kernels[i], library, ("add" + std::to_string(i)).c_str()));
      }
    } else {
      OK(cuLibraryGetKernelCount(&count, library));
      EXPECT(count, kKernels);
      OK(cuLibraryEnumerateKernels(kernels, count, library));
    }
    for (const CUkernel kernel : kernels) {
      const char* name;
      size_t parameters = 0, offset, size;
      OK(launch_add((CUfunction)kernel, counter, 1));
      OK(cuKernelGetName(&name, kernel));
      EXPECT(strncmp(name, "add", 3), 0);
      while (cuKernelGetParamInfo(kernel, parameters, &offset, &size) == CUDA_SUCCESS) ++parameters;
      EXPECT(parameters, 2);
    }
    OK(cuCtxSynchronize());
    OK(cuKernelGetLibrary(&owner, kernels[0]));
    OK(cuLibraryUnload(owner));
  }
  EXPECT(value_at(counter), 6 * kKernels);
}

__global__ void count_then_negate(int* total) {
  if (threadIdx.x == 0) atomicAdd(total, 1);
  cooperative_groups::this_grid().sync();
  if (blockIdx.x == 0 && threadIdx.x == 0) *total = -*total;
}

// A cooperative grid must fit on the GPU at once. This one is refused, and is then sized by the occupancy.
static void cooperative_grid_shrunk() {
  constexpr int kThreads = 1024;
  start_primary();
  CUdeviceptr counter = new_counter();
  void* arguments[] = {&counter};
  cudaFunction_t function;
  int processors, each;
  OK(cudaGetFuncBySymbol(&function, (const void*)count_then_negate));
  OK(cuDeviceGetAttribute(&processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
  REFUSED(cuLaunchCooperativeKernel(function, 64 * processors, 1, 1, kThreads, 1, 1, 0, nullptr, arguments));
  OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&each, function, kThreads, 0));
  OK(cuLaunchCooperativeKernel(function, each * processors, 1, 1, kThreads, 1, 1, 0, nullptr, arguments));
  EXPECT(value_at(counter), -each * processors);
}

__global__ void double_and_add_one(int* value) {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();
#endif
  *value = *value * 2 + 1;
}

// Each kernel may start before the previous one has ended, and waits for it on the device. In a capture that makes
// programmatic edges, which work put between two launches would change.
static void programmatic_dependent_launch() {
  start_primary();
  const CUdeviceptr value = new_counter();
  const CUstream stream = new_stream();
  int major;
  OK(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
  cudaLaunchAttribute overlap = {cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config = {dim3(1), dim3(1), 0, stream, &overlap, major >= 9 ? 1u : 0u};
  const auto chain = [&] {
    for (int i = 0; i < 10; ++i) OK(cudaLaunchKernelEx(&config, double_and_add_one, (int*)value));
  };
  chain();
  const CUgraph graph = capture(stream, chain);
  size_t nodes;
  OK(cuGraphGetNodes(graph, nullptr, &nodes));
  EXPECT(nodes, 10);
  run(instantiate(graph), stream);
  EXPECT(value_at(value), (1 << 20) - 1);
}

// The wait holds back a queue that is nearly as long as the driver allows. If anything were added to each launch, the
// queue would fill, and the host would never get to release it.
static void launches_behind_stream_wait() {
  constexpr int kLaunches = 900;
  start_loaded();
  const CUdeviceptr counter = new_counter();
  const CUstream stream = new_stream();
  const MappedFlag gate;
  add<<<1, 1, 0, stream>>>((int*)counter, 0);
  OK(cuStreamSynchronize(stream));
  alarm(25);
  OK(cuStreamWaitValue32(stream, gate.device, 1, CU_STREAM_WAIT_VALUE_EQ));
  for (int i = 0; i < kLaunches; ++i) add<<<1, 1, 0, stream>>>((int*)counter, 1);
  OK(cudaGetLastError());
  EXPECT(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
  *gate.host = 1;
  EXPECT(value_at(counter), kLaunches);
}

// ---- Arrays and textures

__global__ void add_texel(int* total, cudaTextureObject_t texture) { atomicAdd(total, tex2D<int>(texture, 0, 0)); }
__global__ void store_texel(cudaSurfaceObject_t surface, int value) { surf2Dwrite(value, surface, 0, 0); }

static CUDA_RESOURCE_DESC resource_of(CUarray array) {
  CUDA_RESOURCE_DESC resource;
  memset(&resource, 0, sizeof resource);
  resource.resType = CU_RESOURCE_TYPE_ARRAY;
  resource.res.array.hArray = array;
  return resource;
}

static CUtexObject new_texture(CUarray array) {
  const CUDA_RESOURCE_DESC resource = resource_of(array);
  CUDA_TEXTURE_DESC sampling = {};
  for (CUaddress_mode& mode : sampling.addressMode) mode = CU_TR_ADDRESS_MODE_CLAMP;
  sampling.flags = CU_TRSF_READ_AS_INTEGER;
  CUtexObject texture;
  OK(cuTexObjectCreate(&texture, &resource, &sampling, nullptr));
  return texture;
}

// A level is an array that its mipmap owns. It may have the address of an array that was destroyed.
static void mipmap_levels() {
  constexpr unsigned kLevels = 4;
  start_primary();
  const CUdeviceptr counter = new_counter();
  const CUDA_ARRAY3D_DESCRIPTOR shape = {16, 16, 0, CU_AD_FORMAT_SIGNED_INT32, 1, 0};
  for (int round = 0; round < 4; ++round) {
    CUarray plain[kLevels];
    for (CUarray& array : plain) OK(cuArray3DCreate(&array, &shape));
    for (const CUarray array : plain) OK(cuArrayDestroy(array));
    CUmipmappedArray mipmap;
    OK(cuMipmappedArrayCreate(&mipmap, &shape, kLevels));
    for (unsigned index = 0; index < kLevels; ++index) {
      const int texel = index + 1;
      CUDA_MEMCPY2D copy = {};
      CUDA_ARRAY3D_DESCRIPTOR level_shape;
      OK(cuMipmappedArrayGetLevel(&copy.dstArray, mipmap, index));
      OK(cuArray3DGetDescriptor(&level_shape, copy.dstArray));
      EXPECT(level_shape.Width, shape.Width >> index);
      copy.srcMemoryType = CU_MEMORYTYPE_HOST;
      copy.srcHost = &texel;
      copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
      copy.srcPitch = copy.WidthInBytes = sizeof texel;
      copy.Height = 1;
      OK(cuMemcpy2D(&copy));
      const CUtexObject texture = new_texture(copy.dstArray);
      add_texel<<<1, 1>>>((int*)counter, texture);
      OK(cuCtxSynchronize());
      OK(cuTexObjectDestroy(texture));
    }
    OK(cuMipmappedArrayDestroy(mipmap));
  }
  EXPECT(value_at(counter), 40);
}

// Textures and surfaces are small numbers that are soon reused. The array is destroyed through a texture's description.
static void texture_and_surface_of_one_array() {
  start_primary();
  const CUdeviceptr counter = new_counter();
  const CUDA_ARRAY3D_DESCRIPTOR shape = {16, 16, 0, CU_AD_FORMAT_SIGNED_INT32, 1, CUDA_ARRAY3D_SURFACE_LDST};
  for (int round = 1; round <= 8; ++round) {
    CUarray array;
    CUsurfObject surface;
    OK(cuArray3DCreate(&array, &shape));
    CUDA_RESOURCE_DESC resource = resource_of(array);
    OK(cuSurfObjectCreate(&surface, &resource));
    store_texel<<<1, 1>>>(surface, round);
    OK(cuCtxSynchronize());
    OK(cuSurfObjectDestroy(surface));
    const CUtexObject texture = new_texture(array);
    add_texel<<<1, 1>>>((int*)counter, texture);
    OK(cuCtxSynchronize());
    resource = resource_of(nullptr);
    OK(cuTexObjectGetResourceDesc(&resource, texture));
    OK(cuTexObjectDestroy(texture));
    OK(cuArrayDestroy(resource.res.array.hArray));
  }
  EXPECT(value_at(counter), 36);
}

// ---- Memory

// A pool's descriptor and one of its allocations, as they pass through a socket.
struct PoolMessage {
  PoolMessage() {
    header.msg_iov = &body;
    header.msg_iovlen = 1;
    header.msg_control = control;
    header.msg_controllen = sizeof control;
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(sizeof(int));
  }
  int* descriptor() { return (int*)CMSG_DATA(CMSG_FIRSTHDR(&header)); }
  CUmemPoolPtrExportData allocation = {};
  iovec body = {&allocation, sizeof allocation};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr header = {};
};

// The importer frees memory that it never allocated, and destroys a pool that it never created.
static void pool_imported() {
  constexpr CUmemAllocationHandleType kType = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  int sockets[2];
  OK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
  const pid_t child = fork();
  TRUE(child >= 0);
  start_loaded();
  const CUstream stream = new_stream();
  PoolMessage message;
  CUmemoryPool pool;
  CUdeviceptr buffer;
  if (child == 0) {
    const CUmemAccessDesc access = {pool_properties().location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    close(sockets[1]);
    EXPECT(recvmsg(sockets[0], &message.header, MSG_WAITALL), sizeof message.allocation);
    OK(cuMemPoolImportFromShareableHandle(&pool, (void*)(intptr_t)*message.descriptor(), kType, 0));
    OK(cuMemPoolSetAccess(pool, &access, 1));
    OK(cuMemPoolImportPointer(&buffer, pool, &message.allocation));
    add<<<1, 1, 0, stream>>>((int*)buffer, 10);
    OK(cuMemFreeAsync(buffer, stream));
    OK(cuStreamSynchronize(stream));
    OK(cuMemPoolDestroy(pool));
    exit(0);
  }
  CUmemPoolProps properties = pool_properties();
  properties.handleTypes = kType;
  OK(cuMemPoolCreate(&pool, &properties));
  OK(cuMemAllocFromPoolAsync(&buffer, kPage, pool, stream));
  OK(cuMemsetD32Async(buffer, 1, 1, stream));
  OK(cuStreamSynchronize(stream));
  OK(cuMemPoolExportToShareableHandle(message.descriptor(), pool, kType, 0));
  OK(cuMemPoolExportPointer(&message.allocation, buffer));
  EXPECT(sendmsg(sockets[1], &message.header, 0), sizeof message.allocation);
  int status = -1;
  EXPECT(waitpid(child, &status, 0), child);
  EXPECT(status, 0);
  EXPECT(value_at(buffer), 11);
  OK(cuMemFreeAsync(buffer, stream));
  OK(cuStreamSynchronize(stream));
  OK(cuMemPoolDestroy(pool));
}

// A descriptor keeps physical memory alive. Each import needs its own release, and may give a value seen before.
static void shareable_handle_imported() {
  constexpr CUmemAllocationHandleType kType = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  start_primary();
  const Granules granules(kType);
  const CUdeviceptr original = granules.reserve(1), alias = granules.reserve(1);
  const CUmemGenericAllocationHandle created = granules.create();
  int descriptor = -1;
  OK(cuMemExportToShareableHandle(&descriptor, created, kType, 0));
  granules.map_and_release(original, created);
  for (int round = 1; round <= 3; ++round) {
    CUmemGenericAllocationHandle first, second;
    OK(cuMemImportFromShareableHandle(&first, (void*)(intptr_t)descriptor, kType));
    OK(cuMemImportFromShareableHandle(&second, (void*)(intptr_t)descriptor, kType));
    printf("note: the two imports gave %s\n", first == second ? "one value" : "two values");
    OK(cuMemRelease(first));
    granules.map_and_release(alias, second);
    OK(cuMemsetD32(alias, round, 1));
    EXPECT(value_at(original), round);
    OK(cuMemUnmap(alias, granules.size));
  }
  OK(close(descriptor));
  OK(cuMemUnmap(original, granules.size));
}

// The middle of a range is unmapped in one call while work on both ends is pending, and is later mapped again.
static void range_partly_unmapped() {
  start_loaded();
  const CUstream stream = new_stream();
  const Granules granules;
  const CUdeviceptr start = granules.reserve(4), middle = start + granules.size, last = start + 3 * granules.size;
  for (int i = 0; i < 4; ++i) granules.map_and_release(start + i * granules.size, granules.create());
  OK(cuMemsetD32Async(start, 1, 4 * granules.size / sizeof(int), stream));
  OK(cuStreamSynchronize(stream));
  delay(stream);
  OK(cuMemsetD32Async(last, 10, granules.size / sizeof(int), stream));
  add_from<<<1, 1, 0, stream>>>((int*)start, (int*)last);
  OK(cuMemUnmap(middle, 2 * granules.size));
  for (int i = 0; i < 2; ++i) granules.map_and_release(middle + i * granules.size, granules.create());
  OK(cuMemcpyDtoDAsync(middle, start, sizeof(int), stream));
  EXPECT(value_at(middle), 11);
  OK(cuMemUnmap(start, 4 * granules.size));
  OK(cuMemAddressFree(start, 4 * granules.size));
}

// Destroying a device's current pool makes the default pool current again.
static void current_pool_destroyed() {
  start_primary();
  const CUstream stream = new_stream();
  const CUmemPoolProps properties = pool_properties();
  CUmemoryPool own, current, standard;
  CUdeviceptr before, after;
  OK(cuMemPoolCreate(&own, &properties));
  OK(cuDeviceSetMemPool(0, own));
  OK(cuMemAllocAsync(&before, kPage, stream));
  OK(cuMemFreeAsync(before, stream));
  OK(cuMemPoolDestroy(own));
  OK(cuMemAllocAsync(&after, kPage, stream));
  OK(cuMemsetD32Async(after, 4, 1, stream));
  EXPECT(value_at(after), 4);
  OK(cuDeviceGetMemPool(&current, 0));
  OK(cuDeviceGetDefaultMemPool(&standard, 0));
  TRUE(current == standard);
  OK(cuMemFree(after));
  OK(cuMemPoolTrimTo(current, 0));
}

// Of `buffers`, the first that ends where the next begins. Failing that, the first.
static size_t first_with_neighbour(const std::vector<CUdeviceptr>& buffers) {
  for (size_t i = 0; i + 1 < buffers.size(); ++i) {
    if (buffers[i] + kPage == buffers[i + 1]) return i;
  }
  puts("note: no two buffers are neighbours");
  return 0;
}

// A kernel's end pointer is also the start of the next buffer, which another stream frees while the kernel is pending.
static void end_pointer_beside_free() {
  start_loaded();
  const CUdeviceptr counter = new_counter();
  const CUstream stream = new_stream(), other = new_stream();
  std::vector<CUdeviceptr> buffers(8);
  for (CUdeviceptr& buffer : buffers) OK(cuMemAllocAsync(&buffer, kPage, stream));
  const size_t index = first_with_neighbour(buffers);
  OK(cuMemsetD32Async(buffers[index], 1, kPage / sizeof(int), stream));
  OK(cuStreamSynchronize(stream));
  delay(stream);
  add_range<<<1, 1, 0, stream>>>((int*)counter, (int*)buffers[index], (int*)(buffers[index] + kPage));
  OK(cuMemFreeAsync(buffers[index + 1], other));
  EXPECT(value_at(counter), kPage / sizeof(int));
}

// The same pointer in a graph, which is launched after the next buffer was freed.
static void end_pointer_in_graph() {
  start_loaded();
  const CUdeviceptr counter = new_counter();
  const CUstream stream = new_stream();
  std::vector<CUdeviceptr> buffers(8);
  for (CUdeviceptr& buffer : buffers) buffer = new_buffer(kPage, 1);
  const size_t index = first_with_neighbour(buffers);
  const CUgraphExec executable = instantiate(capture(stream, [&] {
    add_range<<<1, 1, 0, stream>>>((int*)counter, (int*)buffers[index], (int*)(buffers[index] + kPage));
  }));
  OK(cuMemFree(buffers[index + 1]));
  run(executable, stream);
  EXPECT(value_at(counter), kPage / sizeof(int));
}

// ---- The driver's log

// Launches each of many kernels for the first time. It avoids the runtime, whose own probes would be logged.
static void launch_new_kernels(CUdeviceptr counter, int count) {
  CUmodule module;
  const int before = value_at(counter);
  OK(cuModuleLoadData(&module, many_adds(count).c_str()));
  for (int i = 0; i < count; ++i) {
    CUfunction function;
    OK(cuModuleGetFunction(&function, module, ("add" + std::to_string(i)).c_str()));
    OK(launch_add(function, counter, 1));
  }
  EXPECT(value_at(counter), before + count);
}

static int count_errors(std::istream&& log) {
  int errors = 0;
  for (std::string line; std::getline(log, line);) {
    printf("note: the log has: %s\n", line.c_str());
    errors += line.find("[E]") != std::string::npos;
  }
  return errors;
}

static int errors_dumped_to_memory(CUlogIterator* from) {
  std::vector<char> text(25600);
  size_t size = text.size();
  OK(cuLogsDumpToMemory(from, text.data(), &size, 0));
  return count_errors(std::istringstream(std::string(text.data(), size)));
}

static int errors_dumped_to_file(CUlogIterator* from) {
  char path[] = "/tmp/cuda-log-XXXXXX";
  OK(close(mkstemp(path)));
  OK(cuLogsDumpToFile(from, path, 0));
  const int errors = count_errors(std::ifstream(path));
  OK(unlink(path));
  return errors;
}

// The log holds the program's one error and no other. The first launches of 400 kernels neither add to it nor push
// that error out.
static void check_log(int (*errors_dumped)(CUlogIterator*)) {
  start_primary();
  const CUdeviceptr counter = new_counter();
  launch_new_kernels(counter, 8);
  CUlogIterator start;
  OK(cuLogsCurrent(&start, 0));
  CUmodule module;
  REFUSED(launch_add(load_add(&module), counter, 1, nullptr, 1 << 20));
  const int own = errors_dumped(&start);
  TRUE(own > 0);
  launch_new_kernels(counter, 400);
  EXPECT(errors_dumped(&start), 0);
  EXPECT(errors_dumped(nullptr), own);
}

static void log_dumped_to_memory() { check_log(errors_dumped_to_memory); }
static void log_dumped_to_file() { check_log(errors_dumped_to_file); }

// ---- Handled errors

// The program learns what it needs from calls that fail, and the last of its calls is one of them.
static void probes_refused() {
  start_primary();
  const CUdeviceptr counter = new_counter();
  int devices;
  CUdevice device;
  OK(cuDeviceGetCount(&devices));
  REFUSED(cuDeviceGet(&device, devices));

  CUmodule module;
  CUfunction function;
  CUdeviceptr global;
  REFUSED(cuModuleLoad(&module, "/nonexistent/cached.cubin"));
  REFUSED(cuModuleLoadData(&module, ".version 99.9\n.target sm_75\n.address_size 64\n"));
  OK(cuModuleLoadData(&module, kPtx));
  EXPECT(cuModuleGetGlobal(&global, nullptr, module, "settings"), CUDA_ERROR_NOT_FOUND);
  EXPECT(cuModuleGetFunction(&function, module, "add_tuned"), CUDA_ERROR_NOT_FOUND);
  OK(cuModuleGetFunction(&function, module, "add"));
  REFUSED(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 1 << 20));
  OK(launch_add(function, counter, 1));

  const CUevent untimed = new_event();
  float milliseconds;
  OK(cuEventRecord(untimed, nullptr));
  OK(cuEventSynchronize(untimed));
  EXPECT(cuEventElapsedTime(&milliseconds, untimed, untimed), CUDA_ERROR_INVALID_HANDLE);
  OK(cuEventDestroy(untimed));

  void* host = aligned_alloc(64 * 1024, 64 * 1024);
  OK(cuMemHostRegister(host, 64 * 1024, 0));
  REFUSED(cuMemHostRegister(host, 64 * 1024, 0));
  OK(cuMemHostUnregister(host));
  EXPECT(value_at(counter), 1);
  REFUSED(cuMemGetAddressRange(&global, nullptr, (CUdeviceptr)host));
}

// Whether memory is still allocated is asked of the driver, which is free to refuse.
static void freed_pointer_queried() {
  start_primary();
  const CUdeviceptr buffer = new_buffer(4 * kMiB, 1);
  CUmemorytype type;
  OK(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, buffer));
  EXPECT(type, CU_MEMORYTYPE_DEVICE);
  OK(cuMemFree(buffer));
  REFUSED(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, buffer));
  EXPECT(value_at(new_counter()), 0);
}

__global__ void add_range_in_tile(int* total, const int* begin, int count) {
  extern __shared__ int tile[];
  for (int i = 0; i < count; ++i) tile[i] = begin[i];
  for (int i = 0; i < count; ++i) atomicAdd(total, tile[i]);
}

// The fast kernel needs more shared memory than the GPU has. The error is checked, and another kernel does the work.
static void launch_falls_back_to_other_kernel() {
  constexpr size_t kSize = 512 * 1024;
  constexpr int kItems = kSize / sizeof(int);
  start_loaded();
  const CUdeviceptr counter = new_counter();
  const int* items = (int*)new_buffer(kSize, 1);
  add_range_in_tile<<<1, 1, kSize>>>((int*)counter, items, kItems);
  REFUSED(cudaGetLastError());
  add_range<<<1, 1>>>((int*)counter, items, items + kItems);
  OK(cudaGetLastError());
  EXPECT(value_at(counter), kItems);
}

// The pool's limit stands for a small GPU.
static void allocation_halved_until_it_fits() {
  start_primary();
  const CUstream stream = new_stream();
  CUmemPoolProps properties = pool_properties();
  properties.maxSize = 256 * kMiB;
  CUmemoryPool pool;
  CUdeviceptr workspace;
  CUresult result;
  size_t size = 4096 * kMiB;
  OK(cuMemPoolCreate(&pool, &properties));
  while ((result = cuMemAllocFromPoolAsync(&workspace, size, pool, stream)) != CUDA_SUCCESS) {
    EXPECT(result, CUDA_ERROR_OUT_OF_MEMORY);
    size /= 2;
  }
  TRUE(size <= properties.maxSize);
  OK(cuMemsetD32Async(workspace, 6, size / sizeof(int), stream));
  EXPECT(value_at(workspace), 6);
}

// No batch size fits on the GPU, so the work is done in pinned host memory, and no device allocation follows.
static void allocation_falls_back_to_host() {
  start_loaded();
  size_t free_bytes, total;
  OK(cuMemGetInfo(&free_bytes, &total));
  for (size_t size = 8 * total; size > total; size /= 2) {
    void* batch;
    EXPECT(cudaMalloc(&batch, size), cudaErrorMemoryAllocation);
    EXPECT(cudaGetLastError(), cudaErrorMemoryAllocation);
  }
  const MappedFlag result;
  raise_flag<<<1, 1>>>((int*)result.device);
  OK(cudaDeviceSynchronize());
  EXPECT(*result.host, 1);
}

// ---- Order between streams

// One stream fills a buffer after a delay. Another copies it, overwrites it and frees it. A case supplies the order
// between them, without which the copy would be wrong.
struct Handover {
  explicit Handover(unsigned producer_flags = CU_STREAM_NON_BLOCKING,
                    unsigned consumer_flags = CU_STREAM_NON_BLOCKING) {
    OK(cuStreamCreate(&producer, producer_flags));
    OK(cuStreamCreate(&consumer, consumer_flags));
    OK(cuMemAllocAsync(&buffer, kPage, producer));
    OK(cuMemsetD32Async(buffer, 0, kPage / sizeof(int), producer));
    OK(cuCtxSynchronize());
  }
  void produce() const {
    delay(producer);
    OK(cuMemsetD32Async(buffer, 7, kPage / sizeof(int), producer));
    add<<<1, 1, 0, producer>>>((int*)buffer, 1);
  }
  void consume() const {
    OK(cuMemcpyDtoDAsync(copy, buffer, kPage, consumer));
    OK(cuMemsetD32Async(buffer, 0, kPage / sizeof(int), consumer));
    OK(cuMemFreeAsync(buffer, consumer));
    EXPECT(value_at(copy), 8);
  }
  const CUcontext context = start_loaded();
  const CUdeviceptr copy = new_buffer(kPage, 0), device_flag = new_buffer(kPage, 0);
  const MappedFlag flag;
  const CUevent event = new_event();
  CUstream producer, consumer;
  CUdeviceptr buffer;
};

static void order_by_stream_values() {
  const Handover work;
  work.produce();
  OK(cuStreamWriteValue32(work.producer, work.device_flag, 1, 0));
  OK(cuStreamWaitValue32(work.consumer, work.device_flag, 1, CU_STREAM_WAIT_VALUE_GEQ));
  work.consume();
}

static void order_by_batched_values() {
  const Handover work;
  CUstreamBatchMemOpParams writes[2], waits[2];
  memset(writes, 0, sizeof writes);
  memset(waits, 0, sizeof waits);
  for (int i = 0; i < 2; ++i) {
    writes[i].writeValue.operation = CU_STREAM_MEM_OP_WRITE_VALUE_32;
    waits[i].waitValue.operation = CU_STREAM_MEM_OP_WAIT_VALUE_32;
    writes[i].writeValue.address = waits[i].waitValue.address = work.device_flag + i * sizeof(int);
    writes[i].writeValue.value = waits[i].waitValue.value = 5 + i;
    waits[i].waitValue.flags = CU_STREAM_WAIT_VALUE_EQ;
  }
  work.produce();
  OK(cuStreamBatchMemOp(work.producer, 2, writes, 0));
  OK(cuStreamBatchMemOp(work.consumer, 2, waits, 0));
  work.consume();
}

// One kernel raises a flag, and another spins until it sees it.
static void order_by_spinning_kernel() {
  const Handover work;
  work.produce();
  raise_flag<<<1, 1, 0, work.producer>>>((int*)work.device_flag);
  wait_for<<<1, 1, 0, work.consumer>>>((int*)work.device_flag);
  work.consume();
}

// The host watches a flag that a kernel raises, and makes no call that would tell it of the progress.
static void order_by_mapped_flag() {
  const Handover work;
  work.produce();
  raise_flag<<<1, 1, 0, work.producer>>>((int*)work.flag.device);
  poll_until([&] { return *work.flag.host == 1; });
  work.consume();
}

static void hand_over_by_host_flag(const Handover& work, CUdeviceptr address) {
  volatile int* flag = (int*)address;
  *flag = 0;
  work.produce();
  raise_flag<<<1, 1, 0, work.producer>>>(flag);
  poll_until([&] { return *flag == 1; });
  work.consume();
}

static void order_by_flag_in_host_pool() {
  const Handover work;
  CUmemPoolProps properties = {};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_HOST_NUMA, 0};
  const CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemoryPool pool;
  CUdeviceptr flag;
  OK(cuMemPoolCreate(&pool, &properties));
  OK(cuMemPoolSetAccess(pool, &access, 1));
  OK(cuMemAllocFromPoolAsync(&flag, sizeof(int), pool, work.producer));
  OK(cuCtxSynchronize());
  hand_over_by_host_flag(work, flag);
}

static void order_by_flag_in_host_granule() {
  const Handover work;
  Granules granules;
  granules.properties.location = {CU_MEM_LOCATION_TYPE_HOST_NUMA, 0};
  const CUdeviceptr flag = granules.reserve(1);
  granules.map_and_release(flag, granules.create());
  const CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  OK(cuMemSetAccess(flag, granules.size, &access, 1));
  hand_over_by_host_flag(work, flag);
}

// Another process watches the flag, and answers through a socket.
static void order_by_exported_flag() {
  int ends[2];
  OK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
  CUipcMemHandle handle;
  char done = 0;
  const pid_t watcher = fork();
  close(ends[watcher == 0 ? 0 : 1]);
  if (watcher == 0) {
    start_primary();
    CUdeviceptr flag;
    EXPECT(read(ends[1], &handle, sizeof handle), sizeof handle);
    OK(cuIpcOpenMemHandle(&flag, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    poll_until([&] { return value_at(flag) == 1; });
    OK(cuIpcCloseMemHandle(flag));
    EXPECT(write(ends[1], &done, 1), 1);
    _exit(0);
  }
  const Handover work;
  OK(cuIpcGetMemHandle(&handle, work.device_flag));
  work.produce();
  raise_flag<<<1, 1, 0, work.producer>>>((int*)work.device_flag);
  EXPECT(write(ends[0], &handle, sizeof handle), sizeof handle);
  EXPECT(read(ends[0], &done, 1), 1);
  work.consume();
  EXPECT(waitpid(watcher, nullptr, 0), watcher);
}

// The consumer is queued first, and the kernel that releases it only a second after the producer's memset.
static void order_by_late_flag() {
  const Handover work;
  wait_for<<<1, 1, 0, work.consumer>>>((int*)work.device_flag);
  OK(cuMemcpyDtoDAsync(work.copy, work.buffer, kPage, work.consumer));
  OK(cuMemsetD32Async(work.buffer, 7, kPage / sizeof(int), work.producer));
  sleep(1);
  raise_flag<<<1, 1, 0, work.producer>>>((int*)work.device_flag);
  EXPECT(value_at(work.copy), 7);
}

// The flag is the target of an asynchronous copy.
static void order_by_copied_flag() {
  const Handover work;
  work.produce();
  OK(cuMemcpyDtoHAsync((void*)work.flag.host, work.buffer, sizeof(int), work.producer));
  poll_until([&] { return *work.flag.host == 8; });
  work.consume();
}

// A host function wakes the thread that queues the rest, and is still running while that thread calls CUDA.
static void order_by_host_function() {
  static std::promise<void> produced;
  const Handover work;
  std::future<void> signal = produced.get_future();
  const auto announce = [](void*) {
    produced.set_value();
    usleep(kDelayMs * 1000);
  };
  work.produce();
  OK(cuLaunchHostFunc(work.producer, announce, nullptr));
  signal.wait();
  work.consume();
}

// A host function raises the flag that the other stream waits for.
static void order_by_host_function_and_wait() {
  const Handover work;
  work.produce();
  OK(cuLaunchHostFunc(work.producer, [](void* flag) { *(volatile int*)flag = 1; }, (void*)work.flag.host));
  OK(cuStreamWaitValue32(work.consumer, work.flag.device, 1, CU_STREAM_WAIT_VALUE_EQ));
  work.consume();
}

// Each thread uses its own default stream. The worker waits for its stream, and the first thread for the worker.
static void order_by_thread_join() {
  Handover work;
  work.producer = work.consumer = CU_STREAM_PER_THREAD;
  std::thread([&] {
    OK(cuCtxSetCurrent(work.context));
    work.produce();
    OK(cuStreamSynchronize(work.producer));
  }).join();
  work.consume();
}

// Anything in the legacy stream, even an event that nobody waits for, stands between two blocking streams.
static void order_by_legacy_stream() {
  const Handover work(CU_STREAM_DEFAULT, CU_STREAM_DEFAULT);
  work.produce();
  OK(cuEventRecord(work.event, CU_STREAM_LEGACY));
  work.consume();
}

// A blocking copy of other memory waits for the legacy stream, and so for every blocking stream.
static void order_by_blocking_copy() {
  const Handover work(CU_STREAM_DEFAULT);
  int unrelated;
  work.produce();
  OK(cuMemcpyDtoH(&unrelated, work.device_flag, sizeof unrelated));
  work.consume();
}

static void order_by_stream_query() {
  const Handover work;
  work.produce();
  poll_until([&] { return is_done(cuStreamQuery(work.producer)); });
  work.consume();
}

// Another thread does the polling.
static void order_by_event_query() {
  const Handover work;
  work.produce();
  OK(cuEventRecord(work.event, work.producer));
  std::thread([&] {
    OK(cuCtxSetCurrent(work.context));
    poll_until([&] { return is_done(cuEventQuery(work.event)); });
  }).join();
  work.consume();
}

static void order_by_context_record() {
  const Handover work;
  work.produce();
  OK(cuCtxRecordEvent(work.context, work.event));
  OK(cuStreamWaitEvent(work.consumer, work.event, 0));
  work.consume();
}

static void order_by_context_wait() {
  const Handover work;
  work.produce();
  OK(cuEventRecord(work.event, work.producer));
  OK(cuCtxWaitEvent(work.context, work.event));
  work.consume();
}

// The order passes through a third stream, with one event for both steps. Both are destroyed before they complete.
static void order_through_destroyed_stream() {
  const Handover work;
  const CUstream relay = new_stream();
  work.produce();
  OK(cuEventRecord(work.event, work.producer));
  OK(cuStreamWaitEvent(relay, work.event, 0));
  OK(cuEventRecord(work.event, relay));
  OK(cuStreamWaitEvent(work.consumer, work.event, 0));
  OK(cuEventDestroy(work.event));
  OK(cuStreamDestroy(relay));
  work.consume();
}

// The event is recorded by a node of a graph, and by no call.
static void order_by_event_node() {
  const Handover work;
  const CUgraphExec executable = instantiate(capture(work.producer, [&] {
    work.produce();
    OK(cuEventRecordWithFlags(work.event, work.producer, CU_EVENT_RECORD_EXTERNAL));
  }));
  OK(cuGraphLaunch(executable, work.producer));
  OK(cuStreamWaitEvent(work.consumer, work.event, 0));
  work.consume();
}

// A pool may give one stream the memory that another has yet to free, and then supplies the order itself.
static void order_by_pool_reuse() {
  constexpr size_t kSize = 32 * kMiB;
  start_loaded();
  const CUdeviceptr counter = new_counter();
  const CUstream streams[] = {new_stream(), new_stream()};
  CUmemPoolProps properties = pool_properties();
  CUmemoryPool pool;
  OK(cuMemPoolCreate(&pool, &properties));
  CUdeviceptr previous = 0;
  int reused = 0;
  for (int round = 1; round <= 4; ++round) {
    const CUstream stream = streams[round % 2];
    CUdeviceptr buffer;
    OK(cuMemAllocFromPoolAsync(&buffer, kSize, pool, stream));
    OK(cuMemsetD32Async(buffer, round, kSize / sizeof(int), stream));
    add_from<<<1, 1, 0, stream>>>((int*)counter, (int*)buffer);
    OK(cuMemFreeAsync(buffer, stream));
    usleep(kDelayMs * 1000);  // the pool notices by itself that the free has completed
    reused += buffer == previous;
    previous = buffer;
  }
  printf("note: %d allocations had the address that the other stream freed\n", reused);
  EXPECT(value_at(counter), 10);
}

// ---- Streams that need no order

static void streams_share_input() {
  start_loaded();
  const CUdeviceptr input = new_buffer(kPage, 3), counter = new_counter();
  const CUdeviceptr copies[] = {new_buffer(kPage, 0), new_buffer(kPage, 0)};
  const CUstream streams[] = {new_stream(), new_stream()};
  for (int i = 0; i < 2; ++i) {
    delay(streams[i]);
    OK(cuMemcpyDtoDAsync(copies[i], input, kPage, streams[i]));
    add_from<<<1, 1, 0, streams[i]>>>((int*)counter, (int*)input);
  }
  EXPECT(value_at(copies[0]) + value_at(copies[1]) + value_at(counter), 12);
}

// Three streams write one image: the left half, and the even and the odd rows of the right half. The spans overlap,
// and no byte is written twice.
static void streams_write_interleaved_rectangles() {
  constexpr size_t kPitch = 1024, kHalf = kPitch / 2, kRows = 16;
  start_loaded();
  const CUdeviceptr image = new_buffer(kRows * kPitch, 0), threes = new_buffer(kRows * kHalf, 3);
  const CUstream left = new_stream(), even = new_stream(), odd = new_stream();
  for (const CUstream stream : {left, even, odd}) delay(stream);
  OK(cuMemsetD2D32Async(image, kPitch, 1, kHalf / sizeof(int), kRows, left));
  OK(cuMemsetD2D32Async(image + kHalf, 2 * kPitch, 2, kHalf / sizeof(int), kRows / 2, even));
  CUDA_MEMCPY2D copy = {};
  copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  copy.srcDevice = threes;
  copy.srcPitch = copy.WidthInBytes = kHalf;
  copy.dstDevice = image;
  copy.dstXInBytes = kPitch + kHalf;
  copy.dstPitch = 2 * kPitch;
  copy.Height = kRows / 2;
  OK(cuMemcpy2DAsync(&copy, odd));
  for (size_t row = 0; row < kRows; ++row) {
    EXPECT(value_at(image + row * kPitch), 1);
    EXPECT(value_at(image + row * kPitch + kHalf), 2 + row % 2);
  }
}

// A kernel is given the start of a buffer and touches only that, while another stream fills the rest.
static void kernel_and_fill_share_buffer() {
  start_loaded();
  const CUdeviceptr buffer = new_buffer(2 * kPage, 0);
  const CUstream compute = new_stream(), transfer = new_stream();
  delay(compute);
  add<<<1, 1, 0, compute>>>((int*)buffer, 1);
  OK(cuMemsetD32Async(buffer + kPage, 2, kPage / sizeof(int), transfer));
  EXPECT(value_at(buffer) + value_at(buffer + kPage), 3);
}

// Many programs free plain memory with work pending, since that free waits for the GPU.
static void plain_free_with_work_pending() {
  start_loaded();
  const CUdeviceptr counter = new_counter(), input = new_buffer(4 * kMiB, 9);
  const CUstream stream = new_stream();
  delay(stream);
  add_from<<<1, 1, 0, stream>>>((int*)counter, (int*)input);
  OK(cuMemFree(input));
  EXPECT(value_at(counter), 9);
}

int main(int argc, char** argv) {
  const std::initializer_list<LegalCase> cases = {
      CASE(user_object_shared),
      CASE(child_graph_edited),
      CASE(child_graph_moved),
      CASE(clone_outlives_original),
      CASE(graph_update_refused),
      CASE(memory_passed_between_graphs),
      CASE(graph_frees_on_launch),
      CASE(node_updated_after_free),
      CASE(graph_updated_after_free),
      CASE(node_disabled_after_free),
      CASE(graph_memory_remapped),
      CASE(capture_falls_back_to_eager),
      CASE(allocation_in_relaxed_thread),
      CASE(capture_probed_and_handed_over),
      CASE(context_attached),
      CASE(module_outlives_link),
      CASE(library_kernels_listed),
      CASE(cooperative_grid_shrunk),
      CASE(programmatic_dependent_launch),
      CASE(launches_behind_stream_wait),
      CASE(mipmap_levels),
      CASE(texture_and_surface_of_one_array),
      CASE(pool_imported),
      CASE(shareable_handle_imported),
      CASE(range_partly_unmapped),
      CASE(current_pool_destroyed),
      CASE(end_pointer_beside_free),
      CASE(end_pointer_in_graph),
      CASE(log_dumped_to_memory),
      CASE(log_dumped_to_file),
      CASE(probes_refused),
      CASE(freed_pointer_queried),
      CASE(launch_falls_back_to_other_kernel),
      CASE(allocation_halved_until_it_fits),
      CASE(allocation_falls_back_to_host),
      CASE(order_by_stream_values),
      CASE(order_by_batched_values),
      CASE(order_by_spinning_kernel),
      CASE(order_by_mapped_flag),
      CASE(order_by_flag_in_host_pool),
      CASE(order_by_flag_in_host_granule),
      CASE(order_by_exported_flag),
      CASE(order_by_late_flag),
      CASE(order_by_copied_flag),
      CASE(order_by_host_function),
      CASE(order_by_host_function_and_wait),
      CASE(order_by_thread_join),
      CASE(order_by_legacy_stream),
      CASE(order_by_blocking_copy),
      CASE(order_by_stream_query),
      CASE(order_by_event_query),
      CASE(order_by_context_record),
      CASE(order_by_context_wait),
      CASE(order_through_destroyed_stream),
      CASE(order_by_event_node),
      CASE(order_by_pool_reuse),
      CASE(streams_share_input),
      CASE(streams_write_interleaved_rectangles),
      CASE(kernel_and_fill_share_buffer),
      CASE(plain_free_with_work_pending),
  };
  return list_or_run(argc, argv, cases);
}
