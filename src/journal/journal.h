// The shared memory that the layer writes and the supervisor reads: one Journal per process. It starts as zeros and is
// sparse, so only what is used costs memory. The program can trample it: a reader bounds every index and every walk.
// Both sides come from one build, so the format is private and has no versions.
#pragma once

#include <algorithm>
#include <array>
#include <climits>
#include <cstdint>

#include "api/arguments.h"
#include "api/kind.h"
#include "journal/events.h"
#include "journal/fault_notes.h"
#include "journal/memory.h"
#include "journal/shared.h"

namespace culprit::journal {

inline uint64_t mix(uint64_t value) { return value * 0x9e3779b97f4a7c15; }

// A result that no function returns.
inline constexpr int32_t kInFlight = INT32_MIN;
inline constexpr int32_t kLeft = INT32_MIN + 2;  // by longjmp

// A call that mattered later. It has not happened if its time is 0.
struct Moment {
  Shared<uint64_t> time;
  Shared<Place> place;
};

// One life of one Object. All zeros refers to nothing, and never ends.
struct Reference {
  uint32_t index;
  uint32_t life;
};

// A handle or a range of memory. The first cache line is what a correct use reads, and it is seldom written.
struct alignas(64) Object {
  enum Flag : uint8_t {
    kQuarantined = 1,  // dead to the program, alive in the driver
    kShared = 2,       // used by a thread other than its creator
    kPrimary = 4,
    kCapturing = 8,
    kExported = 16,     // another process may hold it, or memory is attached to the stream
    kDescribed = 32,    // the driver was asked for the kernel's parameters
    kNonBlocking = 64,  // the stream does not wait for the legacy default stream
    kFound = 128,       // first seen in a getter, so `created` is not its creation
  };

  Shared<uint64_t> value;
  Shared<uint32_t> next;  // in its bucket
  Shared<uint32_t> life;  // odd once it has ended; it only grows
  Shared<Reference> context;
  Shared<Reference> owner;
  Shared<api::Kind> kind;
  Shared<uint8_t> flags;
  Shared<uint16_t> writer;  // the thread that is changing this graph
  Shared<uint32_t> name;    // in the depot
  Shared<uint64_t> size;    // of memory; of a kernel, its parameters' sizes in the depot
  Moment created;

  Moment ended;
  Moment bound;                // when `stream` was set
  Shared<uint64_t> stream;     // that a library handle was bound to
  Shared<uint32_t> sharers;    // references to it besides the first
  Shared<uint16_t> destroyer;  // the thread that has begun to destroy it
};

// Kept after its table slot is reused, so that a late use can still be reported.
struct DestroyedObject {
  Shared<Reference> of;
  Object object;
};

struct alignas(64) Record {
  static constexpr unsigned kWords = 13;

  Moment at;
  Shared<int32_t> result;
  std::array<Shared<uint64_t>, kWords> words;

  // A handle that comes later than these, as the stream of cublasLtMatmul does, takes the place of the last.
  static unsigned slot_of(unsigned word) { return std::min(word, kWords - 1); }
};

// Why the layer wants the supervisor to look at a call.
enum class Trigger : uint8_t {
  DeadHandle,   // before the call
  Rival,        // before the call: another thread is inside a call on the object
  Overrun,      // before a copy: its host side seems longer than its malloc block
  OutsideMain,  // before the call
  Failure,      // after the call
};

// What the driver allows, asked when it has refused a launch or an allocation. A limit that it did not tell is 0.
struct Limits {
  int32_t device_threads;  // in a block, like the next
  int32_t kernel_threads;
  int32_t registers;  // of each of the kernel's threads
  std::array<int32_t, 3> block;
  std::array<int32_t, 3> grid;
  int32_t static_shared;   // bytes that the kernel declares
  int32_t dynamic_shared;  // bytes that a launch of it may add
  int32_t device_shared;   // bytes that a block can have, if the kernel opts in
  uint64_t device_memory;
};

// Written only by its own thread, which then waits while the supervisor reads it.
struct Incident {
  static constexpr unsigned kDeepestStack = 128;

  Trigger trigger;
  uint32_t tally;
  uint64_t thread_pointer;
  Record call;
  Object object;  // for DeadHandle and Rival, as it was
  Record rival;
  Limits limits;  // for Failure
  uint32_t depth;
  std::array<uint64_t, kDeepestStack> stack;
};

// Incidents of one kind at one place. Only the first reaches the supervisor.
struct Tally {
  // What the thread did after a failure.
  enum Sequel : uint32_t {
    kRetried = 1,  // the same call soon succeeded
    kWentOn = 2,   // it launched, copied or allocated with success
  };

  Shared<uint64_t> key;
  Shared<uint32_t> count;
  Shared<int32_t> result;  // of the first
  Shared<uint64_t> time;   // of the latest failure, like the next
  Shared<uint32_t> sequel;
};

struct alignas(128) ThreadLog {
  static constexpr unsigned kCalls = 64;
  static constexpr unsigned kHandleBits = 8;

  Shared<int32_t> tid;
  Shared<uint16_t> number;  // 1 for the main thread, then in the order of first calls
  Shared<int8_t> device;
  Shared<uint64_t> ended;
  Shared<uint64_t> call_count;
  Shared<uint64_t> library_call_count;  // a part of call_count
  Shared<Reference> context;
  // Its chain of events. A thread that gets the log later goes on with it.
  Shared<uint32_t> first_event_block;
  uint32_t event_block;
  uint32_t event_words;  // used in that block
  std::array<Record, kCalls> calls;
  Record library_call;  // the outermost, which its own driver calls may push out of `calls`
  std::array<uint64_t, 1 << kHandleBits> live_handles;  // see layer/live_handles.h
  Incident incident;

  uint64_t driver_calls() const { return call_count - library_call_count; }
  const Record& last_call(uint64_t back = 0) const { return calls[(call_count.acquire() - 1 - back) % kCalls]; }
};

struct LoadedModule {
  Shared<uint64_t> start;
  Shared<uint64_t> size;
  Shared<uint64_t> time;
  Shared<uint32_t> path;  // in the depot
};

struct Device {
  Shared<uint8_t> known;
  Shared<Reference> primary;
  Shared<int32_t> capability;  // 90 for 9.0
  Shared<int32_t> concurrent_managed_access;
  Shared<uint32_t> name;  // in the depot, like the next
  Shared<uint32_t> uuid;
};

// What the layer ran out of.
enum Shortage : uint32_t {
  kObjectsFull = 1,
  kThreadsFull = 2,
  kDepotFull = 4,
  kTalliesFull = 8,
  kHookFailed = 16,
  kModulesFull = 32,
  kUnreported = 64,    // the supervisor could not be reached
  kHalfUpdated = 128,  // a signal handler jumped out of the layer while it was changing its tables
};

// Stacks, names and paths, each stored once. An entry is a head word, then its bytes; its id is the head's index.
struct Depot {
  struct Head {
    uint32_t next;
    uint32_t size;
  };
  static constexpr uint32_t kWords = 1 << 21;
  static constexpr unsigned kBucketBits = 14;

  Shared<uint32_t> used;
  std::array<Shared<uint32_t>, 1 << kBucketBits> buckets;
  std::array<uint64_t, kWords> words;
};

struct Journal {
  static constexpr uint32_t kObjects = 3 << 19;
  static constexpr unsigned kBucketBits = 19;
  static constexpr uint32_t kThreads = 2048;
  static constexpr uint32_t kModules = 8192;

  MarkerPages markers;  // first, so that no two contexts register the same page

  Shared<uint32_t> quarantine;     // set by the supervisor, like the next three
  Shared<uint32_t> watched;        // a debugger or another tool may be watching the driver calls
  Shared<uint32_t> no_markers;     // --no-markers
  Shared<uint32_t> locate_faults;  // --locate-faults
  Shared<uint32_t> captures;       // under way
  Shared<uint32_t> captures_begun;
  Shared<uint32_t> shortages;
  Shared<uint32_t> faulted;       // a kernel has failed
  Shared<uint32_t> forked;        // CUDA had been started when this process was forked
  Shared<uint32_t> ended_owners;  // contexts, modules and other objects that others end with
  Shared<uint64_t> clock_holder;  // see layer/clock.h
  Shared<uint64_t> main_time;
  Moment init;  // the parent's, if `forked`
  Moment fork;
  Moment exit;
  std::array<Shared<int32_t>, 8> set_up_errors;
  std::array<Shared<uint64_t>, 64> unfollowed;  // by family: when handles were last handed out unseen
  std::array<Device, 64> devices;

  alignas(128) Shared<uint32_t> object_count;  // objects[0] is never used
  Shared<uint32_t> destroyed_count;
  alignas(128) Shared<uint32_t> thread_count;
  Shared<uint32_t> module_count;
  Shared<uint64_t> retired_driver_calls;  // of threads whose logs were used again

  std::array<Tally, 4096> tallies;
  std::array<LoadedModule, kModules> modules;
  std::array<DestroyedObject, 1024> destroyed;
  FaultNotes fault_notes;
  Depot depot;
  std::array<ThreadLog, kThreads> threads;
  std::array<Shared<uint32_t>, 1 << kBucketBits> buckets;
  std::array<Object, kObjects> objects;
  EventPool events;
  MemoryRecords memory;
};

}  // namespace culprit::journal
