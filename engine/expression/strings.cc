#include "engine/expression/strings.h"

#include <openssl/evp.h>
#include <re2/re2.h>
#include <unicode/bytestream.h>
#include <unicode/casemap.h>
#include <unicode/uchar.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string>

#include "engine/base/error.h"
#include "engine/base/utf8.h"

namespace penstock::engine {
namespace {

// Null if an escape character is followed by anything but a wildcard or itself.
std::shared_ptr<const RE2> CompileLike(std::string_view pattern, std::string_view escape) {
  std::string regex;
  while (!pattern.empty()) {
    std::string_view character = TakeCodePoint(pattern);
    if (character == escape) {
      character = TakeCodePoint(pattern);
      if (character != "%" && character != "_" && character != escape) return nullptr;
    } else if (character == "%" || character == "_") {
      regex += character == "%" ? ".*" : ".";
      continue;
    }
    regex += RE2::QuoteMeta({character.data(), character.size()});
  }
  RE2::Options options(RE2::Quiet);
  options.set_dot_nl(true);
  auto compiled = std::make_shared<const RE2>(regex, options);
  return compiled->ok() ? compiled : nullptr;
}

bool Matches(const Text& text, const RE2& regex) {
  const std::string_view view = text.view();
  return RE2::FullMatch({view.data(), view.size()}, regex);
}

// Most patterns are one word with % before or after it, and need no automaton.
std::optional<Kernel> PlainLikeKernel(std::string_view pattern, std::string_view escape) {
  if (!escape.empty() && pattern.find(escape) != std::string_view::npos) return std::nullopt;
  const bool any_start = pattern.starts_with('%');
  if (any_start) pattern.remove_prefix(1);
  const bool any_end = pattern.ends_with('%');
  if (any_end) pattern.remove_suffix(1);
  if (pattern.find_first_of("%_") != std::string_view::npos) return std::nullopt;
  return MapKernel<uint8_t, Text>([word = std::string(pattern), any_start, any_end](const Text& value) {
    const std::string_view text = value.view();
    if (any_start) return any_end ? text.find(word) != std::string_view::npos : text.ends_with(word);
    return any_end ? text.starts_with(word) : text == word;
  });
}

// `kFirst` is the first of the 26 letters that change.
template <char kFirst>
std::string_view ChangeCase(std::string& out, std::string_view text) {
  const auto changes = [](char c) { return static_cast<unsigned char>(c - kFirst) < 26; };
  unsigned char all_bits = 0, any_change = 0;
  for (const char c : text) {
    all_bits |= static_cast<unsigned char>(c);
    any_change |= changes(c) ? 1 : 0;
  }
  if (all_bits < 0x80) {
    if (any_change == 0) return text;
    out = text;
    for (char& c : out) c = static_cast<char>(changes(c) ? c ^ 0x20 : c);
    return out;
  }
  icu::StringByteSink<std::string> sink(&out);
  UErrorCode status = U_ZERO_ERROR;
  const icu::StringPiece piece(text.data(), static_cast<int32_t>(text.size()));
  kFirst == 'a' ? icu::CaseMap::utf8ToUpper("", 0, piece, sink, nullptr, status)
                : icu::CaseMap::utf8ToLower("", 0, piece, sink, nullptr, status);
  if (U_FAILURE(status))
    throw Error("cannot change the case of " + Quoted(text) + ": " + u_errorName(status));
  return out;
}

const unsigned char* UnsignedBytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

}  // namespace

Kernel ConcatKernel() {
  return RowKernel<Text>([](const Call& call, size_t row) {
    size_t size = 0;
    for (const Vector* argument : call.arguments) size += argument->values<Text>()[row].size();
    char small[Text::kInlineBytes];
    char* const joined = size <= sizeof(small) ? small : call.texts.Allocate(size);
    char* end = joined;
    for (const Vector* argument : call.arguments) {
      const std::string_view part = argument->values<Text>()[row].view();
      end += part.copy(end, part.size());
    }
    return Text({joined, size});
  });
}

Kernel SeparatedConcatKernel() {
  return [](const Call& call) {
    call.out.ClearNulls();
    call.InheritNulls(*call.arguments[0]);
    std::string joined;
    for (size_t row = 0; row < call.rows; ++row) {
      joined.clear();
      std::string_view separator;
      for (const Vector* part : call.arguments.subspan(1)) {
        if (part->IsNull(row)) continue;
        joined.append(separator).append(part->values<Text>()[row].view());
        separator = call.in<Text>(0)[row].view();
      }
      call.out.values<Text>()[row] = call.texts.Copy(joined);
    }
  };
}

Kernel LikeKernel(std::string_view escape) {
  return [escape = std::string(escape)](const Call& call) {
    call.PropagateNulls();
    std::optional<Text> compiled_from;
    std::shared_ptr<const RE2> regex;
    for (size_t i = 0; i < call.rows; ++i) {
      call.out.values<uint8_t>()[i] = 0;
      if (!call.Matters(i)) continue;
      const Text& pattern = call.in<Text>(1)[i];
      if (compiled_from != pattern) {
        regex = CompileLike(pattern.view(), escape);
        compiled_from = pattern;
      }
      if (regex == nullptr) {
        call.Fail(i, "the LIKE pattern " + Quoted(pattern.view()) + " is malformed or too long");
      } else {
        call.out.values<uint8_t>()[i] = Matches(call.in<Text>(0)[i], *regex);
      }
    }
  };
}

std::optional<Kernel> ConstantLikeKernel(std::string_view pattern, std::string_view escape) {
  if (auto plain = PlainLikeKernel(pattern, escape)) return plain;
  const std::shared_ptr<const RE2> regex = CompileLike(pattern, escape);
  if (regex == nullptr) return std::nullopt;
  return RowKernel<uint8_t>(
      [regex](const Call& call, size_t row) { return Matches(call.in<Text>(0)[row], *regex); });
}

std::string_view UpperCase(std::string& out, std::string_view text) { return ChangeCase<'a'>(out, text); }

std::string_view LowerCase(std::string& out, std::string_view text) { return ChangeCase<'A'>(out, text); }

bool IsAlphabetic(std::string_view text) {
  for (std::string_view rest = text; !rest.empty();) {
    if (!u_isalpha(static_cast<UChar32>(CodeOf(TakeCodePoint(rest))))) return false;
  }
  return !text.empty();
}

std::string_view ToBase64(std::string& out, std::string_view text) {
  out.resize((text.size() + 2) / 3 * 4 + 1);
  out.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(out.data()), UnsignedBytes(text),
                             static_cast<int>(text.size())));
  return out;
}

std::string_view DecodeBase64(std::string& out, std::string_view text) {
  // OpenSSL insists on the padding, which Java does not, and decodes it as zeros.
  thread_local std::string padded;
  const std::string_view digits = text.substr(0, text.find_last_not_of('=') + 1);
  padded.assign(digits).append((4 - digits.size() % 4) % 4, '=');
  out.resize(padded.size() / 4 * 3);
  if (digits.size() % 4 == 1 || digits.find_first_of("= \t\r\n-") != std::string_view::npos ||
      EVP_DecodeBlock(reinterpret_cast<unsigned char*>(out.data()), UnsignedBytes(padded),
                      static_cast<int>(padded.size())) < 0) {
    throw Error(Quoted(text) + " is not Base64");
  }
  out.resize(digits.size() * 3 / 4);
  return out;
}

std::string_view FromBase64(std::string& out, std::string_view text) {
  DecodeBase64(out, text);
  RepairUtf8(out);
  return out;
}

std::string_view DigestOf(std::string& out, Digest digest, std::string_view text) {
  // Looking an algorithm up takes a lock, and longer than a short hash.
  static constexpr std::array kNames = {"MD5", "SHA1", "SHA224", "SHA256", "SHA384", "SHA512"};
  static const auto algorithms = [] {
    std::array<const EVP_MD*, kNames.size()> fetched{};
    for (size_t i = 0; i < kNames.size(); ++i) fetched[i] = EVP_MD_fetch(nullptr, kNames[i], nullptr);
    return fetched;
  }();
  thread_local const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                                     EVP_MD_CTX_free);
  const auto index = static_cast<size_t>(digest);
  std::array<unsigned char, EVP_MAX_MD_SIZE> bytes{};
  unsigned size = 0;
  if (context == nullptr || algorithms[index] == nullptr ||
      EVP_DigestInit_ex(context.get(), algorithms[index], nullptr) != 1 ||
      EVP_DigestUpdate(context.get(), text.data(), text.size()) != 1 ||
      EVP_DigestFinal_ex(context.get(), bytes.data(), &size) != 1) {
    throw Error(std::string("OpenSSL cannot compute ") + kNames[index]);
  }
  for (const unsigned char byte : std::span(bytes).first(size))
    out += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
  return out;
}

}  // namespace penstock::engine
