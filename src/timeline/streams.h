// Each stream's queue, and the order that events, default streams and synchronisation impose.
//
// Two bounds tell how far a stream has come, because two questions have opposite risks. To name a guilty launch,
// culprit may rule out only what has surely finished. To report a race, it must allow for all that the program may know
// to have finished, and must not count its own progress markers.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <tuple>
#include <unordered_map>

#include "timeline/operation.h"

namespace culprit::timeline {

// The number in a marker's cell.
using ReadCell = std::function<uint32_t(uint32_t)>;

struct Stream {
  struct Marker {
    journal::MarkerData data{};
    uint64_t count = 0;  // of the operations before it
    journal::Event event{};
  };

  struct Transfer {
    uint64_t number = 0;
    Bounds written;
    Bounds read;
  };

  StreamId id = 0;
  uint64_t handle = 0;
  uint32_t context = 0;
  int device = 0;
  uint8_t flags = 0;  // of its last event

  uint64_t count = 0;            // of operations ever queued. They are numbered from 1.
  uint64_t finished = 0;         // surely
  uint64_t finished_kernel = 0;  // the last kernel among those
  uint64_t synced = 0;           // the program may have waited for these
  uint64_t signalled = 0;        // something behind these may have told the host or another stream
  uint64_t gate = 0;             // the last wait that culprit cannot follow
  uint64_t last_time = 0;
  VectorClock after;  // what its next operation comes after, in other streams

  std::deque<Operation> operations;  // the latest
  std::deque<Transfer> transfers;    // the copies and memsets among them
  std::deque<Marker> markers;        // not known to be reached

  uint64_t dropped() const { return count - operations.size(); }
  const Operation& operation(uint64_t number) const { return operations[number - dropped() - 1]; }
  bool is_legacy() const { return handle == journal::kLegacyStream; }
  bool is_blocking() const { return !is_legacy() && (flags & (Event::kNonBlocking | Event::kUnknownStream)) == 0; }
};

// Work that the host may have waited for, and so may have learnt from.
struct AwaitedWork {
  StreamId stream = 0;
  uint64_t time = 0;  // of the latest work in any stream then
  Operation operation;
};

class Streams {
 public:
  // More than the driver's own queue holds, so older operations have finished.
  static constexpr size_t kLongestQueue = 16384;

  Stream& of(const Event& event);
  const std::map<StreamId, Stream>& all() const { return streams_; }
  // Null once it has been forgotten, which it is only when it has no work.
  const Stream* find(StreamId id) const;

  const Operation& enqueue(Stream& stream, Operation operation);
  // What was queued last may wait for something that culprit cannot follow, or may signal to it.
  static void gate(Stream& stream) { stream.gate = stream.count; }
  void signal(Stream& stream);
  void signal_all();
  // The call takes a turn in the stream, in a way that is not followed.
  void may_have_queued(const Event& event);

  void record(const Event& event, const journal::EventData& data);
  void wait(Stream& stream, Operation operation);

  // Each launch of an executable graph comes after its previous one, in whichever stream.
  void launch_graph(Stream& stream, Operation launch);
  void destroy_graph(uint64_t handle) { events_.erase(handle); }

  void sync_stream(const Event& event);
  void sync_event(const Event& event, const journal::EventData& data);
  void sync_context(const Event& event);
  // The call waits for the stream, or for every stream, in practice but not by promise.
  void may_have_synced(Stream& stream);
  void may_have_synced_all();

  void add_marker(const Event& event, const journal::MarkerData& data);
  void read_markers(const ReadCell& read);
  // The number of the last operation that can have started.
  static uint64_t last_reachable(const Stream& stream, const ReadCell& read);

  // How many operations of `earlier` come before the last one of `later`, or may.
  static uint64_t ordered_before(const Stream& earlier, const Stream& later);

  // The last few of each of the latest waits, oldest first.
  const std::deque<AwaitedWork>& awaited() const { return awaited_; }

  uint64_t queued_count() const { return queued_; }
  uint64_t finished_count() const { return finished_; }
  bool has_forgotten_work() const { return has_forgotten_work_; }

 private:
  // A stream's handle; for a default stream, also its context and its thread.
  using Key = std::tuple<uint64_t, uint32_t, uint16_t>;
  struct Recorded {
    uint64_t life = 0;
    uint64_t time = 0;
    Position own;
    VectorClock after;
    bool gated = false;
  };

  Stream* find_mutable(StreamId id);
  void follow_default_streams(Stream& stream);
  void follow(Stream& stream, const Stream& other);
  void follow(Stream& stream, const Recorded& recorded);
  bool is_done(const Position& position) const;
  void drop_done(Stream& stream) const;
  void finish(Position position);
  void finish_before(Stream& stream, uint64_t time);
  void sync(Position position);
  void sync_with_past(Stream& stream);
  void keep_awaited(const Stream& stream, uint64_t last);
  void trim(Stream& stream);
  void forget_idle();
  void forget_events();

  std::map<StreamId, Stream> streams_;
  std::map<Key, StreamId> ids_;
  StreamId last_id_ = 0;
  // By context: the blocking streams that have had work since the legacy stream's last.
  std::map<uint32_t, std::vector<StreamId>> busy_blocking_;
  std::unordered_map<uint64_t, Recorded> events_;  // and the last launch of each executable graph
  std::deque<AwaitedWork> awaited_;
  uint64_t last_time_ = 0;
  uint64_t all_signalled_ = 0;  // how many operations had been queued then
  size_t stream_limit_ = 64;
  size_t event_limit_ = 1024;
  uint64_t queued_ = 0;
  uint64_t finished_ = 0;
  bool has_forgotten_work_ = false;
};

}  // namespace culprit::timeline
