#include "dsl/explain_failure.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "dsl/spelling.h"
#include "dsl/unsupported.h"
#include "dsl/utf8.h"

namespace penstock::dsl {
namespace {

// How far past the failure a guess at the mistake is followed, to see whether it holds up.
constexpr size_t kTokensToConfirm = 5;
constexpr size_t kMaxAlternativesListed = 5;

SyntaxError ExplainStray(const Token& token) {
  const char32_t c = DecodeUtf8(token.text).value;
  const bool curly_quote = c >= U'\u2018' && c <= U'\u201F';
  std::string hint;
  if (c == '#') hint = "a comment starts with --";
  if (c == '!') hint = "write NOT to negate, and <> or != to compare";
  if (c == '&') hint = "write AND";
  if (c == '|') hint = "write OR, or || to join strings";
  if (c == ':') hint = "to convert a value, write CAST(value AS type)";
  if (curly_quote) hint = "a string goes in straight single quotes";

  const auto code = static_cast<uint32_t>(c);
  const bool visible = (c > ' ' && c < 0x7F) || curly_quote;
  return {visible ? fmt::format("unexpected character \"{}\"", token.text)
                  : fmt::format("unexpected character U+{:04X}", code),
          token.position, hint};
}

SyntaxError ExplainDoubleQuoted(const Token& token) {
  std::string_view inside = token.text.substr(1);
  if (inside.ends_with('"')) inside.remove_suffix(1);
  return {"double quotes are not used in this dialect", token.position,
          fmt::format("write '{0}' for a string, or `{0}` for a name", Excerpt(inside))};
}

std::optional<SyntaxError> ExplainBadToken(const Token& token) {
  const Position opening = {token.position.line, token.position.column, 1};
  switch (token.kind) {
    case TokenKind::kHint:
      return SyntaxError("SQL hints are not supported, but for OPTIONS after the name of a table",
                         token.position, "put a table's options in the WITH clause of its CREATE TABLE");
    case TokenKind::kUnclosedComment:
      return SyntaxError("unterminated comment", token.position, "close it with */");
    case TokenKind::kUnclosedString:
      return SyntaxError("unterminated string", opening,
                         "close it with ', and write '' for a quote inside it");
    case TokenKind::kUnclosedName:
      return SyntaxError("unterminated quoted name", opening, "close it with ` on the same line");
    case TokenKind::kDoubleQuoted:
      return ExplainDoubleQuoted(token);
    case TokenKind::kBadNumber:
      return SyntaxError(fmt::format("\"{}\" is not a number", Excerpt(token.text)), token.position,
                         "a name that starts with a digit goes in back quotes");
    case TokenKind::kStray:
      return ExplainStray(token);
    default:
      return std::nullopt;
  }
}

std::string Found(const Token& token) {
  if (token.text.empty()) return "the end of the script";
  return token.text.starts_with('\'') ? Excerpt(token.text) : fmt::format("\"{}\"", Excerpt(token.text));
}

// Of too many, keeps the nearest and the last, which is what would close the construct.
std::string JoinAlternatives(std::vector<std::string> alternatives) {
  if (alternatives.empty()) return "something else";
  const std::string last = alternatives.back();
  alternatives.resize(std::min(alternatives.size(), kMaxAlternativesListed) - 1);
  std::string joined;
  for (const std::string& alternative : alternatives) joined += (joined.empty() ? "" : ", ") + alternative;
  return joined.empty() ? last : joined + " or " + last;
}

bool Lists(const Expectation& expected, std::string_view description) {
  return std::ranges::find(expected.descriptions, description) != expected.descriptions.end();
}

// Guesses at the mistake by making small edits around the failure and seeing which of them the
// grammar accepts. Indexes count from where the probe stands.
class Explainer {
 public:
  Explainer(std::span<const Token> tokens, size_t failed, const GrammarProbe& probe)
      : tokens_(tokens.first(std::min(tokens.size(), failed + 1 + kTokensToConfirm))), probe_(probe) {
    for (const Token& token : tokens_) types_.push_back(token.type);
    // The parser can give up on a clause a token or two before the one that does not fit.
    const size_t fitting = probe_.CountFitting(types_);
    failed_ = fitting < types_.size() ? fitting : failed;
  }

  size_t failed() const { return failed_; }

  SyntaxError Explain() const {
    if (auto error = TrailingComma()) return *error;
    if (auto error = MisspeltKeyword()) return *error;
    if (auto error = ReservedWord()) return *error;
    if (auto error = MalformedInterval()) return *error;
    const Expectation expected = ExpectedAt(failed_);
    return Unexpected(failed_, expected.descriptions, GeneralHint(expected));
  }

 private:
  Expectation ExpectedAt(size_t index) const { return probe_.ExpectedAfter(std::span(types_).first(index)); }

  // The index of the first token that does not fit once the one at `index` is replaced.
  size_t ReachWith(size_t index, std::initializer_list<size_t> replacement) const {
    std::vector<size_t> edited = types_;
    edited.insert(edited.erase(edited.begin() + static_cast<ptrdiff_t>(index)), replacement);
    const size_t fitting = probe_.CountFitting(edited);
    return fitting < index + replacement.size() ? index : fitting + 1 - replacement.size();
  }

  SyntaxError Unexpected(size_t index, const std::vector<std::string>& expected, std::string hint) const {
    return {fmt::format("expected {}, found {}", JoinAlternatives(expected), Found(tokens_[index])),
            tokens_[index].position, std::move(hint)};
  }

  std::optional<SyntaxError> TrailingComma() const {
    if (failed_ == 0 || tokens_[failed_ - 1].text != ",") return std::nullopt;
    const size_t reach = ReachWith(failed_ - 1, {});
    if (reach <= failed_) return std::nullopt;
    const Token& next = tokens_[failed_];
    // In `a, order FROM t`, the comma is fine.
    if (next.kind == TokenKind::kKeyword && ReachWith(failed_, {GrammarProbe::TypeOfName()}) > reach) {
      return std::nullopt;
    }
    return SyntaxError(fmt::format("trailing comma before {}", Found(next)), tokens_[failed_ - 1].position,
                       "remove the comma");
  }

  // A misspelt keyword often passes for an alias, so that only a later token fails.
  std::optional<SyntaxError> MisspeltKeyword() const {
    for (size_t back = 0; back <= failed_; ++back) {
      const size_t index = failed_ - back;
      const TokenKind kind = tokens_[index].kind;
      if (kind != TokenKind::kWord && (kind != TokenKind::kKeyword || back > 0)) continue;
      const Expectation expected = ExpectedAt(index);
      const std::optional<std::string> keyword = Nearest(tokens_[index].text, expected.keywords);
      if (!keyword) continue;
      // Many words are near a short keyword, and one keyword near another, so those need more proof.
      const bool doubtful = keyword->size() < 4 || kind == TokenKind::kKeyword;
      const size_t needed = doubtful ? types_.size() : failed_ + 1;
      if (ReachWith(index, {probe_.TypeOfKeyword(*keyword)}) < needed) continue;
      const bool statement_start = Lists(expected, "a statement");
      return Unexpected(index, statement_start ? expected.descriptions : std::vector{*keyword},
                        fmt::format("did you mean \"{}\"?", *keyword));
    }
    return std::nullopt;
  }

  // Some reserved words fit where the name was meant, as CASE does, and the next token fails.
  std::optional<SyntaxError> ReservedWord() const {
    for (size_t back = 0; back <= std::min<size_t>(failed_, 1); ++back) {
      const size_t index = failed_ - back;
      if (tokens_[index].kind != TokenKind::kKeyword) continue;
      const Expectation expected = ExpectedAt(index);
      if (!Lists(expected, "a name") && !Lists(expected, "an expression") && !Lists(expected, "a table") &&
          !Lists(expected, "a column definition")) {
        continue;
      }
      // In `SELECT FROM t`, a name is missing rather than reserved.
      const size_t reach = ReachWith(index, {GrammarProbe::TypeOfName()});
      if (reach <= failed_ + 1 - back ||
          reach <= ReachWith(index, {GrammarProbe::TypeOfName(), types_[index]})) {
        continue;
      }
      return Unexpected(failed_, ExpectedAt(failed_).descriptions,
                        fmt::format("{} is a reserved word; to use it as a name, write `{}`",
                                    tokens_[index].upper, tokens_[index].text));
    }
    return std::nullopt;
  }

  std::optional<SyntaxError> MalformedInterval() const {
    constexpr const char* kHint = "an interval is written INTERVAL '10' SECOND";
    const auto follows_interval = [&](size_t back) {
      return failed_ >= back && tokens_[failed_ - back].upper == "INTERVAL";
    };
    if (follows_interval(1) && Lists(ExpectedAt(failed_), "a string in single quotes")) {
      return Unexpected(failed_, {"a string in single quotes"}, kHint);
    }
    if (follows_interval(2) && tokens_[failed_ - 1].text.starts_with('\'')) {
      return Unexpected(failed_, {"a time unit"}, kHint);
    }
    return std::nullopt;
  }

  std::string GeneralHint(const Expectation& expected) const {
    const Token& token = tokens_[failed_];
    const std::string_view previous = failed_ > 0 ? tokens_[failed_ - 1].upper : "";
    constexpr std::array<std::string_view, 8> kStatementStarts = {"CREATE", "DESCRIBE", "DROP", "EXPLAIN",
                                                                  "INSERT", "SELECT",   "SET",  "SHOW"};
    if (Lists(expected, "\";\"") && std::ranges::count(kStatementStarts, token.upper) > 0) {
      return "end the statement before it with a semicolon";
    }
    if (previous == "=" && token.text == "=") return "equality is written with one =";
    if (Lists(expected, "a string in single quotes") &&
        (previous == "=" || token.kind == TokenKind::kWord || token.kind == TokenKind::kKeyword) &&
        token.kind != TokenKind::kEnd) {
      return "option keys, option values and job names all go in single quotes";
    }
    return {};
  }

  std::span<const Token> tokens_;
  const GrammarProbe& probe_;
  std::vector<size_t> types_;
  size_t failed_ = 0;
};

}  // namespace

SyntaxError ExplainFailure(std::span<const Token> statement, size_t failed, const GrammarProbe& probe,
                           size_t probed) {
  const Explainer explainer(statement.subspan(probed), failed - probed, probe);
  failed = probed + explainer.failed();
  if (auto error = NameUnsupported(statement, failed)) return *error;
  if (auto error = ExplainBadToken(statement[failed])) return *error;
  return explainer.Explain();
}

}  // namespace penstock::dsl
