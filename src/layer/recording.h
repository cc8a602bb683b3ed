// What a function means for the timeline, and where its arguments are.
#pragma once

#include "api/function.h"

namespace culprit::layer {

// clang-format off
enum class Recording : uint8_t {
  None,
  Launch, ConfiguredLaunch, OldLaunch, GraphLaunch,
  Copy, Copy2d, OtherCopy, Memset, Memset2d,
  HostFunction, WaitValue, WriteValue, Semaphore, OtherWork, OrderAll,
  Record, RecordWithFlags, WaitEvent, SyncEvent, Elapsed, SyncStream, SyncContext, EndContext,
  ContextFlags, PointerAttribute,
  Allocate, ImportBuffer, Free,
  ExportBuffer, ShareMapped, SharePooled, CreatePhysical, CreatePool, GetPool,
  BeginCapture, EndCapture, AskCapture,
  Instantiate, UpdateExecutable, CloneGraph, EditGraph, EditExecutable, DestroyGraph,
  NewCommunicator, NewScalableCommunicator, SplitCommunicator,
  Collective, RootedCollective, InPlaceBroadcast, SendOrReceive,
};
// clang-format on

constexpr bool is_collective(Recording recording) { return recording >= Recording::Collective; }

Recording recording_of(const api::Function& function);

}  // namespace culprit::layer
