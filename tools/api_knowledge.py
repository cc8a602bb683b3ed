"""What the headers do not say: which types are handles, and what each function does with them.

Patterns match a function's whole name, less its _v2, _ptsz or _ptds. src/api/function.h explains the words used here.
"""

from __future__ import annotations

# Library: (headers, result type).
LIBRARIES = {
    "cuda": (["cuda.h", "cudaProfiler.h", "cudaGL.h", "cudaEGL.h", "cudaVDPAU.h"], "CUresult"),
    "cublas": (["cublas_v2.h"], "cublasStatus_t"),
    "cublasLt": (["cublasLt.h"], "cublasStatus_t"),
    "cudnn": (["cudnn.h"], "cudnnStatus_t"),
    "cufft": (["cufftXt.h"], "cufftResult"),
    "cusparse": (["cusparse.h"], "cusparseStatus_t"),
    "cusolver": (["cusolverDn.h", "cusolverSp.h"], "cusolverStatus_t"),
    "curand": (["curand.h"], "curandStatus_t"),
    "nccl": (["nccl.h"], "ncclResult_t"),
}

# cudaVDPAU.h leaves these to a header that few machines have.
PRELUDE = "typedef unsigned VdpDevice, VdpVideoSurface, VdpOutputSurface; typedef int VdpGetProcAddress(void);\n"

KINDS = {
    "CUcontext": "context",
    "CUgreenCtx": "green",
    "CUstream": "stream",
    "cudaStream_t": "stream",
    "CUevent": "event",
    "CUmodule": "module",
    "CUlibrary": "library",
    "CUfunction": "function",
    "CUkernel": "kernel",
    "CUgraph": "graph",
    "CUgraphNode": "node",
    "CUgraphExec": "exec",
    "CUmemoryPool": "pool",
    "CUarray": "array",
    "CUmipmappedArray": "mipmap",
    "CUtexref": "texref",
    "CUsurfref": "surfref",
    "CUtexObject": "texture",
    "CUsurfObject": "surface",
    "CUexternalMemory": "extmem",
    "CUexternalSemaphore": "semaphore",
    "CUgraphicsResource": "graphics",
    "CUlinkState": "link",
    "CUuserObject": "userobject",
    "CUmemGenericAllocationHandle": "physical",
    "CUgraphConditionalHandle": "condition",
    "CUasyncCallbackHandle": "callback",
    "CUlogsCallbackHandle": "callback",
    "CUdevResourceDesc": "resources",
    "CUeglStreamConnection": "egl",
    "cublasHandle_t": "cublas",
    "cublasLtHandle_t": "cublasLt",
    "cudnnHandle_t": "cudnn",
    "cufftHandle": "cufft",
    "cusparseHandle_t": "cusparse",
    "cusolverDnHandle_t": "cusolver",
    "cusolverSpHandle_t": "cusolver",
    "curandGenerator_t": "curand",
    "ncclComm_t": "nccl",
}

# These end their last handle.
DESTROYERS = (
    r"cu(Ctx|GreenCtx|Stream|Event|Array|MipmappedArray|MemPool|Graph|GraphExec|TexRef|TexObject|SurfObject|Link)Destroy"
    r"|cuDestroyExternal\w+|cu(Module|Library)Unload|cuGraphDestroyNode|cuGraphicsUnregisterResource|cuMemRelease"
    r"|cuCtxDetach"
    r"|cuDeviceUnregisterAsyncNotification|cuLogsUnregisterCallback"
    r"|(cublas|cublasLt|cudnn|cufft|cusparse|cusolverDn|cusolverSp)Destroy|curandDestroyGenerator|ncclComm(Destroy|Abort)"
)

# Whatever ends, counts or shares something has a name like these, and must be placed: as a destroyer, in MEMORY, in
# OPERATIONS, in ACQUIRERS, or in KEEPERS.
LIFETIME_WORDS = (
    r"Destroy|Free|Release|Unload|Unregister|Detach|Close|Unmap|Unbind|Disconnect|Reset|Abort|Finalize|Retain|Attach"
)

# Despite their names, these end no handle that is followed.
KEEPERS = (
    # Graphs hold references to user objects too, so the last one is never seen.
    r"cuUserObject(Retain|Release)|cuGraph(Retain|Release)UserObject"
    # A graph's memory comes and goes with its launches, and is judged only when a call is refused.
    r"|cuGraph(AddMemFreeNode|MemFreeNodeGetParams)"
    r"|cuEGLStream\w+(Disconnect|ReleaseFrame)|cuGL(Unmap|Unregister)\w+|cuGraphicsUnmapResources|cuMulticastUnbind"
    r"|cuCtxResetPersistingL2Cache|ncclCommFinalize|ncclMemFree|cusparseDestroy\w+|cusolver(Dn|Sp)Destroy\w+"
    r"|cudnn(Destroy|BackendFinalize)\w*|cufft(XtFree|ResetPlanProperty)|ncclRedOpDestroy"
)

# A function that hands out a handle is in one of the next four, the first that matches.
# These hand out one more reference to a handle that may exist already. Each needs a release of its own.
ACQUIRERS = (
    r"cuCtxAttach|cuMem(RetainAllocationHandle|ImportFromShareableHandle)|cuMemPoolImportFromShareableHandle"
    r"|cuIpcOpenEventHandle"
)

# What these hand out may exist already.
GETTERS = (
    r"\w+Get\w+|cuCtx(PopCurrent|FromGreenCtx)|cuGraphNodeFindInClone|cuDevicePrimaryCtxRetain|cuStreamEndCapture"
    r"|cuEGLStreamConsumerAcquireFrame"
)

# What these hand out is new.
CREATORS = (
    r"\w+Create\w*|cuGraph(Add\w*Node|Clone|Instantiate\w*)|cu(Module|Library)Load\w*|cuImportExternal\w+"
    r"|cuGraphics\w+Register\w+|cu(DeviceRegisterAsyncNotification|LogsRegisterCallback|DevResourceGenerateDesc)"
    r"|cuEGLStream\w+Connect\w*|cufftPlan\w+|ncclComm(InitRank\w*|Split|Shrink)"
)

# The handles that these hand out are not followed: there are many, or they are written after the call returns.
UNFOLLOWED = r"\w+Enumerate\w+|cuGraph(GetNodes|GetRootNodes|GetEdges|NodeGetDependen\w+)|ncclCommInitAll"
ALSO_UNFOLLOWED = r"ncclComm\w+"

# The kinds of handle that a getter may write through a `void*`. Every getter that has one must be here.
UNTYPED_RESULTS = {
    r"cuPointerGetAttributes?": "context pool",
    r"cu(Coredump|MemPool|MemRange)GetAttribute\w*|cuDeviceGet(GraphMemAttribute|NvSciSyncAttributes)": "",
    r"cuGet(ExportTable|ProcAddress)|cuLibraryGetUnifiedFunction|cuMemGetHandleForAddressRange|cuMemHostGet\w+": "",
}

# Handles that the driver does not follow, so that they may be dead: "function parameter".
UNUSED_HANDLES = (
    # It is only a key: the clone need not have its original.
    r"cuGraphNodeFindInClone hOriginalNode"
    r"|cuOccupancy\w+ config\.attrs\..*"
)

# Their structs are results.
STRUCT_GETTERS = r"\w+Get\w+|cuGraphExecUpdate"

# Parameters that point to handles going in, and the parameter that counts them.
COUNTS = {
    "dependencies": "numDependencies",
    "from": "numDependencies",
    "to": "numDependencies",
    "extSemArray": "numExtSems",
    "resources": "count",
    "launchParamsList": "numDevices",
    "mapInfoList": "count",
    "opList": "numOps",
}
INPUT_POINTERS = r"cuEGLStream(?!\w*Connect)\w+"

# Members that point to further handles, and the member that counts them.
MEMBER_COUNTS = {"attrs": "numAttrs", "extSemArray": "numExtSems"}

# Members that the driver writes.
RESULT_MEMBERS = r"\w+_out|devNode"

# Members that count only when a tag says so: the end of the member's path -> (the tag's path in the struct that holds
# that end, its value).
TAGS = {
    "srcArray": ("srcMemoryType", "CU_MEMORYTYPE_ARRAY"),
    "dstArray": ("dstMemoryType", "CU_MEMORYTYPE_ARRAY"),
    "srcContext": ("srcMemoryType", "CU_MEMORYTYPE_DEVICE"),
    "dstContext": ("dstMemoryType", "CU_MEMORYTYPE_DEVICE"),
    "res.array": ("resType", "CU_RESOURCE_TYPE_ARRAY"),
    "res.mipmap": ("resType", "CU_RESOURCE_TYPE_MIPMAPPED_ARRAY"),
    "resource.array": ("resourceType", "CU_RESOURCE_TYPE_ARRAY"),
    "resource.mipmap": ("resourceType", "CU_RESOURCE_TYPE_MIPMAPPED_ARRAY"),
    "memHandle.memHandle": ("memOperationType", "CU_MEM_OPERATION_TYPE_MAP"),
    "op.array": ("type", "CU_MEMCPY_OPERAND_TYPE_ARRAY"),
    "value.programmaticEvent": ("id", "CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT"),
    "value.launchCompletionEvent": ("id", "CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT"),
    "frame.pArray": ("frameType", "CU_EGL_FRAME_TYPE_ARRAY"),
    ".kernel": ("type", "CU_GRAPH_NODE_TYPE_KERNEL"),
    ".memcpy": ("type", "CU_GRAPH_NODE_TYPE_MEMCPY"),
    ".memset": ("type", "CU_GRAPH_NODE_TYPE_MEMSET"),
    ".graph": ("type", "CU_GRAPH_NODE_TYPE_GRAPH"),
    ".eventWait": ("type", "CU_GRAPH_NODE_TYPE_WAIT_EVENT"),
    ".eventRecord": ("type", "CU_GRAPH_NODE_TYPE_EVENT_RECORD"),
    ".extSemSignal": ("type", "CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL"),
    ".extSemWait": ("type", "CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT"),
    ".memOp": ("type", "CU_GRAPH_NODE_TYPE_BATCH_MEM_OP"),
    ".conditional": ("type", "CU_GRAPH_NODE_TYPE_CONDITIONAL"),
    # A kernel node's `kern` is read only when it has no `func`.
    "kern": ("func", "0"),
}

# The same for members that count only when a bit is set.
FLAG_TAGS = {"hUploadStream": ("flags", "CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD")}

# Functions whose first parameter begins or ends a range of memory: its role, and the parameters that multiply to
# its size.
MEMORY = {
    r"cuMemAlloc|cuGraphicsResourceGetMappedPointer|cuExternalMemoryGetMappedBuffer": ("+device", "bytesize pSize"),
    r"cuMemAllocPitch": ("+pitched", "pPitch Height"),
    r"cuMemAlloc(FromPool)?Async": ("+pooled", "bytesize"),
    r"cuMemPoolImportPointer": ("&pooled", ""),
    r"cuMemAllocManaged": ("+managed", "bytesize"),
    r"cuLibraryGetManaged": ("?managed", "bytes"),
    r"cu(Module|Library)GetGlobal": ("?symbol", "bytes"),
    r"cuMemAllocHost|cuMemHostAlloc": ("+pinned", "bytesize"),
    r"cuMemHostRegister": ("!registered", "bytesize"),
    r"cuIpcOpenMemHandle": ("&ipc", ""),
    r"cuMemAddressReserve": ("+reserved", "size"),
    r"cuMemMap": ("!mapped", "size"),
    r"cuMemFree(Async)?": ("-device", ""),
    r"cuMemFreeHost": ("-pinned", ""),
    r"cuMemHostUnregister": ("-registered", ""),
    r"cuIpcCloseMemHandle": ("-ipc", ""),
    r"cuMemAddressFree": ("-reserved", ""),
    r"cuMemUnmap": ("-mapped", ""),
}

OPERATIONS = {
    r"cuInit": "init",
    r"cuGetProcAddress": "lookup",
    r"cuLaunch(Cooperative)?Kernel(Ex)?|cuLaunch(Grid(Async)?)?": "launch",
    r"cuGraphLaunch": "graphlaunch",
    r"cuGraph(Add(Kernel)?Node|(Exec)?(Kernel)?NodeSetParams)|cuLaunchCooperativeKernelMultiDevice": "kernelnode",
    r"cuEventRecord(WithFlags)?": "record",
    r"cuEventElapsedTime": "elapsed",
    r"cuCtxSynchronize": "synccontext",
    r"cuStream(Synchronize|Query)": "syncstream",
    r"cuEvent(Synchronize|Query)": "syncevent",
    r"cuMemcpy([HDA]to[HDA])?(Async)?": "copy",
    r"cuMemcpy2D(Unaligned|Async)?": "copy2d",
    r"cuMemcpy3D(Peer)?(Async)?": "copy3d",
    r"cuMemcpyBatchAsync": "copybatch",
    r"cuMemcpy3DBatchAsync": "copy3dbatch",
    r"cuDevicePrimaryCtxRetain": "retain",
    r"cuDevicePrimaryCtxRelease": "release",
    r"cuDevicePrimaryCtxReset": "reset",
    r"cuCtx(SetCurrent|PushCurrent|PopCurrent|Create|Destroy|Detach)|cu(GL|VDPAU)CtxCreate": "switch",
    r"cuStreamBeginCapture(ToGraph)?": "capture",
    r"cuStreamEndCapture": "endcapture",
    r"cuIpc(Get|Open)EventHandle|cuStreamAttachMemAsync": "share",
    r"cuLogs\w+": "log",
    r"(?!cuG)\w+SetStream": "bind",
}

FLAGS = {
    # Programs call these to find out, and expect them to fail.
    "probe": r"cuInit|cuDriverGet\w+|cuGet\w+|cuDevice(Get|Can|Total|Compute|PrimaryCtxGet)\w*|cuCtxGet\w+"
    r"|cuPointerGet\w+|cuMemGet(AddressRange|Info)|cuMemHostGet\w+|cuStreamGetCtx|cuCtxPopCurrent"
    r"|cuThreadExchangeStreamCaptureMode",
    "query": r"cuCtxGet(Current|Device)|cuDeviceGetAttribute|cuDevicePrimaryCtxGetState",
    "setting": r"cublasSet(MathMode|PointerMode|Stream|Workspace)",
    "works": r"cuLaunch(?!HostFunc)\w*|cuGraphLaunch|cuMem(cpy|set|Alloc)\w*|cuMem(HostAlloc|Create)",
    "mutates": r"cuGraph(Add\w+|Remove\w+|DestroyNode|(?!Exec)\w*NodeSet(Params|Event|Attribute))",
}
