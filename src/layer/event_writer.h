// Appends events to the calling thread's chain of blocks. It never waits for the supervisor.
#pragma once

#include <bit>

#include "layer/call.h"
#include "layer/prefetch.h"

namespace culprit::layer {

// Starts the thread's next block. False, and the event is counted as lost, if there is none.
[[gnu::cold]] bool next_event_block(journal::Journal& journal, journal::ThreadLog& log);

// Stream 0 is one of two default streams, depending on the function.
[[gnu::always_inline]] inline uint64_t stream_meant(const api::FastPathInfo& function, uint64_t stream) {
  return stream != 0 ? stream : function.per_thread ? journal::kPerThreadStream : journal::kLegacyStream;
}

[[gnu::always_inline]] inline uint64_t stream_of(const Call& call) {
  return stream_meant(call.hook.fast_path, call.stream_value);
}

// The index of the context that the call's stream belongs to.
[[gnu::always_inline]] inline uint32_t context_of_stream(const Call& call) {
  return (call.stream != 0 ? call.journal.objects[call.stream].context : call.log.context).get().index;
}

// The supervisor's core last read a block, so its cache lines are fetched this many words ahead.
inline constexpr unsigned kWordsFetchedAhead = 64;

// Past the block's end it starts over, since the next block may be another thread's.
[[gnu::always_inline]] inline void fetch_for_writing(const journal::EventBlock& block, unsigned first, unsigned count) {
  unsigned word = 0;
  do {
    prefetch_for_writing(reinterpret_cast<const char*>(&block) + 8 * size_t{first + word} % sizeof block);
    word += 8;
  } while (word < count);
}

// One event, which the supervisor sees once it is finished.
class EventWriter {
 public:
  [[gnu::always_inline]] EventWriter(const Call& call, unsigned most_words) : call_(call) {
    journal::ThreadLog& log = call.log;
    const auto fits = [&] {
      return log.event_block != 0 && log.event_words + journal::kEventWords + most_words <= journal::EventBlock::kWords;
    };
    if (!fits() && !next_event_block(call.journal, log)) [[unlikely]] {
      return;
    }
    block_ = &call.journal.events.blocks[log.event_block % journal::EventPool::kBlocks];
    first_word_ = log.event_words;
    start_ = &block_->words[first_word_];
    end_ = start_ + journal::kEventWords;
  }

  explicit operator bool() const { return block_ != nullptr; }

  template <typename Data>
  [[gnu::always_inline]] void add(const Data& data) {
    // Word by word, because a wider load would wait for the stores that made them.
#pragma GCC unroll 8
    for (const uint64_t word : std::bit_cast<std::array<uint64_t, sizeof data / 8>>(data)) *end_++ = word;
  }

  [[gnu::always_inline]] void finish(journal::EventKind kind, uint8_t flags, uint32_t context, uint64_t time) {
    using journal::Event;
    using journal::Object;
    if (call_.stream != 0) {
      const uint8_t known = call_.journal.objects[call_.stream].flags;
      flags |= (known & Object::kFound) != 0         ? Event::kUnknownStream
               : (known & Object::kNonBlocking) != 0 ? Event::kNonBlocking
                                                     : 0;
    } else if (call_.stream_value > journal::kPerThreadStream) {
      flags |= Event::kUnknownStream;
    }
    if (this_thread.clock.was_interrupted(clock_claim(call_.journal, &call_.log))) [[unlikely]] {
      flags |= Event::kEarly;
    }
    const auto size = static_cast<uint32_t>(end_ - start_);
    start_[0] = time;
    start_[1] = call_.place_word;
    start_[2] = stream_of(call_);
    start_[3] = context | uint64_t{static_cast<uint8_t>(kind)} << 32 | uint64_t{flags} << 40 |
                uint64_t{size - journal::kEventWords} << 48;
    fetch_for_writing(*block_, first_word_ + kWordsFetchedAhead, size);
    call_.log.event_words = first_word_ + size;
    block_->used.publish(first_word_ + size);
  }

  [[gnu::always_inline]] void finish(journal::EventKind kind, uint8_t flags = 0) {
    finish(kind, flags, context_of_stream(call_), call_.time);
  }

 private:
  const Call& call_;
  journal::EventBlock* block_ = nullptr;
  uint32_t first_word_ = 0;
  uint64_t* start_ = nullptr;
  uint64_t* end_ = nullptr;
};

template <typename... Data>
[[gnu::always_inline]] inline void write_event(const Call& call, journal::EventKind kind, uint8_t flags,
                                               const Data&... data) {
  EventWriter event(call, (sizeof data + ... + 0) / 8);
  if (!event) return;
  (event.add(data), ...);
  event.finish(kind, flags);
}

}  // namespace culprit::layer
