// One call on its way through the layer.
#pragma once

#include <cstring>

#include "api/arguments.h"
#include "journal/objects.h"
#include "layer/hooks.h"
#include "layer/prefetch.h"
#include "layer/session.h"

namespace culprit::layer {

struct OwnMemory {
  template <typename T>
  T get(uint64_t address) const {
    T value;
    std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
    return value;
  }
};

struct Call {
  // The mask tells the compiler that there is no stack yet.
  static constexpr uint64_t kDeviceAndThread = journal::place_word(-1, 0, UINT16_MAX);

  // As an aggregate it would first be cleared with a string instruction, which takes a fifth of an event record's time.
  Call(const Hook& called, const uint64_t* arguments, const Frame& from, uint64_t when)
      : hook(called),
        function(*called.function),
        words(arguments),
        caller(from),
        journal(*this_thread.journal),
        log(*this_thread.log),
        record(log.calls[log.call_count % journal::ThreadLog::kCalls]),
        handles(called.fast_path),
        time(when),
        place_word((this_thread.place_word & kDeviceAndThread) | journal::place_word(0, called.fast_path.id, 0)) {}

  const Hook& hook;
  const api::Function& function;
  const uint64_t* words;
  Frame caller;
  journal::Journal& journal;
  journal::ThreadLog& log;
  journal::Record& record;    // calls made inside this one may overwrite it
  api::FastPathInfo handles;  // the fast path puts constants here
  uint64_t time;
  uint64_t place_word;  // as a Place, the compiler would store its fields and load it whole, which stalls the processor
  bool inside_main = true;  // when it began

  // What the check of its handles found.
  uint32_t first = 0;  // the index of the first that is no stream
  uint32_t stream = 0;
  uint32_t kernel = 0;
  uint64_t stream_value = 0;
  journal::Reference victim{};  // what it destroys
  uint32_t graph = 0;           // what it changes
  bool doubtful = false;        // one is unknown or dead
  bool reported = false;        // an incident has named it
  int32_t tally = -1;           // that awaits its result

  journal::Place place() const { return std::bit_cast<journal::Place>(place_word); }
  void set_place(journal::Place where) { place_word = std::bit_cast<uint64_t>(where); }
  journal::Moment moment() const { return {time, place()}; }

  // For the hint, see StackCache.
  [[gnu::always_inline]] void capture(uint64_t hint = 0) {
    if (place().stack != 0) return;
    place_word |= capture_stack(journal, *this_thread.stacks, caller, hint);
    if (record.at.time == time) [[likely]] {
      record.at.place = place();
    }
  }

  // The record is in flight, with this many of the call's words and the handles of its FastPathInfo. `words` has
  // no more than `most_words`.
  [[gnu::always_inline]] void write(journal::Record& into, unsigned word_count,
                                    unsigned most_words = api::kMostWords) const {
    into.at.time = time;
    into.at.place = place();
    const uint64_t* from = words;
    const unsigned count = std::min(word_count, journal::Record::kWords);
#pragma GCC unroll 13
    for (unsigned i = 0; i < count; ++i) into.words[i] = from[i];
    const auto write_handle = [&](unsigned word) {
      if (word >= count && word < most_words) into.words[journal::Record::slot_of(word)] = from[word];
    };
    write_handle(handles.subject_word);
    write_handle(handles.stream_word);
    into.result.publish(journal::kInFlight);
  }

  // Makes it the thread's last call.
  [[gnu::always_inline]] void begin(unsigned word_count, unsigned most_words = api::kMostWords) const {
    const uint64_t count = log.call_count;
    write(record, word_count, most_words);
    log.call_count.publish(count + 1);
  }

  // For calls that frameworks make far apart, with the log pushed out of the cache in between. It comes after `begin`.
  [[gnu::always_inline]] void prefetch_next_record() const {
    const journal::Record& next = log.calls[log.call_count % journal::ThreadLog::kCalls];
    prefetch_for_writing(&next);
    prefetch_for_writing(&next.words.back());
  }

  void publish(int32_t result) const {
    if (record.at.time == time) [[likely]] {
      record.result.publish(result);
    }
  }
};

}  // namespace culprit::layer
