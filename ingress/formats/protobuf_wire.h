#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "ingress/formats/format.h"

// Protobuf's wire encoding. Readers take any bytes, never look past `end`, and throw nothing, since bad rows
// may be as many as good ones. Any thread may call.
namespace penstock::ingress {

enum class WireType : uint8_t { kVarint, kFixed64, kBytes, kGroup, kGroupEnd, kFixed32 };

inline constexpr ptrdiff_t kMostVarintBytes = 10;

// Returns where it ends, or null if it is cut short or too long.
[[gnu::always_inline]] inline const char* ReadVarint(const char* at, const char* end, uint64_t& value) {
  if (at != end && static_cast<uint8_t>(*at) < 0x80) [[likely]] {
    value = static_cast<uint8_t>(*at);
    return at + 1;
  }
  uint64_t bits = 0;
  int shift = 0;
  if (end - at >= 8) {
    // Eight bytes at once, since a branch on each would often be mispredicted.
    constexpr uint64_t kMoreFlags = 0x8080808080808080;
    std::memcpy(&bits, at, sizeof(bits));
    const uint64_t stops = ~bits & kMoreFlags;
    bits &= (stops ^ (stops - 1)) & ~kMoreFlags;
    bits = (bits & 0x007F007F007F007F) | (bits & 0x7F007F007F007F00) >> 1;
    bits = (bits & 0x00003FFF00003FFF) | (bits & 0x3FFF00003FFF0000) >> 2;
    bits = (bits & 0x000000000FFFFFFF) | (bits & 0x0FFFFFFF00000000) >> 4;
    value = bits;
    if (stops != 0) return at + __builtin_ctzll(stops) / 8 + 1;
    at += 8;
    shift = 56;
  }
  for (; at != end && shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(*at++);
    value = bits |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return at;
  }
  return nullptr;
}

// The same for a value of four or eight bytes.
template <typename Word>
const char* ReadFixed(const char* at, const char* end, uint64_t& value) {
  if (static_cast<size_t>(end - at) < sizeof(Word)) return nullptr;
  value = engine::LoadUnaligned<Word>(reinterpret_cast<const std::byte*>(at));
  return at + sizeof(Word);
}

inline void AppendVarint(uint64_t value, std::string& out) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

// Takes one message, and the length before it, off the start of `run`. False, with `run` as it was, if it
// does not start with a whole one. The two together are never longer than kMostRowBytes.
[[gnu::always_inline]] inline bool TakeDelimited(std::string_view& run, std::string_view& message) {
  uint64_t length = 0;
  const char* const end = run.begin() + std::min(run.size(), kMostRowBytes);
  const char* const start = ReadVarint(run.begin(), end, length);
  if (start == nullptr || length > static_cast<size_t>(end - start)) return false;
  message = {start, length};
  run.remove_prefix(start + length - run.data());
  return true;
}

// The length of the first `rows` messages of `run`, or of all its whole ones if they are fewer.
inline size_t LengthOfDelimited(std::string_view run, size_t rows) {
  std::string_view rest = run;
  for (std::string_view message; rows != 0 && TakeDelimited(rest, message);) --rows;
  return run.size() - rest.size();
}

}  // namespace penstock::ingress
