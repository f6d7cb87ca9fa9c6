#pragma once

#include <SqlLexer.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "dsl/ast.h"
#include "dsl/token.h"

namespace penstock::dsl {

// Cuts a script, which it borrows, into the tokens of one statement after another. They live as long as it
// does. Throws SyntaxError. All lexers share ANTLR's caches, so only one thread at a time may use any. Not
// part of the layer's interface.
class StatementLexer {
 public:
  explicit StatementLexer(std::string_view text);

  bool done() const { return done_; }

  // The last token, and no other, ends the statement or is one that no statement can hold.
  std::vector<Token> NextStatement();

  // Those since the last call. They are no tokens of their statements.
  std::vector<Hint> TakeHints() { return std::exchange(hints_, {}); }

 private:
  // False unless it is an OPTIONS hint after a name.
  bool TakeHint(const Token& token, const Token& name);
  Token NextToken();

  std::string_view text_;
  std::vector<uint32_t> starts_;
  std::string upper_;
  antlr4::ANTLRInputStream input_;
  penstock_grammar::SqlLexer lexer_;
  Position after_last_token_;  // Where to show the end: not on some blank line below.
  std::vector<Hint> hints_;
  bool done_ = false;
};

}  // namespace penstock::dsl
