// The same kinds of mistake as in faults.cu, through other calls. It is built and run in the same way.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime.h>
#include <cufft.h>
#include <curand.h>
#include <cusolverDn.h>
#include <cusparse.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <utility>
#include <vector>

static bool fixed;
constexpr size_t kBytes = 1 << 20;

__global__ void scale(float* out, float by, int count) {
  if (threadIdx.x < count) out[threadIdx.x] *= by;
}
__global__ void spin(long long ticks) {
  for (const long long start = clock64(); clock64() - start < ticks;) {
  }
}
__device__ float table[1024];
__constant__ float weights[4096];

template <typename T = float>
static T* on_device(size_t bytes = kBytes) {
  T* pointer = nullptr;
  cudaMalloc(&pointer, bytes);
  return pointer;
}

// `bytes` of host memory with nothing behind it.
static char* fenced(size_t bytes) {
  char* start = static_cast<char*>(mmap(nullptr, 64 * kBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(start, bytes, PROT_READ | PROT_WRITE);
  return start;
}

static cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  cudaStreamCreate(&stream);
  return stream;
}

static cudaEvent_t new_event() {
  cudaEvent_t event = nullptr;
  cudaEventCreate(&event);
  return event;
}

static void wait_on_destroyed_event() {
  cudaEvent_t ready = new_event();
  if (!fixed) cudaEventDestroy(ready);
  cudaStreamWaitEvent(new_stream(), ready);  // AT wait_on_destroyed_event
}

static void config_holds_destroyed_stream() {
  cudaLaunchConfig_t config{1, 32, 0, new_stream()};
  if (!fixed) cudaStreamDestroy(config.stream);
  cudaLaunchKernelEx(&config, scale, on_device(), 2.0F, 32);  // AT config_holds_destroyed_stream
  cudaDeviceSynchronize();
}

// A call that has been made before takes the layer's short way.
static void stream_destroyed_between_launches() {
  cudaStream_t stream = new_stream();
  float* values = on_device();
  for (int step = 0; step < 10; ++step) {
    if (step == 9 && !fixed) cudaStreamDestroy(stream);
    scale<<<1, 32, 0, stream>>>(values, 2, 32);  // AT stream_destroyed_between_launches
  }
  cudaDeviceSynchronize();
}

static void attribute_holds_destroyed_event() {
  cudaEvent_t started;
  cudaEventCreateWithFlags(&started, cudaEventDisableTiming);
  cudaLaunchAttribute attribute{cudaLaunchAttributeLaunchCompletionEvent};
  attribute.val.launchCompletionEvent = {started, 0};
  const cudaLaunchConfig_t config{1, 32, 0, new_stream(), &attribute, 1};
  float* values = on_device();
  for (int step = 0; step < 10; ++step) {
    if (step == 9 && !fixed) cudaEventDestroy(started);
    cudaLaunchKernelEx(&config, scale, values, 2.0F, 32);  // AT attribute_holds_destroyed_event
  }
  cudaDeviceSynchronize();
}

static void product_on_destroyed_stream() {
  cublasLtHandle_t lt;
  cublasLtMatmulDesc_t kind;
  cublasLtMatrixLayout_t shape;
  cublasLtCreate(&lt);
  cublasLtMatmulDescCreate(&kind, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  cublasLtMatrixLayoutCreate(&shape, CUDA_R_32F, 64, 64, 64);
  const float one = 1;
  float* a = on_device();
  float* c = on_device();
  cudaStream_t stream = new_stream();
  cublasStatus_t status{};
  for (int step = 0; step < 3; ++step) {
    if (step == 2 && !fixed) cudaStreamDestroy(stream);
    status = cublasLtMatmul(lt, kind, &one, a, shape, a, shape, &one, c, shape, c, shape, nullptr, nullptr, 0, stream);  // AT product_on_destroyed_stream
  }
  if (fixed && status != CUBLAS_STATUS_SUCCESS) abort();
  cudaDeviceSynchronize();
}

static void pool_after_destroy() {
  cudaMemPoolProps properties{.allocType = cudaMemAllocationTypePinned};
  properties.location.type = cudaMemLocationTypeDevice;
  cudaMemPool_t pool;
  cudaMemPoolCreate(&pool, &properties);
  if (!fixed) cudaMemPoolDestroy(pool);
  void* block;
  cudaMallocFromPoolAsync(&block, 256, pool, nullptr);  // AT pool_after_destroy
}

static void array_after_free() {
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  static float rows[64][64];
  cudaArray_t array;
  cudaMallocArray(&array, &format, 64, 64);
  if (!fixed) cudaFreeArray(array);
  cudaMemcpy2DToArray(array, 0, 0, rows, 256, 256, 64, cudaMemcpyHostToDevice);  // AT array_after_free
}

static void node_of_destroyed_graph() {
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphNodeType type;
  cudaGraphCreate(&graph, 0);
  cudaGraphAddEmptyNode(&node, graph, nullptr, 0);
  if (!fixed) cudaGraphDestroy(graph);
  cudaGraphNodeGetType(node, &type);  // AT node_of_destroyed_graph
}

static void curand_after_destroy() {
  curandGenerator_t generator;
  curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT);
  if (!fixed) curandDestroyGenerator(generator);
  curandGenerateNormal(generator, on_device(), 64, 0.0F, 1.0F);  // AT curand_after_destroy
}

static void cufft_plan_after_destroy() {
  cufftHandle plan;
  cufftPlan1d(&plan, 256, CUFFT_C2C, 1);
  if (!fixed) cufftDestroy(plan);
  cufftComplex* data = on_device<cufftComplex>();
  cufftExecC2C(plan, data, data, CUFFT_FORWARD);  // AT cufft_plan_after_destroy
}

static void cusparse_after_destroy() {
  cusparseHandle_t sparse;
  cusparseCreate(&sparse);
  if (!fixed) cusparseDestroy(sparse);
  cusparseSetStream(sparse, new_stream());  // AT cusparse_after_destroy
}

static void cusolver_after_reset() {
  cusolverDnHandle_t solver;
  cusolverDnCreate(&solver);
  if (!fixed) cudaDeviceReset();
  int size;
  cusolverDnSgetrf_bufferSize(solver, 8, 8, on_device(), 8, &size);  // AT cusolver_after_reset
}

static void device_memory_freed_twice() {
  float* buffer = on_device();
  if (!fixed) cudaFree(buffer);
  cudaFree(buffer);  // AT device_memory_freed_twice
}

static void event_passed_as_stream() {
  void* handle = fixed ? static_cast<void*>(new_stream()) : new_event();
  cudaMemsetAsync(on_device(), 0, 64, static_cast<cudaStream_t>(handle));  // AT event_passed_as_stream
}

static void null_event() {
  on_device();
  cudaEvent_t event = fixed ? new_event() : nullptr;
  cudaEventRecord(event);  // AT null_event
}

static void graph_never_instantiated() {
  cudaGraph_t graph;
  cudaGraphExec_t exec;
  memset(&exec, 0x3c, sizeof exec);
  cudaGraphCreate(&graph, 0);
  if (fixed) cudaGraphInstantiate(&exec, graph, 0);
  cudaGraphLaunch(exec, nullptr);  // AT graph_never_instantiated
}

static void elapsed_across_contexts() {
  cudaEvent_t start = new_event();
  cudaEventRecord(start);
  CUcontext other;
  if (!fixed) cuCtxCreate(&other, nullptr, 0, 0);
  cudaEvent_t stop = new_event();
  cudaEventRecord(stop);
  cudaEventSynchronize(start);
  cudaEventSynchronize(stop);
  float time;
  cudaEventElapsedTime(&time, start, stop);  // AT elapsed_across_contexts
}

static void host_writes_pitched_memory() {
  float* rows;
  size_t pitch;
  cudaMallocPitch(&rows, &pitch, 1000, 64);
  if (fixed) return static_cast<void>(cudaMemset2D(rows, pitch, 0, 1000, 64));
  static_cast<volatile float*>(rows)[pitch] = 1;  // AT host_writes_pitched_memory
}

static void host_reads_pooled_memory() {
  static float copy[8];
  float* pooled;
  cudaMallocAsync(&pooled, 4096, nullptr);
  cudaMemcpy(copy, pooled, sizeof copy, cudaMemcpyDeviceToHost);
  printf("%f\n", (fixed ? copy : pooled)[1]);  // AT host_reads_pooled_memory
}

static void host_reads_symbol_address() {
  static float copy[8];
  float* address;
  cudaGetSymbolAddress(reinterpret_cast<void**>(&address), table);
  cudaMemcpyFromSymbol(copy, table, sizeof copy);
  printf("%f\n", (fixed ? copy : address)[2]);  // AT host_reads_symbol_address
}

static void axpy_factor_on_device() {
  cublasHandle_t blas;
  cublasCreate(&blas);
  const float factor = 2;
  float* x = on_device();
  cublasSaxpy(blas, 32, fixed ? &factor : x + 64, x, 1, x + 32, 1);  // AT axpy_factor_on_device
}

static void copy_2d_with_wrong_pitch() {
  cudaMemcpy2D(on_device(), 1024, fenced(64 * 1024), fixed ? 1024 : 4096, 1024, 64, cudaMemcpyHostToDevice);  // AT copy_2d_with_wrong_pitch
}

static void copy_3d_too_deep() {
  cudaMemcpy3DParms copy{};
  copy.srcPtr = make_cudaPitchedPtr(on_device(), 256, 256, 16);
  copy.dstPtr = make_cudaPitchedPtr(fenced(256 * 16 * 4), 256, 256, 16);
  copy.extent = make_cudaExtent(256, 16, fixed ? 4 : 64);
  copy.kind = cudaMemcpyDeviceToHost;
  cudaMemcpy3D(&copy);  // AT copy_3d_too_deep
}

static void symbol_copy_from_short_buffer() {
  cudaMemcpyToSymbol(weights, fenced(4096), fixed ? 4096 : sizeof weights);  // AT symbol_copy_from_short_buffer
}

static void async_copy_from_deleted_vector() {
  float* to = on_device(64 * kBytes);
  auto* values = new std::vector<float>(16 * kBytes);
  const float* from = values->data();
  if (!fixed) delete values;
  cudaMemcpyAsync(to, from, 64 * kBytes, cudaMemcpyHostToDevice);  // AT async_copy_from_deleted_vector
}

static void copy_overruns_vector_on_thread() {
  std::thread([] {
    std::vector<float> values(100);
    cudaMemcpy(values.data(), on_device(), (fixed ? 100 : 120) * sizeof(float), cudaMemcpyDefault);  // AT copy_overruns_vector_on_thread
    _exit(0);
  }).join();
}

static void pinned_memory_after_reset() {
  int* pinned;
  cudaHostAlloc(&pinned, 8 * kBytes, cudaHostAllocDefault);
  if (!fixed) cudaDeviceReset();
  static_cast<volatile int*>(pinned)[7] = 1;  // AT pinned_memory_after_reset
}

static void cooperative_argument_by_value() {
  float* data = on_device();
  float by = 2;
  int count = 32;
  void* arguments[] = {&data, &by, fixed ? &count : reinterpret_cast<void*>(32)};
  cudaLaunchCooperativeKernel(scale, 1, 32, arguments);  // AT cooperative_argument_by_value
  cudaDeviceSynchronize();
}

static void kernel_node_argument_by_value() {
  float* data = on_device();
  float by = 2;
  int count = 32;
  void* arguments[] = {fixed ? static_cast<void*>(&data) : data, &by, &count};
  const cudaKernelNodeParams parameters{reinterpret_cast<void*>(scale), 1, 32, 0, arguments};
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphCreate(&graph, 0);
  cudaGraphAddKernelNode(&node, graph, nullptr, 0, &parameters);  // AT kernel_node_argument_by_value
}

static void second_kernel_writes_to_null() {
  cudaStream_t stream = new_stream();
  cudaEvent_t done = new_event();
  float* data = on_device();
  scale<<<1, 32, 0, stream>>>(data, 2, 32);
  cudaEventRecord(done, stream);
  cudaEventSynchronize(done);
  scale<<<1, 32, 0, stream>>>(fixed ? data : nullptr, 2, 32);  // AT second_kernel_writes_to_null
  cudaStreamSynchronize(stream);
}

static void stream_destroyed_during_wait() {
  cudaStream_t stream = new_stream();
  spin<<<1, 1, 0, stream>>>(1'000'000'000);
  std::thread waiter(cudaStreamSynchronize, stream);
  if (fixed) waiter.join();
  usleep(100'000);
  cudaStreamDestroy(stream);  // AT stream_destroyed_during_wait
  if (!fixed) waiter.join();
}

static void copy_in_forked_child() {
  float* data = on_device();
  static float copy[8];
  if (fixed) cudaMemcpy(copy, data, sizeof copy, cudaMemcpyDeviceToHost);
  if (fork() == 0) {
    if (!fixed) cudaMemcpy(copy, data, sizeof copy, cudaMemcpyDeviceToHost);  // AT copy_in_forked_child
    _exit(0);
  }
  wait(nullptr);
}

static float* freed_at_exit;
static void free_at_exit() {
  if (freed_at_exit != nullptr) cudaFree(freed_at_exit);  // AT atexit_handler_frees
  freed_at_exit = nullptr;
}

static void atexit_handler_frees() {
  freed_at_exit = on_device();
  atexit(free_at_exit);
  if (fixed) free_at_exit();
}

struct Scratch {
  cudaStream_t stream = new_stream();
  void release() {
    if (stream != nullptr) cudaStreamDestroy(stream);  // AT thread_local_after_reset
    stream = nullptr;
  }
  ~Scratch() { release(); }
};

static void thread_local_after_reset() {
  thread_local Scratch scratch;
  if (fixed) scratch.release();
  cudaDeviceReset();
}

// Correct, but near the rules' edges: both twins of the case that calls it must stay silent here.
static void legal_patterns() {
  for (int round = 0; round < 2; ++round) {
    cublasHandle_t blas;
    cublasCreate(&blas);
    cudaStream_t stream = new_stream();
    const float two = 2;
    cublasSetStream(blas, stream);
    cublasSscal(blas, 32, &two, on_device(), 1);
    cudaStreamSynchronize(stream);
    cudaStreamDestroy(stream);
    if (round == 1) cublasSetStream(blas, nullptr);
    cublasDestroy(blas);
    for (int i = 0; i < 600; ++i) {
      cudaGraph_t graph;
      cudaGraphExec_t exec;
      cudaGraphNode_t node;
      cudaGraphNodeType type;
      size_t count = 1;
      stream = new_stream();
      cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
      spin<<<1, 1, 0, stream>>>(1);
      cudaEventDestroy(new_event());
      if (cudaStreamEndCapture(stream, &graph) != cudaSuccess) abort();
      cudaGraphGetNodes(graph, &node, &count);
      cudaGraphNodeGetType(node, &type);
      cudaGraphAddEmptyNode(&node, graph, nullptr, 0);
      cudaGraphInstantiate(&exec, graph, 0);
      cudaGraphDestroy(graph);
      cudaGraphLaunch(exec, stream);
      cudaGraphExecDestroy(exec);
      cudaStreamDestroy(stream);
    }
    if (cudaDeviceSynchronize() != cudaSuccess) abort();
    cudaDeviceReset();
  }
}

static void stale_stream_after_legal_patterns() {
  legal_patterns();
  cudaStream_t stream = new_stream();
  if (!fixed) cudaStreamDestroy(stream);
  cudaStreamQuery(stream);  // AT stale_stream_after_legal_patterns
}

// It is destroyed after the runtime, which starts later.
static struct Cache {
  ~Cache() {
    if (block != nullptr) cudaFree(block);  // AT global_destructor_frees
  }
  float* block = nullptr;
} cache;

static void global_destructor_frees() {
  cache.block = on_device();
  if (fixed) cudaFree(std::exchange(cache.block, nullptr));
}

#define CASE(name, cause) {#name, cause, name}
static const struct {
  const char* name;
  const char* cause;
  void (*run)();
} kCases[] = {
    CASE(wait_on_destroyed_event, "stale-handle"),
    CASE(config_holds_destroyed_stream, "stale-handle"),
    CASE(stream_destroyed_between_launches, "stale-handle"),
    CASE(attribute_holds_destroyed_event, "stale-handle"),
    CASE(product_on_destroyed_stream, "stale-handle"),
    CASE(pool_after_destroy, "stale-handle"),
    CASE(array_after_free, "stale-handle"),
    CASE(node_of_destroyed_graph, "stale-handle"),
    CASE(curand_after_destroy, "stale-handle"),
    CASE(cufft_plan_after_destroy, "stale-handle"),
    CASE(cusparse_after_destroy, "stale-handle"),
    CASE(cusolver_after_reset, "stale-handle"),
    CASE(device_memory_freed_twice, "stale-handle"),
    CASE(stale_stream_after_legal_patterns, "stale-handle"),
    CASE(event_passed_as_stream, "invalid-handle"),
    CASE(null_event, "invalid-handle"),
    CASE(graph_never_instantiated, "invalid-handle"),
    CASE(elapsed_across_contexts, "wrong-context"),
    CASE(host_writes_pitched_memory, "device-pointer-on-host"),
    CASE(host_reads_pooled_memory, "device-pointer-on-host"),
    CASE(host_reads_symbol_address, "device-pointer-on-host"),
    CASE(axpy_factor_on_device, "device-pointer-on-host"),
    CASE(copy_2d_with_wrong_pitch, "bad-host-pointer"),
    CASE(copy_3d_too_deep, "bad-host-pointer"),
    CASE(symbol_copy_from_short_buffer, "bad-host-pointer"),
    CASE(async_copy_from_deleted_vector, "bad-host-pointer"),
    CASE(copy_overruns_vector_on_thread, "bad-host-pointer"),
    CASE(pinned_memory_after_reset, "bad-host-pointer"),
    CASE(cooperative_argument_by_value, "bad-launch-args"),
    CASE(kernel_node_argument_by_value, "bad-launch-args"),
    CASE(second_kernel_writes_to_null, "device-fault"),
    CASE(stream_destroyed_during_wait, "data-race"),
    CASE(copy_in_forked_child, "fork-after-init"),
    CASE(atexit_handler_frees, "exit-order"),
    CASE(global_destructor_frees, "exit-order"),
    CASE(thread_local_after_reset, "exit-order"),
};

int main(int argc, char** argv) {
  fixed = argc > 2;
  for (const auto& known : kCases) {
    if (argc == 1) printf("%s %s\n", known.name, known.cause);
    if (argc > 1 && strcmp(argv[1], known.name) == 0) return known.run(), 0;
  }
  return argc == 1 ? 0 : 2;
}
