// The rank in a process's environment is not always its own. Slurm and Kubeflow number each node's launcher as if it
// were a rank, and torch.multiprocessing.spawn passes that number on to all its children.
#pragma once

#include <set>
#include <span>
#include <string>

#include "evidence/activity.h"

namespace culprit {

// Whether NCCL gives the process another rank than its identity has.
bool has_doubtful_rank(const Activity& activity);

class RankNumbers {
 public:
  // Of the processes that have a launcher's numbering, a member of NCCL's communicators gets its rank in the largest,
  // and one that uses no GPU gets none.
  void correct(std::span<Activity> job);

 private:
  void find_launchers_of(const Identity& process);

  std::set<std::set<std::string>> launchers_;  // their Identity::numbering
};

}  // namespace culprit
