#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "dsl/position.h"

namespace penstock::dsl {

enum class TokenKind : uint8_t {
  kWord,     // An unquoted name that is no keyword.
  kKeyword,  // Reserved or not.
  kOther,    // A literal, a quoted name or punctuation.
  kEnd,      // The semicolon, or the end of the script, which has no text.

  // No statement holds any of these.
  kHint,
  kUnclosedComment,
  kUnclosedString,
  kUnclosedName,
  kDoubleQuoted,
  kBadNumber,
  kStray,
};

// Points into the script and into its upper-case copy. Not part of the layer's interface.
struct Token {
  TokenKind kind = TokenKind::kOther;
  size_t type = 0;  // The grammar's number for it.
  std::string_view text;
  std::string_view upper;
  Position position;
  int offset = 0;  // In code points from the start of the script.

  bool EndsInput() const { return kind >= TokenKind::kEnd; }
};

// From the start of `first` to the end of `last`.
inline Position Span(const Token& first, const Token& last) {
  return {first.position.line, first.position.column, last.offset + last.position.length - first.offset};
}

// The start of `text`, short enough for a message and on one line.
std::string Excerpt(std::string_view text);

}  // namespace penstock::dsl
