#include "collect/log/frames.h"

#include <charconv>

#include "base/format.h"
#include "base/pattern.h"
#include "evidence/names.h"

namespace culprit::logs {
namespace {

constexpr size_t kLongestName = 400;

}  // namespace

int number(std::string_view digits) {
  int value = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), value);
  return value;
}

std::optional<Address> address_in(std::string_view text) {
  if (text == "(nil)") return Address{0};
  if (text.starts_with("0x")) text.remove_prefix(2);
  Address address;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), address.value, 16);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return address;
}

Frame named_frame(std::string_view function, std::string_view module, std::string_view address) {
  static const Pattern kNoName(
      R"(\?+( \+ \d+)?(\(\))?|n/a|[(<]unknown( function)?[)>]|<null>|0x[0-9a-f]+|___lldb_unnamed_symbol.*)");
  Frame frame{.address = address_in(address), .provenance = Provenance::Text};
  if (!kNoName.matches(function)) frame.function = demangled(std::string(function));
  if (frame.function.size() > kLongestName) frame.function = bare_name(frame.function).substr(0, kLongestName);
  if (!kNoName.matches(module)) frame.module = module.substr(module.size() - std::min(module.size(), kLongestName));
  return frame;
}

void set_place(Frame& frame, std::string_view place) {
  static const Pattern kSource(R"(^(.*?):(\d+)(?::\d+)?$)");
  static const Pattern kBinary(R"(\.(so|dll)(\.[\d.]+)?$|(^|/)[^./]+$|(^|/)python[\d.]+$)");
  place.remove_prefix(place.size() - std::min(place.size(), kLongestName));
  if (const Match source = kSource.find(place)) {
    if (source[1].empty() || source[1].starts_with('?')) return;
    // addr2line gives a library and line 0 where there is no source.
    (source[2] == "0" && contains(source[1], ".so") ? frame.module : frame.file) = source[1];
    frame.line = number(source[2]);
  } else if (kBinary.occurs_in(place)) {
    frame.module = place;
  } else {
    frame.file = place;
  }
}

void doubt_if_far(Frame& frame, std::string_view offset_from_symbol) {
  // The driver's and the C library's exports are short; other functions can be long.
  const Origin origin = origin_of_module(frame.module);
  const uint64_t longest = origin == Origin::Driver || origin == Origin::System ? 0x2000 : 0x20000;
  if (!frame.function.empty() && address_in(offset_from_symbol).value_or(Address{}).value > longest) {
    frame.provenance = Provenance::Doubtful;
  }
}

}  // namespace culprit::logs
