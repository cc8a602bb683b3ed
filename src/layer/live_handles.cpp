#include "layer/live_handles.h"

#include "layer/checks.h"

namespace culprit::layer {

[[gnu::noinline]] uint32_t find_live_handle(journal::Journal& journal, journal::ThreadLog& log, api::Kind kind,
                                            uint64_t value) {
  const uint32_t index = journal::find_object(journal, kind, value);
  journal::Object& object = journal.objects[index];
  const journal::Reference life{index, object.life.acquire()};
  const uint32_t ended_owners = journal.ended_owners.acquire();
  if (index == 0 || !journal::is_alive(journal, object)) return 0;
  note_user(object, log.number);
  remember_handle(log, kind, value, life, ended_owners);
  return index;
}

}  // namespace culprit::layer
