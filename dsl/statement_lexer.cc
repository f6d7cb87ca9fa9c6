#include "dsl/statement_lexer.h"

#include <SqlParser.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <memory>
#include <span>

#include "dsl/literals.h"
#include "dsl/parser.h"
#include "dsl/utf8.h"

namespace penstock::dsl {
namespace {

using penstock_grammar::SqlLexer;
using penstock_grammar::SqlParser;

// The byte at which each code point starts, and lastly the size. ANTLR would drop a truncated
// sequence at the end without a word, so this is also where the encoding is checked.
std::vector<uint32_t> IndexCodePoints(std::string_view text) {
  std::vector<uint32_t> starts;
  Position position = {.line = 1, .column = 1, .length = 1};
  for (size_t byte = 0; byte < text.size();) {
    const CodePoint next = DecodeUtf8(text.substr(byte));
    if (!next.valid) {
      throw SyntaxError(fmt::format("invalid UTF-8 (byte 0x{:02X})", static_cast<unsigned char>(text[byte])),
                        position, "save the script as UTF-8");
    }
    position.line += next.value == '\n' ? 1 : 0;
    position.column = next.value == '\n' ? 1 : position.column + 1;
    starts.push_back(static_cast<uint32_t>(byte));
    byte += next.bytes;
  }
  starts.push_back(static_cast<uint32_t>(text.size()));
  return starts;
}

TokenKind KindOf(size_t type, std::string_view upper) {
  switch (type) {
    case SqlLexer::WORD:
      return TokenKind::kWord;
    case SqlLexer::SEMICOLON:
      return TokenKind::kEnd;
    case SqlLexer::HINT:
      return TokenKind::kHint;
    case SqlLexer::UNCLOSED_COMMENT:
      return TokenKind::kUnclosedComment;
    case SqlLexer::UNCLOSED_STRING:
      return TokenKind::kUnclosedString;
    case SqlLexer::UNCLOSED_NAME:
      return TokenKind::kUnclosedName;
    case SqlLexer::DOUBLE_QUOTED:
      return TokenKind::kDoubleQuoted;
    case SqlLexer::BAD_NUMBER:
      return TokenKind::kBadNumber;
    case SqlLexer::STRAY:
      return TokenKind::kStray;
    case SqlLexer::BINARY:
      return TokenKind::kOther;
    default:
      return upper.front() >= 'A' && upper.front() <= 'Z' ? TokenKind::kKeyword : TokenKind::kOther;
  }
}

// Gives the type QUERY_OPEN to each "(" that holds a query, except those that merely wrap another.
void MarkQueryParentheses(std::span<Token> tokens) {
  constexpr std::array<std::string_view, 3> kStarts = {"SELECT", "VALUES", "WITH"};
  constexpr std::array<std::string_view, 7> kContinuations = {"UNION", "EXCEPT", "INTERSECT", "ORDER",
                                                              "LIMIT", "OFFSET", "FETCH"};
  struct Group {
    size_t open;
    bool holds_query;
  };
  std::vector<Group> groups;
  for (size_t i = 0; i + 1 < tokens.size(); ++i) {
    const std::string_view next = tokens[i + 1].upper;
    if (tokens[i].text == "(") {
      const bool table_query =
          next == "TABLE" && (i == 0 || tokens[i - 1].kind != TokenKind::kWord) && tokens[i + 2].text != "(";
      groups.push_back({i, table_query || std::ranges::count(kStarts, next) > 0});
      if (groups.back().holds_query) tokens[i].type = SqlParser::QUERY_OPEN;
    } else if (tokens[i].text == ")" && !groups.empty()) {
      const Group inner = groups.back();
      groups.pop_back();
      if (!inner.holds_query || groups.empty() || groups.back().open + 1 != inner.open) continue;
      const bool continues = std::ranges::count(kContinuations, next) > 0;
      groups.back().holds_query = continues || next == ")";
      if (continues) tokens[groups.back().open].type = SqlParser::QUERY_OPEN;
    }
  }
}

}  // namespace

StatementLexer::StatementLexer(std::string_view text)
    : text_(text),
      starts_(IndexCodePoints(text)),
      upper_(UpperAscii(text)),
      input_(upper_),
      lexer_(&input_) {}

std::vector<Token> StatementLexer::NextStatement() {
  std::vector<Token> tokens;
  do {
    Token token = NextToken();
    if (token.kind == TokenKind::kHint && !tokens.empty() && TakeHint(token, tokens.back())) continue;
    if (token.kind == TokenKind::kKeyword && !tokens.empty() && tokens.back().text == ".") {
      token.kind = TokenKind::kWord;
      token.type = SqlLexer::WORD;
    }
    if (tokens.size() > kMaxStatementTokens) {
      throw SyntaxError(fmt::format("the statement has more than {} tokens", kMaxStatementTokens),
                        tokens.front().position, "put long lists of values in a table");
    }
    tokens.push_back(token);
  } while (!tokens.back().EndsInput());
  MarkQueryParentheses(tokens);
  return tokens;
}

bool StatementLexer::TakeHint(const Token& token, const Token& name) {
  const bool is_quoted = name.text.starts_with('`');
  if (name.kind != TokenKind::kWord && name.kind != TokenKind::kKeyword && !is_quoted) return false;
  const std::string_view inside = token.text.substr(3, token.text.size() - 5);
  StatementLexer lexer(inside);
  const std::vector<Token> words = lexer.NextStatement();
  if (words[0].upper != "OPTIONS") return false;
  Hint hint{token.position, ReadName(name).text};
  const auto is = [&](size_t at, std::string_view text) {
    return at < words.size() && words[at].text == text;
  };
  const auto is_string = [&](size_t at) { return at < words.size() && words[at].type == SqlLexer::STRING; };
  size_t at = 1;
  for (; is(at, at == 1 ? "(" : ",") && is_string(at + 1) && is(at + 2, "=") && is_string(at + 3); at += 4)
    hint.options.emplace_back(ReadName(words[at + 1]).text, ReadName(words[at + 3]).text);
  if (!is(at, ")") || !is(at + 1, "") || hint.options.empty())
    throw SyntaxError("the hint is malformed", token.position, "write /*+ OPTIONS('key' = 'value', ...) */");
  hints_.push_back(std::move(hint));
  return true;
}

Token StatementLexer::NextToken() {
  const std::unique_ptr<antlr4::Token> lexed = lexer_.nextToken();
  if (lexed->getType() == antlr4::Token::EOF) {
    done_ = true;
    return {.kind = TokenKind::kEnd, .type = antlr4::Token::EOF, .position = after_last_token_};
  }
  const size_t first = lexed->getStartIndex();
  const size_t end = lexed->getStopIndex() + 1;
  const size_t bytes = starts_[end] - starts_[first];
  const std::string_view upper = std::string_view(upper_).substr(starts_[first], bytes);
  const TokenKind kind = KindOf(lexed->getType(), upper);
  after_last_token_ = {static_cast<int>(lexer_.getLine()),
                       static_cast<int>(lexer_.getCharPositionInLine()) + 1};
  return {.kind = kind,
          .type = kind == TokenKind::kEnd ? size_t{antlr4::Token::EOF} : lexed->getType(),
          .text = text_.substr(starts_[first], bytes),
          .upper = upper,
          .position = {static_cast<int>(lexed->getLine()),
                       static_cast<int>(lexed->getCharPositionInLine()) + 1, static_cast<int>(end - first)},
          .offset = static_cast<int>(first)};
}

}  // namespace penstock::dsl
