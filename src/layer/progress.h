// Which launches may still be running: each launch is noted, and each synchronisation settles those before it.
#pragma once

#include "layer/call.h"

namespace culprit::layer {

[[gnu::always_inline]] inline uint64_t stream_of(const Call& call) {
  if (call.stream_value != 0) return call.stream_value;
  return call.hook.outline.per_thread ? journal::kPerThreadStream : journal::kLegacyStream;
}

[[gnu::always_inline]] inline void note_launch(const Call& call) {
  if ((call.journal.objects[call.stream].flags & journal::Object::kCapturing) != 0) return;
  const uint64_t count = call.log.launch_count;
  call.log.launches[count % journal::ThreadLog::kLaunches] = {
      call.moment(), call.journal.objects[call.kernel != 0 ? call.kernel : call.first].value, stream_of(call),
      call.log.context};
  call.log.launch_count = count + 1;
}

// Frameworks give a library handle the same stream again before each use.
inline bool is_new_binding(const Call& call) {
  const journal::Object& object = call.journal.objects[call.first];
  return object.bound.time == 0 || object.stream != stream_of(call) ||
         object.bound.time < call.journal.objects[call.stream].created.time;
}

// An event was recorded on a stream, or a library handle was given one.
[[gnu::always_inline]] inline void note_binding(const Call& call) {
  if (call.first == 0) return;
  journal::Object& object = call.journal.objects[call.first];
  object.bound = call.moment();
  object.stream = stream_of(call);
}

// After a successful call of any kind.
void note_progress(Call& call);

}  // namespace culprit::layer
