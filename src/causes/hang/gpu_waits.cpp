// A thread that waits for the GPU, and the queued work that keeps it waiting.
#include <algorithm>
#include <set>

#include "base/format.h"
#include "base/notation.h"
#include "causes/common/call_findings.h"
#include "causes/hang/diagnosis.h"
#include "causes/hang/queues.h"
#include "evidence/names.h"

namespace culprit::hang {
namespace {

std::string name_of(const Work& work) {
  return work.kind == Work::Kind::Kernel && !work.name.empty() ? bare_name(work.name) : source_name(api_of(work.at));
}

Site queued_site(const Work& work, Site::Role role, const std::string& what) {
  return {role,
          strfmt("{} {} {} by thread {}", what, work.graph_launch ? "captured on" : "queued on",
                 format_stream(work.stream), work.at.thread),
          work.at.thread,
          work.at.device,
          work.at.time,
          work.at.stack,
          work.graph_launch ? "captured" : "queued",
          work.stream};
}

void add_candidate(Finding& finding, std::set<std::string>& lines, const std::string& name, const Stack& stack) {
  const std::string line = line_of(stack);
  if (lines.insert(line.empty() ? name : line).second) finding.candidates.push_back({name, location_of(stack)});
}

// A lone candidate is the finding's own location.
void add_candidates(Finding& finding, std::set<std::string> lines, std::span<const Work* const> suspects) {
  for (const Work* work : suspects) add_candidate(finding, lines, name_of(*work), work->at.stack);
  if (finding.candidates.size() == 1) finding.candidates.clear();
}

// The thread that has waited longest, with a blocked call before a query, and the user's thread before a library's.
const StalledThread* gpu_waiter(const StalledThreads& threads, double enough, bool is_pending) {
  const StalledThread* best = nullptr;
  const auto merit = [&](const StalledThread& thread) {
    return std::tuple(std::min(thread.cuda.seconds, enough), thread.synchronizes, thread.is_users, !thread.polls());
  };
  for (const StalledThread& thread : threads) {
    if (!thread.cuda || (thread.polls() && !is_pending)) continue;
    if (best == nullptr || merit(thread) > merit(*best)) best = &thread;
  }
  return best;
}

void blame_host_function(Diagnosis& diagnosis, const StalledThread& runner, const Work* work,
                         const StalledThreads& threads) {
  const std::vector<const StalledThread*> chain = chain_from(runner, threads);
  const StalledThread& last = *chain.back();
  const bool is_cycle = &last != &runner && last.cuda && last.synchronizes;
  const bool needs_gil = runner.wait->kind == ThreadWait::Kind::Gil;
  Finding finding{.cause = Cause::Hang,
                  .certainty = Certainty::Likely,
                  .message = "a host function does not return, so its stream cannot go on",
                  .fix =
                      "A host function must not wait for anything that comes after it in its stream. Hand such work "
                      "to a thread of your own.",
                  .next_step = "Check what the host function waits for, and which thread would provide it."};
  if (is_cycle) {
    finding.message = strfmt("deadlock: a host function needs {} that is held by a thread which waits for its stream",
                             needs_gil ? "the GIL" : "a lock");
    finding.fix = strfmt("Release {} before {}, or do not take it in the host function.",
                         needs_gil ? "the GIL" : "the lock", last.cuda.name);
  }
  if (work != nullptr) finding.sites.push_back(queued_site(*work, Site::Role::Use, "the host function was"));
  for (const StalledThread* thread : chain)
    finding.sites.push_back(site_of(*thread, finding.sites.empty() ? Site::Role::Use : Site::Role::Related));
  diagnosis.seconds = std::min(diagnosis.seconds, runner.wait->seconds);
  diagnosis.is_doubtful = !is_cycle && (!last.is_blocked() || working_thread(threads) != nullptr);
  // A host function that computes is slow, not stuck.
  if (!last.is_working() || is_cycle) diagnosis.finding = std::move(finding);
}

void blame_collective(Diagnosis& diagnosis, const GpuWork& gpu, std::span<const Work* const> suspects) {
  std::vector<const CollectiveCall*> pending;
  for (const Communicator& communicator : gpu.communicators) {
    for (const CollectiveCall& call : communicator.calls) {
      if (call.pending) pending.push_back(&call);
    }
  }
  std::ranges::stable_sort(pending, {}, [](const CollectiveCall* call) { return call->at.time; });
  const auto kernel = std::ranges::find_if(suspects, [](const Work* work) { return is_collective(*work); });
  diagnosis.state = StallSummary::State::Collective;
  diagnosis.call = pending.empty() ? name_of(**kernel) : pending.front()->operation;
  Finding& finding = diagnosis.finding.emplace(collective_finding(diagnosis.call));
  finding.sites.push_back(pending.empty() ? queued_site(**kernel, Site::Role::Use, diagnosis.call + " was")
                                          : site_of(Site::Role::Use, "called", pending.front()->at));
  std::set<std::string> lines;
  for (const CollectiveCall* call : pending) add_candidate(finding, lines, call->operation, call->at.stack);
  add_candidates(finding, std::move(lines), suspects);
}

Finding value_finding(const Work& work, const GpuWork& gpu) {
  const bool is_value = work.kind == Work::Kind::WaitValue;
  Finding finding{.cause = Cause::Hang,
                  .certainty = Certainty::Likely,
                  .message = is_value ? "a stream waits for a value that is never written"
                                      : "a stream waits for an external semaphore that is never signalled",
                  .fix =
                      "Check that the producer signals the same place, with a value that satisfies the wait, and "
                      "that it is not queued behind the wait.",
                  .next_step = "Compare the address and the value of the wait with those of the write."};
  finding.sites.push_back(queued_site(
      work, Site::Role::Use,
      is_value ? strfmt("a wait for the value {} at {:#x} was", work.value, work.address) : "the wait was"));
  if (!is_value) return finding;
  for (const StreamQueue& queue : gpu.queues) {
    for (const Work& write : queue.work) {
      if (write.kind != Work::Kind::WriteValue || write.address != work.address) continue;
      finding.sites.push_back(
          queued_site(write, Site::Role::Related, strfmt("an unfinished write of {} to it was", write.value)));
      return finding;
    }
  }
  finding.evidence.emplace_back("No queued stream write has that address. A kernel or the host could still write it.");
  return finding;
}

Finding kernel_finding(const Work& work, const Activity& activity) {
  const bool is_kernel = work.kind == Work::Kind::Kernel;
  Finding finding{.cause = Cause::Hang,
                  .certainty = Certainty::Likely,
                  .message = is_kernel ? strfmt("the kernel {} does not end", name_of(work)) : "a graph does not end",
                  .fix =
                      "Check the exit condition of each loop in the kernel, and that every barrier or flag that it "
                      "waits for is reached by all the blocks that it counts on.",
                  .next_step = strfmt("`kill -RTMIN+2` makes culprit detach, and `cuda-gdb -p {}` then shows the line "
                                      "that the kernel is at.",
                                      activity.process.identity.pid)};
  std::string what = is_kernel ? name_of(work) : "the graph";
  if (work.grid.size() == 3 && work.block.size() == 3) {
    what += strfmt("<<<({},{},{}), ({},{},{})>>>", work.grid[0], work.grid[1], work.grid[2], work.block[0],
                   work.block[1], work.block[2]);
  }
  finding.sites.push_back(queued_site(work, Site::Role::Use, what + " was"));
  if (work.graph_launch)
    finding.sites.push_back(
        site_on_stream(Site::Role::Related, "its graph was launched", work.stream, *work.graph_launch));
  if (is_kernel) finding.kernel = Kernel{.name = name_of(work)};
  return finding;
}

void blame_queued_work(Diagnosis& diagnosis, const Activity& activity, const Suspects& suspects) {
  const Work& first = *suspects.work.front();
  const bool is_wait = first.kind == Work::Kind::WaitValue || first.kind == Work::Kind::Semaphore;
  Finding& finding =
      diagnosis.finding.emplace(is_wait ? value_finding(first, *activity.gpu) : kernel_finding(first, activity));
  add_candidates(finding, {}, suspects.work);
  if (!finding.candidates.empty()) {
    if (!is_wait) finding.message = strfmt("a kernel does not end, probably {}", name_of(first));
    finding.evidence.emplace_back(
        "Work from several lines may be the one that is stuck. With CUDA_LAUNCH_BLOCKING=1, a thread waits in the "
        "very launch that does not end.");
  }
  // Progress shows only at a marker, and a long queue has few of them.
  uint64_t count = 0;
  for (const Work* work : suspects.work) count += work->count;
  if (!is_wait && count > 1 && 2 * static_cast<double>(count) * activity.stall->pace > diagnosis.seconds) {
    diagnosis.is_doubtful = true;
    finding.evidence.push_back(strfmt(
        "At the pace of earlier work, the {} launches that have not been seen to end could take this long.", count));
  }
  if (!suspects.event_waits.empty()) {
    finding.sites.push_back(
        queued_site(*suspects.event_waits.front(), Site::Role::Related, "a wait for an event of that stream was"));
  }
}

// For when the queues are not known, or hold nothing that explains the wait.
Finding blocked_call_finding(const StalledThread& waiter, const Activity& activity) {
  return {.cause = Cause::Hang,
          .certainty = waiter.synchronizes ? Certainty::Likely : Certainty::Possible,
          .message = waiter.cuda.name + " does not return",
          .fix = waiter.synchronizes ? "Look for work that was queued before this call and cannot end: a kernel's "
                                       "loop, a collective, or a wait for a value."
                                     : "Check that the GPU still answers, with `nvidia-smi` and `culprit doctor`.",
          .next_step = activity.journalled
                           ? "Look for an Xid in the kernel's log: `dmesg | culprit explain -`."
                           : strfmt("`culprit run --hang-timeout 60 -- {}` names the work.", command_of(activity))};
}

bool waits_for_collective(const GpuWork& gpu, const Suspects& suspects, bool awaits_one_stream) {
  // On a stream that nobody waits for, a collective may well have finished unseen.
  const auto is_awaited = [&](const Work* work) {
    return is_collective(*work) && (!awaits_one_stream || work->stream == suspects.work.front()->stream);
  };
  if (std::ranges::any_of(suspects.work, is_awaited)) return true;
  // A kernel of NCCL's that cannot have started is not what the stream is stuck at.
  const bool is_queued = std::ranges::any_of(
      gpu.queues, [](const StreamQueue& queue) { return std::ranges::any_of(queue.work, is_collective); });
  return !is_queued && std::ranges::any_of(gpu.communicators, [](const Communicator& communicator) {
    return std::ranges::any_of(communicator.calls, &CollectiveCall::pending);
  });
}

// A snapshot from outside sees no calls. NCCL's return at once, so a rank waits for the others in a later CUDA call.
bool may_await_unseen_collective(const Activity& activity, const StalledThreads& threads) {
  const auto is_nccl = [](const Module& module) { return base_name(module.path).starts_with("libnccl."); };
  return !activity.journalled && activity.process.identity.rank &&
         (std::ranges::any_of(activity.process.modules, is_nccl) ||
          std::ranges::any_of(threads, &StalledThread::communicates));
}

// Frameworks poll on threads of their own, whatever the program does meanwhile.
bool is_mere_watchdog(const StalledThread& waiter, const StalledThreads& threads) {
  return waiter.polls() && !waiter.is_users && std::ranges::any_of(threads, [](const StalledThread& thread) {
           return thread.is_users && !thread.is_blocked() && !thread.cuda && !thread.collective;
         });
}

}  // namespace

std::optional<Diagnosis> find_gpu_wait(const Activity& activity, const StalledThreads& threads) {
  const Stall& stall = *activity.stall;
  const StalledThread* waiter = gpu_waiter(threads, stall.shortest, stall.pending);
  if (waiter == nullptr || std::ranges::any_of(threads, &StalledThread::compiles) || is_mere_watchdog(*waiter, threads))
    return std::nullopt;
  Diagnosis diagnosis{.state = StallSummary::State::Gpu,
                      .seconds = waiter->cuda.seconds,
                      .thread = waiter,
                      .call = waiter->cuda.name,
                      .is_doubtful = working_thread(threads) != nullptr};
  Suspects suspects;
  const bool has_queues = activity.gpu && stall.pending && waiter->wait->cuda;
  if (has_queues) suspects = suspects_for(*activity.gpu, waiter->wait->cuda->stream);
  const auto is_host_function = [](const Work* work) { return work->kind == Work::Kind::HostFunction; };
  const auto queued = std::ranges::find_if(suspects.work, is_host_function);
  const Work* host_function = queued != suspects.work.end() ? *queued : nullptr;
  // One that no thread runs has finished, or has not started.
  std::erase_if(suspects.work, is_host_function);

  const auto runner = std::ranges::find_if(threads, &StalledThread::in_host_function);
  if (runner != threads.end() && &*runner != waiter && (host_function != nullptr || suspects.work.empty())) {
    blame_host_function(diagnosis, *runner, host_function, threads);
    if (!diagnosis.finding) return std::nullopt;
  } else if (has_queues && waits_for_collective(*activity.gpu, suspects, waiter->wait->cuda->stream.has_value())) {
    blame_collective(diagnosis, *activity.gpu, suspects.work);
  } else if (!suspects.work.empty()) {
    blame_queued_work(diagnosis, activity, suspects);
  } else if (waiter->collective || waiter->polls() || (!waiter->synchronizes && waiter->is_working())) {
    return std::nullopt;
  } else {
    diagnosis.finding = blocked_call_finding(*waiter, activity);
    diagnosis.is_doubtful = diagnosis.is_doubtful || !waiter->synchronizes;
    if (waiter->synchronizes && may_await_unseen_collective(activity, threads))
      diagnosis.state = StallSummary::State::Collective;
  }
  std::vector<Site>& sites = diagnosis.finding->sites;
  const bool is_shown =
      std::ranges::any_of(sites, [&](const Site& site) { return !site.time && site.thread == waiter->number(); });
  if (!is_shown) sites.push_back(site_of(*waiter, sites.empty() ? Site::Role::Use : Site::Role::Related));
  return diagnosis;
}

}  // namespace culprit::hang
