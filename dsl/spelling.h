#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace penstock::dsl {

// The candidate that `word` is most plausibly a misspelling of, or nothing if none is close: within
// about one edit (an insertion, deletion, substitution or swap of neighbours) in three characters.
// ASCII case is ignored, and the earliest candidate wins a tie. Thread-safe.
std::optional<std::string> Nearest(std::string_view word, std::span<const std::string> candidates);

}  // namespace penstock::dsl
