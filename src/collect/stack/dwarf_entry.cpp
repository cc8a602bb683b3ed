#include "collect/stack/dwarf_entry.h"

#include <dwarf.h>

#include <vector>

#include "evidence/names.h"
#include "evidence/stack.h"

namespace culprit {
namespace {

std::string inherited_text(Dwarf_Die entry, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
  return text != nullptr ? text : "";
}

std::string mangled_name_of(Dwarf_Die function) {
  const std::string name = inherited_text(function, DW_AT_linkage_name);
  return name.empty() ? inherited_text(function, DW_AT_MIPS_linkage_name) : name;
}

// The entry that sits inside the function's namespace or class.
Dwarf_Die declaration_of(Dwarf_Die function) {
  constexpr int kLongestChain = 8;
  for (int step = 0; step < kLongestChain; ++step) {
    std::optional<Dwarf_Die> next = referent_of(function, DW_AT_abstract_origin);
    if (!next) next = referent_of(function, DW_AT_specification);
    if (!next) break;
    function = *next;
  }
  return function;
}

// Outermost first, without the unit. Entries lie in prefix order, so one descent by offset finds them.
std::vector<Dwarf_Die> ancestors_of(Dwarf_Die entry) {
  std::vector<Dwarf_Die> ancestors;
  const Dwarf_Off offset = dwarf_dieoffset(&entry);
  Dwarf_Die scope;
  if (dwarf_diecu(&entry, &scope, nullptr, nullptr) == nullptr) return {};
  while (ancestors.size() < kDeepestEntry && dwarf_child(&scope, &scope) == 0) {
    Dwarf_Die next;
    while (dwarf_siblingof(&scope, &next) == 0 && dwarf_dieoffset(&next) <= offset) scope = next;
    if (dwarf_dieoffset(&scope) == offset) return ancestors;
    ancestors.push_back(scope);
  }
  return {};
}

}  // namespace

std::optional<uint64_t> number_of(Dwarf_Die entry, unsigned attribute) {
  Dwarf_Attribute found;
  if (dwarf_attr(&entry, attribute, &found) == nullptr) return std::nullopt;
  Dwarf_Word number = 0;
  if (bool flag = false; dwarf_formflag(&found, &flag) == 0) return flag ? 1 : 0;
  if (dwarf_formaddr(&found, &number) == 0 || dwarf_formudata(&found, &number) == 0) return number;
  return std::nullopt;
}

std::optional<Dwarf_Die> referent_of(Dwarf_Die entry, unsigned attribute) {
  Dwarf_Attribute found;
  Dwarf_Die referent;
  if (dwarf_formref_die(dwarf_attr(&entry, attribute, &found), &referent) == nullptr) return std::nullopt;
  return referent;
}

std::string symbol_name_of(Dwarf_Die function) {
  const std::string name = mangled_name_of(function);
  return name.empty() ? inherited_text(function, DW_AT_name) : name;
}

std::string full_name_of(Dwarf_Die function) {
  if (const std::string mangled = mangled_name_of(function); mangled.starts_with("_Z")) return demangled(mangled);
  const std::string name = inherited_text(function, DW_AT_name);
  if (name.empty()) return {};
  std::string scopes;
  for (Dwarf_Die scope : ancestors_of(declaration_of(function))) {
    const int tag = dwarf_tag(&scope);
    if (tag == DW_TAG_lexical_block) continue;
    const char* unnamed = name.starts_with("operator()") ? "{lambda}" : "{unnamed type}";
    if (tag == DW_TAG_namespace) unnamed = "(anonymous namespace)";
    const std::string part = inherited_text(scope, DW_AT_name);
    scopes += (part.empty() ? unnamed : part) + "::";
  }
  return scopes + name;
}

}  // namespace culprit
