// The stream that each library handle was given, so that a report can say where a dead stream came from.
#pragma once

#include "layer/event_writer.h"

namespace culprit::layer {

// Frameworks give a library handle the same stream again before each use.
inline bool is_new_binding(const journal::Object& handle, uint64_t stream, const journal::Object& stream_object) {
  return handle.stream != stream || handle.bound.time <= stream_object.created.time;
}

inline bool is_new_binding(const Call& call) {
  return is_new_binding(call.journal.objects[call.first], stream_of(call), call.journal.objects[call.stream]);
}

inline void note_binding(const Call& call) {
  if (call.first == 0 || !is_new_binding(call)) return;
  journal::Object& object = call.journal.objects[call.first];
  object.bound = call.moment();
  object.stream = stream_of(call);
}

}  // namespace culprit::layer
