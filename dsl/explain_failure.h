#pragma once

#include <cstddef>
#include <span>

#include "dsl/grammar_probe.h"
#include "dsl/syntax_error.h"
#include "dsl/token.h"

namespace penstock::dsl {

// How far a mistake may lie before the token that fails: in `(SELCT a, b`, the comma fails.
inline constexpr size_t kTokensToReconsider = 6;

// Words the error for a statement that stopped parsing at the token `failed`. `probe` stands just
// before the token `probed`. Not part of the layer's interface.
SyntaxError ExplainFailure(std::span<const Token> statement, size_t failed, const GrammarProbe& probe,
                           size_t probed);

}  // namespace penstock::dsl
