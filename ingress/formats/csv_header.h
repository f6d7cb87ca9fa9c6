#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ingress/formats/csv_settings.h"

namespace penstock::ingress {

// What the start of a CSV input says of the rest: its delimiter, and which column each field is.
struct CsvHeader {
  static constexpr size_t kIgnored = SIZE_MAX;

  bool may_follow = false;      // The input has only blank rows and comments so far.
  bool may_change = false;      // It has rows, but they may yet turn out to be titles above a header.
  size_t variant = 0;           // Of the settings.
  size_t size_bytes = 0;        // From the start of the input to the first row; 0 if that is the start.
  uint64_t line = 0;            // Where the header starts.
  uint64_t next_line = 1;       // Where the rows start.
  std::vector<size_t> columns;  // For each field of a row, its column or kIgnored. Empty: as declared.
  std::string fault;            // Why no row under it can be read, if so.
  std::string fault_column;
  // If the bytes up to the first row do not show the delimiter: a line that does, as spreadsheets write it. A
  // space there means runs of them.
  std::string line_that_settles;
};

// Unless it may change, it gives the same for any prefix of `bytes` that includes the header or, if there is
// none, the first row.
CsvHeader FindCsvHeader(const CsvVariants& variants, std::string_view bytes);

}  // namespace penstock::ingress
