#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>

#include "engine/base/value_text.h"

// Parsers for the usual spelling of a value, eight bytes at a time. Each returns where the value
// ends, or null to say "ask the general parser". They may read kQuickReach bytes from their start.
namespace penstock::ingress {

inline constexpr ptrdiff_t kQuickReach = 32;

inline uint64_t LoadWord(const char* at) {
  uint64_t word = 0;
  std::memcpy(&word, at, sizeof(word));
  return word;
}

constexpr uint64_t EveryByte(uint8_t byte) { return uint64_t{0x0101010101010101} * byte; }

// The lowest bit set is the top bit of the first byte that is less than `bound`, which is at most 128.
inline uint64_t FirstByteBelow(uint64_t word, uint8_t bound) {
  return (word - EveryByte(bound)) & ~word & EveryByte(0x80);
}

// The same, for the first byte that is more than 9.
inline uint64_t FirstByteAboveNine(uint64_t word) {
  return ((word + EveryByte(0x76)) | word) & EveryByte(0x80);
}

// The number whose eight digits are the bytes of `digits`, the lowest byte first.
inline uint64_t EightDigits(uint64_t digits) {
  digits = (digits * (10 * 0x100 + 1) >> 8) & 0x00ff00ff00ff00ff;
  digits = (digits * (100 * 0x10000 + 1) >> 16) & 0x0000ffff0000ffff;
  return digits * (10'000 * 0x100000000 + 1) >> 32;
}

[[gnu::always_inline]] inline const char* QuickDigits(const char* at, int64_t& value) {
  static constexpr uint64_t kPowers[] = {1, 10, 100, 1000, 10'000, 100'000, 1'000'000, 10'000'000};
  constexpr int kMostDigits = 19;
  uint64_t magnitude = 0;
#pragma GCC unroll 3
  for (int taken = 0; taken < kMostDigits; taken += 8) {
    const uint64_t digits = LoadWord(at + taken) ^ EveryByte('0');
    const uint64_t stop = FirstByteAboveNine(digits);
    if (stop == 0) {
      magnitude = magnitude * 100'000'000 + EightDigits(digits);
      continue;
    }
    const int count = std::countr_zero(stop) / 8;
    // Two shifts, because one of all 64 bits is undefined.
    magnitude = magnitude * kPowers[count] + EightDigits(digits << (56 - 8 * count) << 8);
    if (taken + count == 0 || taken + count > kMostDigits) return nullptr;
    if (magnitude > std::numeric_limits<int64_t>::max()) return nullptr;
    value = static_cast<int64_t>(magnitude);
    return at + taken + count;
  }
  return nullptr;
}

// The sign is a branch, so that finding where the field ends does not wait for it.
[[gnu::always_inline]] inline const char* QuickInteger(const char* at, int64_t& value) {
  if (*at != '-') [[likely]] {
    return QuickDigits(at, value);
  }
  at = QuickDigits(at + 1, value);
  value = -value;
  return at;
}

// Reads "2024-01-31 09:00:00", with a space or T, up to nine digits of a fraction and perhaps Z. It
// remembers the date, which a stream's next row most often shares.
class QuickTimestamp {
 public:
  // The date alone, as days since the epoch.
  const char* ReadDate(const char* at, int64_t& days) {
    if (std::memcmp(at, date_, kDateBytes) != 0 && !LearnDate(at)) return nullptr;
    days = days_;
    return at + kDateBytes;
  }

  const char* Read(const char* at, EventTime& time) {
    int64_t days = 0;
    if (ReadDate(at, days) == nullptr) return nullptr;
    if (at[kDateBytes] != ' ' && at[kDateBytes] != 'T') return nullptr;
    at += kDateBytes + 1;

    constexpr uint64_t kColons = 0x0000ff0000ff0000;
    const uint64_t digits = LoadWord(at) ^ LoadWord("00:00:00");
    if ((FirstByteAboveNine(digits) | (digits & kColons)) != 0) return nullptr;
    const uint64_t pairs = digits * 10 + (digits >> 8);
    const uint64_t hour = pairs & 0xff, minute = pairs >> 24 & 0xff, second = pairs >> 48 & 0xff;
    if (hour > 23 || minute > 59 || second > 59) return nullptr;
    time = days * kMillisPerDay + static_cast<EventTime>(((hour * 60 + minute) * 60 + second) * 1000);
    at += 8;

    if (*at == '.') {
      const char* fraction = ++at;
      for (EventTime weight = 100; weight != 0 && IsDigit(*at); weight /= 10) time += (*at++ - '0') * weight;
      if (at == fraction) return nullptr;
      while (at - fraction < 9 && IsDigit(*at)) ++at;
    }
    return at + (*at == 'Z' ? 1 : 0);
  }

 private:
  static constexpr size_t kDateBytes = 10;
  static bool IsDigit(char c) { return c >= '0' && c <= '9'; }

  bool LearnDate(const char* at) {
    if (at[4] != '-' || at[7] != '-' || !IsDigit(at[9])) return false;
    const std::optional<int64_t> days = ParseDate({at, kDateBytes});
    if (!days) return false;
    std::memcpy(date_, at, kDateBytes);
    days_ = *days;
    return true;
  }

  char date_[kDateBytes + 1] = "1970-01-01";
  int64_t days_ = 0;
};

}  // namespace penstock::ingress
