#include "dsl/literals.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <string_view>
#include <vector>

#include "dsl/spelling.h"
#include "dsl/syntax_error.h"

namespace penstock::dsl {
namespace {

// Inside its quotes, a quote is written twice.
std::string Unquote(std::string_view quoted) {
  std::string text;
  for (size_t i = 1; i + 1 < quoted.size(); ++i) {
    text += quoted[i];
    if (quoted[i] == quoted.front()) ++i;
  }
  return text;
}

Expression ReadBinary(const Token& token) {
  std::string digits = Unquote(token.text.substr(1));
  if (digits.size() % 2 != 0 || digits.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos) {
    throw SyntaxError("a binary string needs two hexadecimal digits for each byte", token.position);
  }
  return {.kind = ExpressionKind::kBinary, .position = token.position, .text = std::move(digits)};
}

}  // namespace

Name ReadName(const Token& token) {
  if (token.text == "``") throw SyntaxError("a name cannot be empty", token.position);
  const bool quoted = token.text.starts_with('`') || token.text.starts_with('\'');
  return {quoted ? Unquote(token.text) : std::string(token.text), token.position};
}

Expression ReadLiteral(const Token& token) {
  const auto literal = [&](ExpressionKind kind, std::string_view text) {
    return Expression{.kind = kind, .position = token.position, .text = std::string(text)};
  };
  const std::string_view upper = token.upper;
  if (upper.starts_with('\'')) return literal(ExpressionKind::kString, Unquote(token.text));
  if (upper.starts_with('X')) return ReadBinary(token);
  if (upper == "TRUE" || upper == "FALSE") return literal(ExpressionKind::kBoolean, upper);
  if (upper == "NULL" || upper == "UNKNOWN") return literal(ExpressionKind::kNull, "NULL");
  if (upper.find('E') != std::string_view::npos) return literal(ExpressionKind::kApproximate, token.text);
  if (upper.find('.') != std::string_view::npos) return literal(ExpressionKind::kDecimal, token.text);
  return literal(ExpressionKind::kInteger, token.text);
}

Expression ReadTimeUnit(const Token& token) {
  static const std::vector<std::string> kUnits = {
      "SECOND", "MINUTE",      "HOUR",        "DAY",        "WEEK",   "MONTH",   "QUARTER",
      "YEAR",   "MILLISECOND", "MICROSECOND", "NANOSECOND", "DECADE", "CENTURY", "MILLENNIUM",
      "EPOCH",  "DOW",         "DOY",         "ISODOW",     "ISOYEAR"};
  std::string_view unit = token.upper;
  if (unit.starts_with("SQL_TSI_")) unit.remove_prefix(std::string_view("SQL_TSI_").size());
  if (unit.ends_with('S')) unit.remove_suffix(1);
  if (std::ranges::find(kUnits, unit) == kUnits.end()) {
    const std::optional<std::string> nearest = Nearest(unit, kUnits);
    throw SyntaxError(fmt::format("expected a time unit, found \"{}\"", Excerpt(token.text)), token.position,
                      nearest ? fmt::format("did you mean \"{}\"?", *nearest)
                              : "the usual ones are SECOND, MINUTE, HOUR, DAY, MONTH and YEAR");
  }
  return {.kind = ExpressionKind::kKeyword, .position = token.position, .text = std::string(unit)};
}

int ReadTypeParameter(const Token& token) {
  int value = 0;
  if (std::from_chars(token.text.data(), token.text.data() + token.text.size(), value).ec != std::errc()) {
    throw SyntaxError(fmt::format("{} is too large for a length or a precision", Excerpt(token.text)),
                      token.position);
  }
  return value;
}

}  // namespace penstock::dsl
