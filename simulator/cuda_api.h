// The part of CUDA that the simulator has, declared under the exported names so that no toolkit is needed. A program
// that keeps to the driver's functions also runs on the real driver.
//
// Every stream has a queue. Work that takes no time and waits for nothing is done before its call returns; all else is
// done by a thread that stands for the GPU. To keep work pending, put a "slow" or "waiting" kernel before it. A call
// that would queue more than 1024 items in one stream blocks.
//
// The environment chooses the machine:
//   SIMULATED_MEMORY_MIB=N   each device's memory; 81920 by default
//   SIMULATED_OTHERS_MIB=N   how much of it other processes hold
//   SIMULATED_JETSON=1       no concurrent access to managed memory
//   SIMULATED_INIT_ERROR=N   cuInit fails with N
//   SIMULATED_GPU_DUMP=FILE  what a GPU core dump holds; without it, writing one fails
//   SIMULATED_NO_DUMPS=1     the settings for GPU core dumps are refused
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
using Communicator = struct CommunicatorState*;
using LogCallback = void (*)(void* data, int level, char* message, size_t length);
using DevicePointer = uint64_t;

struct LaunchConfig {
  unsigned grid[3] = {1, 1, 1};
  unsigned block[3] = {1, 1, 1};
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

// The start of CUmemAllocationProp.
struct MemoryProperties {
  static constexpr unsigned kDevice = 1;
  static constexpr unsigned kHostNode = 3;

  unsigned type = 1;
  unsigned handle_types = 0;
  unsigned location_type = kDevice;
  int location = 0;
  uint64_t rest[2] = {};
};

// The start of CUDA_EXTERNAL_MEMORY_BUFFER_DESC.
struct ExternalBuffer {
  uint64_t offset;
  uint64_t size;
};

struct UniqueId {
  char name[128];
};

// What a kernel does. Its name chooses one of these, by how it starts:
//   "failing"    fails an assertion (710), whose text the GPU's thread prints in two calls of vfprintf
//   "faulting"   makes an illegal access (700)
//   "checking"   as "faulting", but only if its number is not 0
//   "reading"    as "faulting", but only if its pointer is in no live allocation when it runs
//   "slow"       runs for as many milliseconds as its number says
//   "waiting"    runs until the 32 bits at its pointer, in any host memory, are not 0
//   "endless"    never ends
// Any other ends at once. All of them take a pointer and an unsigned number. simulateKernel sets anything else.
//
// After a fault nothing more runs in the context. Calls go on succeeding until one waits or queries; that call and
// all later ones return the error.
struct KernelBehaviour {
  static constexpr int kStillRunning = -1;

  unsigned microseconds = 0;
  // Then called again and again on the GPU's thread, with the copied arguments, until it gives 0 or a fault's code.
  // It must not call the driver.
  int (*body)(void** arguments) = nullptr;
  // Printed if the body gives 710.
  const char* file = "kernels.cu";
  unsigned line = 42;
  const char* assertion = "index < size";
  // If not 0, the fault is also returned by that later call which queues work, counting from 1.
  unsigned noticed_by_call = 0;
  // Up to the first 0. Each is aligned to its size, or to 8.
  unsigned parameter_sizes[16] = {8, 4};
  // A launch beyond these, or beyond the grid and block of an H100, returns 1.
  unsigned max_threads = 1024;
  unsigned max_shared_bytes = 48 << 10;
};

namespace simulated {
inline constexpr unsigned kNonBlocking = 1;
inline constexpr int kCaptureGlobal = 0;
inline constexpr int kCaptureThreadLocal = 1;
inline constexpr int kCaptureRelaxed = 2;
// A null stream is the first of these, or the second in a function whose name ends in _ptsz.
inline Stream legacy_stream() { return reinterpret_cast<Stream>(1); }
inline Stream per_thread_stream() { return reinterpret_cast<Stream>(2); }
}  // namespace simulated

// Declares a function together with its _ptsz form.
#define WITH_PTSZ(name, ...) \
  int name(__VA_ARGS__);     \
  int name##_ptsz(__VA_ARGS__)

extern "C" {
int cuInit(unsigned flags);
int cuCoredumpSetAttributeGlobal(int setting, void* value, size_t* size);
int cuCoredumpSetAttribute(int setting, void* value, size_t* size);
int cuCoredumpGetAttributeGlobal(int setting, void* value, size_t* size);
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
// These two are accepted, and have no effect.
int cuCtxSetFlags(unsigned flags);
int cuPointerSetAttribute(const void* value, int attribute, DevicePointer pointer);
int cuCtxDestroy_v2(Context context);
int cuCtxAttach(Context* context, unsigned flags);
int cuCtxDetach(Context context);
int cuCtxSetCurrent(Context context);
int cuCtxGetCurrent(Context* context);
int cuCtxGetDevice(int* device);
int cuCtxGetDevice_v2(int* device, Context context);
int cuCtxSynchronize();
int cuCtxSynchronize_v2(Context context);

// The legacy stream and the streams that lack kNonBlocking wait for each other. A query of pending work returns 600.
int cuStreamCreate(Stream* stream, unsigned flags);
int cuStreamCreateWithPriority(Stream* stream, unsigned flags, int priority);
int cuStreamDestroy_v2(Stream stream);
// It only checks the stream.
int cuStreamAttachMemAsync(Stream stream, DevicePointer pointer, size_t size, unsigned flags);
WITH_PTSZ(cuStreamGetFlags, Stream stream, unsigned* flags);
WITH_PTSZ(cuStreamGetCtx, Stream stream, Context* context);
WITH_PTSZ(cuStreamSynchronize, Stream stream);
WITH_PTSZ(cuStreamQuery, Stream stream);
WITH_PTSZ(cuStreamWaitEvent, Stream stream, Event event, unsigned flags);
int cuEventCreate(Event* event, unsigned flags);
int cuEventDestroy_v2(Event event);
WITH_PTSZ(cuEventRecord, Event event, Stream stream);
WITH_PTSZ(cuEventRecordWithFlags, Event event, Stream stream, unsigned flags);
int cuEventSynchronize(Event event);
int cuEventQuery(Event event);
int cuEventElapsedTime(float* milliseconds, Event start, Event end);

// The address is in device, pinned or registered memory. A wait's flags are 0 for >=, 1 for ==, 2 for &, 3 for ~|.
WITH_PTSZ(cuStreamWriteValue32, Stream stream, DevicePointer address, uint32_t value, unsigned flags);
WITH_PTSZ(cuStreamWriteValue32_v2, Stream stream, DevicePointer address, uint32_t value, unsigned flags);
WITH_PTSZ(cuStreamWaitValue32, Stream stream, DevicePointer address, uint32_t value, unsigned flags);
WITH_PTSZ(cuStreamWaitValue32_v2, Stream stream, DevicePointer address, uint32_t value, unsigned flags);

// These run in stream order on one thread of the driver, where every call returns 800. After a fault a host function
// is dropped, and a callback is given the error.
WITH_PTSZ(cuLaunchHostFunc, Stream stream, void (*function)(void*), void* data);
WITH_PTSZ(cuStreamAddCallback, Stream stream, void (*callback)(Stream, int, void*), void* data, unsigned flags);

// The image is ignored, and a module has a kernel of every name: see KernelBehaviour.
int cuModuleLoadData(Module* module, const void* image);
int cuModuleUnload(Module module);
int cuModuleGetFunction(Function* function, Module module, const char* name);
int cuModuleEnumerateFunctions(Function* functions, unsigned count, Module module);
int cuModuleGetTexRef(void** reference, Module module, const char* name);
int cuFuncGetName(const char** name, Function function);
int cuFuncGetParamInfo(Function function, size_t index, size_t* offset, size_t* size);
// Attribute 0 is the most threads in a block, and 8 the most dynamic shared memory, which can be set up to 227 KiB.
int cuFuncGetAttribute(int* value, int attribute, Function function);
int cuFuncSetAttribute(Function function, int attribute, int value);
WITH_PTSZ(cuLaunchKernel, Function function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
          unsigned block_y, unsigned block_z, unsigned shared_bytes, Stream stream, void** arguments, void** extra);
WITH_PTSZ(cuLaunchKernelEx, const LaunchConfig* config, Function function, void** arguments, void** extra);

// A stream joins a capture by waiting for one of its events. These calls invalidate a capture:
//   900  a wait for, or a query of, one of its streams or their context; and, unless the modes allow it, any other wait
//        or query, or an allocation or a free that is not stream-ordered
//   902  a wait for an event of another capture
//   905  a wait for an event that was recorded outside the capture
//   906  work in the legacy stream, if the capture has a blocking stream
//   907  a wait for, or a query of, one of its events by the host
// Later work returns 901, and so does the end. The end returns 904 if a stream was not joined, 903 in a stream that did
// not begin the capture, and 908 on another thread unless the mode is relaxed.
WITH_PTSZ(cuStreamBeginCapture_v2, Stream stream, int mode);
WITH_PTSZ(cuStreamEndCapture, Stream stream, Graph* graph);
// The status is 0, 1 while capturing, or 2 once invalidated.
WITH_PTSZ(cuStreamIsCapturing, Stream stream, int* status);
WITH_PTSZ(cuStreamGetCaptureInfo_v2, Stream stream, int* status, uint64_t* id, Graph* graph, const Node** dependencies,
          size_t* dependency_count);
int cuThreadExchangeStreamCaptureMode(int* mode);

// A graph does its work in the order in which it was captured.
int cuGraphCreate(Graph* graph, unsigned flags);
int cuGraphDestroy(Graph graph);
int cuGraphAddEmptyNode(Node* node, Graph graph, const Node* dependencies, size_t count);
int cuGraphInstantiateWithFlags(GraphExec* exec, Graph graph, uint64_t flags);
WITH_PTSZ(cuGraphLaunch, GraphExec exec, Stream stream);
int cuGraphExecDestroy(GraphExec exec);

// An allocation beyond the device's memory returns 2. A free that is not stream-ordered first waits for the context.
int cuDeviceTotalMem_v2(size_t* total, int device);
int cuMemGetInfo_v2(size_t* free, size_t* total);
int cuMemAlloc_v2(DevicePointer* pointer, size_t size);
int cuMemAllocManaged(DevicePointer* pointer, size_t size, unsigned flags);
int cuMemAllocHost_v2(void** pointer, size_t size);
int cuMemHostAlloc(void** pointer, size_t size, unsigned flags);
int cuMemFree_v2(DevicePointer pointer);
int cuMemFreeHost(void* pointer);
WITH_PTSZ(cuMemAllocAsync, DevicePointer* pointer, size_t size, Stream stream);
WITH_PTSZ(cuMemFreeAsync, DevicePointer pointer, Stream stream);
int cuMemHostRegister_v2(void* pointer, size_t size, unsigned flags);
int cuMemHostUnregister(void* pointer);
int cuMemHostGetDevicePointer_v2(DevicePointer* device, void* host, unsigned flags);
int cuMemGetAddressRange_v2(DevicePointer* start, size_t* size, DevicePointer pointer);
// Physical memory is given back once it is both released and unmapped. The properties must be given, and
// are ignored.
int cuMemCreate(uint64_t* handle, size_t size, const MemoryProperties* properties, uint64_t flags);
int cuMemRelease(uint64_t handle);
int cuMemAddressReserve(DevicePointer* pointer, size_t size, size_t alignment, DevicePointer wanted, uint64_t flags);
int cuMemMap(DevicePointer pointer, size_t size, size_t offset, uint64_t handle, uint64_t flags);
int cuMemUnmap(DevicePointer pointer, size_t size);
// It gives new device memory, whatever the handle.
int cuExternalMemoryGetMappedBuffer(DevicePointer* pointer, void* memory, const ExternalBuffer* buffer);

// Device memory reads as 0x41, and what is copied to it is dropped. A range that no one allocation holds returns 1, and
// one that is freed before its turn comes is a fault (700). For short tests, the first two take 0 as a sound address.
int cuMemcpyHtoD_v2(DevicePointer to, const void* from, size_t size);
int cuMemcpyDtoH_v2(void* to, DevicePointer from, size_t size);
int cuMemcpyDtoD_v2(DevicePointer to, DevicePointer from, size_t size);
int cuMemcpy2D_v2(const Copy2d* copy);
// A copy to pageable memory waits for its stream.
WITH_PTSZ(cuMemcpyHtoDAsync_v2, DevicePointer to, const void* from, size_t size, Stream stream);
WITH_PTSZ(cuMemcpyDtoHAsync_v2, void* to, DevicePointer from, size_t size, Stream stream);
WITH_PTSZ(cuMemcpyDtoDAsync_v2, DevicePointer to, DevicePointer from, size_t size, Stream stream);
WITH_PTSZ(cuMemcpyAsync, DevicePointer to, DevicePointer from, size_t size, Stream stream);
int cuMemsetD8_v2(DevicePointer to, uint8_t value, size_t count);
int cuMemsetD32_v2(DevicePointer to, uint32_t value, size_t count);
WITH_PTSZ(cuMemsetD8Async, DevicePointer to, uint8_t value, size_t count, Stream stream);
WITH_PTSZ(cuMemsetD32Async, DevicePointer to, uint32_t value, size_t count, Stream stream);

// A rejected launch and a query past a kernel's last parameter are logged. There is room for one callback.
int cuLogsRegisterCallback(LogCallback callback, void* data, void** handle);
int cuLogsCurrent(unsigned* position, unsigned flags);
int cuLogsDumpToMemory(unsigned* position, char* buffer, size_t* size, unsigned flags);
int cuLogsDumpToFile(unsigned* position, const char* path, unsigned flags);

// Floats, and more words than there are registers. Each returns 0 only if every argument has its position as its value.
int cuTexRefSetMipmapLevelClamp(void* reference, float first, float second);
int cuTensorMapEncodeTiled(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, uint64_t g,
                           uint64_t h, uint64_t i, uint64_t j, uint64_t k, uint64_t l);
// A function of a driver that is newer than culprit.
int cuFutureFunction(int value);

// The simulator's own. The function runs inside this thread's next call, not counting those that a tool would add:
// descriptions of things, registrations of host memory, and writes of 32-bit values.
void simulateInsideNextCall(void (*function)());
// Call it before the kernel's first launch. Returns the kernel.
Function simulateKernel(Function function, const KernelBehaviour& behaviour);
// Streams and events that the driver has not destroyed.
int simulatedObjectCount();

int cudaSetDevice(int device);
int cudaDeviceReset();
int cudaMalloc(void** pointer, size_t size);
int cudaFree(void* pointer);
// Stands for a call that loads a module by the runtime's private ways. It sets `*loading`, and lasts until that is 0.
int cudaFuncGetAttributes(volatile int* loading);
int cudaGetLastError();
int cudaLaunchKernelExC(const LaunchConfig* config, Function function, void** arguments);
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

// NCCL, in simulated_nccl, for up to 8 processes. An id is a name that the ranks share: get one before forking. Each
// operation, or group of them, launches a kernel that ends once its peers run a matching one: the same collective, with
// the same count, type and root, at the same place in the order. No data moves.
int ncclGetUniqueId(UniqueId* id);
// It returns when every rank has called it.
int ncclCommInitRank(Communicator* communicator, int count, UniqueId id, int rank);
int ncclCommCount(Communicator communicator, int* count);
int ncclCommUserRank(Communicator communicator, int* rank);
// The first waits for the communicator's kernels, and the second ends them.
int ncclCommDestroy(Communicator communicator);
int ncclCommAbort(Communicator communicator);
int ncclGroupStart();
int ncclGroupEnd();
int ncclAllReduce(const void* from, void* to, size_t count, int type, int operation, Communicator communicator,
                  Stream stream);
int ncclAllGather(const void* from, void* to, size_t count, int type, Communicator communicator, Stream stream);
int ncclBroadcast(const void* from, void* to, size_t count, int type, int root, Communicator communicator,
                  Stream stream);
int ncclSend(const void* from, size_t count, int type, int peer, Communicator communicator, Stream stream);
int ncclRecv(void* to, size_t count, int type, int peer, Communicator communicator, Stream stream);
}

#undef WITH_PTSZ
