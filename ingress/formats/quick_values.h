#pragma once

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "engine/data/layout.h"
#include "engine/data/text.h"
#include "ingress/formats/quick_parse.h"

// Like the parsers of quick_parse.h, but these store the value at `out` as a record holds it. What
// they leave there when they return null means nothing.
namespace penstock::ingress {

// A finite number. It reads nothing from `end` on.
template <typename Real>
const char* QuickReal(const char* at, const char* end, std::byte* out) {
  Real value = 0;
  const auto result = fast_float::from_chars(at, end, value);
  engine::StoreUnaligned(out, value);
  return result.ec == std::errc() && std::isfinite(value) ? result.ptr : nullptr;
}

// "true" or "false", with no branch on which.
inline const char* QuickBoolean(const char* at, std::byte* out) {
  static constexpr std::array<std::array<char, 8>, 2> kWords = {{{"false"}, {"true"}}};
  const size_t value = *at == 't' ? 1 : 0;
  const size_t length = 5 - value;
  *out = static_cast<std::byte>(value);
  return (LoadWord(at) ^ LoadWord(kWords[value].data())) << (64 - 8 * length) == 0 ? at + length : nullptr;
}

// Stores the bytes of texts.Copy(text), without the calls and the stalls of building a Text in pieces.
inline void QuickString(std::string_view text, engine::TextArena& texts, std::byte* out) {
  if (text.size() > engine::Text::kInlineBytes) {
    char* const copy = texts.Allocate(text.size());
    std::memcpy(copy, text.data(), text.size());
    engine::StoreUnaligned(out, static_cast<uint32_t>(text.size()));
    std::memcpy(out + sizeof(uint32_t), text.data(), sizeof(uint32_t));
    engine::StoreUnaligned(out + sizeof(uint64_t), reinterpret_cast<uintptr_t>(copy));
    return;
  }
  static constexpr char kKeep[] = "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\0\0\0\0\0\0\0\0\0\0\0";
  const char* const at = text.data();
  const char* const keep = kKeep + engine::Text::kInlineBytes - text.size();
  engine::StoreUnaligned(out, (LoadWord(at) & LoadWord(keep)) << 32 | text.size());
  engine::StoreUnaligned(out + sizeof(uint64_t), LoadWord(at + 4) & LoadWord(keep + 4));
}

}  // namespace penstock::ingress
