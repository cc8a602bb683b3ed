#include "collect/machine/variables.h"

#include <unistd.h>

namespace culprit {
namespace {

std::vector<std::string> own_assignments() {
  std::vector<std::string> assignments;
  for (char** entry = environ; *entry != nullptr; ++entry) assignments.emplace_back(*entry);
  return assignments;
}

}  // namespace

Environment::Environment() : Environment(own_assignments()) {}

Environment::Environment(const std::vector<std::string>& assignments) {
  for (const std::string& assignment : assignments) {
    const size_t equals = assignment.find('=');
    if (equals != std::string::npos) variables_.emplace(assignment.substr(0, equals), assignment.substr(equals + 1));
  }
}

std::string Environment::operator[](const std::string& name) const {
  const auto found = variables_.find(name);
  return found == variables_.end() ? std::string() : found->second;
}

}  // namespace culprit
