#include "evidence/names.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

#include "base/pattern.h"

namespace culprit {

std::string source_name(const std::string& symbol) {
  static const Pattern kSuffixes("(_v\\d+)?(_ptsz|_ptds)?(@.*)?$");
  return symbol.substr(0, kSuffixes.position_in(symbol));
}

bool is_api_name(std::string_view name) {
  static const Pattern kApi(
      "(cu|cuda|cublas|cudnn|cufft|cusparse|cusolver|curand|nccl|nvrtc|cutensor|cupti|cuvid|nvml|nvjpeg|nvJitLink|"
      "npp[is])[A-Z]\\w+(@.*)?");
  return kApi.matches(name);
}

std::string bare_name(const std::string& function) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  constexpr std::string_view kOperator = "operator";
  std::string name;
  int depth = 0;
  for (size_t i = 0; i < function.size(); ++i) {
    const std::string_view rest = std::string_view(function).substr(i);
    const char c = function[i];
    if (rest.starts_with(kAnonymous)) {
      i += kAnonymous.size() - 1;
    } else if (depth == 0 && rest.starts_with(kOperator) && (name.empty() || name.back() == ':')) {
      return name.append(rest.substr(0, rest.find('(', kOperator.size() + 1)));
    } else if (c == '<' || c == '(' || c == '[' || c == '{') {
      ++depth;
    } else if (c == '>' || c == ')' || c == ']' || c == '}') {
      depth -= depth > 0 ? 1 : 0;
      // After the parameters come only qualifiers, unless this function encloses a lambda or a local class.
      if (depth == 0 && c == ')' && !rest.starts_with(")::")) break;
    } else if (depth == 0 && c == ' ') {
      if (rest.starts_with(" (") || rest.starts_with(" [")) break;
      name.clear();  // that was the return type
    } else if (depth == 0 && !(c == ':' && name.ends_with("::"))) {
      name += c;
    }
  }
  return name.empty() ? function : name;
}

std::string demangled(const std::string& symbol) {
  // The demangler's recursion grows with the name, and a name can come from anywhere.
  constexpr size_t kLongestName = 4096;
  if (!symbol.starts_with("_Z") || symbol.size() > kLongestName) return symbol;
  const std::unique_ptr<char, void (*)(void*)> text(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr),
                                                    free);
  return text ? text.get() : symbol;
}

}  // namespace culprit
