#include "layer/recording.h"

#include <algorithm>
#include <utility>

namespace culprit::layer {
namespace {

// By the start of the name. The first that fits counts.
constexpr auto kRecordingsByName = std::to_array<std::pair<std::string_view, Recording>>({
    {"cuMemcpyPeerAsync", Recording::Copy},
    {"cuMemcpyPeer", Recording::OrderAll},
    {"cuLaunchCooperativeKernelMultiDevice", Recording::OrderAll},
    {"cuCtxRecordEvent", Recording::OrderAll},
    {"cuCtxWaitEvent", Recording::OrderAll},
    {"cuGreenCtxRecordEvent", Recording::OrderAll},
    {"cuGreenCtxWaitEvent", Recording::OrderAll},
    {"cuLaunchHostFunc", Recording::HostFunction},
    {"cuStreamAddCallback", Recording::HostFunction},
    {"cuStreamWaitEvent", Recording::WaitEvent},
    {"cuStreamWaitValue", Recording::WaitValue},
    {"cuStreamWriteValue", Recording::WriteValue},
    {"cuStreamBatchMemOp", Recording::Semaphore},
    {"cuSignalExternalSemaphores", Recording::Semaphore},
    {"cuWaitExternalSemaphores", Recording::Semaphore},
    {"cuGraphicsMapResources", Recording::Semaphore},
    {"cuGraphicsUnmapResources", Recording::Semaphore},
    {"cuGraphUpload", Recording::OtherWork},
    {"cuMemPrefetch", Recording::OtherWork},
    {"cuMemDiscard", Recording::OtherWork},
    {"cuMemBatchDecompress", Recording::OtherWork},
    {"cuMemMapArrayAsync", Recording::OtherWork},
    {"cuStreamAttachMem", Recording::OtherWork},
    {"cuGLMapBufferObjectAsync", Recording::OtherWork},
    {"cuGLUnmapBufferObjectAsync", Recording::OtherWork},
    {"cuEGLStreamConsumerAcquireFrame", Recording::OtherWork},
    {"cuEGLStreamConsumerReleaseFrame", Recording::OtherWork},
    {"cuEGLStreamProducerPresentFrame", Recording::OtherWork},
    {"cuEGLStreamProducerReturnFrame", Recording::OtherWork},
    {"cuCtxCreate", Recording::ContextFlags},
    {"cuCtxSetFlags", Recording::ContextFlags},
    {"cuDevicePrimaryCtxSetFlags", Recording::ContextFlags},
    {"cuPointerSetAttribute", Recording::PointerAttribute},
    {"cuExternalMemoryGetMappedBuffer", Recording::ImportBuffer},
    {"cuIpcGetMemHandle", Recording::ExportBuffer},
    {"cuMemGetHandleForAddressRange", Recording::ExportBuffer},
    {"cuMemPoolExportPointer", Recording::ExportBuffer},
    {"cuMemExportToShareableHandle", Recording::ShareMapped},
    {"cuMemImportFromShareableHandle", Recording::ShareMapped},
    {"cuMulticastBind", Recording::ShareMapped},
    {"cuMemPoolImportFromShareableHandle", Recording::SharePooled},
    {"cuMemCreate", Recording::CreatePhysical},
    {"cuMemPoolCreate", Recording::CreatePool},
    {"cuMemGetDefaultMemPool", Recording::GetPool},
    {"cuMemGetMemPool", Recording::GetPool},
    {"cuStreamIsCapturing", Recording::AskCapture},
    {"cuStreamGetCaptureInfo", Recording::AskCapture},
    {"cuCtxDestroy", Recording::EndContext},
    {"cuCtxDetach", Recording::EndContext},
    {"cuDevicePrimaryCtxRelease", Recording::EndContext},
    {"cuDevicePrimaryCtxReset", Recording::EndContext},
    {"cuGraphInstantiate", Recording::Instantiate},
    {"cuGraphClone", Recording::CloneGraph},
    {"cuGraphDestroyNode", Recording::EditGraph},
    {"cuGraphDestroy", Recording::DestroyGraph},
    {"cuGraphExecDestroy", Recording::DestroyGraph},
    {"cuGraphExecUpdate", Recording::UpdateExecutable},
    {"cuGraphExecGet", Recording::None},
    {"cuGraphExec", Recording::EditExecutable},
    {"cuGraphNodeSetEnabled", Recording::EditExecutable},
    {"ncclCommInitRankScalable", Recording::NewScalableCommunicator},
    {"ncclCommInitRank", Recording::NewCommunicator},
    {"ncclCommSplit", Recording::SplitCommunicator},
    {"ncclReduceScatter", Recording::Collective},
    {"ncclReduce", Recording::RootedCollective},
    {"ncclBroadcast", Recording::RootedCollective},
    {"ncclGather", Recording::RootedCollective},
    {"ncclScatter", Recording::RootedCollective},
    {"ncclBcast", Recording::InPlaceBroadcast},
    {"ncclSend", Recording::SendOrReceive},
    {"ncclRecv", Recording::SendOrReceive},
});

Recording recording_by_operation(const api::Function& function) {
  using enum api::Operation;
  switch (function.operation) {
    case Launch:
      if (function.parameter("config") != nullptr) return Recording::ConfiguredLaunch;
      return function.parameter("kernelParams") != nullptr ? Recording::Launch : Recording::OldLaunch;
    case GraphLaunch:
      return Recording::GraphLaunch;
    case Copy:
      return Recording::Copy;
    case Copy2d:
      return Recording::Copy2d;
    case Record:
      return function.parameter("flags") != nullptr ? Recording::RecordWithFlags : Recording::Record;
    case Elapsed:
      return Recording::Elapsed;
    case SyncContext:
      return Recording::SyncContext;
    case SyncStream:
      return Recording::SyncStream;
    case SyncEvent:
      return Recording::SyncEvent;
    case Capture:
      return Recording::BeginCapture;
    case EndCapture:
      return Recording::EndCapture;
    default:
      return function.copies() ? Recording::OtherCopy : function.mutates ? Recording::EditGraph : Recording::None;
  }
}

}  // namespace

Recording recording_of(const api::Function& function) {
  for (const auto& [start, recording] : kRecordingsByName) {
    if (function.name.starts_with(start)) return recording;
  }
  if (function.routine == api::Routine::Collective) return Recording::Collective;
  if (!function.in_driver) return Recording::None;
  if (function.parameters.empty()) return recording_by_operation(function);
  const api::Parameter& first = function.parameters.front();
  // The first entry points had 32-bit pointers.
  if (function.name.starts_with("cuMemset") && first.type == 'p')
    return function.name.starts_with("cuMemsetD2D") ? Recording::Memset2d : Recording::Memset;
  if (api::is_memory(first.kind) && first.kind != api::Kind::Reserved && first.kind != api::Kind::Symbol &&
      first.role != api::Role::Use) {
    return first.role == api::Role::Destroy ? Recording::Free : Recording::Allocate;
  }
  return recording_by_operation(function);
}

}  // namespace culprit::layer
