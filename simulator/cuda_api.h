// The part of CUDA that the simulator has, declared under the exported names so that no toolkit is needed. A program
// that keeps to the driver's functions also runs on the real driver.
#pragma once

#include <cstddef>
#include <cstdint>

using Context = struct ContextState*;
using Stream = struct StreamState*;
using Event = struct EventState*;
using Module = struct ModuleState*;
using Function = struct FunctionState*;
using Graph = struct GraphState*;
using Node = struct NodeState*;
using GraphExec = struct GraphExecState*;
using Blas = struct BlasState*;
using BlasLt = struct BlasLtState*;
using DevicePointer = uint64_t;

struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  Stream stream;
  void* attributes;
  unsigned attribute_count;
};

struct Copy2d {
  static constexpr unsigned kHost = 1;
  static constexpr unsigned kDevice = 2;
  struct Side {
    size_t x;
    size_t y;
    unsigned type;
    void* host;
    DevicePointer device;
    void* array;
    size_t pitch;
  };

  Side from;
  Side to;
  size_t width;
  size_t height;
};

extern "C" {
int cuInit(unsigned flags);
int cuDriverGetVersion(int* version);
int cuGetProcAddress_v2(const char* name, void** function, int version, uint64_t flags, int* status);
int cuDeviceGetCount(int* count);
int cuDeviceGet(int* device, int ordinal);
int cuDeviceGetName(char* name, int size, int device);
int cuDeviceGetAttribute(int* value, int attribute, int device);
int cuDevicePrimaryCtxRetain(Context* context, int device);
int cuDevicePrimaryCtxRelease_v2(int device);
int cuDevicePrimaryCtxReset_v2(int device);
int cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* active);
int cuCtxCreate_v2(Context* context, unsigned flags, int device);
int cuCtxDestroy_v2(Context context);
int cuCtxSetCurrent(Context context);
int cuCtxGetCurrent(Context* context);
int cuCtxGetDevice(int* device);
int cuCtxSynchronize();

int cuStreamCreate(Stream* stream, unsigned flags);
int cuStreamDestroy_v2(Stream stream);
int cuStreamSynchronize(Stream stream);
int cuStreamSynchronize_ptsz(Stream stream);
int cuStreamWaitEvent(Stream stream, Event event, unsigned flags);
int cuEventCreate(Event* event, unsigned flags);
int cuEventDestroy_v2(Event event);
int cuEventRecord(Event event, Stream stream);
int cuEventSynchronize(Event event);
int cuEventElapsedTime(float* milliseconds, Event start, Event end);

// Every kernel takes a pointer and an unsigned. One whose name starts with "failing" fails an assertion.
int cuModuleLoadData(Module* module, const void* image);
int cuModuleUnload(Module module);
int cuModuleGetFunction(Function* function, Module module, const char* name);
int cuModuleGetTexRef(void** reference, Module module, const char* name);
int cuFuncGetParamInfo(Function function, size_t index, size_t* offset, size_t* size);
int cuLaunchKernel(Function function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, Stream stream, void** arguments,
                   void** extra);
int cuLaunchKernelEx(const LaunchConfig* config, Function function, void** arguments, void** extra);
// The function runs at the next synchronisation.
int cuLaunchHostFunc(Stream stream, void (*function)(void*), void* data);

int cuGraphCreate(Graph* graph, unsigned flags);
int cuGraphDestroy(Graph graph);
int cuGraphAddEmptyNode(Node* node, Graph graph, const Node* dependencies, size_t count);
int cuGraphInstantiateWithFlags(GraphExec* exec, Graph graph, uint64_t flags);
int cuGraphLaunch(GraphExec exec, Stream stream);
int cuGraphExecDestroy(GraphExec exec);

int cuMemAlloc_v2(DevicePointer* pointer, size_t size);
int cuMemAllocManaged(DevicePointer* pointer, size_t size, unsigned flags);
int cuMemAllocHost_v2(void** pointer, size_t size);
int cuMemFree_v2(DevicePointer pointer);
int cuMemFreeHost(void* pointer);
int cuMemcpyHtoD_v2(DevicePointer to, const void* from, size_t size);
int cuMemcpyDtoH_v2(void* to, DevicePointer from, size_t size);
int cuMemcpy2D_v2(const Copy2d* copy);

// Floats, and more words than there are registers. Each returns 0 only if every argument has its position as its value.
int cuTexRefSetMipmapLevelClamp(void* reference, float first, float second);
int cuTensorMapEncodeTiled(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, uint64_t g,
                           uint64_t h, uint64_t i, uint64_t j, uint64_t k, uint64_t l);
// A function of a driver that is newer than culprit.
int cuFutureFunction(int value);

// The simulator's own. The function runs inside this thread's next call.
void simulateInsideNextCall(void (*function)());
// Streams and events that the driver has not destroyed.
int simulatedObjectCount();

int cudaSetDevice(int device);
int cudaDeviceReset();
int cudaMalloc(void** pointer, size_t size);
int cudaFree(void* pointer);
// Stands for a call that loads a module by the runtime's private ways. It sets `*loading`, and lasts until that is 0.
int cudaFuncGetAttributes(volatile int* loading);
int cudaEventCreate(Event* event);
int cudaEventRecord(Event event, Stream stream);

int cublasCreate_v2(Blas* blas);
int cublasDestroy_v2(Blas blas);
int cublasSetStream_v2(Blas blas, Stream stream);
int cublasSscal_v2(Blas blas, int count, const float* factor, float* values, int stride);
int cublasLtCreate(BlasLt* blas);
// It works only if every argument between the handles has its position as its value.
int cublasLtMatmul(BlasLt blas, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, uint64_t g, uint64_t h,
                   uint64_t i, uint64_t j, uint64_t k, uint64_t l, uint64_t m, uint64_t n, uint64_t o, Stream stream);
}
