// What sets a group of processes apart from the rest of its job.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "triage/member.h"

namespace culprit {

// Numbers what processes can have in common: a host, a GPU, a driver version, one build of a library.
class Features {
 public:
  // Ascending.
  std::vector<uint32_t> number(const ProcessSummary& process);

  // Takes `members` as the population against which groups are judged.
  void count(std::span<const Member> members);

  // "all on host n17, like none of the 504 other processes", for each feature that all of `group` has and that is too
  // rare for this to be chance.
  std::vector<std::string> telling(std::span<const Member* const> group) const;

 private:
  struct Feature {
    std::string kind;  // features of one kind exclude each other
    std::string words;
    uint64_t count = 0;
  };

  std::map<std::string, uint32_t> numbers_;
  std::vector<Feature> features_;
  std::map<std::string, uint64_t> kind_counts_;
};

// "at 2 lines: a.cu:10 (3), a.cu:20 (5)" and "6 were in cuStreamSynchronize", where they apply.
std::vector<std::string> inner_traits(std::span<const Member* const> group);

}  // namespace culprit
