#include "api/errors.h"

#include <algorithm>
#include <array>

namespace culprit::api {
namespace {

using enum ErrorKind;

// clang-format off
constexpr ErrorInfo kErrors[] = {
    {1, Argument, "INVALID_VALUE", "InvalidValue", "", "an argument is out of range", "invalid argument"},
    {2, OutOfMemory, "OUT_OF_MEMORY", "MemoryAllocation", "", "there is not enough memory", "out of memory"},
    {3, Other, "NOT_INITIALIZED", "InitializationError", "", "the driver has not been started in this process", "initialization error"},
    {4, Other, "DEINITIALIZED", "CudartUnloading", "exit-order", "the driver has already shut down", "driver shutting down"},
    {5, Other, "PROFILER_DISABLED", "ProfilerDisabled", "", "profiling is turned off for this run", "profiler disabled while using external profiling tool"},
    {6, Other, "PROFILER_NOT_INITIALIZED", "ProfilerNotInitialized", "", "the profiler has not been started", "profiler not initialized"},
    {7, Other, "PROFILER_ALREADY_STARTED", "ProfilerAlreadyStarted", "", "the profiler is running already", "profiler already started"},
    {8, Other, "PROFILER_ALREADY_STOPPED", "ProfilerAlreadyStopped", "", "the profiler is stopped already", "profiler already stopped"},
    {9, Argument, "", "InvalidConfiguration", "", "the launch's grid, block or shared memory is beyond a limit", "invalid configuration argument"},
    {12, Argument, "", "InvalidPitchValue", "", "a pitch is out of range", "invalid pitch argument"},
    {13, Argument, "", "InvalidSymbol", "", "the name is not that of a device variable", "invalid device symbol"},
    {16, Argument, "", "InvalidHostPointer", "", "a host pointer is not valid", "invalid host pointer"},
    {17, Argument, "", "InvalidDevicePointer", "", "a device pointer is not valid", "invalid device pointer"},
    {18, Argument, "", "InvalidTexture", "", "a texture is not valid", "invalid texture reference"},
    {19, Argument, "", "InvalidTextureBinding", "", "a texture is not bound", "texture is not bound to a pointer"},
    {20, Argument, "", "InvalidChannelDescriptor", "", "a channel format is not valid", "invalid channel descriptor"},
    {21, Argument, "", "InvalidMemcpyDirection", "", "the copy's direction is not valid", "invalid copy direction for memcpy"},
    {22, Argument, "", "AddressOfConstant", "", "the address of a constant cannot be taken", "invalid address of constant"},
    {23, Other, "", "TextureFetchFailed", "", "a texture could not be read", "fetch from texture failed"},
    {24, Argument, "", "TextureNotBound", "", "a texture is not bound", "cannot fetch from a texture that is not bound"},
    {25, Other, "", "SynchronizationError", "", "a synchronisation failed", "incorrect use of __syncthreads()"},
    {26, Argument, "", "InvalidFilterSetting", "", "linear filtering needs a floating-point texture", "linear filtering not supported for non-float type"},
    {27, Argument, "", "InvalidNormSetting", "", "only an integer texture can be read as normalised", "read as normalized float not supported for data type"},
    {28, Other, "", "MixedDeviceExecution", "", "device and emulated code were mixed", "device emulation mode and device execution mode cannot be mixed"},
    {31, Other, "", "NotYetImplemented", "", "the function is not implemented", "feature not yet implemented"},
    {32, Argument, "", "MemoryValueTooLarge", "", "a pointer does not fit 32 bits", "memory size or pointer value too large to fit in 32 bit"},
    {34, StartUp, "STUB_LIBRARY", "StubLibrary", "driver-missing", "the library is the toolkit's stub", "CUDA driver is a stub"},
    {35, StartUp, "", "InsufficientDriver", "driver-mismatch", "it is too old for the runtime", "CUDA driver version is insufficient"},
    {36, StartUp, "CALL_REQUIRES_NEWER_DRIVER", "CallRequiresNewerDriver", "driver-mismatch", "the call needs a newer driver", "API call is not supported in the installed CUDA driver"},
    {37, Argument, "", "InvalidSurface", "", "a surface is not valid", "invalid surface reference"},
    {43, Other, "", "DuplicateVariableName", "", "two device variables have one name", "duplicate global variable looked up by string name"},
    {44, Other, "", "DuplicateTextureName", "", "two textures have one name", "duplicate texture looked up by string name"},
    {45, Other, "", "DuplicateSurfaceName", "", "two surfaces have one name", "duplicate surface looked up by string name"},
    {46, StartUp, "DEVICE_UNAVAILABLE", "DevicesUnavailable", "device-permission", "the GPU is busy or unavailable", "busy or unavailable"},
    {49, Other, "", "IncompatibleDriverContext", "", "the current context does not suit the runtime", "incompatible driver context"},
    {52, Argument, "", "MissingConfiguration", "", "a kernel was launched without a configuration", "__global__ function call is not configured"},
    {53, Other, "", "PriorLaunchFailure", "", "an earlier launch failed", "unspecified launch failure in prior launch"},
    {65, Other, "", "LaunchMaxDepthExceeded", "", "kernels launch kernels too deeply", "launch would exceed maximum depth of nested launches"},
    {66, Other, "", "LaunchFileScopedTex", "", "a kernel that was launched from the device uses a file-scoped texture", "kernel uses unsupported, file-scoped textures"},
    {67, Other, "", "LaunchFileScopedSurf", "", "a kernel that was launched from the device uses a file-scoped surface", "kernel uses unsupported, file-scoped surfaces"},
    {68, Other, "", "SyncDepthExceeded", "", "kernels synchronise too deeply", "grid depth exceeds cudaLimitDevRuntimeSyncDepth"},
    {69, Other, "", "LaunchPendingCountExceeded", "", "too many launches from the device are pending", "would exceed cudaLimitDevRuntimePendingLaunchCount"},
    {98, DeviceCode, "", "InvalidDeviceFunction", "arch-mismatch", "the kernel is unknown, or was not built for this GPU", "invalid device function"},
    {100, StartUp, "NO_DEVICE", "NoDevice", "driver-missing", "it finds no GPU", "no CUDA-capable device is detected"},
    {101, Argument, "INVALID_DEVICE", "InvalidDevice", "", "no GPU has that number", "invalid device ordinal"},
    {102, StartUp, "DEVICE_NOT_LICENSED", "DeviceNotLicensed", "", "the GPU has no licence", "device doesn't have valid Grid license"},
    {103, StartUp, "", "SoftwareValidityNotEstablished", "", "the driver failed its self-test", "integrity checks failed"},
    {127, StartUp, "", "StartupFailure", "", "the runtime failed to start", "startup failure in cuda runtime"},
    {200, DeviceCode, "INVALID_IMAGE", "InvalidKernelImage", "arch-mismatch", "the device code is not valid for this GPU", "device kernel image is invalid"},
    {201, Handle, "INVALID_CONTEXT", "DeviceUninitialized", "wrong-context", "no context is current, or the context is not valid", "invalid device context"},
    {202, Other, "CONTEXT_ALREADY_CURRENT", "", "", "the context is current already", ""},
    {205, Other, "MAP_FAILED", "MapBufferObjectFailed", "", "a graphics resource could not be mapped", "mapping of buffer object failed"},
    {206, Other, "UNMAP_FAILED", "UnmapBufferObjectFailed", "", "a graphics resource could not be unmapped", "unmapping of buffer object failed"},
    {207, Other, "ARRAY_IS_MAPPED", "ArrayIsMapped", "", "the array is mapped, and cannot be destroyed", "array is mapped"},
    {208, Other, "ALREADY_MAPPED", "AlreadyMapped", "", "the resource is mapped already", "resource already mapped"},
    {209, DeviceCode, "NO_BINARY_FOR_GPU", "NoKernelImageForDevice", "arch-mismatch", "the program has no code for this GPU", "no kernel image is available"},
    {210, Other, "ALREADY_ACQUIRED", "AlreadyAcquired", "", "the resource is acquired already", "resource already acquired"},
    {211, Other, "NOT_MAPPED", "NotMapped", "", "the resource is not mapped", "resource not mapped"},
    {212, Other, "NOT_MAPPED_AS_ARRAY", "NotMappedAsArray", "", "the resource is not mapped as an array", "resource not mapped as array"},
    {213, Other, "NOT_MAPPED_AS_POINTER", "NotMappedAsPointer", "", "the resource is not mapped as a pointer", "resource not mapped as pointer"},
    {214, Hardware, "ECC_UNCORRECTABLE", "ECCUncorrectable", "device-fault", "the GPU's memory has an error that ECC cannot correct", "uncorrectable ECC error"},
    {215, Argument, "UNSUPPORTED_LIMIT", "UnsupportedLimit", "", "this GPU has no such limit", "limit is not supported on this architecture"},
    {216, Other, "CONTEXT_ALREADY_IN_USE", "DeviceAlreadyInUse", "", "another thread has the context", "exclusive-thread device already in use by a different thread"},
    {217, Other, "PEER_ACCESS_UNSUPPORTED", "PeerAccessUnsupported", "", "these GPUs cannot reach each other's memory", "peer access is not supported between these two devices"},
    {218, DeviceCode, "INVALID_PTX", "InvalidPtx", "arch-mismatch", "the PTX could not be compiled", "a PTX JIT compilation failed"},
    {219, Other, "INVALID_GRAPHICS_CONTEXT", "InvalidGraphicsContext", "", "the graphics context is not valid", "invalid OpenGL or DirectX context"},
    {220, Hardware, "NVLINK_UNCORRECTABLE", "NvlinkUncorrectable", "device-fault", "an NVLink has an error that cannot be corrected", "uncorrectable NVLink error"},
    {221, DeviceCode, "JIT_COMPILER_NOT_FOUND", "JitCompilerNotFound", "driver-missing", "the driver's PTX compiler is missing", "PTX JIT compiler library not found"},
    {222, DeviceCode, "UNSUPPORTED_PTX_VERSION", "UnsupportedPtxVersion", "driver-mismatch", "the PTX is too new for the driver", "compiled with an unsupported toolchain"},
    {223, DeviceCode, "JIT_COMPILATION_DISABLED", "JitCompilationDisabled", "arch-mismatch", "the program has only PTX for this GPU, and compiling it is turned off", "PTX JIT compilation was disabled"},
    {224, Argument, "UNSUPPORTED_EXEC_AFFINITY", "UnsupportedExecAffinity", "", "this GPU does not support that execution affinity", "the provided execution affinity is not supported"},
    {225, DeviceCode, "UNSUPPORTED_DEVSIDE_SYNC", "UnsupportedDevSideSync", "", "a kernel calls cudaDeviceSynchronize, which this GPU does not allow", "the provided PTX contains unsupported call to cudaDeviceSynchronize"},
    {226, Hardware, "CONTAINED", "Contained", "device-fault", "the GPU has met an error, and confined it to this process", "Invalid access of peer GPU memory"},
    {300, Other, "INVALID_SOURCE", "InvalidSource", "", "the device code's source is not valid", ""},
    {301, Other, "FILE_NOT_FOUND", "FileNotFound", "", "a file was not found", "file not found"},
    {302, Other, "SHARED_OBJECT_SYMBOL_NOT_FOUND", "SharedObjectSymbolNotFound", "", "a symbol of a shared object was not found", "shared object symbol not found"},
    {303, StartUp, "SHARED_OBJECT_INIT_FAILED", "SharedObjectInitFailed", "", "a shared object failed to start", "shared object initialization failed"},
    {304, StartUp, "OPERATING_SYSTEM", "OperatingSystem", "driver-missing", "a call to the operating system failed", "OS call failed or operation not supported on this OS"},
    {400, Handle, "INVALID_HANDLE", "InvalidResourceHandle", "wrong-context", "a handle is not valid here", "invalid resource handle"},
    {401, Other, "ILLEGAL_STATE", "IllegalState", "", "an object is in the wrong state for the call", "the operation cannot be performed in the present state"},
    {402, Other, "LOSSY_QUERY", "LossyQuery", "", "the answer would lose information", "attempted introspection would be semantically lossy"},
    {500, Other, "NOT_FOUND", "SymbolNotFound", "link-mismatch", "a kernel or a device variable was not found", "named symbol not found"},
    {600, Other, "NOT_READY", "NotReady", "", "the work has not finished yet", "device not ready"},
    {700, KernelFault, "ILLEGAL_ADDRESS", "IllegalAddress", "device-fault", "a kernel accessed an illegal address", "illegal memory access was encountered"},
    {701, Argument, "LAUNCH_OUT_OF_RESOURCES", "LaunchOutOfResources", "", "the launch needs more registers or parameters than the GPU has", "too many resources requested for launch"},
    {702, KernelFault, "LAUNCH_TIMEOUT", "LaunchTimeout", "device-fault", "a kernel ran past the watchdog's time limit", "the launch timed out and was terminated"},
    {703, Argument, "LAUNCH_INCOMPATIBLE_TEXTURING", "LaunchIncompatibleTexturing", "", "the launch's texturing mode does not fit", "launch uses incompatible texturing mode"},
    {704, Other, "PEER_ACCESS_ALREADY_ENABLED", "PeerAccessAlreadyEnabled", "", "peer access is enabled already", "peer access is already enabled"},
    {705, Other, "PEER_ACCESS_NOT_ENABLED", "PeerAccessNotEnabled", "", "peer access is not enabled", "peer access has not been enabled"},
    {708, Other, "PRIMARY_CONTEXT_ACTIVE", "SetOnActiveProcess", "", "the device has been started already", "cannot set while device is active in this process"},
    {709, Handle, "CONTEXT_IS_DESTROYED", "ContextIsDestroyed", "stale-handle", "the context was destroyed", "context is destroyed"},
    {710, KernelFault, "ASSERT", "Assert", "device-fault", "a kernel failed an assertion", "device-side assert triggered"},
    {711, Other, "TOO_MANY_PEERS", "TooManyPeers", "", "there are too many peers", "peer mapping resources exhausted"},
    {712, Other, "HOST_MEMORY_ALREADY_REGISTERED", "HostMemoryAlreadyRegistered", "bad-host-pointer", "the host memory is registered already", "part or all of the requested memory range is already mapped"},
    {713, Other, "HOST_MEMORY_NOT_REGISTERED", "HostMemoryNotRegistered", "bad-host-pointer", "the host memory is not registered", "pointer does not correspond to a registered memory region"},
    {714, KernelFault, "HARDWARE_STACK_ERROR", "HardwareStackError", "device-fault", "a kernel overflowed its stack", "hardware stack error"},
    {715, KernelFault, "ILLEGAL_INSTRUCTION", "IllegalInstruction", "device-fault", "a kernel ran an illegal instruction", "an illegal instruction was encountered"},
    {716, KernelFault, "MISALIGNED_ADDRESS", "MisalignedAddress", "device-fault", "a kernel accessed a misaligned address", "misaligned address"},
    {717, KernelFault, "INVALID_ADDRESS_SPACE", "InvalidAddressSpace", "device-fault", "a kernel accessed the wrong address space", "operation not supported on global/shared address space"},
    {718, KernelFault, "INVALID_PC", "InvalidPc", "device-fault", "a kernel jumped to an invalid address", "invalid program counter"},
    {719, KernelFault, "LAUNCH_FAILED", "LaunchFailure", "device-fault", "a kernel failed", "unspecified launch failure"},
    {720, Argument, "COOPERATIVE_LAUNCH_TOO_LARGE", "CooperativeLaunchTooLarge", "", "the cooperative launch has more blocks than can run at once", "too many blocks in cooperative launch"},
    {721, KernelFault, "TENSOR_MEMORY_LEAK", "TensorMemoryLeak", "device-fault", "a kernel did not release its tensor memory", "tensor memory not completely freed"},
    {800, Other, "NOT_PERMITTED", "NotPermitted", "", "the call is not permitted here", "operation not permitted"},
    {801, Other, "NOT_SUPPORTED", "NotSupported", "", "the operation is not supported on this system", "operation not supported"},
    {802, StartUp, "SYSTEM_NOT_READY", "SystemNotReady", "driver-mismatch", "the system is not ready", "system not yet initialized"},
    {803, StartUp, "SYSTEM_DRIVER_MISMATCH", "SystemDriverMismatch", "driver-mismatch", "the library does not fit the kernel module", "unsupported display driver / cuda driver combination"},
    {804, StartUp, "COMPAT_NOT_SUPPORTED_ON_DEVICE", "CompatNotSupportedOnDevice", "driver-mismatch", "the compatibility library does not support this GPU", "forward compatibility was attempted"},
    {805, StartUp, "MPS_CONNECTION_FAILED", "MpsConnectionFailed", "", "the MPS daemon cannot be reached", "MPS client failed to connect to the MPS control daemon or the MPS server"},
    {806, StartUp, "MPS_RPC_FAILURE", "MpsRpcFailure", "", "a call to the MPS server failed", "the remote procedural call between the MPS server and the MPS client failed"},
    {807, StartUp, "MPS_SERVER_NOT_READY", "MpsServerNotReady", "", "the MPS server is not ready", "MPS server is not ready to accept new MPS client requests"},
    {808, StartUp, "MPS_MAX_CLIENTS_REACHED", "MpsMaxClientsReached", "", "the MPS server has too many clients", "the hardware resources required to create MPS client have been exhausted"},
    {809, StartUp, "MPS_MAX_CONNECTIONS_REACHED", "MpsMaxConnectionsReached", "", "the MPS server has too many connections", "the hardware resources required to support device connections have been exhausted"},
    {810, Other, "MPS_CLIENT_TERMINATED", "MpsClientTerminated", "", "the MPS server has ended this client", "the MPS client has been terminated by the server"},
    {811, DeviceCode, "CDP_NOT_SUPPORTED", "CdpNotSupported", "", "this set-up does not let kernels launch kernels", "is using CUDA Dynamic Parallelism"},
    {812, DeviceCode, "CDP_VERSION_MISMATCH", "CdpVersionMismatch", "link-mismatch", "two versions of dynamic parallelism were mixed", "unsupported interaction between different versions of CUDA Dynamic Parallelism"},
    {900, Capture, "STREAM_CAPTURE_UNSUPPORTED", "StreamCaptureUnsupported", "", "the call is not allowed during a stream capture", "operation not permitted when stream is capturing"},
    {901, Capture, "STREAM_CAPTURE_INVALIDATED", "StreamCaptureInvalidated", "", "an earlier call has invalidated the stream capture", "previous error during capture"},
    {902, Capture, "STREAM_CAPTURE_MERGE", "StreamCaptureMerge", "", "the call would merge two stream captures", "operation would result in a merge of separate capture sequences"},
    {903, Capture, "STREAM_CAPTURE_UNMATCHED", "StreamCaptureUnmatched", "", "the capture did not begin in this stream", "capture was not ended in the same stream as it began"},
    {904, Capture, "STREAM_CAPTURE_UNJOINED", "StreamCaptureUnjoined", "", "a stream that was forked from the capture was never joined", "capturing stream has unjoined work"},
    {905, Capture, "STREAM_CAPTURE_ISOLATION", "StreamCaptureIsolation", "", "captured work would depend on work outside the capture", "dependency created on uncaptured work in another stream"},
    {906, Capture, "STREAM_CAPTURE_IMPLICIT", "StreamCaptureImplicit", "", "the legacy default stream would depend on a stream that is being captured", "operation would make the legacy stream depend on a capturing blocking stream"},
    {907, Capture, "CAPTURED_EVENT", "CapturedEvent", "", "the event was last recorded in a stream capture", "operation not permitted on an event last recorded in a capturing stream"},
    {908, Capture, "STREAM_CAPTURE_WRONG_THREAD", "StreamCaptureWrongThread", "", "the capture began on another thread", "attempt to terminate a thread-local capture sequence from another thread"},
    {909, Other, "TIMEOUT", "Timeout", "", "the wait timed out", "wait operation timed out"},
    {910, Other, "GRAPH_EXEC_UPDATE_FAILURE", "GraphExecUpdateFailure", "", "the graph has changed too much to be updated", "the graph update was not performed"},
    {911, Other, "EXTERNAL_DEVICE", "ExternalDevice", "", "a device outside CUDA has failed", "external entity outside of CUDA"},
    {912, Argument, "INVALID_CLUSTER_SIZE", "InvalidClusterSize", "", "the cluster size is not valid", "a kernel launch error has occurred due to cluster misconfiguration"},
    {913, Other, "FUNCTION_NOT_LOADED", "FunctionNotLoaded", "", "the kernel is not loaded", "the function handle is not loaded when calling an API that requires a loaded function"},
    {914, Argument, "INVALID_RESOURCE_TYPE", "InvalidResourceType", "", "a resource is of the wrong type", "one or more resources passed in are not valid resource types for the operation"},
    {915, Argument, "INVALID_RESOURCE_CONFIGURATION", "InvalidResourceConfiguration", "", "the resources do not suit the call", "one or more resources are insufficient or non-applicable for the operation"},
    {916, Other, "KEY_ROTATION", "", "", "a key rotation failed", ""},
    {999, StartUp, "UNKNOWN", "Unknown", "driver-missing", "it gives no reason", "unknown error"},
};
// clang-format on
static_assert(std::ranges::is_sorted(kErrors, {}, &ErrorInfo::code));

constexpr ErrorInfo kUnlisted = {0, Other, "", "", "", "culprit does not know this error", ""};

}  // namespace

std::span<const ErrorInfo> all_errors() { return kErrors; }

const ErrorInfo& error_info(int code) {
  const auto* found = std::ranges::lower_bound(kErrors, code, {}, &ErrorInfo::code);
  return found != std::end(kErrors) && found->code == code ? *found : kUnlisted;
}

ErrorKind error_kind(int code) {
  static constexpr auto kKinds = [] {
    std::array<ErrorKind, std::end(kErrors)[-1].code + 1> kinds{};
    for (const ErrorInfo& error : kErrors) kinds[error.code] = error.kind;
    return kinds;
  }();
  return static_cast<size_t>(code) < kKinds.size() ? kKinds[code] : Other;
}

}  // namespace culprit::api
