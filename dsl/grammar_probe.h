#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace antlr4 {
class Parser;
}

namespace penstock::dsl {

struct Expectation {
  // For a message, nearest first: `an expression`, `FROM`, `")"`. What may follow almost anything,
  // such as an operator or an alias, is left out.
  std::vector<std::string> descriptions;
  // Every keyword that would be taken as one, rather than as a name.
  std::vector<std::string> keywords;
};

// Asks the grammar what could follow a point in a parse. ANTLR's own answer is incomplete, since by
// the time it fails it has left the optional clauses that might have gone on, and it cannot say
// whether a corrected text would do better. Tokens are given by type, starting from that point.
// Borrows the parser. Not part of the layer's interface.
class GrammarProbe {
 public:
  // `callers` are the states that invoked the rules in progress at `state`, outermost first.
  GrammarProbe(const antlr4::Parser& parser, size_t state, std::vector<size_t> callers);

  // How many of the tokens fit, one after another.
  size_t CountFitting(std::span<const size_t> types) const;

  // What may follow the tokens, which all fit.
  Expectation ExpectedAfter(std::span<const size_t> types) const;

  size_t TypeOfKeyword(const std::string& keyword) const;
  static size_t TypeOfName();

 private:
  const antlr4::Parser& parser_;
  size_t state_;
  std::vector<size_t> callers_;
};

}  // namespace penstock::dsl
