#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "dsl/spelling.h"
#include "engine/base/error.h"

namespace penstock::server {

// `did you mean "..."?`, or `otherwise` if no candidate is near.
inline std::string Suggestion(std::string_view word, const std::vector<std::string>& candidates,
                              std::string otherwise = {}) {
  const std::optional<std::string> nearest = dsl::Nearest(word, candidates);
  return nearest ? "did you mean " + Quoted(*nearest) + "?" : std::move(otherwise);
}

}  // namespace penstock::server
