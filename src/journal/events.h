// The events from which the supervisor builds its timeline. Each thread appends to its own chain of blocks, and the
// supervisor gives back the blocks that it has read. A thread that finds no free block drops its event and goes on.
#pragma once

#include <array>
#include <cstdint>

#include "api/kind.h"
#include "journal/place.h"
#include "journal/shared.h"

namespace culprit::journal {

// Each names the struct that follows its Event.
enum class EventKind : uint8_t {
  None,
  Launch,           // LaunchData, then the kernel's parameters: see kept_words
  GraphLaunch,      // HandleData: the executable graph
  Copy,             // TransferData
  Memset,           // TransferData
  HostFunction,     // ValueData
  WaitValue,        // ValueData
  WriteValue,       // ValueData
  Semaphore,        // nothing. Work that may wait for, or signal, something that culprit cannot follow.
  OtherWork,        // nothing. It counts only for the order that the legacy default stream imposes.
  Marker,           // MarkerData
  Record,           // EventData
  WaitEvent,        // EventData
  SyncEvent,        // EventData
  SyncStream,       // nothing
  SyncContext,      // nothing
  OrderAll,         // nothing. The call may order all work so far before all that follows.
  SyncMemops,       // nothing. The program has asked that copies and memsets without a stream wait for the GPU.
  EndContext,       // nothing
  Allocate,         // MemoryData
  Free,             // MemoryData
  Expose,           // MemoryData. The CPU or another process can watch this allocation; for address 0, all of its kind.
  BeginCapture,     // ValueData: the mode
  EndCapture,       // HandleData: the graph, and the call's result
  Failure,          // ValueData: the error of a call during a capture
  Instantiate,      // HandleData: an executable graph, and the graph that it now equals
  CloneGraph,       // HandleData: likewise
  EditGraph,        // HandleData; 0 for a graph that is not known
  DestroyGraph,     // HandleData
  NewCommunicator,  // CommunicatorData
  SplitCommunicator,  // CommunicatorData
  Collective,         // CollectiveData
  SendOrReceive,      // CollectiveData
};

inline constexpr uint64_t kLegacyStream = 1;
inline constexpr uint64_t kPerThreadStream = 2;

struct Event {
  enum Flag : uint8_t {
    kNonBlocking = 1,    // the stream does not wait for the legacy default stream
    kUnknownStream = 2,  // its creation was not seen
    kSynchronous = 4,    // the call takes no stream
    kToHost = 8,         // the copy's name says so
    // It does more than the event says: its CUDA event also belongs to another process or to a graph's node, the launch
    // records one, the copy has several parts, or the capture adds to a graph that exists.
    kExternal = 16,
    kEarly = 32,  // its time is an estimate, and another thread may have begun a call during this one
  };

  uint64_t time;  // when the call began, or a little earlier: see layer/clock.h
  Place place;
  uint64_t stream;   // never 0
  uint32_t context;  // the index of its Object; 0 if unknown
  EventKind kind;
  uint8_t flags;
  uint16_t words;  // that follow
};
inline constexpr unsigned kEventWords = sizeof(Event) / 8;

struct LaunchData {
  uint32_t name;   // in the depot, like the next
  uint32_t sizes;  // of its parameters; 0 if they are unknown
  uint32_t grid_x;
  uint16_t grid_y;
  uint16_t grid_z;
  uint16_t block_x;
  uint16_t block_y;
  uint32_t block_z;
};

// A launch keeps this many words of a parameter of that size, for as long as they fit in kMostParameterWords.
constexpr unsigned kept_words(unsigned size) { return size <= 8 ? 1 : size % 8 == 0 && size <= 64 ? size / 8 : 0; }
inline constexpr unsigned kMostParameterWords = 32;

// An address is 0 where it is unknown, and for an array.
struct TransferData {
  uint64_t to;
  uint64_t from;  // for a memset, its pattern repeated to 32 bits
  uint64_t width;
  uint64_t height;
  uint64_t to_pitch;
  uint64_t from_pitch;
};

struct ValueData {
  uint64_t value;
  uint64_t address;
};

struct HandleData {
  uint64_t handle;
  uint64_t other;
};

struct EventData {
  uint64_t handle;
  uint64_t life;  // tells events of one address apart
};

struct MemoryData {
  uint64_t address;
  uint64_t size;  // for Free, 0 means the allocation at the address
  uint64_t kind;  // api::Kind
};

struct MarkerData {
  uint32_t cell;    // see MarkerPages
  uint32_t number;  // that the GPU writes there
};

struct CommunicatorData {
  uint64_t handle;
  uint64_t id;  // a hash of the unique id; for a split, the colour
  uint64_t parent;
  int32_t rank;
  int32_t size;
};

struct CollectiveData {
  uint64_t communicator;
  uint64_t count;
  int32_t type;
  int32_t peer;  // or the root; -1 if there is none
};

struct alignas(64) EventBlock {
  static constexpr uint32_t kWords = 2047;

  Shared<uint32_t> used;  // words
  Shared<uint32_t> next;  // of the same thread, once this one is full; or of the free ones
  std::array<uint64_t, kWords> words;
};

struct EventPool {
  static constexpr uint32_t kBlocks = 4096;

  alignas(128) Shared<uint64_t> first_free;  // the block, and above it a count of changes
  Shared<uint32_t> fresh;                    // blocks ever used; blocks[0] never is
  Shared<uint32_t> lost;                     // events
  std::array<EventBlock, kBlocks> blocks;
};

// A progress marker makes the GPU write a number to host memory when it gets that far in a stream. Each context has a
// page for this. Numbers only grow. The first half of a page serves markers in streams, in turn. In the second half,
// the markers of one branch of a graph share a cell.
struct MarkerPages {
  static constexpr uint32_t kPages = 32;
  static constexpr uint32_t kCellsPerPage = 1 << 14;
  static constexpr uint32_t kStreamCells = kCellsPerPage / 2;

  std::array<Shared<uint32_t>, size_t{kPages} * kCellsPerPage> cells;
};

}  // namespace culprit::journal
