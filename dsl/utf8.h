#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace penstock::dsl {

struct CodePoint {
  char32_t value = 0xFFFD;
  size_t bytes = 1;
  bool valid = false;
};

// The first code point of `text`, which is not empty. A byte that starts no well-formed sequence
// comes back alone, as an invalid U+FFFD.
CodePoint DecodeUtf8(std::string_view text);

// Positions count from after the byte order mark, as editors do.
std::string_view SkipByteOrderMark(std::string_view text);

constexpr char ToUpperAscii(char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c; }
std::string UpperAscii(std::string_view text);

}  // namespace penstock::dsl
