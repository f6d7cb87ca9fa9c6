#pragma once

#include <span>
#include <string>
#include <string_view>

#include "dsl/spelling.h"
#include "planner/planner.h"

// How the planner words its refusals.
namespace penstock::planner {

inline Error Mistake(const std::string& message, const dsl::Position& position, std::string hint = {}) {
  return Error(message, std::move(hint), PositionOf(position));
}

// For SQL that Flink runs and we do not.
inline Error Unsupported(const std::string& what, const dsl::Position& position, std::string hint = {}) {
  return Mistake(what + " is not supported yet", position, std::move(hint));
}

inline std::string WouldRetract(const std::string& what) {
  return what + " would have to take back results that it has given, which is not supported";
}

// A hint, or nothing if no candidate is near.
inline std::string DidYouMean(std::string_view word, std::span<const std::string> candidates) {
  const std::optional<std::string> nearest = dsl::Nearest(word, candidates);
  return nearest ? "did you mean " + Quoted(*nearest) + "?" : "";
}

// Runs `function`, and places here any Error of its that has no position.
template <typename Function>
auto At(const dsl::Position& position, Function function) {
  try {
    return function();
  } catch (const Error& error) {
    if (error.position().line != 0) throw;
    throw Mistake(error.what(), position, error.hint());
  }
}

inline constexpr std::string_view kTumbleExample =
    "TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE))";

}  // namespace penstock::planner
