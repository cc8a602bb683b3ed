// Cutting text into its parts.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace culprit {

// The non-empty stretches of `text` between any of `separators`.
std::vector<std::string> split_words(std::string_view text, std::string_view separators);

// The lines of a text file that are not empty, whatever ends them.
std::vector<std::string> lines_of(std::string_view text);

std::string_view without_byte_order_mark(std::string_view text);

// Removes and returns the text up to `separator`, which is dropped.
std::string_view take_until(std::string_view& text, char separator);

// All of a path before its last slash.
std::string folder_of(std::string_view path);

}  // namespace culprit
