#include "dsl/parser.h"

#include <SqlLexer.h>
#include <SqlParser.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "dsl/explain_failure.h"
#include "dsl/grammar_probe.h"
#include "dsl/literals.h"
#include "dsl/statement_set.h"
#include "dsl/token.h"
#include "dsl/tree_builder.h"
#include "dsl/utf8.h"

namespace penstock::dsl {
namespace {

using penstock_grammar::SqlLexer;
using penstock_grammar::SqlParser;

// The runtime shares its prediction caches between all lexers and parsers, and races on them.
std::mutex antlr_mutex;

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

// Cuts a script into the tokens of one statement after another. They live as long as it does.
class StatementLexer {
 public:
  explicit StatementLexer(std::string_view text)
      : text_(text),
        starts_(IndexCodePoints(text)),
        upper_(UpperAscii(text)),
        input_(upper_),
        lexer_(&input_) {}

  bool done() const { return done_; }

  // The last token, and no other, ends the statement or is one that no statement can hold.
  std::vector<Token> NextStatement() {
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

  // Those since the last call. They are no tokens of their statements.
  std::vector<Hint> TakeHints() { return std::exchange(hints_, {}); }

 private:
  // False unless it is an OPTIONS hint after a name.
  bool TakeHint(const Token& token, const Token& name) {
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
      throw SyntaxError("the hint is malformed", token.position,
                        "write /*+ OPTIONS('key' = 'value', ...) */");
    hints_.push_back(std::move(hint));
    return true;
  }

  Token NextToken() {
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

  std::string_view text_;
  std::vector<uint32_t> starts_;
  std::string upper_;
  antlr4::ANTLRInputStream input_;
  SqlLexer lexer_;
  Position after_last_token_;  // Where to show the end: not on some blank line below.
  std::vector<Hint> hints_;
  bool done_ = false;
};

// Parses one statement, and throws SyntaxError in place of recovering. Owns the parse tree.
class StatementParser final : public SqlParser {
 public:
  StatementParser(antlr4::TokenStream& stream, std::span<const Token> tokens)
      : SqlParser(&stream), tokens_(tokens) {
    setErrorHandler(std::make_shared<StopAtFirstError>(*this));
    getInterpreter<antlr4::atn::ParserATNSimulator>()->setPredictionMode(antlr4::atn::PredictionMode::SLL);
  }

  antlr4::Token* consume() override {
    LimitNesting(tokens_[trail_.size()]);
    trail_.push_back({getState(), getContext()});
    return SqlParser::consume();
  }

 private:
  class StopAtFirstError final : public antlr4::BailErrorStrategy {
   public:
    explicit StopAtFirstError(const StatementParser& parser) : parser_(parser) {}

    void reportError(antlr4::Parser*, const antlr4::RecognitionException& error) override {
      parser_.Fail(*error.getOffendingToken());
    }
    antlr4::Token* recoverInline(antlr4::Parser* parser) override {
      parser_.Fail(*parser->getCurrentToken());
    }

   private:
    const StatementParser& parser_;
  };

  // Where the parser stood as it took a token.
  struct Footprint {
    size_t state;
    const antlr4::RuleContext* rule;
  };

  // Every cycle in the grammar passes one of these brackets, so this bounds the parser's recursion.
  void LimitNesting(const Token& token) {
    const std::string_view text = token.upper;
    const size_t rule = getContext()->getRuleIndex();
    const bool in_type = rule == RuleBaseType || rule == RuleTypeArguments;
    if (text == ")" || text == "]" || (text == ">" && in_type) || (text == "END" && rule == RulePrimary)) {
      --nesting_;
    } else if (text == "(" || text == "[" || (text == "<" && in_type) ||
               (text == "CASE" && rule == RulePrimary)) {
      if (++nesting_ <= kMaxNesting) return;
      throw SyntaxError(fmt::format("the statement is nested more than {} levels deep", kMaxNesting),
                        token.position, "move some of it into a view");
    }
  }

  [[noreturn]] void Fail(const antlr4::Token& offending) const {
    const size_t failed = std::min(offending.getTokenIndex(), tokens_.size() - 1);
    const size_t probed = trail_.size() - std::min(trail_.size(), kTokensToReconsider);
    size_t state = getATN().ruleToStartState[RuleRoot]->stateNumber;
    std::vector<size_t> callers;
    if (probed > 0) {
      state = trail_[probed].state;
      for (const auto* rule = trail_[probed].rule; rule->parent != nullptr;
           rule = static_cast<const antlr4::RuleContext*>(rule->parent)) {
        callers.push_back(rule->invokingState);
      }
      std::ranges::reverse(callers);
    }
    throw ExplainFailure(tokens_, failed, GrammarProbe(*this, state, std::move(callers)), probed);
  }

  std::span<const Token> tokens_;
  std::vector<Footprint> trail_;
  int nesting_ = 0;
};

Statement ParseStatement(std::span<const Token> tokens) {
  std::vector<std::unique_ptr<antlr4::Token>> typed;
  for (const Token& token : tokens) typed.push_back(std::make_unique<antlr4::CommonToken>(token.type));
  if (tokens.back().kind != TokenKind::kEnd) {
    typed.push_back(std::make_unique<antlr4::CommonToken>(size_t{antlr4::Token::EOF}));
  }
  antlr4::ListTokenSource source(std::move(typed));
  antlr4::CommonTokenStream stream(&source);
  StatementParser parser(stream, tokens);
  return TreeBuilder(tokens).BuildStatement(parser.root()->statement());
}

// Before an INSERT or a query, EXECUTE changes nothing.
std::span<const Token> WithoutExecute(std::span<const Token> tokens) {
  constexpr std::array<std::string_view, 3> kExecuted = {"INSERT", "SELECT", "WITH"};
  const bool idle = tokens.front().upper == "EXECUTE" && std::ranges::count(kExecuted, tokens[1].upper) > 0;
  return tokens.subspan(idle ? 1 : 0);
}

Insert ParseMemberOfSet(std::span<const Token> tokens) {
  if (WithoutExecute(tokens).front().upper != "INSERT") {
    throw SyntaxError(fmt::format("expected INSERT or END, found \"{}\"", Excerpt(tokens.front().text)),
                      tokens.front().position, "a statement set holds only INSERTs");
  }
  return std::get<Insert>(ParseStatement(WithoutExecute(tokens)).body);
}

std::vector<Hint>& HintsOf(Statement& statement) {
  auto* explain = std::get_if<Explain>(&statement.body);
  Insert* insert =
      explain != nullptr ? std::get_if<Insert>(&explain->subject) : std::get_if<Insert>(&statement.body);
  return insert != nullptr ? insert->hints : statement.hints;
}

// Reads on through the set's END. `tokens` are those that it opens in.
Statement ParseSet(std::vector<Token> tokens, SetOpening opening, StatementLexer& lexer) {
  const Token first = tokens.front();
  const Position heading = Span(first, tokens[opening.tokens - 1]);
  tokens.erase(tokens.begin(), tokens.begin() + static_cast<ptrdiff_t>(opening.tokens));
  StatementSet set;
  for (; !ClosesSet(tokens); tokens = lexer.NextStatement()) {
    if (tokens.front().kind != TokenKind::kEnd)
      set.inserts.emplace_back(ParseMemberOfSet(tokens)).hints = lexer.TakeHints();
    if (lexer.done())
      throw SyntaxError("the statement set has no END", heading, "write END; after its last INSERT");
  }
  if (set.inserts.empty()) throw SyntaxError("a statement set needs at least one INSERT", heading);

  const Token& end = tokens.front();
  Statement statement = {
      .position = Span(first, end),
      .text = std::string(std::to_address(first.text.begin()), std::to_address(end.text.end()))};
  if (opening.explained) {
    statement.body.emplace<Explain>().subject = std::move(set);
  } else {
    statement.body = std::move(set);
  }
  return statement;
}

}  // namespace

std::vector<Statement> ParseScript(std::string_view text) {
  if (text.size() > kMaxScriptBytes) {
    throw SyntaxError(fmt::format("the script is too large: {} bytes, over the limit of {} MiB", text.size(),
                                  kMaxScriptBytes >> 20),
                      {}, "split it into several scripts");
  }
  const std::lock_guard lock(antlr_mutex);

  std::vector<Statement> statements;
  for (StatementLexer lexer(SkipByteOrderMark(text)); !lexer.done();) {
    std::vector<Token> tokens = lexer.NextStatement();
    if (const std::optional<SetOpening> opening = FindSetOpening(tokens)) {
      statements.push_back(ParseSet(std::move(tokens), *opening, lexer));
    } else if (ClosesSet(tokens)) {
      throw SyntaxError("END has no statement set to close", tokens.front().position);
    } else if (tokens.front().kind != TokenKind::kEnd) {
      HintsOf(statements.emplace_back(ParseStatement(WithoutExecute(tokens)))) = lexer.TakeHints();
    }
  }
  return statements;
}

std::vector<std::string> Keywords() {
  const std::lock_guard lock(antlr_mutex);
  antlr4::ANTLRInputStream nothing;
  const SqlLexer lexer(&nothing);
  const antlr4::dfa::Vocabulary& vocabulary = lexer.getVocabulary();
  std::vector<std::string> words;
  for (size_t type = 1; type <= vocabulary.getMaxTokenType(); ++type) {
    const std::string literal = vocabulary.getLiteralName(type);
    if (literal.size() > 2 && literal[1] >= 'A' && literal[1] <= 'Z')
      words.push_back(literal.substr(1, literal.size() - 2));
  }
  return words;
}

}  // namespace penstock::dsl
