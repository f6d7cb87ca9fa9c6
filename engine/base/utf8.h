#pragma once

#include <cstddef>
#include <string_view>

namespace penstock {

// The bytes in the first character of `text`, which is not empty, or 0 if they are not UTF-8.
size_t Utf8SequenceLength(std::string_view text);

size_t CodePointCount(std::string_view text);

// The first `count` code points, or all if there are fewer.
std::string_view CodePointPrefix(std::string_view text, size_t count);

}  // namespace penstock
