#pragma once

// What single tokens mean. Each function throws SyntaxError for a token that means nothing. Not
// part of the layer's interface.

#include <string>

#include "dsl/ast.h"
#include "dsl/token.h"

namespace penstock::dsl {

// A word, a back-quoted name or a string.
Name ReadName(const Token& token);

// A number, a string, a binary string, TRUE, FALSE, NULL or UNKNOWN.
Expression ReadLiteral(const Token& token);

// A kKeyword, in the singular.
Expression ReadTimeUnit(const Token& token);

// A type's length, precision or scale.
int ReadTypeParameter(const Token& token);

}  // namespace penstock::dsl
