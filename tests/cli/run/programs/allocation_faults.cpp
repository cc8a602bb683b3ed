// The simulated GPU has 80 GiB.
#include <new>

#include "fault.h"

namespace {

constexpr size_t kGiB = size_t{1} << 30;
constexpr MemoryProperties kOnDevice;

void check(int error) {
  if (error != 0) std::exit(1);
}

}  // namespace

FAULT(frames_never_freed, "out-of-memory") {
  DevicePointer model = 0;
  DevicePointer frame = 0;
  check(cuMemAlloc_v2(&model, 10 * kGiB));
  for (int i = 0; i < 64; ++i) {
    check(cuMemAlloc_v2(&frame, kGiB));  // AT frames_never_freed
    if (fixed) cuMemFree_v2(frame);
  }
  check(cuMemAlloc_v2(&frame, 8 * kGiB));
}

// By the time of the abort, the destructors have freed everything.
FAULT(stream_ordered_buffers_unwound, "out-of-memory") {
  struct Scratch {
    DevicePointer pointer = 0;
    ~Scratch() { cuMemFreeAsync(pointer, nullptr); }
  };
  try {
    Scratch small, large, last;
    check(cuMemAllocAsync(&small.pointer, 20 * kGiB, nullptr));
    check(cuMemAllocAsync(&large.pointer, (fixed ? 5 : 50) * kGiB, nullptr));  // AT stream_ordered_buffers_unwound
    if (cuMemAllocAsync(&last.pointer, 15 * kGiB, nullptr) != 0) throw std::bad_alloc();
  } catch (const std::bad_alloc&) {
    std::abort();
  }
}

FAULT(mapped_chunks_never_unmapped, "out-of-memory") {
  DevicePointer start = 0;
  cuMemAddressReserve(&start, 100 * kGiB, 0, 0, 0);
  for (size_t offset = 0; offset < 100 * kGiB; offset += kGiB) {
    uint64_t chunk = 0;
    check(cuMemCreate(&chunk, kGiB, &kOnDevice, 0));
    cuMemMap(start + offset, kGiB, 0, chunk, 0);  // AT mapped_chunks_never_unmapped
    cuMemRelease(chunk);
    if (fixed) cuMemUnmap(start + offset, kGiB);
  }
}

FAULT(leak_after_a_range_was_unmapped_at_once, "out-of-memory") {
  constexpr size_t kRange = 70 * kGiB;
  DevicePointer start = 0;
  cuMemAddressReserve(&start, kRange, 0, 0, 0);
  for (size_t offset = 0; offset < kRange; offset += kGiB) {
    uint64_t chunk = 0;
    check(cuMemCreate(&chunk, kGiB, &kOnDevice, 0) + cuMemMap(start + offset, kGiB, 0, chunk, 0) + cuMemRelease(chunk));
  }
  check(cuMemUnmap(start, kRange));
  DevicePointer frame = 0;
  for (int i = 0; i < (fixed ? 40 : 60); ++i) check(cuMemAlloc_v2(&frame, kGiB));  // AT leak_after_a_range_was_unmapped_at_once
  check(cuMemAlloc_v2(&frame, 30 * kGiB));
}

// The twin halves its request until it fits.
FAULT(one_huge_request, "out-of-memory") {
  DevicePointer pointer = 0;
  device_buffer();
  for (size_t size = 4096 * kGiB; cuMemAlloc_v2(&pointer, size) != 0; size /= 2) check(!fixed);  // AT one_huge_request
}
