#include "layer/live_handles.h"

#include "layer/checks.h"

namespace culprit::layer {

static_assert(journal::Journal::kObjects <= kHandleIndexMask);

[[gnu::noinline]] uint32_t find_live_handle(journal::Journal& journal, journal::ThreadLog& log, api::Kind kind,
                                            uint64_t value) {
  const uint32_t index = journal::find_object(journal, kind, value);
  journal::Object& object = journal.objects[index];
  // Before the check, so that an end which it misses leaves the entry out of date.
  const uint64_t entry = handle_entry(index, kind, object.life.acquire(), journal.ended_owners.acquire());
  if (index == 0 || !journal::is_alive(journal, object)) return 0;
  note_user(object, log.number);
  slot_of_handle(log, value) = entry;
  return index;
}

}  // namespace culprit::layer
