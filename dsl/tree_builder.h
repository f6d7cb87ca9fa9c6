#pragma once

#include <span>

#include "dsl/ast.h"
#include "dsl/token.h"

namespace antlr4 {
class ParserRuleContext;
}

namespace penstock::dsl {

// Turns the parse of the grammar's `statement` rule over `tokens` into a tree that refers to
// neither. Throws SyntaxError for what the grammar lets through and for a tree that would be too
// deep. Not part of the layer's interface.
Statement BuildStatement(antlr4::ParserRuleContext& statement, std::span<const Token> tokens);

}  // namespace penstock::dsl
