#include "layer/recorder.h"

#include "api/errors.h"
#include "layer/collective_recorder.h"

namespace culprit::layer {
namespace {

using journal::Event;
using journal::EventKind;
using journal::HandleData;
using journal::TransferData;
using journal::ValueData;

uint8_t flag_if_synchronous(const Call& call) {
  const bool has_stream = std::ranges::count(call.function.inputs, api::Kind::Stream, &api::Parameter::kind) > 0;
  return has_stream ? 0 : Event::kSynchronous;
}

uint64_t output_of(const Call& call, unsigned word) {
  return call.words[word] != 0 ? OwnMemory().get<uint64_t>(call.words[word]) : 0;
}

void record_copy(const Call& call) {
  TransferData copy{.height = 1};
  uint8_t flags = flag_if_synchronous(call);
  for (const api::Parameter& parameter : call.function.parameters) {
    const uint64_t word = call.words[parameter.word];
    if (parameter.type == 'z') copy.width = word;
    if (parameter.type != 'p' || parameter.role != api::Role::Value) continue;
    (parameter.name.front() == 'd' ? copy.to : copy.from) = word;
    if (parameter.name == "dstHost") flags |= Event::kToHost;
  }
  write_event(call, EventKind::Copy, flags, copy);
}

// The offsets are those of CUDA_MEMCPY2D.
void record_copy_2d(const Call& call) {
  constexpr uint32_t kHost = 1;
  constexpr uint32_t kArray = 3;
  constexpr uint64_t kDestination = 56;
  const auto at = [&](uint64_t offset) { return OwnMemory().get<uint64_t>(call.words[0] + offset); };
  const auto type = [&](uint64_t side) { return static_cast<uint32_t>(at(side + 16)); };
  const uint64_t width = at(112);
  const auto pitch = [&](uint64_t side) { return at(side + 48) != 0 ? at(side + 48) : width; };
  const auto start = [&](uint64_t side) -> uint64_t {
    if (type(side) == kArray) return 0;
    return at(side + (type(side) == kHost ? 24 : 32)) + at(side + 8) * pitch(side) + at(side);
  };
  write_event(call, EventKind::Copy, flag_if_synchronous(call) | (type(kDestination) == kHost ? Event::kToHost : 0),
              TransferData{start(kDestination), start(0), width, at(120), pitch(kDestination), pitch(0)});
}

// In two dimensions, its words are (to, pitch, value, width, height).
void record_memset(const Call& call, bool is_2d) {
  const uint64_t* words = call.words;
  const std::string_view pattern_name = call.function.parameters[is_2d ? 2 : 1].name;
  const uint64_t unit = pattern_name == "uc" ? 1 : pattern_name == "us" ? 2 : 4;
  if (!is_2d) return record_linear_memset(call, unit, flag_if_synchronous(call));
  write_event(call, EventKind::Memset, flag_if_synchronous(call),
              TransferData{words[0], memset_pattern(words[2], unit), words[3] * unit, words[4], words[1]});
}

void record_exposure(const Call& call, uint64_t address, api::Kind kind = api::Kind::None) {
  write_event(call, EventKind::Expose, Event::kSynchronous,
              journal::MemoryData{address, 0, static_cast<uint64_t>(kind)});
}

// Whether a pool or a piece of physical memory is plain memory of a GPU. CUmemAllocationProp and CUmemPoolProps begin
// alike: the type, the kinds of handle, and the location.
bool is_on_device(const Call& call) {
  constexpr uint32_t kPinnedType = 1;
  constexpr uint32_t kDeviceLocation = 1;
  const auto at = [](uint64_t address) { return OwnMemory().get<uint32_t>(address); };
  if (call.hook.recording == Recording::GetPool)
    return static_cast<uint32_t>(call.words[2]) == kPinnedType && at(call.words[1]) == kDeviceLocation;
  const uint64_t properties = call.words[call.hook.recording == Recording::CreatePool ? 1 : 2];
  return at(properties) == kPinnedType && at(properties + 8) == kDeviceLocation;
}

// Its time is that of its return, which is after the free of whatever was at the address.
void record_allocation(const Call& call) {
  const api::Parameter& first = call.function.parameters.front();
  const uint64_t address = first.role == api::Role::Adopt ? call.words[0] : output_of(call, 0);
  const journal::Object& memory = call.journal.objects[journal::find_object(call.journal, first.kind, address)];
  EventWriter event(call, sizeof(journal::MemoryData) / 8);
  if (!event) return;
  event.add(journal::MemoryData{address, memory.size, static_cast<uint64_t>(first.kind)});
  event.finish(EventKind::Allocate, flag_if_synchronous(call), context_of_stream(call), exact_time(call.journal));
}

void record_about_context(const Call& call, EventKind kind, uint32_t context) {
  if (EventWriter event(call, 0); event) event.finish(kind, Event::kSynchronous, context, call.time);
}

bool sets_sync_memops(const Call& call) {
  constexpr uint64_t kContextFlag = 128;
  constexpr uint32_t kPointerAttribute = 6;
  if (call.hook.recording == Recording::ContextFlags)
    return (api::argument(call.function, "flags", call.words) & kContextFlag) != 0;
  // Programs also pass the value as a bool, so only its first byte is surely there.
  return static_cast<uint32_t>(call.words[1]) == kPointerAttribute && call.words[0] != 0 &&
         OwnMemory().get<uint8_t>(call.words[0]) != 0;
}

// Work that a report may have to point to.
void record_work(Call& call) {
  using enum Recording;
  call.capture();
  switch (const Recording recording = call.hook.recording) {
    case Launch:
    case OldLaunch:
      return record_launch(call, recording, call.kernel);
    case ConfiguredLaunch:
      return record_launch(call, recording, call.kernel,
                           api::sole_stream_of_launch(call.words[0], OwnMemory()) ? 0 : Event::kExternal);
    case GraphLaunch:
      return write_event(call, EventKind::GraphLaunch, 0, HandleData{call.words[0]});
    case Copy:
      return record_copy(call);
    case Copy2d:
      return record_copy_2d(call);
    case OtherCopy:
      return write_event(call, EventKind::Copy, flag_if_synchronous(call) | Event::kExternal, TransferData{});
    case Memset:
    case Memset2d:
      return record_memset(call, recording == Memset2d);
    case HostFunction:
      return write_event(call, EventKind::HostFunction, 0, ValueData{call.words[2], call.words[1]});
    case WaitValue:
    case WriteValue:
      return write_event(call, recording == WaitValue ? EventKind::WaitValue : EventKind::WriteValue, 0,
                         ValueData{api::argument(call.function, "value", call.words), call.words[1]});
    case Semaphore:
      return write_event(call, EventKind::Semaphore, 0);
    case WaitEvent:
      return record_event_wait(call);
    case Allocate:
      return record_allocation(call);
    case ImportBuffer:
      record_allocation(call);
      return record_exposure(call, output_of(call, 0));
    case Free: {
      const bool is_range = call.function.parameters.front().kind == api::Kind::Mapped;
      return write_event(call, EventKind::Free, flag_if_synchronous(call),
                         journal::MemoryData{call.words[0], is_range ? call.words[1] : 0});
    }
    case BeginCapture:
      return write_event(call, EventKind::BeginCapture, call.first != 0 ? Event::kExternal : 0,
                         ValueData{api::argument(call.function, "mode", call.words)});
    default:
      return;
  }
}

void record_success(Call& call) {
  using enum Recording;
  const uint64_t* words = call.words;
  switch (call.hook.recording) {
    case None:
    case AskCapture:
      return;
    case OrderAll:
      return write_event(call, EventKind::OrderAll, 0);
    case OtherWork:
      return write_event(call, EventKind::OtherWork, 0);
    case ContextFlags:
    case PointerAttribute:
      if (sets_sync_memops(call)) write_event(call, EventKind::SyncMemops, Event::kSynchronous);
      return;
    case ExportBuffer:
      return record_exposure(call, words[1]);
    case ShareMapped:
      return record_exposure(call, 0, api::Kind::Mapped);
    case SharePooled:
      return record_exposure(call, 0, api::Kind::Pooled);
    case CreatePhysical:
      if (!is_on_device(call)) record_exposure(call, 0, api::Kind::Mapped);
      return;
    case CreatePool:
    case GetPool:
      if (!is_on_device(call)) record_exposure(call, 0, api::Kind::Pooled);
      return;
    case Record:
    case RecordWithFlags:
      return record_event_record(call);
    case SyncEvent:
      return record_event_use(call, EventKind::SyncEvent, words[0], call.first);
    case Elapsed:
      for (const uint64_t event : {words[1], words[2]})
        record_event_use(call, EventKind::SyncEvent, event,
                         journal::find_object(call.journal, api::Kind::Event, event));
      return;
    case SyncStream:
      return write_event(call, EventKind::SyncStream, 0);
    case SyncContext:
      return record_about_context(call, EventKind::SyncContext, call.first != 0 ? call.first : context_of_stream(call));
    case EndContext:
      if (journal::has_ended(call.journal, call.victim))
        record_about_context(call, EventKind::EndContext, call.victim.index);
      return;
    case Instantiate:
      return write_event(call, EventKind::Instantiate, 0, HandleData{output_of(call, 0), words[1]});
    case UpdateExecutable:
      return write_event(call, EventKind::Instantiate, 0, HandleData{words[0], words[1]});
    case CloneGraph:
      return write_event(call, EventKind::CloneGraph, 0, HandleData{output_of(call, 0), words[1]});
    case EditGraph:
      return write_event(call, EventKind::EditGraph, 0, HandleData{call.journal.objects[call.graph].value});
    case EditExecutable:
      return write_event(call, EventKind::EditGraph, 0, HandleData{words[0]});
    case DestroyGraph:
      return write_event(call, EventKind::DestroyGraph, 0, HandleData{words[0]});
    default:
      return record_work(call);
  }
}

void record_capture_end(Call& call, int32_t result) {
  constexpr int32_t kUnmatched = 903;
  const bool has_ended = result == api::kSuccess || api::error_kind(result) == api::ErrorKind::Capture;
  if (!has_ended) return;
  if (result != kUnmatched && call.journal.captures != 0) call.journal.captures.add(-1);
  call.capture();
  write_event(call, EventKind::EndCapture, 0,
              HandleData{result == api::kSuccess ? output_of(call, 1) : 0, static_cast<uint64_t>(result)});
}

}  // namespace

void record_before(Call& call) {
  using enum Recording;
  const Recording recording = call.hook.recording;
  if (recording == BeginCapture) {
    call.journal.captures.add(1);
    call.journal.captures_begun.add(1);
  } else if (recording >= Launch && recording <= GraphLaunch && !call.doubtful) {
    consider_marker(call);
  } else if (is_collective(recording) && this_thread.library_depth == 0) {
    record_collective(call);
  }
}

void record_after(Call& call, int32_t result) {
  using enum Recording;
  const Recording recording = call.hook.recording;
  if (is_collective(recording)) return;
  if (recording >= NewCommunicator && recording <= SplitCommunicator) return record_communicator(call, result);
  if (recording == EndCapture) return record_capture_end(call, result);
  if (result == api::kSuccess) return record_success(call);
  if (recording == BeginCapture) call.journal.captures.add(-1);
  // To ask about a capture never breaks it.
  if (call.journal.captures == 0 || !call.function.in_driver || result == api::kNotReady || recording == AskCapture ||
      (call.function.probe && api::error_kind(result) != api::ErrorKind::Capture)) {
    return;
  }
  call.capture();
  write_event(call, EventKind::Failure, flag_if_synchronous(call), ValueData{static_cast<uint64_t>(result)});
}

}  // namespace culprit::layer
