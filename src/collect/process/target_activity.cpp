// The half of Target that puts what was gathered together. It needs the journal, but not the process.
#include <sys/wait.h>

#include <algorithm>

#include "base/format.h"
#include "collect/process/call_text.h"
#include "collect/process/identity.h"
#include "collect/process/memory_reader.h"
#include "collect/process/target.h"

namespace culprit {
namespace {

void add_shortages(uint32_t shortages, std::vector<std::string>& gaps) {
  using journal::Journal;
  const auto add = [&](journal::Shortage shortage, std::string gap) {
    if ((shortages & shortage) != 0) gaps.push_back(std::move(gap));
  };
  add(journal::kObjectsFull,
      strfmt("More than {} objects were alive at once; the rest were not tracked.", Journal::kObjects));
  add(journal::kThreadsFull,
      strfmt("More than {} threads used CUDA at once, or memory ran out; the rest were not checked.",
             Journal::kThreads));
  add(journal::kDepotFull, "The store of stacks was full, so later objects have no stacks.");
  add(journal::kTalliesFull, "There were too many distinct suspect calls; later ones were not examined.");
  add(journal::kModulesFull, strfmt("Libraries were loaded more than {} times. A later frame in a library that has "
                                    "since been unloaded may have a wrong name, or none.",
                                    Journal::kModules));
  add(journal::kUnreported,
      "A process could no longer reach culprit, so some suspect calls were not examined. A sandbox, another network "
      "namespace or a limit on descriptors does that.");
  add(journal::kHalfUpdated,
      "A signal handler jumped out of culprit's own code, so handles were not reliably checked from then on.");
  add(journal::kHookFailed, "A CUDA library could not be hooked, so calls to it were not checked.");
}

Thread thread_from(const History& history, const journal::ThreadLog& log, uint64_t until) {
  Thread thread{.number = log.number, .tid = log.tid, .last_calls = decode_last_calls(history, log, until)};
  if (const journal::Record* record = call_in_flight(log)) thread.call_in_flight = decode_call(history, *record);
  return thread;
}

}  // namespace

void Target::add_calls(Activity& activity, std::span<const NotedCall> calls) {
  const journal::Journal& journal = journal_->contents();
  for (const NotedCall& noted : calls) {
    if (noted.time > crash_time_) continue;
    Call& call = activity.calls.emplace_back(noted.call);
    apply_tally(call, *history_, journal.tallies[noted.tally % journal.tallies.size()]);
  }
}

void Target::add_calls_in_flight(Activity& activity) {
  for (const auto& [tid, thread] : stacks_) {
    if (!thread.call) continue;
    // The layer may have flagged it before it was made, and then has the truer view of its objects.
    const auto flagged = std::ranges::find_if(activity.calls, [&, &call = *thread.call](const Call& known) {
      return known.outcome == Call::Outcome::Unfinished && known.at.thread == call.at.thread &&
             known.function == call.function;
    });
    if (flagged == activity.calls.end()) {
      activity.calls.push_back(*thread.call);
    } else if (thread.call->outcome == Call::Outcome::Crashed) {
      flagged->outcome = Call::Outcome::Crashed;
      if (!thread.frames.empty()) flagged->at.stack = thread.call->at.stack;
    }
  }
}

void Target::add_journal(Activity& activity) {
  const journal::Journal& journal = journal_->contents();
  Process& process = activity.process;
  activity.journalled = true;
  activity.driver_calls = count_driver_calls(journal);
  add_shortages(journal.shortages, activity.gaps);
  activity.missed_calls =
      (journal.shortages & (journal::kObjectsFull | journal::kThreadsFull | journal::kHookFailed |
                            journal::kTalliesFull | journal::kUnreported | journal::kHalfUpdated)) != 0;
  if (process.modules.empty()) {
    const std::span<const Module> loaded = history_->modules(UINT64_MAX);
    process.modules.assign(loaded.begin(), loaded.end());
  }
  add_device(process.identity, journal, process.modules);
  fault_reader_.add_to(activity, journal.fault_notes);
  for (const int32_t error : journal.set_up_errors) {
    if (error != 0) activity.set_up_errors.push_back(error);
  }
  for (const journal::Device& device : journal.devices) {
    if (device.known == 0) continue;
    activity.compute_capabilities.push_back(device.capability);
    activity.concurrent_managed_access = activity.concurrent_managed_access && device.concurrent_managed_access != 0;
  }

  // An assert or a dump may be the only sign of a fault.
  if (activity.fault_detail && activity.ended) gpu_->note_device_fault();
  activity.gpu = gpu_->evidence(activity.ended || process.crash);
  if (std::string gap = gpu_->gap(); !gap.empty()) activity.gaps.push_back(std::move(gap));

  history_->look_at(crash_time_, process.crash ? Detail::Full : Detail::Brief);
  if (process.crash || !activity.calls.empty() || !stacks_.empty())
    activity.exit = history_->moment_if_any(journal.exit);
  if (journal.forked != 0 && (process.crash || !activity.calls.empty())) {
    activity.init = history_->moment_if_any(journal.init);
    activity.fork = history_->moment_if_any(journal.fork);
  }
  if (!process.crash || !process.crash->address) return;
  constexpr uint64_t kJustPastTheEnd = 4096;
  const Address address = *process.crash->address;
  activity.touched = history_->range_at(address, kJustPastTheEnd);
  const Module* former = module_at(history_->modules(crash_time_), address);
  if (former != nullptr && mapping_at(process, address) == nullptr) activity.unloaded = *former;
}

std::optional<Call> Target::last_failure() {
  const journal::Journal& journal = journal_->contents();
  const journal::ThreadLog* its_log = nullptr;
  const journal::Record* latest = nullptr;
  for (const journal::ThreadLog& log : in_use(journal.threads, journal.thread_count)) {
    const journal::Record* failure = final_failure(log, journal.exit.time != 0 ? journal.exit.time.get() : UINT64_MAX);
    if (failure == nullptr || (latest != nullptr && latest->at.time > failure->at.time)) continue;
    latest = failure;
    its_log = &log;
  }
  if (latest == nullptr) return std::nullopt;
  history_->look_at(UINT64_MAX, Detail::Brief);
  return read_call(*history_, {LiveMemory(0), {}}, *its_log, *latest, history_->moment(latest->at).stack);
}

void Target::add_threads(Activity& activity) {
  Process& process = activity.process;
  int last_number = 1;
  if (journal_) {
    for (const journal::ThreadLog& log : in_use(journal_->contents().threads, journal_->contents().thread_count)) {
      process.threads.push_back(thread_from(*history_, log, crash_time_));
      last_number = std::max(last_number, process.threads.back().number);
    }
  }
  for (const auto& [tid, captured] : stacks_) {
    auto thread = std::ranges::find(process.threads, tid, &Thread::tid);
    if (thread == process.threads.end())
      thread = process.threads.insert(thread, {tid == pid_ ? 1 : ++last_number, tid});
    thread->name = captured.name;
    if (tid == crashed_tid_) {
      thread->stack = process.crash->stack;
      process.crash->thread = thread->number;
    } else {
      thread->stack = stack_of(captured, process.crash || !activity.ended ? Detail::Full : Detail::Brief);
    }
  }
  std::ranges::sort(process.threads, {}, &Thread::number);
}

Activity Target::activity(bool ended, std::optional<int> status) {
  Activity activity = seen_;
  activity.ended = ended;
  Identity& identity = activity.process.identity;
  if (identity.end_time == 0) identity.end_time = wall_time();
  if (status && WIFEXITED(*status)) identity.exit_status = WEXITSTATUS(*status);
  if (status && WIFSIGNALED(*status)) identity.signal = WTERMSIG(*status);
  if (unguarded_ > 0) {
    activity.gaps.push_back(
        strfmt("{} got no guard page. To guard more, raise --guard-heap-budget and vm.max_map_count.",
               count_of(unguarded_, "allocation")));
  }
  // The first thing that the layer writes.
  if (journal_ && journal_->contents().object_count == 0) {
    activity.missed_calls = true;
    activity.gaps.push_back(
        strfmt("A process could not map the {} of address space in which culprit records its calls, so they were not "
               "checked. See `ulimit -v`.",
               format_bytes(sizeof(journal::Journal))));
  } else if (journal_) {
    if (identity.exit_status.value_or(0) != 0) activity.last_failure = last_failure();
    add_calls(activity, calls_);
    add_calls_in_flight(activity);
    add_journal(activity);
    if (has_failed(activity.process)) activity.memory_use = read_memory_use(*history_);
  }
  add_threads(activity);
  // Those of a process that goes on are out of date at once.
  if (!ended && crashed_tid_ == 0) stacks_.clear();
  return activity;
}

Activity Target::activity_of_call(std::optional<uint32_t> tally) {
  Activity activity = seen_;
  activity.process.identity.end_time = wall_time();
  const auto noted =
      tally ? std::ranges::find(calls_.rbegin(), calls_.rend(), *tally, &NotedCall::tally) : calls_.rbegin();
  if (noted == calls_.rend() || has_crashed()) return {};
  add_calls(activity, {&*noted, 1});
  add_journal(activity);
  return activity;
}

}  // namespace culprit
