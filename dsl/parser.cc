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
#include "dsl/statement_lexer.h"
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
