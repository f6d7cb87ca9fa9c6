#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "dsl/position.h"

namespace penstock::dsl {

// A script's first mistake. what() is the message alone; RenderDiagnostic shows it in its place.
class SyntaxError : public std::runtime_error {
 public:
  SyntaxError(const std::string& message, Position position, std::string hint = {})
      : std::runtime_error(message), position_(position), hint_(std::move(hint)) {}

  Position position() const { return position_; }
  // What to try instead, or empty.
  const std::string& hint() const { return hint_; }

 private:
  Position position_;
  std::string hint_;
};

}  // namespace penstock::dsl
