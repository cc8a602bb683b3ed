#include "layer/imports.h"

namespace culprit::layer {
namespace {

uint64_t first_definition(std::string_view name, bool only_after_layer) {
  const auto own_code = reinterpret_cast<uint64_t>(&first_definition);
  uint64_t address = 0;
  uint64_t none_seen = 0;
  bool is_searched = !only_after_layer;
  for_each_new_module(none_seen, [&](const dl_phdr_info& info) {
    if (address != 0) return;
    const LoadedElf module(info);
    const Elf64_Sym* symbol = is_searched ? module.exported(name) : nullptr;
    if (symbol != nullptr) address = module.bias() + symbol->st_value;
    is_searched = is_searched || (own_code >= module.start() && own_code < module.end());
  });
  return address;
}

}  // namespace

uint64_t find_exported(std::string_view name) { return first_definition(name, false); }

uint64_t find_next_exported(std::string_view name) { return first_definition(name, true); }

void redirect_import(const LoadedElf& module, std::string_view name, uint64_t replacement, uint64_t& real) {
  for (const auto relocations : {module.call_relocations(), module.data_relocations()}) {
    for (const Elf64_Rela& relocation : relocations) {
      if (ELF64_R_SYM(relocation.r_info) == 0 || name != module.name_of(relocation)) continue;
      auto* slot = reinterpret_cast<uint64_t*>(module.bias() + relocation.r_offset);
      // A lazy binding still points into the module.
      const bool is_bound = *slot < module.start() || *slot >= module.end();
      const uint64_t target = is_bound ? *slot : find_exported(name);
      if (target == 0 || target == replacement || (real != 0 && real != target)) continue;
      real = target;
      if (const ScopedWritable writable(module, slot, slot); writable) *slot = replacement;
    }
  }
}

}  // namespace culprit::layer
