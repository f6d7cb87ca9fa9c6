#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace penstock::server {

struct Completion {
  size_t replaced_bytes = 0;         // Before the cursor: the word as far as it has been typed.
  std::vector<std::string> choices;  // In order, each whole and quoted as it has to be.
};

// Finds the keywords, functions, tables, columns and jobs that could come at a place in a statement. Used by
// one thread.
class Completer {
 public:
  // `list` gives the first column of what a statement lists.
  using List = std::function<std::vector<std::string>(const std::string& statement)>;
  explicit Completer(List list) : list_(std::move(list)) {}

  // Of a statement's text on either side of the cursor.
  Completion Complete(std::string_view before, std::string_view after);
  // The tables may have changed.
  void Forget() { listed_.clear(); }

 private:
  const std::vector<std::string>& Listed(const std::string& statement);
  std::vector<std::string> Tables();
  std::vector<std::string> ColumnsFor(const std::string& statement);

  const List list_;
  std::map<std::string, std::vector<std::string>> listed_;
};

}  // namespace penstock::server
