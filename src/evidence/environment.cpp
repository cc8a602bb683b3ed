#include "evidence/environment.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "evidence/secrets.h"

namespace culprit {
namespace {

constexpr auto kReported = std::to_array<std::string_view>(
    {"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CUDA_LAUNCH_BLOCKING", "CUDA_MODULE_LOADING", "CUDA_FORCE_PTX_JIT",
     "CUDA_DISABLE_PTX_JIT", "CUDA_INJECTION64_PATH", "NVIDIA_VISIBLE_DEVICES", "NVIDIA_DRIVER_CAPABILITIES",
     "LD_LIBRARY_PATH", "LD_PRELOAD"});

// Launchers nest, as torchrun does under srun, so the innermost kinds come first.
constexpr auto kRanks = std::to_array<std::string_view>(
    {"RANK", "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PALS_RANKID", "SLURM_PROCID"});

std::string_view variable_of(std::string_view entry) { return entry.substr(0, entry.find('=')); }

}  // namespace

void adopt_environment(Identity& identity, std::span<const std::string> entries) {
  for (const std::string& entry : entries) {
    if (entry.find('=') != std::string::npos && std::ranges::count(kReported, variable_of(entry)) > 0)
      identity.environment.push_back(without_secrets(entry));
    if (variable_of(entry) == "LOCAL_RANK" || std::ranges::count(kRanks, variable_of(entry)) > 0)
      identity.numbering.insert(entry);
  }
  for (const std::string_view name : kRanks) {
    const auto entry = std::ranges::find(entries, name, variable_of);
    if (entry == entries.end() || entry->size() <= name.size()) continue;
    const char* end = entry->data() + entry->size();
    int rank = -1;
    if (std::from_chars(entry->data() + name.size() + 1, end, rank).ptr == end && rank >= 0) {
      identity.rank = rank;
      return;
    }
  }
}

}  // namespace culprit
