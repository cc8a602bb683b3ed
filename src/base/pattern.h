// Regular expressions over bytes, in RE2's syntax and in linear time. It keeps RE2's own header out of most files.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace re2 {
class RE2;
}

namespace culprit {

// Views into the text that was searched. Group 0 is the whole match; a group that took no part is empty.
class Match {
 public:
  static constexpr size_t kMostGroups = 10;

  explicit operator bool() const { return found_; }
  std::string_view operator[](size_t group) const { return groups_.at(group); }
  std::string text(size_t group) const { return std::string(groups_.at(group)); }

 private:
  friend class Pattern;
  bool found_ = false;
  std::array<std::string_view, kMostGroups> groups_;
};

// Text need not be valid UTF-8: `.` is one byte.
class Pattern {
 public:
  // Throws an Error that says what is wrong with `expression`.
  explicit Pattern(std::string_view expression);

  bool occurs_in(std::string_view text) const;
  bool matches(std::string_view whole_text) const;

  // The leftmost occurrence, with its groups.
  Match find(std::string_view text) const;

  // Where the leftmost occurrence starts, or npos. It skips the groups, so it is the one to use on a long text.
  size_t position_in(std::string_view text) const;

  // The leftmost occurrence without its groups; empty if there is none.
  std::string_view span_in(std::string_view text) const;

  // `\1` in `replacement` is the first group.
  std::string replace_all(std::string_view text, std::string_view replacement) const;

  const std::string& expression() const;

 private:
  std::shared_ptr<const re2::RE2> compiled_;
};

}  // namespace culprit
