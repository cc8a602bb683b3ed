#include "timeline/captures.h"

#include <utility>

#include "api/errors.h"

namespace culprit::timeline {
namespace {

// It begins at the same place, or with the same kernels.
bool is_second_try(const FailedCapture& first, const FailedCapture& second) {
  return first.begun.place.stack == second.begun.place.stack ||
         (!first.first_kernels.empty() &&
          std::ranges::mismatch(first.first_kernels, second.first_kernels).in1 == first.first_kernels.end());
}

void sort_uses(std::vector<Graph::Use>& uses) {
  std::ranges::stable_sort(uses, {}, &Graph::Use::address);
  uses.erase(std::ranges::unique(uses, {}, &Graph::Use::address).begin(), uses.end());
}

}  // namespace

Captures::Key Captures::key_of(const Event& event) {
  return {event.stream, event.stream == journal::kPerThreadStream ? event.place.thread : 0};
}

Captures::Capture* Captures::capture_of(const Event& event) {
  const auto found =
      std::ranges::find_if(active_, [&](const Capture& capture) { return capture.branches.contains(key_of(event)); });
  return found != active_.end() ? &*found : nullptr;
}

Captures::Branch& Captures::add_branch(Capture& capture, const Event& event) {
  Branch& branch = capture.branches[key_of(event)];
  branch.id = capture.branches.size();
  branch.forked = event;
  return branch;
}

void Captures::begin(const Event& event, uint64_t mode) {
  constexpr size_t kMostCaptures = 256;
  // A capture ends unseen if its stream is destroyed.
  active_.remove_if([&](const Capture& capture) { return capture.branches.contains(key_of(event)); });
  if (active_.size() >= kMostCaptures) active_.pop_front();
  Capture& capture = active_.emplace_back();
  capture.outcome = {.begun = event, .mode = mode};
  capture.origin = key_of(event);
  capture.is_whole = (event.flags & Event::kExternal) == 0;
  add_branch(capture, event);
}

std::optional<Event> Captures::first_unjoined(const Capture& capture) {
  const VectorClock& joined = capture.branches.at(capture.origin).after;
  std::optional<Event> first;
  for (const auto& [key, branch] : capture.branches) {
    if (branch.after.count_of(branch.id) > joined.count_of(branch.id) && (!first || branch.forked.time < first->time))
      first = branch.forked;
  }
  return first;
}

void Captures::keep(const FailedCapture& failure) {
  constexpr size_t kKept = 16;
  failed_.push_back(failure);
  if (failed_.size() > kKept) failed_.pop_front();
}

void Captures::end(const Event& event, uint64_t graph, int result, uint64_t launches) {
  constexpr int kUnmatched = 903;
  constexpr int kWrongThread = 908;
  Capture* capture = capture_of(event);
  if (capture == nullptr) return;
  FailedCapture& outcome = capture->outcome;
  if (result == api::kSuccess) {
    // Nodes may have been added by hand while it went on.
    const auto edited = graphs_.find(graph);
    const bool is_whole = capture->is_whole && (edited == graphs_.end() || edited->second != nullptr);
    sort_uses(capture->graph.uses);
    graphs_[graph] = is_whole ? std::make_shared<Graph>(std::move(capture->graph)) : nullptr;
    for (FailedCapture& earlier : failed_) earlier.recovered |= is_second_try(earlier, outcome);
  } else {
    if (result == api::kCaptureUnjoined) outcome.offender = first_unjoined(*capture);
    if (!outcome.offender && (result == kUnmatched || result == kWrongThread)) outcome.offender = event;
    if (outcome.error == 0 || result == api::kCaptureUnjoined) outcome.error = result;
    outcome.launches_before_end = launches;
    // The stream that began it still has to end it.
    if (result == kUnmatched) return;
    outcome.ended = event;
    keep(outcome);
  }
  active_.remove_if([&](const Capture& other) { return &other == capture; });
}

void Captures::end_context(const Event& event) {
  const auto is_in_it = [&](const Capture& capture) { return capture.outcome.begun.context == event.context; };
  for (const Capture& capture : active_) {
    if (is_in_it(capture) && api::error_kind(capture.outcome.error) == api::ErrorKind::Capture) keep(capture.outcome);
  }
  active_.remove_if(is_in_it);
}

// Which captures a call has broken shows only when they end. An error of another kind breaks one too, if the call
// should have added work to it.
void Captures::note_failure(const Event& event, int error, uint64_t launches) {
  constexpr uint64_t kGlobalMode = 0;
  const bool is_about_capture = api::error_kind(error) == api::ErrorKind::Capture;
  const Capture* own = capture_of(event);
  for (Capture& capture : active_) {
    FailedCapture& outcome = capture.outcome;
    const bool is_own = &capture == own;
    if (error == api::kCaptureInvalidated) {
      if (is_own) capture.invalid_since = std::min(capture.invalid_since, event.time);
      continue;
    }
    // Only a capture in global mode limits what other threads do with other streams.
    const bool is_apart = !is_own && outcome.mode != kGlobalMode && event.place.thread != outcome.begun.place.thread;
    if (event.time > capture.invalid_since || (!is_about_capture && !is_own) || (is_apart && own != nullptr)) continue;
    // A thread's next failures follow from its first.
    const bool is_better =
        !outcome.offender ||
        (is_about_capture && (api::error_kind(outcome.error) != api::ErrorKind::Capture ||
                              (capture.is_offender_doubtful && outcome.offender->place.thread != event.place.thread)));
    if (!is_better) continue;
    outcome.offender = event;
    outcome.error = error;
    outcome.launches_before_end = launches;
    capture.is_offender_doubtful = is_apart;
  }
}

// A capture that is invalid takes no launch. But another thread's call that began earlier may break it only later.
void Captures::note_launch(Capture& capture, const Event& event, Words words) {
  constexpr size_t kKeptKernels = 16;
  FailedCapture& outcome = capture.outcome;
  if (outcome.first_kernels.size() < kKeptKernels)
    outcome.first_kernels.push_back(data_in<journal::LaunchData>(words).name);
  if (!outcome.offender) return;
  capture.is_offender_doubtful = true;
  if (outcome.offender->place.thread != event.place.thread) return;
  outcome.offender.reset();
  outcome.error = 0;
}

bool Captures::take_wait(const Event& event, uint64_t awaited) {
  Capture* own = capture_of(event);
  const bool is_node = (event.flags & Event::kExternal) != 0;
  for (Capture& capture : active_) {
    const auto recorded = capture.events.find(awaited);
    if (is_node || recorded == capture.events.end() || (own != nullptr && own != &capture)) continue;
    Branch& branch = own != nullptr ? capture.branches.at(key_of(event)) : add_branch(capture, event);
    branch.after.join(recorded->second);
    if (own == nullptr) branch.after.raise({branch.id, 1});
    return true;
  }
  if (own != nullptr) own->graph.has_outside_order = true;
  return own != nullptr;
}

void Captures::add_work(Capture& capture, Branch& branch, const Event& event, Words words) {
  constexpr size_t kMostOperations = 1 << 18;
  Graph& graph = capture.graph;
  branch.after.raise({branch.id, branch.after.count_of(branch.id) + 1});
  if (event.kind == EventKind::Launch) note_launch(capture, event, words);
  if (event.kind == EventKind::Allocate || event.kind == EventKind::Free) return;
  if (event.kind == EventKind::GraphLaunch || graph.operations.size() >= kMostOperations) capture.is_whole = false;
  if (!capture.is_whole) return;
  const Operation& operation = graph.operations.emplace_back(
      Operation{.event = event, .words = {words.begin(), words.end()}, .marker = std::exchange(branch.marker, {})});
  if ((!operation.is_kernel() && !operation.is_transfer()) || (event.flags & Event::kExternal) != 0)
    graph.has_outside_order = true;
  for (const uint64_t address : allocations_.pointers_of(operation)) {
    graph.uses.push_back({address, graph.operations.size() - 1});
    graph.has_outside_order |= allocations_.live_at(address)->is_visible_outside;
  }
}

bool Captures::take(const Event& event, Words words) {
  if (active_.empty() || (event.flags & Event::kSynchronous) != 0) return false;
  if (event.kind == EventKind::WaitEvent) return take_wait(event, data_in<journal::EventData>(words).handle);
  Capture* capture = capture_of(event);
  if (event.kind == EventKind::Record) {
    for (Capture& any : active_) any.events.erase(data_in<journal::EventData>(words).handle);
  }
  if (capture == nullptr) return false;
  Branch& branch = capture->branches.at(key_of(event));
  if (event.kind == EventKind::Marker) {
    branch.marker = data_in<journal::MarkerData>(words);
  } else if (event.kind == EventKind::Record) {
    capture->events[data_in<journal::EventData>(words).handle] = branch.after;
    capture->graph.has_outside_order |= (event.flags & Event::kExternal) != 0;
  } else {
    add_work(*capture, branch, event, words);
  }
  return true;
}

void Captures::edit_graph(uint64_t handle) {
  if (handle != 0) {
    (executables_.contains(handle) ? executables_ : graphs_)[handle] = nullptr;
    return;
  }
  for (auto& entry : graphs_) entry.second = nullptr;
  for (Capture& capture : active_) capture.is_whole = false;
}

void Captures::destroy_graph(uint64_t handle) {
  graphs_.erase(handle);
  executables_.erase(handle);
}

std::shared_ptr<const Graph> Captures::graph(uint64_t handle) const {
  for (const auto* known : {&executables_, &graphs_}) {
    if (const auto found = known->find(handle); found != known->end()) return found->second;
  }
  return nullptr;
}

std::vector<FailedCapture> Captures::failed() const {
  std::vector<FailedCapture> all(failed_.begin(), failed_.end());
  for (const Capture& capture : active_) {
    if (api::error_kind(capture.outcome.error) == api::ErrorKind::Capture) all.push_back(capture.outcome);
  }
  return all;
}

}  // namespace culprit::timeline
