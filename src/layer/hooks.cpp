#include "layer/hooks.h"

#include <algorithm>

#include "layer/fast_path.h"
#include "layer/loaded_elf.h"
#include "layer/shortcuts.h"
#include "layer/stack_cache.h"

namespace culprit::layer {

constinit std::array<Hook, CULPRIT_THUNKS> culprit_hooks{};

namespace {

// A process may hold several copies of a library. Each has a bank of thunks, numbered as the table's functions are.
constexpr uint32_t kCopies = 3;
constexpr uint32_t kBankSize = CULPRIT_THUNKS / kCopies;

struct HookedLibrary {
  uint64_t start = 0;
  uint64_t end = 0;
  uint32_t first_thunk = 0;
  uint32_t thunk_count = 0;
};

constexpr std::array<std::string_view, 9> kLibraries = {"cuda",     "cublas",   "cublasLt", "cudnn", "cufft",
                                                        "cusparse", "cusolver", "curand",   "nccl"};

std::array<std::array<HookedLibrary, kCopies>, kLibraries.size()> hooked;
std::array<const char*, CULPRIT_THUNKS> symbols;
bool some_hook_failed = false;

uint64_t thunk_address(uint32_t thunk) {
  return reinterpret_cast<uint64_t>(culprit_thunks) + uint64_t{thunk} * CULPRIT_THUNK_SIZE;
}

// "libcublas.so.13", and "libcublas-1a2b3c.so.11" as wheels rename it, are both "cublas".
size_t library_index(std::string_view name) {
  if (!name.starts_with("lib")) return kLibraries.size();
  name.remove_prefix(3);
  const std::string_view stem(name.begin(), name.begin() + std::min(name.find_first_of(".-"), name.size()));
  return std::ranges::find(kLibraries, stem) - kLibraries.begin();
}

bool is_still_loaded(const HookedLibrary& library, size_t index) {
  bool found = false;
  uint64_t none_seen = 0;
  if (library.start == 0) return false;
  for_each_new_module(none_seen, [&](const dl_phdr_info& info) {
    const LoadedElf module(info);
    found = found || (module.start() == library.start && library_index(module.name()) == index);
  });
  return found;
}

// False if there was nothing to do.
bool hook_library(const LoadedElf& module, size_t index) {
  const auto all = api::functions();
  const auto first = std::ranges::find(all, kLibraries[index], &api::Function::library);
  const std::span functions(first,
                            std::find_if(first, all.end(), [&](auto& f) { return f.library != first->library; }));
  Elf64_Sym* lowest = nullptr;
  Elf64_Sym* highest = nullptr;
  for (const api::Function& function : functions) {
    Elf64_Sym* symbol = module.exported(function.name);
    if (symbol == nullptr) continue;
    if (hook_at(module.bias() + symbol->st_value) != nullptr) return false;
    lowest = lowest == nullptr ? symbol : std::min(lowest, symbol);
    highest = std::max(highest, symbol);
  }
  if (lowest == nullptr) return false;

  for (HookedLibrary& other : hooked[index]) {
    if (other.start == module.start() || !is_still_loaded(other, index)) other = {};
  }
  auto* const place = std::ranges::find(hooked[index], 0, &HookedLibrary::start);
  const ScopedWritable writable(module, lowest, &highest->st_size);
  if (place == hooked[index].end() || !writable || all.size() > kBankSize) {
    some_hook_failed = true;
    return false;
  }
  const auto copy = static_cast<uint8_t>(place - hooked[index].begin());
  const uint32_t bank = copy * kBankSize;
  for (const api::Function& function : functions) {
    Elf64_Sym* symbol = module.exported(function.name);
    Hook& hook = culprit_hooks[bank + function.id] = {};
    if (symbol == nullptr) continue;
    hook = {0, module.bias() + symbol->st_value, &function, function.fast_path, recording_of(function), copy};
    hook.entry = entry_for(hook);
    symbols[bank + function.id] = module.name_of(*symbol);
    claim_shortcut(hook, thunk_address(bank + function.id));
    symbol->st_value = shortcut_for(thunk_address(bank + function.id)) - module.bias();
  }
  *place = {module.start(), module.end(), bank + first->id, static_cast<uint32_t>(functions.size())};
  return true;
}

void rebind(const LoadedElf& module) {
  for (const auto relocations : {module.data_relocations(), module.call_relocations()}) {
    for (const Elf64_Rela& relocation : relocations) {
      if (ELF64_R_SYM(relocation.r_info) == 0 || relocation.r_offset % sizeof(uint64_t) != 0) continue;
      auto* slot = reinterpret_cast<uint64_t*>(module.bias() + relocation.r_offset);
      if (*slot >= module.start() && *slot < module.end()) continue;
      const uint64_t thunk = thunk_for(*slot);
      if (thunk == *slot) continue;
      if (const ScopedWritable writable(module, slot, slot); writable) *slot = thunk;
    }
  }
}

}  // namespace

void hook_new_modules() {
  static uint64_t seen = 0;
  static uint64_t unloads = 0;
  uint64_t seen_before = seen;
  bool changed = false;
  for_each_new_module(seen, [&](const dl_phdr_info& info) {
    if (info.dlpi_subs != unloads) {
      forget_unwind_rules();
      forget_stacks();
    }
    unloads = info.dlpi_subs;
    const LoadedElf module(info);
    const size_t index = library_index(module.name());
    if (index < kLibraries.size()) changed |= hook_library(module, index);
  });
  // Only a module that was loaded together with a library can have been bound to it before now.
  if (changed) for_each_new_module(seen_before, [](const dl_phdr_info& info) { rebind(LoadedElf(info)); });
}

bool hooking_failed() { return some_hook_failed; }

const char* symbol_of(const Hook& hook) { return symbols[&hook - culprit_hooks.data()]; }

uint64_t thunk_for(uint64_t address) {
  for (const auto& copies : hooked) {
    for (const HookedLibrary& library : copies) {
      if (address < library.start || address >= library.end) continue;
      for (uint32_t thunk = library.first_thunk; thunk < library.first_thunk + library.thunk_count; ++thunk) {
        if (culprit_hooks[thunk].real == address) return shortcut_for(thunk_address(thunk));
      }
    }
  }
  return address;
}

const Hook* hook_at(uint64_t address) {
  const uint64_t thunk = (thunk_behind(address) - reinterpret_cast<uint64_t>(culprit_thunks)) / CULPRIT_THUNK_SIZE;
  return thunk < culprit_hooks.size() ? &culprit_hooks[thunk] : nullptr;
}

uint64_t real_function(uint32_t copy, std::string_view name) {
  const auto all = api::functions();
  const auto found = std::ranges::find(all, name, &api::Function::name);
  return found == all.end() ? 0 : culprit_hooks[copy * kBankSize + found->id].real;
}

}  // namespace culprit::layer
