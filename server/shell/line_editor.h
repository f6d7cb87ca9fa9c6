#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "server/shell/completer.h"

namespace penstock::server {

// Reads lines from the terminal on standard input, with libedit's keys, a history that lasts between shells,
// and completion on Tab. It draws on standard error. One thread uses it, and there is only one.
class LineEditor {
 public:
  // `complete` gets the line's text on either side of the cursor.
  using Complete = std::function<Completion(std::string_view before, std::string_view after)>;
  explicit LineEditor(Complete complete);
  ~LineEditor();

  // Without its line end. Nothing at the end of the input, or if a signal came.
  std::optional<std::string> Read(const std::string& prompt);
  // A history that cannot be saved is no error.
  void Remember(const std::string& entry, bool may_save);

 private:
  struct State;
  const std::unique_ptr<State> state_;
};

}  // namespace penstock::server
