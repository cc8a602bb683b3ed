#include "timeline/streams.h"

#include <ranges>
#include <utility>

namespace culprit::timeline {
namespace {

// In place of an event's life.
constexpr uint64_t kGraphLaunch = UINT64_MAX;

// Two threads' calls that begin this close together may reach the stream in either order.
bool may_have_crossed(const Event& earlier, const Event& later) {
  if (earlier.place.thread == later.place.thread) return false;
  return later.time - earlier.time < journal::rough_ticks_per_millisecond() / 50 || later.time < earlier.time ||
         (earlier.flags & Event::kEarly) != 0;
}

}  // namespace

Stream& Streams::of(const Event& event) {
  const bool is_default = event.stream <= journal::kPerThreadStream;
  const Key key(event.stream, is_default ? event.context : 0,
                event.stream == journal::kPerThreadStream ? event.place.thread : 0);
  auto known = ids_.find(key);
  if (known == ids_.end()) {
    if (streams_.size() >= stream_limit_) forget_idle();
    known = ids_.emplace(key, ++last_id_).first;
    streams_[last_id_].id = last_id_;
  }
  Stream& stream = streams_[known->second];
  // A destroyed stream had this handle, and a wait for its context would no longer find its work.
  if (stream.context != event.context) signal(stream);
  stream.handle = event.stream;
  stream.context = event.context;
  stream.device = event.place.device;
  stream.flags = event.flags;
  return stream;
}

const Stream* Streams::find(StreamId id) const {
  const auto found = streams_.find(id);
  return found != streams_.end() ? &found->second : nullptr;
}

Stream* Streams::find_mutable(StreamId id) { return const_cast<Stream*>(find(id)); }

void Streams::forget_idle() {
  constexpr size_t kMostStreams = 2048;
  for (auto& [id, stream] : streams_) drop_done(stream);
  std::erase_if(streams_, [](const auto& entry) {
    return entry.second.operations.empty() && entry.second.after.positions().empty();
  });
  // The order that they carry is lost with them.
  if (streams_.size() > kMostStreams) signal_all();
  while (streams_.size() > kMostStreams) {
    const Stream& oldest = streams_.begin()->second;
    has_forgotten_work_ = has_forgotten_work_ || oldest.finished < oldest.count;
    finished_ += oldest.count - oldest.finished;
    streams_.erase(streams_.begin());
  }
  std::erase_if(ids_, [&](const auto& entry) { return !streams_.contains(entry.second); });
  for (auto& [context, busy] : busy_blocking_) std::erase_if(busy, [&](StreamId id) { return !streams_.contains(id); });
  stream_limit_ = 2 * streams_.size() + 64;
}

bool Streams::is_done(const Position& position) const {
  const Stream* stream = find(position.stream);
  return stream == nullptr || position.count <= std::min(stream->finished, stream->synced);
}

void Streams::drop_done(Stream& stream) const {
  stream.after.drop_if([&](const Position& position) { return position.stream == stream.id || is_done(position); });
}

void Streams::follow(Stream& stream, const Stream& other) {
  stream.after.join(other.after);
  stream.after.raise({other.id, other.count});
  if (other.gate > other.synced) stream.gate = stream.count + 1;
}

void Streams::follow(Stream& stream, const Recorded& recorded) {
  stream.after.join(recorded.after);
  stream.after.raise(recorded.own);
  drop_done(stream);
  if (recorded.gated) stream.gate = stream.count + 1;
}

void Streams::follow_default_streams(Stream& stream) {
  if (stream.is_legacy()) {
    std::vector<StreamId>& busy = busy_blocking_[stream.context];
    for (const StreamId id : busy) {
      if (const Stream* other = find(id)) follow(stream, *other);
    }
    if (!busy.empty()) drop_done(stream);
    busy.clear();
  } else if (stream.is_blocking()) {
    if (const auto legacy = ids_.find({journal::kLegacyStream, stream.context, 0}); legacy != ids_.end()) {
      follow(stream, streams_[legacy->second]);
      drop_done(stream);
    }
    std::vector<StreamId>& busy = busy_blocking_[stream.context];
    if (std::ranges::count(busy, stream.id) == 0) busy.push_back(stream.id);
  }
}

const Operation& Streams::enqueue(Stream& stream, Operation operation) {
  const Event& event = operation.event;
  follow_default_streams(stream);
  if (!stream.markers.empty() && may_have_crossed(stream.markers.back().event, event)) stream.markers.pop_back();
  if (stream.operations.size() >= kLongestQueue) {
    finish({stream.id, stream.dropped() + 1});
    sync({stream.id, stream.dropped() + 1});
  }
  ++queued_;
  ++stream.count;
  stream.last_time = std::max(stream.last_time, event.time);
  last_time_ = std::max(last_time_, event.time);
  operation.gated = stream.gate > stream.synced || (event.flags & Event::kUnknownStream) != 0;
  if (operation.is_transfer())
    stream.transfers.push_back({stream.count, bounds_of(operation.written()), bounds_of(operation.read())});
  return stream.operations.emplace_back(std::move(operation));
}

void Streams::signal(Stream& stream) {
  stream.signalled = stream.count;
  for (const Position& position : stream.after.positions()) {
    if (Stream* other = find_mutable(position.stream)) other->signalled = std::max(other->signalled, position.count);
  }
}

void Streams::signal_all() {
  if (std::exchange(all_signalled_, queued_) == queued_) return;
  for (auto& [id, stream] : streams_) stream.signalled = stream.count;
}

// Only the legacy stream orders other streams by that.
void Streams::may_have_queued(const Event& event) {
  if (event.stream != journal::kLegacyStream) return;
  for (const StreamId id : busy_blocking_[event.context]) {
    if (Stream* other = find_mutable(id)) signal(*other);
  }
}

void Streams::forget_events() {
  constexpr size_t kMostEvents = 1 << 18;
  std::erase_if(events_, [&](const auto& entry) {
    const Recorded& recorded = entry.second;
    return is_done(recorded.own) &&
           std::ranges::all_of(recorded.after.positions(), [&](const Position& other) { return is_done(other); });
  });
  if (events_.size() > kMostEvents) {
    events_.clear();
    // The host may yet wait for any of them.
    signal_all();
  }
  event_limit_ = 2 * events_.size() + 1024;
}

void Streams::record(const Event& event, const journal::EventData& data) {
  if (events_.size() >= event_limit_) forget_events();
  Stream& stream = of(event);
  follow_default_streams(stream);
  Recorded& recorded = events_[data.handle];
  recorded.life = data.life;
  recorded.time = event.time;
  recorded.own = {stream.id, stream.count};
  recorded.after = stream.after;
  recorded.gated = stream.gate > stream.synced || (event.flags & Event::kUnknownStream) != 0;
  if ((event.flags & Event::kExternal) != 0) signal(stream);
}

void Streams::wait(Stream& stream, Operation operation) {
  const auto data = data_in<journal::EventData>(operation.words);
  const auto found = events_.find(data.handle);
  const bool is_known =
      found != events_.end() && found->second.life == data.life && (operation.event.flags & Event::kExternal) == 0;
  if (is_known) {
    operation.awaited = found->second.own;
    follow(stream, found->second);
  }
  enqueue(stream, std::move(operation));
  if (!is_known) gate(stream);
}

void Streams::launch_graph(Stream& stream, Operation launch) {
  const journal::EventData last{data_in<journal::HandleData>(launch.words).handle, kGraphLaunch};
  const Event event = launch.event;
  const bool may_order = launch.graph == nullptr || launch.graph->has_outside_order;
  if (const auto found = events_.find(last.handle); found != events_.end() && found->second.life == last.life)
    follow(stream, found->second);
  enqueue(stream, std::move(launch));
  if (may_order) {
    gate(stream);
    signal(stream);
  }
  record(event, last);
}

void Streams::trim(Stream& stream) {
  while (stream.dropped() < std::min(stream.finished, stream.synced)) stream.operations.pop_front();
  while (!stream.transfers.empty() && stream.transfers.front().number <= stream.dropped()) stream.transfers.pop_front();
  while (!stream.markers.empty() && stream.markers.front().count < stream.finished) stream.markers.pop_front();
}

// A wait that has finished shows that what it waited for has too.
void Streams::finish(Position position) {
  for (std::vector<Position> todo = {position}; !todo.empty();) {
    const Position next = todo.back();
    todo.pop_back();
    Stream* stream = find_mutable(next.stream);
    if (stream == nullptr) continue;
    for (; stream->finished < std::min(next.count, stream->count); ++finished_) {
      const Position& awaited = stream->operation(++stream->finished).awaited;
      if (stream->operation(stream->finished).is_kernel()) stream->finished_kernel = stream->finished;
      if (awaited.stream != 0) todo.push_back(awaited);
    }
    trim(*stream);
  }
}

// Another thread may have queued more while the wait went on.
void Streams::finish_before(Stream& stream, uint64_t time) {
  uint64_t count = stream.finished;
  while (count < stream.count && stream.operation(count + 1).event.time <= time) ++count;
  finish({stream.id, count});
}

void Streams::keep_awaited(const Stream& stream, uint64_t last) {
  constexpr uint64_t kKeptOfOneWait = 4;
  constexpr size_t kKept = 64;
  const uint64_t skipped = std::max({stream.synced, stream.dropped(), last - std::min(last, kKeptOfOneWait)});
  for (uint64_t number = skipped + 1; number <= last; ++number) {
    awaited_.push_back({stream.id, last_time_, stream.operation(number)});
    if (awaited_.size() > kKept) awaited_.pop_front();
  }
}

void Streams::sync(Position position) {
  Stream* stream = find_mutable(position.stream);
  if (stream == nullptr || position.count <= stream->synced) return;
  // What was behind a wait that culprit cannot follow may have come after anything, and so may the host now.
  if (stream->gate > stream->synced || (stream->flags & Event::kUnknownStream) != 0) signal_all();
  if (streams_.size() > 1) keep_awaited(*stream, position.count);
  stream->synced = position.count;
  trim(*stream);
}

void Streams::sync_with_past(Stream& stream) {
  for (const Position& position : stream.after.positions()) sync(position);
  sync({stream.id, stream.count});
}

// To wait for the legacy stream is to wait for every blocking one, and the other way round.
void Streams::may_have_synced(Stream& stream) {
  sync_with_past(stream);
  if (stream.is_legacy()) {
    for (const StreamId id : busy_blocking_[stream.context]) {
      if (Stream* other = find_mutable(id)) sync_with_past(*other);
    }
  } else if (stream.is_blocking()) {
    if (const auto legacy = ids_.find({journal::kLegacyStream, stream.context, 0}); legacy != ids_.end())
      sync_with_past(streams_[legacy->second]);
  }
}

void Streams::may_have_synced_all() {
  for (auto& [id, stream] : streams_) sync({id, stream.count});
}

void Streams::sync_stream(const Event& event) {
  Stream& stream = of(event);
  if (stream.last_time <= event.time) {
    for (const Position& position : stream.after.positions()) finish(position);
  }
  finish_before(stream, event.time);
  may_have_synced(stream);
  drop_done(stream);
}

void Streams::sync_event(const Event& event, const journal::EventData& data) {
  const auto found = events_.find(data.handle);
  if (found == events_.end() || found->second.life != data.life) return;
  const Recorded& recorded = found->second;
  const bool is_sure = recorded.time <= event.time && (event.flags & Event::kExternal) == 0;
  const auto pass = [&](const Position& position) {
    if (is_sure) finish(position);
    sync(position);
  };
  std::ranges::for_each(recorded.after.positions(), pass);
  pass(recorded.own);
}

// Which green contexts a primary one covers is not followed, so for races it covers its whole device.
void Streams::sync_context(const Event& event) {
  for (auto& [id, stream] : streams_) {
    const bool is_own = stream.context == event.context;
    if (is_own) finish_before(stream, event.time);
    if (!is_own && stream.device != event.place.device && stream.context != 0 && event.context != 0) continue;
    sync_with_past(stream);
  }
  for (auto& [id, stream] : streams_) drop_done(stream);
}

void Streams::add_marker(const Event& event, const journal::MarkerData& data) {
  Stream& stream = of(event);
  if (!stream.operations.empty() && may_have_crossed(stream.operations.back().event, event)) return;
  if (stream.markers.size() >= kLongestQueue) stream.markers.pop_front();
  stream.markers.push_back({data, stream.count, event});
}

void Streams::read_markers(const ReadCell& read) {
  for (auto& [id, stream] : streams_) {
    auto latest_first = std::views::reverse(stream.markers);
    const auto reached = std::ranges::find_if(
        latest_first, [&](const Stream::Marker& marker) { return read(marker.data.cell) == marker.data.number; });
    if (reached == latest_first.end()) continue;
    const uint64_t count = reached->count;
    stream.markers.erase(stream.markers.begin(), reached.base());
    finish({id, count});
  }
}

// A cell with a higher number has been used again, and says nothing.
uint64_t Streams::last_reachable(const Stream& stream, const ReadCell& read) {
  const auto unreached = std::ranges::find_if(stream.markers, [&](const Stream::Marker& marker) {
    return static_cast<int32_t>(read(marker.data.cell) - marker.data.number) < 0;
  });
  return unreached != stream.markers.end() ? std::max(unreached->count, stream.finished) : stream.count;
}

uint64_t Streams::ordered_before(const Stream& earlier, const Stream& later) {
  if (&earlier == &later) return earlier.count;
  return std::max({earlier.synced, earlier.signalled, later.after.count_of(earlier.id), earlier.dropped()});
}

}  // namespace culprit::timeline
