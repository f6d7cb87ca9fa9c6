// Hashes, codes and URLs.
#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "engine/base/utf8.h"
#include "engine/expression/strings.h"
#include "engine/expression/url.h"
#include "planner/functions/families.h"
#include "planner/functions/signature.h"

namespace penstock::planner::encodings {
namespace {

using engine::Digest;
using std::string_view;

template <Digest kDigest>
string_view Digested(std::string& out, string_view text) {
  return engine::DigestOf(out, kDigest, text);
}

string_view Sha2(std::string& out, string_view text, int64_t bits) {
  if (bits == 224) return Digested<Digest::kSha224>(out, text);
  if (bits == 256) return Digested<Digest::kSha256>(out, text);
  if (bits == 384) return Digested<Digest::kSha384>(out, text);
  if (bits == 512) return Digested<Digest::kSha512>(out, text);
  throw Error("SHA2 takes 224, 256, 384 or 512 bits, not " + std::to_string(bits));
}

// These are Java's hashCode.

int32_t HashOfInt(int64_t value) { return static_cast<int32_t>(value); }
int32_t HashOfLong(int64_t value) { return static_cast<int32_t>(value ^ (value >> 32)); }
int32_t HashOfDouble(double value) {
  return HashOfLong(std::bit_cast<int64_t>(std::isnan(value) ? std::nan("") : value));
}

// Flink drops the sign.
int32_t HashOfString(string_view text) {
  uint32_t hash = 0;
  while (!text.empty()) {
    for (const char16_t unit : ToUtf16(TakeCodePoint(text))) hash = hash * 31 + unit;
  }
  return static_cast<int32_t>(hash >> 31 == 0 ? hash : 0 - hash);
}

ExpressionPtr HashCode(const Arguments& arguments) {
  const Type type = arguments[0]->type;
  if (type.id == TypeId::kBigInt && type.extra_digits == 0) return Total<HashOfLong>(arguments);
  if (type.IsInteger()) return Total<HashOfInt>(arguments);
  if (type.id == TypeId::kDouble) return Total<HashOfDouble>(arguments);
  if (!type.IsText()) arguments.Refuse("a string, an integer or a DOUBLE");
  return Total<HashOfString>(arguments);
}

// A negative number has 64 bits, in two's complement.
template <int kBase>
string_view Digits(std::string& out, int64_t value) {
  char digits[64];
  out.assign(digits, std::to_chars(digits, std::end(digits), static_cast<uint64_t>(value), kBase).ptr);
  for (char& c : out) c = c >= 'a' ? static_cast<char>(c - 'a' + 'A') : c;
  return out;
}

string_view HexOfText(std::string& out, string_view text) {
  for (const char byte : text) out += {"0123456789ABCDEF"[byte >> 4 & 15], "0123456789ABCDEF"[byte & 15]};
  return out;
}

// Flink gives the first byte of the UTF-8, with a sign.
int32_t FirstByte(string_view text) {
  return text.empty() ? 0 : (static_cast<unsigned char>(text[0]) ^ 0x80) - 0x80;
}

string_view Character(std::string& out, int64_t code) {
  if (code >= 0) AppendUtf8(static_cast<unsigned char>(code), out);
  return out;
}

std::optional<string_view> QueryParameter(string_view url, string_view part, string_view key) {
  const std::optional<string_view> query = part == "QUERY" ? engine::UrlPart(url, part) : std::nullopt;
  return query ? engine::QueryValue(*query, key) : std::nullopt;
}

constexpr Function kFunctions[] = {
    {"ASCII", 1, 1, Total<FirstByte>},
    {"BIN", 1, 1, Total<Digits<2>>},
    {"CHR", 1, 1, Total<Character>},
    {"FROM_BASE64", 1, 1, Partial<engine::FromBase64>},
    {"HASH_CODE", 1, 1, HashCode},
    {"HEX", 1, 1,
     [](const Arguments& a) { return a[0]->type.IsText() ? Total<HexOfText>(a) : Total<Digits<16>>(a); }},
    {"MD5", 1, 1, Partial<Digested<Digest::kMd5>>},
    {"PARSE_URL", 2, 3, Total<engine::UrlPart, QueryParameter>},
    {"SHA1", 1, 1, Partial<Digested<Digest::kSha1>>},
    {"SHA2", 2, 2, Partial<Sha2>},
    {"SHA224", 1, 1, Partial<Digested<Digest::kSha224>>},
    {"SHA256", 1, 1, Partial<Digested<Digest::kSha256>>},
    {"SHA384", 1, 1, Partial<Digested<Digest::kSha384>>},
    {"SHA512", 1, 1, Partial<Digested<Digest::kSha512>>},
    {"TO_BASE64", 1, 1, Total<engine::ToBase64>},
    {"URL_DECODE", 1, 1, Total<engine::UrlDecoded>},
    {"URL_ENCODE", 1, 1, Total<engine::UrlEncoded>},
};

}  // namespace

std::span<const Function> Functions() { return kFunctions; }

}  // namespace penstock::planner::encodings
