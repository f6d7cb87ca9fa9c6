#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "ingress/formats/cells.h"
#include "ingress/formats/csv_syntax.h"

namespace penstock::ingress {

// Where the fields of a few hundred rows of CSV are, found 64 bytes at a time. It takes only regular
// rows: one line each, ended by LF or CRLF, with the expected number of fields, no escape character,
// and quotes only as the first and last characters of a field. Used by one thread, and only where
// engine::thread_simd allows AVX2.
class CsvIndex {
 public:
  CsvIndex(const CsvDialect& dialect, size_t fields_per_row) : dialect_(dialect), fields_(fields_per_row) {}

  // Indexes the regular rows at the start of `text`, which it borrows, and returns their number. It
  // stops soon after `wanted_rows`, which is at most kWantedRows, and may leave the last 63 bytes.
  size_t Build(std::string_view text, size_t wanted_rows);

  // `row` may be one past the last.
  const char* RowStart(size_t row) const { return base_ + separators_[row * fields_] + 1; }
  // One field of the first `rows` rows, without quotes or line end. Valid until the next call.
  Cells Column(size_t field, size_t rows);

  static constexpr size_t kBlockBytes = 64;
  static constexpr size_t kWantedRows = Cells::kMostRows - kBlockBytes;

 private:
  static constexpr size_t kMostSeparators = 4096;

  const CsvDialect dialect_;
  const size_t fields_;
  const char* base_ = nullptr;  // The byte before the text, which stands for the first separator.
  bool has_quotes_ = false;
  bool has_returns_ = false;
  std::array<uint32_t, 1 + kMostSeparators + kBlockBytes> separators_;
  std::array<uint32_t, 2 * Cells::kMostRows> narrowed_;
};

}  // namespace penstock::ingress
