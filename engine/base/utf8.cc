#include "engine/base/utf8.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace penstock {
namespace {

bool IsContinuation(char byte) { return (byte & 0xc0) == 0x80; }

// `valid` starts empty.
void CopyValid(std::string_view text, size_t most_bytes, std::string& valid) {
  size_t copied = 0;
  size_t at = 0;
  while (at < text.size() && valid.size() + (at - copied) < most_bytes) {
    const size_t length =
        static_cast<unsigned char>(text[at]) < 0x80 ? 1 : Utf8SequenceLength(text.substr(at));
    if (length == 0) {
      valid.append(text.substr(copied, at - copied)).append("\xef\xbf\xbd");
      copied = ++at;
    }
    at += length;
  }
  valid.append(text.substr(copied, at - copied));
}

}  // namespace

size_t Utf8SequenceLength(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < 0x80) return 1;
  if (first < 0xc2 || first > 0xf4) return 0;
  const size_t length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
  if (text.size() < length || !std::all_of(text.data() + 1, text.data() + length, IsContinuation)) return 0;
  const auto second = static_cast<unsigned char>(text[1]);
  const bool overlong = (first == 0xe0 && second < 0xa0) || (first == 0xf0 && second < 0x90);
  const bool not_a_character = (first == 0xed && second > 0x9f) || (first == 0xf4 && second > 0x8f);
  return overlong || not_a_character ? 0 : length;
}

size_t CodePointCount(std::string_view text) {
  constexpr uint64_t kLowBits = 0x0101'0101'0101'0101;
  size_t count = text.size();
  for (uint64_t word = 0; text.size() >= sizeof(word); text.remove_prefix(sizeof(word))) {
    std::memcpy(&word, text.data(), sizeof(word));
    // Marks each continuation byte with a 1, and adds the marks up in the top byte.
    count -= (word >> 7 & ~word >> 6 & kLowBits) * kLowBits >> 56;
  }
  return count - static_cast<size_t>(std::count_if(text.begin(), text.end(), IsContinuation));
}

std::string_view CodePointPrefix(std::string_view text, size_t count) {
  if (count >= text.size()) return text;
  for (size_t at = 0; at < text.size(); ++at) {
    if (!IsContinuation(text[at]) && count-- == 0) return text.substr(0, at);
  }
  return text;
}

std::string ValidPrefix(std::string_view text, size_t most_bytes) {
  std::string valid;
  CopyValid(text, most_bytes, valid);
  return valid;
}

void RepairUtf8(std::string& text) {
  thread_local std::string repaired;
  repaired.clear();
  CopyValid(text, std::string_view::npos, repaired);
  text = repaired;
}

std::string_view LastCodePoint(std::string_view text) {
  size_t start = text.size() - 1;
  while (start > 0 && IsContinuation(text[start])) --start;
  return text.substr(start);
}

std::string_view TakeCodePoint(std::string_view& text) {
  const std::string_view first = CodePointPrefix(text, 1);
  text.remove_prefix(first.size());
  return first;
}

char32_t CodeOf(std::string_view character) {
  const size_t length = Utf8SequenceLength(character);
  if (length == 0) return 0xfffd;
  char32_t code = static_cast<unsigned char>(character[0]) & (length == 1 ? 0x7f : 0x7f >> length);
  for (size_t i = 1; i < length; ++i) code = code << 6 | (character[i] & 0x3f);
  return code;
}

std::u16string ToUtf16(std::string_view character) {
  const char32_t code = CodeOf(character);
  if (code < 0x10000) return {static_cast<char16_t>(code)};
  return {static_cast<char16_t>(0xd7c0 + (code >> 10)), static_cast<char16_t>(0xdc00 | (code & 0x3ff))};
}

void AppendUtf8(char32_t code, std::string& out) {
  if (code < 0x80) return out.push_back(static_cast<char>(code));
  const int later_bytes = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  out += static_cast<char>(0xff80 >> later_bytes | code >> 6 * later_bytes);
  for (int left = later_bytes - 1; left >= 0; --left)
    out += static_cast<char>(0x80 | (code >> 6 * left & 0x3f));
}

}  // namespace penstock
