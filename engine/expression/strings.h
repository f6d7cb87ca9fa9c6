#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "engine/expression/kernel.h"

namespace penstock::engine {

// Of any number of strings.
Kernel ConcatKernel();
// Of a separator and the strings to put it between. It leaves out those that are NULL.
Kernel SeparatedConcatKernel();

// Of a string and a pattern, in time bounded by the product of their lengths. `escape` is one
// character, or empty for none. A malformed pattern is an error.
Kernel LikeKernel(std::string_view escape);
// The same for one string, with the pattern prepared once. Nothing if the pattern is malformed.
std::optional<Kernel> ConstantLikeKernel(std::string_view pattern, std::string_view escape);

// The rest are pure functions. Those with an `out` take it empty, and return it or a part of their argument.

// By Unicode's full rules, with no locale: "ß" becomes "SS".
std::string_view UpperCase(std::string& out, std::string_view text);
std::string_view LowerCase(std::string& out, std::string_view text);
// Whether all characters are letters, and there is one.
bool IsAlphabetic(std::string_view text);

std::string_view ToBase64(std::string& out, std::string_view text);
// Both throw Error if `text` is not Base64. The first gives any bytes, and the second mends them into UTF-8.
std::string_view DecodeBase64(std::string& out, std::string_view text);
std::string_view FromBase64(std::string& out, std::string_view text);

enum class Digest : uint8_t { kMd5, kSha1, kSha224, kSha256, kSha384, kSha512 };
// In lower-case hexadecimal. Throws Error if the system's OpenSSL withholds the algorithm.
std::string_view DigestOf(std::string& out, Digest digest, std::string_view text);

}  // namespace penstock::engine
