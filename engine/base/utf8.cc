#include "engine/base/utf8.h"

#include <algorithm>

namespace penstock {
namespace {

bool IsContinuation(char byte) { return (byte & 0xc0) == 0x80; }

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
  return text.size() - static_cast<size_t>(std::count_if(text.begin(), text.end(), IsContinuation));
}

std::string_view CodePointPrefix(std::string_view text, size_t count) {
  for (size_t at = 0; at < text.size(); ++at) {
    if (!IsContinuation(text[at]) && count-- == 0) return text.substr(0, at);
  }
  return text;
}

}  // namespace penstock
