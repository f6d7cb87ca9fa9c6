#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace penstock {

// The bytes in the first character of `text`, which is not empty, or 0 if they are not UTF-8.
size_t Utf8SequenceLength(std::string_view text);

size_t CodePointCount(std::string_view text);

// The first `count` code points, or all if there are fewer.
std::string_view CodePointPrefix(std::string_view text, size_t count);

// The code points that start within `most_bytes`, with U+FFFD for each byte that is not UTF-8.
std::string ValidPrefix(std::string_view text, size_t most_bytes = std::string_view::npos);
// The same in place, for all of it.
void RepairUtf8(std::string& text);

// These take text that is not empty.
std::string_view LastCodePoint(std::string_view text);
// Returns the first code point, and removes it from `text`.
std::string_view TakeCodePoint(std::string_view& text);
// Of one code point, or U+FFFD if it is not UTF-8: its number, and its one or two units.
char32_t CodeOf(std::string_view character);
std::u16string ToUtf16(std::string_view character);

void AppendUtf8(char32_t code, std::string& out);

}  // namespace penstock
