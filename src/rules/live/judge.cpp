#include "rules/live/judge.h"

#include <algorithm>
#include <array>
#include <csignal>

#include "base/notation.h"
#include "rules/inferred/infer.h"
#include "rules/live/story.h"

namespace culprit {
namespace {

using namespace live;

// The first to answer wins. Rules that rest on what was observed come before those that explain a crash by what is
// left: a handle that was never seen, or the phase alone.
constexpr std::array kObservedInCall = {fork_after_init, device_fault,    data_race,    stale_handle,
                                        bad_launch_args, bad_host_buffer, wrong_context};
constexpr std::array kObservedInCrash = {guarded_overflow, device_pointer_on_host, managed_access, bad_host_memory,
                                         unloaded_code};
constexpr std::array kLeftInCall = {invalid_handle, exit_order, init_order};

template <typename Rules, typename Subject>
Verdict first_verdict(const Rules& rules, const Activity& activity, const Subject& subject) {
  for (const auto rule : rules) {
    if (Verdict verdict = rule(activity, subject)) return verdict;
  }
  return std::nullopt;
}

// With a journal these would have been seen, so a guess at one from the stack alone is wrong.
bool is_ruled_out(const Activity& activity, const Finding& guess) {
  const Cause cause = guess.cause;
  return activity.journalled && activity.process.crash->address &&
         (cause == Cause::StaleHandle || cause == Cause::InvalidHandle || cause == Cause::WrongContext ||
          cause == Cause::DevicePointerOnHost || cause == Cause::ManagedAccess || cause == Cause::ForkAfterInit);
}

void append(Findings& findings, Findings more) { std::ranges::move(more, std::back_inserter(findings)); }

void note_death(Finding& finding, const Crash& crash) {
  const std::string line = line_of(crash.stack);
  finding.evidence.push_back(strfmt("The program then died of {}{}{}.", format_signal(crash.signal),
                                    crash.phase == Phase::BeforeMain ? " before main" : "",
                                    line.empty() ? "" : " at " + line));
}

// A program's own check, or its crash on what a failed call left behind, is no second mistake.
bool follows_from(Finding& earlier, const Activity& activity) {
  const Crash& crash = *activity.process.crash;
  const bool tramples = earlier.cause == Cause::BadHostPointer && (activity.heap.damage || crash.signal == SIGABRT);
  const Call* call = crashed_call(activity);
  const bool is_same_copy = earlier.cause == Cause::BadHostPointer && call == nullptr && !earlier.sites.empty() &&
                            std::ranges::any_of(activity.calls, [&](const Call& c) {
                              return c.outcome == Call::Outcome::Unfinished && c.at.time == earlier.sites[0].time;
                            });
  if (earlier.severity != Severity::Error || !(tramples || is_same_copy || (crash.signal == SIGABRT && !crash.sender)))
    return false;
  note_death(earlier, crash);
  return true;
}

Findings judge_crash(const Activity& activity, Findings& earlier) {
  const Crash& crash = *activity.process.crash;
  const Call* call = crashed_call(activity);
  Findings guesses = infer(activity.process);
  if (!guesses.empty() && guesses[0].cause == Cause::StackOverflow && guesses[0].certainty == Certainty::Proven)
    return {guesses[0]};
  Verdict verdict = call != nullptr ? first_verdict(kObservedInCall, activity, *call) : std::nullopt;
  if (!verdict && !earlier.empty() && follows_from(earlier.back(), activity)) return {};
  if (!verdict) verdict = first_verdict(kObservedInCrash, activity, crash);
  if (!verdict && call != nullptr) verdict = first_verdict(kLeftInCall, activity, *call);
  if (!verdict) verdict = heap_corruption(activity, crash);
  if (verdict) return {*verdict};
  // A callback, an allocator or a signal handler of the user's own can crash inside a call.
  if (!crash.stack.empty() && crash.stack.front().line > 0 && origins_of(crash.stack).front() == Origin::User)
    call = nullptr;
  // A guess from the stack that agrees with what was observed adds only that it was fatal.
  const auto agreeing = guesses.empty() ? earlier.end() : std::ranges::find(earlier, guesses[0].cause, &Finding::cause);
  if (agreeing != earlier.end() && agreeing->severity != Severity::Note) {
    agreeing->severity = Severity::Error;
    note_death(*agreeing, crash);
    return {};
  }
  std::erase_if(guesses, [&](const Finding& guess) {
    const bool is_weak = guess.certainty == Certainty::Possible && guess.cause != Cause::VendorBug;
    return is_ruled_out(activity, guess) || (call != nullptr && (is_weak || guess.cause == Cause::NotCuda));
  });
  const bool is_vague = guesses.empty() || guesses[0].certainty == Certainty::Possible;
  // A call that accepted a dead handle has left the driver broken.
  const bool is_in_cuda = call != nullptr || !entered_api(crash.stack).empty();
  if (is_in_cuda && is_vague && !earlier.empty() && earlier.back().cause == Cause::StaleHandle &&
      earlier.back().severity == Severity::Error) {
    note_death(earlier.back(), crash);
    return {};
  }
  if (call != nullptr && is_vague) {
    guesses.insert(guesses.begin(), unexplained_call(activity, *call));
  } else if (guesses.empty()) {
    guesses.push_back(finding_at(activity, Cause::Unknown, Certainty::Possible,
                                 strfmt("{}, for a reason that was not seen", format_signal(crash.signal)),
                                 "Check the pointers that are used at this line."));
    guesses[0].next_step = strfmt("culprit run --guard-heap -- {}", command_of(activity));
    guesses[0].ruled_out = {"a destroyed or uncreated handle", "device memory touched by the CPU"};
  }
  return guesses;
}

// One mistake shows in several calls: those that a library makes for one line, and all of a forked child's.
Finding* original_of(const Finding& finding, Findings& earlier, bool is_for_library) {
  const auto original = std::ranges::find_if(earlier, [&](const Finding& other) {
    const bool same_line = finding.location && other.location && finding.location->line > 0 &&
                           finding.location->line == other.location->line &&
                           finding.location->file == other.location->file;
    return other.cause == finding.cause && other.severity <= finding.severity &&
           (finding.cause == Cause::ForkAfterInit ||
            (same_line && (is_for_library || other.message != finding.message)));
  });
  return original != earlier.end() ? &*original : nullptr;
}

}  // namespace

Findings judge(const Activity& activity, Findings surroundings) {
  Findings findings;
  for (const Call& call : activity.calls) {
    if (call.outcome == Call::Outcome::Crashed) continue;
    Verdict verdict = first_verdict(kObservedInCall, activity, call);
    if (!verdict) verdict = first_verdict(kLeftInCall, activity, call);
    if (!verdict) continue;
    locate(*verdict);
    if (original_of(*verdict, findings, !call.library_call.empty()) == nullptr) findings.push_back(std::move(*verdict));
  }
  if (const std::optional<Crash>& crash = activity.process.crash) {
    Findings causes = judge_crash(activity, findings);
    // What the libraries or the machine prove makes guesses from the stack needless.
    if (const auto error = std::ranges::find(surroundings, Severity::Error, &Finding::severity);
        error != surroundings.end()) {
      std::erase_if(causes, [](const Finding& cause) {
        return cause.certainty != Certainty::Proven || cause.cause == Cause::NotCuda;
      });
      if (causes.empty()) note_death(*error, *crash);
    }
    const Call* crashed = crashed_call(activity);
    for (Finding& cause : causes) {
      locate(cause);
      cause.phase = crash->phase;
      Finding* original = original_of(cause, findings, crashed != nullptr && !crashed->library_call.empty());
      original != nullptr ? note_death(*original, *crash) : findings.push_back(std::move(cause));
    }
  }
  for (const Thread& thread : activity.process.threads) {
    const bool is_known = std::ranges::any_of(findings, [&](const Finding& finding) {
      return finding.cause == Cause::ExitOrder && !finding.sites.empty() && finding.sites[0].thread == thread.number;
    });
    if (Verdict verdict = is_known || activity.process.crash ? std::nullopt : worker_in_runtime(activity, thread)) {
      locate(findings.emplace_back(std::move(*verdict)));
    }
  }
  append(findings, std::move(surroundings));
  merge_repeats(findings);
  for (Finding& finding : findings) finding.pid = activity.process.identity.pid;
  return findings;
}

}  // namespace culprit
