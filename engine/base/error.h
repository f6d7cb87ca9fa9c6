#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace penstock {

// A place in a script, counted from 1 in code points. Line 0 is no place.
struct Position {
  uint32_t line = 0;
  uint32_t column = 0;
  uint32_t length = 1;
};

// A mistake in a statement, a setting or the data, or a failure of the world outside. It is
// reported and the process carries on. Messages start in lower case and have no full stop.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, std::string hint = {}, Position position = {})
      : std::runtime_error(message), hint_(std::move(hint)), position_(position) {}

  const std::string& hint() const { return hint_; }
  Position position() const { return position_; }

  // Whether it lies with memory or an input's file and not with the rows, so that another try could succeed.
  bool may_pass() const { return may_pass_; }
  Error AsPassing() const {
    Error passing = *this;
    passing.may_pass_ = true;
    return passing;
  }

 private:
  std::string hint_;
  Position position_;
  bool may_pass_ = false;
};

// The exception being handled, as an Error. Call it only inside a catch block.
Error CurrentError();

// `text` in double quotes, fit for a message: cut if long, with control characters and invalid
// UTF-8 escaped.
std::string Quoted(std::string_view text);

[[noreturn]] void CheckFailed(const char* condition, const char* file, int line);

}  // namespace penstock

// For our own bugs only, never for anything that a user can cause: it ends the process.
#define PENSTOCK_CHECK(condition)                    \
  (__builtin_expect(static_cast<bool>(condition), 1) \
       ? void()                                      \
       : ::penstock::CheckFailed(#condition, __FILE__, __LINE__))
