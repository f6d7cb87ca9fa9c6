#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "dsl/syntax_error.h"
#include "dsl/token.h"

namespace penstock::dsl {

// Recognises the SQL that the grammar leaves out, so that it is refused by name and not as a
// mistake. `failed` indexes the token at which `statement` stopped parsing. Not part of the layer's
// interface.
std::optional<SyntaxError> NameUnsupported(std::span<const Token> statement, size_t failed);

}  // namespace penstock::dsl
