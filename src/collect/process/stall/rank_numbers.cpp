#include "collect/process/stall/rank_numbers.h"

#include <algorithm>
#include <map>

#include "collect/process/identity.h"
#include "collect/process/proc.h"
#include "evidence/gpu_work.h"

namespace culprit {
namespace {

std::span<const Communicator> communicators_of(const Activity& activity) {
  return activity.gpu ? activity.gpu->communicators : std::span<const Communicator>();
}

std::optional<int> rank_in_nccl(const Activity& activity) {
  const std::span<const Communicator> communicators = communicators_of(activity);
  const auto largest = std::ranges::max_element(communicators, {}, &Communicator::size);
  return largest != communicators.end() && largest->rank >= 0 ? std::optional(largest->rank) : std::nullopt;
}

}  // namespace

bool has_doubtful_rank(const Activity& activity) {
  const std::optional<int> own = activity.process.identity.rank;
  return own && rank_in_nccl(activity).value_or(*own) != *own;
}

// A launcher adds variables of its own. A rank that starts the others itself only changes their values.
void RankNumbers::find_launchers_of(const Identity& process) {
  constexpr int kMostAncestors = 32;
  int pid = parent_of(process.pid);
  for (int step = 0; pid != 0 && step < kMostAncestors; ++step, pid = parent_of(pid)) {
    Identity ancestor;
    read_identity(pid, ancestor);
    if (!ancestor.rank) return;
    if (ancestor.rank != process.rank && ancestor.numbering.size() < process.numbering.size())
      launchers_.insert(ancestor.numbering);
  }
}

void RankNumbers::correct(std::span<Activity> job) {
  std::map<std::pair<uint64_t, int>, const Identity*> members;  // by communicator and Identity::rank
  for (const Activity& activity : job) {
    const Identity& identity = activity.process.identity;
    if (!identity.rank) continue;
    find_launchers_of(identity);
    for (const Communicator& communicator : communicators_of(activity)) {
      const Identity* first = members.try_emplace({communicator.id, *identity.rank}, &identity).first->second;
      if (communicator.id != 0 && first != &identity) launchers_.insert({first->numbering, identity.numbering});
    }
  }
  for (Activity& activity : job) {
    Identity& identity = activity.process.identity;
    const std::optional<int> rank = rank_in_nccl(activity);
    if (launchers_.contains(identity.numbering) && (rank || !identity.device)) identity.rank = rank;
  }
}

}  // namespace culprit
