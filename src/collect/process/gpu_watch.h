// Keeps the timeline of one process up to date, and turns it into evidence.
#pragma once

#include <memory>

#include "collect/process/history.h"

namespace culprit {

namespace timeline {
class Timeline;
struct Names;
}  // namespace timeline
class EventReader;

// These change whenever work is queued, or is seen to finish.
struct GpuProgress {
  uint64_t queued = 0;
  uint64_t finished = 0;
  bool pending = false;
};

class GpuWatch {
 public:
  GpuWatch(journal::Journal& journal, History& history);
  GpuWatch(const GpuWatch&) = delete;
  ~GpuWatch();

  // Reads the new events, and says whether there were any. Call it often: the program drops what finds no room.
  bool catch_up();
  // True once after each new race.
  bool take_news();

  GpuProgress progress();

  // The next evidence() has the queues as they stand now.
  void note_queues();
  // The same for the communicators alone, which takes no framework's symbols.
  void note_communicators();
  // Null if it has none.
  std::shared_ptr<const GpuWork> communicators();
  // All later evidence has the queues as they stood at the first of these.
  void note_device_fault();
  void note_crash() { note_device_fault(); }

  // Null if there is nothing to tell. `is_final` says that the process will queue no more.
  std::shared_ptr<const GpuWork> evidence(bool is_final);

  // Empty if no event was lost.
  std::string gap() const;

 private:
  timeline::Names names(Detail detail);

  journal::Journal& journal_;
  History& history_;
  std::unique_ptr<timeline::Timeline> timeline_;
  std::unique_ptr<EventReader> reader_;
  std::shared_ptr<const GpuWork> queues_;
  bool has_faulted_ = false;
  size_t races_told_ = 0;
};

}  // namespace culprit
