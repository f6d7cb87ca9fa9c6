#include "dsl/utf8.h"

#include <algorithm>
#include <array>
#include <bit>

namespace penstock::dsl {

CodePoint DecodeUtf8(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto bytes = static_cast<size_t>(std::countl_one(lead));
  if (bytes == 0) return {.value = lead, .bytes = 1, .valid = true};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return {};

  char32_t value = lead & (0x7FU >> bytes);
  for (const char c : text.substr(1, bytes - 1)) {
    const auto byte = static_cast<unsigned char>(c);
    if ((byte & 0xC0) != 0x80) return {};
    value = value << 6 | (byte & 0x3FU);
  }
  constexpr std::array<char32_t, 5> kLeastOfLength = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = value >= 0xD800 && value <= 0xDFFF;
  if (value < kLeastOfLength[bytes] || value > 0x10FFFF || surrogate) return {};
  return {.value = value, .bytes = bytes, .valid = true};
}

std::string_view SkipByteOrderMark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  while (text.starts_with(kMark)) text.remove_prefix(kMark.size());
  return text;
}

std::string UpperAscii(std::string_view text) {
  std::string upper(text);
  std::ranges::transform(upper, upper.begin(), ToUpperAscii);
  return upper;
}

}  // namespace penstock::dsl
