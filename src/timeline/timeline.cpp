#include "timeline/timeline.h"

namespace culprit::timeline {

using journal::HandleData;
using journal::ValueData;

Operation Timeline::operation_of(const Event& event, Words words) const {
  return {.event = event, .words = {words.begin(), words.end()}, .launches_before = launches_};
}

void Timeline::add_graph_launch(const Event& event, Words words) {
  Operation launch = operation_of(event, words);
  launch.graph = captures_.graph(data_in<HandleData>(words).handle);
  Stream& stream = streams_.of(event);
  streams_.launch_graph(stream, std::move(launch));
  ++launches_;
  races_.check_graph_launch(stream);
}

// CUDA Runtime API, "API synchronization behavior", says which copies and memsets the host waits for.
void Timeline::add_transfer(const Event& event, Words words) {
  const auto transfer = data_in<journal::TransferData>(words);
  Stream& stream = streams_.of(event);
  const bool may_set_flag = streams_.enqueue(stream, operation_of(event, words)).may_set_flag();
  races_.check_transfer(stream);

  const Allocation* to = allocations_.live_at(transfer.to);
  const Allocation* from = event.kind == EventKind::Copy ? allocations_.live_at(transfer.from) : to;
  const auto is_on_host = [](const Allocation* memory) { return memory == nullptr || memory->is_visible_outside; };
  const bool is_synchronous = (event.flags & Event::kSynchronous) != 0;
  const bool is_host_to_host = event.kind == EventKind::Copy && transfer.from != 0 && to != nullptr &&
                               api::is_pinned(to->kind) && (from == nullptr || api::is_pinned(from->kind));
  if (is_synchronous && (event.flags & Event::kToHost) != 0 && transfer.width != 0) {
    races_.decide();
    streams_.sync_stream(event);
  } else if (is_synchronous ? syncs_memops_ || is_on_host(to) || is_on_host(from) : to == nullptr || is_host_to_host) {
    races_.decide();
    streams_.may_have_synced(stream);
  } else if (is_on_host(to) && may_set_flag) {
    streams_.signal(stream);
  }
}

void Timeline::add_free(const Event& event, Words words) {
  const bool is_synchronous = (event.flags & Event::kSynchronous) != 0;
  std::vector<Allocation> freed = allocations_.freed_by(data_in<journal::MemoryData>(words));
  // Another thread may have been given the address before this call returned.
  std::erase_if(freed, [&](const Allocation& memory) { return memory.allocated.time > event.time; });
  Stream* stream = is_synchronous ? nullptr : &streams_.of(event);
  if (stream != nullptr) streams_.enqueue(*stream, operation_of(event, words));
  // Other frees wait for the GPU, and programs count on that.
  const auto does_not_wait = [](const Allocation& memory) {
    return memory.kind == api::Kind::Pooled || memory.kind == api::Kind::Mapped;
  };
  const bool may_wait = is_synchronous && std::ranges::none_of(freed, does_not_wait);
  for (const Allocation& memory : freed) {
    if (does_not_wait(memory)) races_.check_free(memory, event, stream);
  }
  if (may_wait) {
    races_.decide();
    streams_.may_have_synced_all();
  }
  for (const Allocation& memory : freed) allocations_.remove(memory, event);
}

// A collective orders streams through memory that culprit cannot follow.
void Timeline::add_collective(const Event& event, Words words, bool is_captured) {
  Position queued_after;
  if (!is_captured) {
    Stream& stream = streams_.of(event);
    stream.gate = stream.count + 1;
    streams_.signal(stream);
    queued_after = {stream.id, stream.count};
  }
  collectives_.add(event, data_in<journal::CollectiveData>(words), queued_after);
}

void Timeline::add_to_stream(const Event& event, Words words) {
  using enum EventKind;
  const bool is_captured = captures_.take(event, words);
  if (event.kind == Collective || event.kind == SendOrReceive) return add_collective(event, words, is_captured);
  if (is_captured) return;
  switch (event.kind) {
    case GraphLaunch:
      return add_graph_launch(event, words);
    case Copy:
    case Memset:
      return add_transfer(event, words);
    case Marker:
      return streams_.add_marker(event, data_in<journal::MarkerData>(words));
    case Record:
      return streams_.record(event, data_in<journal::EventData>(words));
    case WaitEvent:
      return streams_.wait(streams_.of(event), operation_of(event, words));
    case Allocate:
      if ((event.flags & Event::kSynchronous) == 0) streams_.may_have_queued(event);
      return allocations_.add(event, data_in<journal::MemoryData>(words));
    case Free:
      return add_free(event, words);
    default:
      break;
  }
  Stream& stream = streams_.of(event);
  streams_.enqueue(stream, operation_of(event, words));
  launches_ += event.kind == Launch ? 1 : 0;
  if (event.kind != Launch && event.kind != WriteValue) Streams::gate(stream);
  if (event.kind == Launch ? (event.flags & Event::kExternal) != 0 : event.kind != WaitValue) streams_.signal(stream);
}

void Timeline::add_wait_of_host(const Event& event, Words words) {
  races_.decide();
  if (event.kind == EventKind::SyncEvent) return streams_.sync_event(event, data_in<journal::EventData>(words));
  if (event.kind == EventKind::SyncStream) return streams_.sync_stream(event);
  streams_.sync_context(event);
  if (event.kind != EventKind::EndContext) return;
  allocations_.end_context(event);
  captures_.end_context(event);
}

// CUDA-aware MPI asks for this, for a context or for one buffer. The request also waits for such work that is pending.
void Timeline::add_sync_memops() {
  syncs_memops_ = true;
  races_.decide();
  streams_.may_have_synced_all();
}

void Timeline::add(const Event& event, Words words) {
  dispatch(event, words);
  races_.reconsider_after(event.time);
  if (streams_.has_forgotten_work()) races_.stop();
}

void Timeline::dispatch(const Event& event, Words words) {
  using enum EventKind;
  const auto handles = data_in<HandleData>(words);
  const auto value = data_in<ValueData>(words).value;
  switch (event.kind) {
    case Launch:
    case GraphLaunch:
    case Copy:
    case Memset:
    case HostFunction:
    case WaitValue:
    case WriteValue:
    case Semaphore:
    case Marker:
    case Record:
    case WaitEvent:
    case Allocate:
    case Free:
    case Collective:
    case SendOrReceive:
      return add_to_stream(event, words);
    case SyncEvent:
    case SyncStream:
    case SyncContext:
    case EndContext:
      return add_wait_of_host(event, words);
    case OtherWork:
      return streams_.may_have_queued(event);
    case SyncMemops:
      return add_sync_memops();
    case Expose:
      return allocations_.expose(data_in<journal::MemoryData>(words));
    case OrderAll:
      return streams_.signal_all();
    case BeginCapture:
      return captures_.begin(event, value);
    case EndCapture:
      return captures_.end(event, handles.handle, static_cast<int>(handles.other), launches_);
    case Failure:
      return captures_.note_failure(event, static_cast<int>(value), launches_);
    case Instantiate:
      return captures_.instantiate(handles.handle, handles.other);
    case CloneGraph:
      return captures_.clone(handles.handle, handles.other);
    case EditGraph:
      return captures_.edit_graph(handles.handle);
    case DestroyGraph:
      streams_.destroy_graph(handles.handle);
      return captures_.destroy_graph(handles.handle);
    case NewCommunicator:
    case SplitCommunicator:
      return collectives_.create(event, data_in<journal::CommunicatorData>(words));
    default:
      return;
  }
}

void Timeline::note_lost_events() {
  has_lost_events_ = true;
  races_.stop();
}

void Timeline::catch_up(uint64_t time) {
  streams_.read_markers(read_cell_);
  if (races_.is_due(time)) races_.decide();
}

}  // namespace culprit::timeline
