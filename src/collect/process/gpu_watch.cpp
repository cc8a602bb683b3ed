#include "collect/process/gpu_watch.h"

#include <utility>

#include "base/format.h"
#include "collect/process/event_reader.h"
#include "evidence/names.h"
#include "timeline/describe.h"

namespace culprit {

GpuWatch::GpuWatch(journal::Journal& journal, History& history)
    : journal_(journal),
      history_(history),
      timeline_(std::make_unique<timeline::Timeline>(
          [&journal](uint32_t id) { return depot_array<uint16_t>(journal, id); },
          [&cells = journal.markers.cells](uint32_t cell) { return cells[cell % cells.size()].acquire(); })),
      reader_(std::make_unique<EventReader>(journal)) {}

GpuWatch::~GpuWatch() = default;

bool GpuWatch::catch_up() {
  constexpr uint64_t kMillisecondsUndecided = 200;
  const uint64_t now = journal::now();
  // The thread that holds it then reads the time anew.
  if (journal_.clock_holder != 0) journal_.clock_holder = 0;
  const uint64_t count = reader_->read_into(*timeline_, now);
  timeline_->catch_up(now - kMillisecondsUndecided * journal::rough_ticks_per_millisecond());
  return count > 0;
}

bool GpuWatch::take_news() {
  const size_t races = timeline_->races().found().size();
  return std::exchange(races_told_, races) != races;
}

GpuProgress GpuWatch::progress() {
  catch_up();
  const timeline::Streams& streams = timeline_->streams();
  return {streams.queued_count(), streams.finished_count(), streams.queued_count() > streams.finished_count()};
}

timeline::Names GpuWatch::names(Detail detail) {
  history_.look_at(UINT64_MAX, detail);
  const auto moment = [this, stacks = std::make_shared<std::map<uint32_t, Stack>>()](const journal::Event& event) {
    const journal::Moment raw{event.time, event.place};
    const auto [stack, is_new] = stacks->try_emplace(event.place.stack);
    if (is_new) stack->second = history_.moment(raw).stack;
    return history_.moment(raw, stack->second);
  };
  return {moment, [this](uint32_t id) { return demangled(depot_text(journal_, id)); }};
}

void GpuWatch::note_queues() {
  if (has_faulted_) return;
  catch_up();
  const auto work = std::make_shared<GpuWork>();
  timeline::describe_queues(*timeline_, names(Detail::Full), *work);
  queues_ = work;
}

std::shared_ptr<const GpuWork> GpuWatch::communicators() {
  if (has_faulted_) return queues_ != nullptr && !queues_->communicators.empty() ? queues_ : nullptr;
  catch_up();
  const auto work = std::make_shared<GpuWork>();
  timeline::describe_communicators(*timeline_, names(Detail::Brief), *work);
  return work->communicators.empty() ? nullptr : work;
}

void GpuWatch::note_communicators() {
  if (std::shared_ptr<const GpuWork> work = communicators()) queues_ = std::move(work);
}

void GpuWatch::note_device_fault() {
  note_queues();
  has_faulted_ = true;
  timeline_->catch_up(UINT64_MAX);
}

std::shared_ptr<const GpuWork> GpuWatch::evidence(bool is_final) {
  catch_up();
  if (is_final) timeline_->catch_up(UINT64_MAX);
  GpuWork work = timeline::describe_mistakes(*timeline_, names(Detail::Full));
  const std::shared_ptr<const GpuWork> queues = has_faulted_ ? queues_ : std::exchange(queues_, nullptr);
  if (queues != nullptr) {
    work.complete = work.complete && queues->complete;
    work.queues = queues->queues;
    work.communicators = queues->communicators;
  }
  const bool is_empty = queues == nullptr && work.hazards.empty() && work.captures.empty();
  return is_empty ? nullptr : std::make_shared<GpuWork>(std::move(work));
}

std::string GpuWatch::gap() const {
  const uint32_t lost = journal_.events.lost;
  if (lost == 0) return "";
  return strfmt(
      "culprit fell behind the program and lost {} of its GPU work, so races were not checked from then on, "
      "and a list of unfinished work may lack some.",
      count_of(lost, "event"));
}

}  // namespace culprit
