#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "server/results/json.h"
#include "server/results/listener.h"

namespace penstock::server {

// `text` with every character that a terminal might act on, and every byte that is not UTF-8,
// spelled as an escape.
std::string Printable(std::string_view text);
// Of such text, in cells.
size_t TerminalWidth(std::string_view printable);

// Lays out one result in aligned columns, a row at a time. A column starts as wide as its type
// suggests, and widens for good when a value needs more, so nothing is cut and the text depends on
// the rows alone, never on when they came. A lone text column named `plan` is printed bare, and the row
// of DESCRIBE JOB a column to a line.
class TextTable {
 public:
  explicit TextTable(const std::vector<ResultColumn>& columns);

  const std::string& heading() const { return heading_; }
  // Takes a value for each column.
  void AppendRow(const std::vector<JsonMember>& values, std::string& out);

 private:
  struct Track {
    size_t width;
    bool right_aligned;
  };

  std::vector<Track> tracks_;
  std::vector<std::string> stacked_names_;
  std::string heading_;
};

}  // namespace penstock::server
