#include "causes/hang/ranks.h"

#include <algorithm>

#include "base/format.h"
#include "base/notation.h"
#include "causes/common/call_findings.h"
#include "causes/hang/rank_accounts.h"
#include "causes/hang/threads.h"

namespace culprit::hang {
namespace {

// A compiler or a data loader's worker inherits the rank's number, and the rank may be polling for its result. It needs
// some time to notice that one has finished.
bool has_working_helper(const Member& rank, const Member& witness, const Members& members) {
  return rank.identity.rank && std::ranges::any_of(members, [&](const Member* other) {
           const Identity& helper = other->identity;
           if (helper.rank != rank.identity.rank || helper.host != rank.identity.host) return false;
           if (!has_ended(*other)) return other->stall && other->stall->state == RankState::Working;
           const double since_end = rank.stall->time - helper.end_time;
           return helper.exit_status == 0 && since_end >= 0 && since_end < witness.stall->seconds / 4;
         });
}

void grade(JobHang& hang, const Account& account, const Members& members, Severity severity) {
  const Member& witness = *account.witness;
  const auto all_late = [&](const auto& holds) {
    return !account.late.empty() && std::ranges::all_of(account.late, [&](const Member* member) {
      return member->stall && !is_gone(*member, witness) && holds(*member, *member->stall);
    });
  };
  const bool may_come = all_late([&](const Member& member, const StallSummary& stall) {
    if (stall.state == RankState::Sleeping || stall.state == RankState::Blocked)
      return has_working_helper(member, witness, members);
    return stall.state == RankState::Working || stall.state == RankState::Idle || stall.state == RankState::Stopped ||
           stall.state == RankState::WaitsForChild;
  });
  hang.advances = !has_ended(witness) && all_late([&](const Member&, const StallSummary& stall) {
    return stall.state != RankState::Stopped && stall.state != RankState::Blocked &&
           stall.seconds < witness.stall->seconds / 2;
  });
  hang.finding.severity = may_come ? Severity::Warning : severity;
  hang.finding.certainty = is_error(hang.finding) && !account.is_vague ? Certainty::Likely : Certainty::Possible;
  if (may_come) {
    hang.finding.evidence.push_back(
        strfmt("Nothing shows that {} cannot go on, so the others may only have to wait.", names_of(account.late)));
  }
}

}  // namespace

Ranks::SharedStack Ranks::share(const Stack& stack) {
  if (stack.empty()) return nullptr;
  std::string key;
  for (const Frame& frame : stack)
    key += strfmt("{}\n{}:{}\n{}+{}\n", frame.function, frame.file, frame.line, frame.module, frame.offset.value_or(0));
  SharedStack& shared = stacks_[key];
  if (shared) return shared;
  // Each process has addresses of its own.
  Stack plain = stack;
  for (Frame& frame : plain) frame.address.reset();
  return shared = std::make_shared<const Stack>(std::move(plain));
}

size_t Ranks::add(const ProcessSummary& process, std::span<const Finding* const> findings) {
  const Identity& identity = process.identity;
  Member& member = members_.emplace_back(Member{.index = members_.size(),
                                                .identity = {.pid = identity.pid,
                                                             .host = identity.host,
                                                             .rank = identity.rank,
                                                             .end_time = identity.end_time,
                                                             .exit_status = identity.exit_status,
                                                             .signal = identity.signal},
                                                .used_cuda = identity.device.has_value()});
  if (const std::optional<StallSummary>& stall = process.stall) {
    member.stall = {stall->state, stall->seconds, stall->time, stall->call, stall->communicates};
    if (!stall->threads.empty()) {
      member.doing = stall->threads.front().state;
      member.stack = share(stall->threads.front().stack);
    }
  }
  for (const Finding* finding : findings) {
    const bool is_hang = finding->cause == Cause::Hang && finding->severity != Severity::Note && member.stall;
    if (is_hang) member.hang = finding->severity;
    if (is_hang && waits_for_ranks(member)) {
      if (!finding->sites.empty()) member.queued = share(finding->sites.front().stack);
      member.candidates = finding->candidates;
    }
    const bool explains = is_hang ? member.stall->state == RankState::Gpu || member.stall->state == RankState::Deadlock
                                  : is_error(*finding) && has_ended(member) && !waits_for_ranks(member);
    if (explains && member.error.empty()) member.error = finding->message;
  }
  for (const CommunicatorSummary& communicator : process.communicators) {
    Membership& membership = member.communicators.emplace_back(
        Membership{{communicator.id, communicator.rank, communicator.size, communicator.collectives}});
    for (const CollectiveSummary& call : communicator.calls) {
      membership.calls.push_back(
          {{call.sequence, call.operation, call.count, call.type, call.peer, call.pending}, share(call.stack)});
    }
  }
  return member.index;
}

std::optional<JobHang> Ranks::compare() const {
  JobHang hang;
  std::optional<Severity> severity;
  for (const Member& member : members_) {
    if (waits_for_ranks(member)) hang.waiting.push_back(member.index);
    if (member.hang) severity = std::min(*member.hang, severity.value_or(Severity::Note));
  }
  // A rank that has only just entered a collective says nothing of another process's hang.
  double longest = 0;
  double longest_for_ranks = 0;
  for (const Member& member : members_) {
    if (member.hang) longest = std::max(longest, member.stall->seconds);
    if (waits_for_ranks(member)) longest_for_ranks = std::max(longest_for_ranks, member.stall->seconds);
  }
  if (!severity || hang.waiting.empty() || longest_for_ranks < longest / 2) return std::nullopt;

  Members members;
  for (const Member& member : members_) members.push_back(&member);
  std::ranges::sort(members, {}, order_of);
  std::optional<Account> account = compare_communicators(members);
  if (!account || account->is_vague) {
    std::optional<Account> by_stacks = compare_stacks(members);
    if (!by_stacks) return std::nullopt;
    if (!account || (!by_stacks->is_vague && !waits_for_ranks(*by_stacks->late.front())))
      account = std::move(by_stacks);
  }

  const Member& witness = *account->witness;
  Finding& finding =
      hang.finding = {.cause = Cause::Hang,
                      .message = account->message,
                      .fix = account->fix,
                      .next_step = "Check the lines above: on which path does one rank leave the others?",
                      .api = account->api,
                      .sites = account->sites,
                      .evidence = {strfmt("Nothing has advanced on the waiting ranks for at least {}.",
                                          format_wait(longest_for_ranks))},
                      .pid = witness.identity.pid};
  finding.location = location_of(finding.sites.front().stack);
  if (account->api.starts_with("cu")) {
    finding.evidence.emplace_back(
        "The work that they wait for is probably a collective that they queued earlier. `culprit run` would show it.");
  }
  if (account->is_vague) finding.candidates = witness.candidates;
  hang.since = witness.stall->time - witness.stall->seconds;
  for (const Member* late : account->late) {
    hang.late.push_back(late->index);
    hang.follows = hang.follows || !late->error.empty();
    if (hang.late.size() > kMostShown) continue;
    if (!waits_for_ranks(*late) || finding.sites.size() == 1) finding.sites.push_back(whereabouts(*late, witness));
    if (!late->error.empty())
      finding.evidence.push_back(strfmt("The reason is an error of {}: {}.", names_of({late}), late->error));
  }
  grade(hang, *account, members, *severity);
  return hang;
}

}  // namespace culprit::hang
