#include "suppress/suppressions.h"

#include <algorithm>

#include "base/error.h"
#include "base/format.h"
#include "base/pattern.h"
#include "base/text.h"
#include "evidence/names.h"

namespace culprit {
namespace {

// Names are compared byte by byte, as they need not be UTF-8.
Pattern compile(std::string_view glob) {
  std::string expression = "(?s)";
  for (const char c : glob)
    expression += c == '*' ? ".*" : c == '?' ? "." : strfmt("\\x{:02x}", static_cast<unsigned char>(c));
  return Pattern(expression);
}

void add_condition(Suppression& entry, const std::string& word) {
  const size_t colon = word.find(':');
  const std::string key = word.substr(0, colon);
  std::optional<Pattern>* pattern = key == "function" ? &entry.function
                                    : key == "module" ? &entry.module
                                    : key == "file"   ? &entry.file
                                                      : nullptr;
  if (pattern == nullptr || colon == std::string::npos) {
    throw Error(
        strfmt("\"{}\" is not function:PATTERN, module:PATTERN or file:PATTERN (in a pattern, write ? for a "
               "space)",
               word));
  }
  if (*pattern) throw Error(strfmt("{}: is given twice; write one entry for each", key));
  if (colon + 1 == word.size()) throw Error(strfmt("{}: has no pattern; put no space after the colon", key));
  *pattern = compile(word.substr(colon + 1));
}

std::optional<Suppression> parse_line(std::string_view line) {
  static const Pattern kWord("^\\s*([^\\s#]\\S*)");
  if (line.size() > kLongestSuppressionLine) {
    throw Error(strfmt("the line is over the limit of {}", format_bytes(kLongestSuppressionLine)));
  }
  if (line.find('\0') != std::string_view::npos) throw Error("the line holds a NUL byte; save the file as UTF-8");
  const auto next_word = [&] {
    const Match match = kWord.find(line);
    line.remove_prefix(match[0].size());
    return match.text(1);
  };
  std::string word = next_word();
  if (word.empty()) return std::nullopt;
  Suppression entry{.cause = from_id(word, Cause::Unknown)};
  if (!entry.cause && word != "*") {
    throw Error(strfmt("\"{}\" is not a cause; an entry starts with one, such as stale-handle, or with *", word));
  }
  while (!(word = next_word()).empty()) add_condition(entry, word);
  return entry;
}

bool matches(const std::optional<Pattern>& pattern, const std::string& whole, std::string_view part) {
  return !pattern || (!whole.empty() && (pattern->matches(part) || pattern->matches(whole)));
}

// A Frame or a Location.
bool matches(const Suppression& entry, const auto& place) {
  return matches(entry.function, place.function, bare_name(place.function)) &&
         matches(entry.module, place.module, base_name(place.module)) &&
         matches(entry.file, place.file, base_name(place.file));
}

// A pattern of one word that matches `name`, and stays plain text wherever it is printed.
std::string pattern_for(std::string_view name) {
  constexpr size_t kLongest = 256;
  std::string pattern(name.substr(0, kLongest));
  std::ranges::replace_if(pattern, [](unsigned char c) { return c <= ' ' || c > '~' || c == '*'; }, '?');
  return name.size() > kLongest ? pattern + '*' : pattern;
}

}  // namespace

std::vector<Suppression> parse_suppressions(std::string_view text, const std::string& name) {
  text = without_byte_order_mark(text);
  std::vector<Suppression> entries;
  for (size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
    try {
      if (auto entry = parse_line(line)) entries.push_back(std::move(*entry));
    } catch (const Error& error) {
      throw Error(strfmt("{}:{}: {}", name, number, error.what()));
    }
  }
  return entries;
}

bool silences(const Suppression& entry, const Finding& finding) {
  if (entry.cause && entry.cause != finding.cause) return false;
  if (matches(entry, finding.location.value_or(Location{}))) return true;
  if (finding.sites.empty()) return false;
  // The callers of the blamed frame are left out: `main` would match everything.
  const Stack& stack = finding.sites.front().stack;
  const Frame* blamed = user_frame(stack);
  for (const Frame& frame : stack) {
    if (matches(entry, frame)) return true;
    if (&frame == blamed) break;
  }
  return false;
}

void suppress(const std::vector<Suppression>& entries, Report& report) {
  report.suppressed += std::erase_if(report.findings, [&](const Finding& finding) {
    return std::ranges::any_of(entries, [&](const Suppression& entry) { return silences(entry, finding); });
  });
}

std::string suppression_for(const Finding& finding) {
  std::string entry(id_of(finding.cause));
  Location place = finding.location.value_or(Location{});
  if (!finding.location && !finding.sites.empty() && !finding.sites.front().stack.empty()) {
    place.module = finding.sites.front().stack.front().module;
  }
  if (!place.function.empty()) entry += " function:" + pattern_for(place.function);
  if (const std::string_view file = base_name(place.file); !file.empty()) return entry + " file:" + pattern_for(file);
  const std::string_view module = base_name(place.module);
  return module.empty() ? entry : entry + " module:" + pattern_for(module);
}

}  // namespace culprit
