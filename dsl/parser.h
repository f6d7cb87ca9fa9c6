#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "dsl/ast.h"
#include "dsl/syntax_error.h"

namespace penstock::dsl {

// These bound the time and memory that a script can take. A token costs up to a kilobyte until its
// statement has been parsed.
inline constexpr size_t kMaxScriptBytes = size_t{1} << 20;
inline constexpr size_t kMaxStatementTokens = 250'000;

// The most parentheses, brackets, CASEs and type arguments that may be open at once.
inline constexpr int kMaxNesting = 100;

// The most queries, relations, expressions and types on any path down a tree. Each operator of
// `a + b + c` and each join is a level; the terms of AND, OR, IN and UNION are siblings.
inline constexpr int kMaxTreeDepth = 250;

// Parses UTF-8 text in Flink's SQL dialect: statements separated by semicolons, perhaps none.
// Throws SyntaxError at the first mistake, unsupported statement or exceeded limit. Any thread with
// the usual 8 MiB stack may call it; calls take turns.
std::vector<Statement> ParseScript(std::string_view text);

// The words that the grammar knows, in upper case.
std::vector<std::string> Keywords();

}  // namespace penstock::dsl
