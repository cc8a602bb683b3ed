#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <type_traits>

#include "evidence/address.h"

namespace culprit {

// The memory of the examined program, live or in a core. What it holds is untrusted.
class Memory {
 public:
  virtual ~Memory() = default;

  // False unless all of `into` could be filled.
  virtual bool read(Address from, std::span<std::byte> into) const = 0;

  template <typename T>
    requires std::is_trivially_copyable_v<T>
  std::optional<T> get(Address from) const {
    T value{};
    if (!read(from, std::as_writable_bytes(std::span(&value, 1)))) return std::nullopt;
    return value;
  }

  // Null if it is unreadable.
  Address pointer_at(Address from) const { return get<Address>(from).value_or(Address{}); }

  // The text up to a NUL, an unreadable byte or `limit`.
  std::string text(Address from, size_t limit) const {
    std::string result;
    while (result.size() < limit) {
      const std::optional<char> c = get<char>(from + result.size());
      if (!c || *c == '\0') break;
      result += *c;
    }
    return result;
  }
};

}  // namespace culprit
