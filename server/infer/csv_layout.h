#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ingress/formats/csv_syntax.h"

namespace penstock::server::infer {

// How a CSV file is laid out, as far as its first rows show.
struct CsvLayout {
  ingress::CsvDialect dialect;
  size_t width = 1;                // Of most rows.
  size_t titles = 0;               // Rows above the header. With no header there is at most one.
  std::vector<std::string> names;  // Trimmed. Empty if there is no header.
  bool header_is_a_guess = false;  // No column has a type that its name lacks.
  uint64_t first_data_line = 1;
  std::vector<bool> is_typed;  // By field: whether most of its values are more than text.
};

// `start` is text. Unless it `is_whole`, its last row may be cut short.
CsvLayout FindCsvLayout(std::string_view start, bool is_whole, bool may_have_comments);

// Whether a line that starts with # has the fields of a row, and no word where others have a value.
bool IsLikeARow(const CsvLayout& layout, std::string_view line);

}  // namespace penstock::server::infer
