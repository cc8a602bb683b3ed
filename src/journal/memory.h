// What the layer keeps for the day that an allocation fails: PyTorch's live tensors, and the latest failure together
// with who held the memory at that moment. Both change only under the layer's lock.
#pragma once

#include <array>
#include <cstdint>

#include "api/kind.h"
#include "journal/shared.h"

namespace culprit::journal {

// The driver sees only the segments that PyTorch cuts its tensors from.
struct TensorTable {
  static constexpr uint32_t kTensors = 1 << 18;
  static constexpr unsigned kBucketBits = 14;
  // A smaller tensor is followed with a probability of its size over this, and then stands for this many bytes.
  static constexpr uint64_t kSampleBytes = 1 << 20;

  struct Tensor {
    uint64_t address;
    uint64_t size;  // 0 while the entry is free
    uint64_t time;
    uint32_t stack;
    uint32_t next;  // in its bucket, or among the free entries
    uint16_t thread;
    int8_t device;
  };

  // As PyTorch last gave them.
  struct Totals {
    Shared<uint64_t> allocated;
    Shared<uint64_t> reserved;
  };

  uint32_t count;  // tensors[0] is never used
  uint32_t first_free;
  std::array<Totals, 64> totals;  // by device
  // How many tensors each run of buckets holds. Most frees are of none of them, and this is small enough to stay
  // cached.
  std::array<Shared<uint16_t>, 128> counts;
  std::array<Shared<uint32_t>, 1 << kBucketBits> buckets;
  std::array<Tensor, kTensors> tensors;
};

enum class Refuser : uint8_t { Driver, Torch, CuPy };

struct AllocationFailure {
  static constexpr unsigned kHolderBits = 12;

  // The live allocations of one stack.
  struct Holder {
    uint32_t stack;  // 0 also stands for those that found no room here
    api::Kind kind;  // None for tensors
    uint8_t sampled;
    uint16_t thread;  // of the newest, like the next
    uint16_t function;
    uint64_t count;
    uint64_t bytes;
    uint64_t oldest;
    uint64_t newest;
    std::array<float, 32> added;  // bytes, in equal parts of the time from the oldest to the newest
  };

  Shared<uint64_t> time;  // 0 if none has failed
  Shared<uint16_t> thread;
  Shared<uint8_t> worked_on;  // that thread has since launched, copied or got memory
  Refuser refuser;
  api::Kind kind;  // that the driver was asked for; None if the call is no allocation
  int8_t device;
  uint16_t function;
  uint32_t stack;
  uint64_t request;  // 0 if unknown, like the next three
  uint64_t free;
  uint64_t total;
  uint64_t limit;  // of CuPy's pool
  uint64_t torch_allocated;
  uint64_t torch_reserved;
  std::array<Holder, 1 << kHolderBits> holders;  // unused ones have no bytes

  void note_work_by(uint16_t worker) {
    if (thread == worker) worked_on = 1;
  }
};

struct MemoryRecords {
  // In the depot: the exception that ended a Python program, then those that led to it.
  std::array<Shared<uint32_t>, 6> uncaught_exceptions;
  Shared<uint32_t> traceback;  // a stack id, of the first of them
  AllocationFailure failure;
  TensorTable tensors;
};

}  // namespace culprit::journal
