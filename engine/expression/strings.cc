#include "engine/expression/strings.h"

#include <re2/re2.h>

#include <memory>
#include <string>

#include "engine/base/error.h"
#include "engine/base/utf8.h"

namespace penstock::engine {
namespace {

// Null if an escape character is followed by anything but a wildcard or itself.
std::shared_ptr<const RE2> CompileLike(std::string_view pattern, std::string_view escape) {
  const auto take_character = [&] {
    const std::string_view character = CodePointPrefix(pattern, 1);
    pattern.remove_prefix(character.size());
    return character;
  };
  std::string regex;
  while (!pattern.empty()) {
    std::string_view character = take_character();
    if (character == escape) {
      character = take_character();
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

}  // namespace penstock::engine
