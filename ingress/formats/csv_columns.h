#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "engine/data/bundle.h"
#include "ingress/formats/cell_numbers.h"
#include "ingress/formats/csv_fields.h"
#include "ingress/formats/csv_index.h"
#include "ingress/formats/quick_parse.h"

namespace penstock::ingress {

// Decodes stretches of good, regular rows a column at a time. It rejects nothing: it stops before any
// row that it has doubts about, and leaves that to be read on its own. For x86-64 only. Used by one
// thread, for one payload; borrows its arguments.
class CsvColumnReader {
 public:
  static bool Suits(const CsvSettings& settings, std::string_view payload);

  CsvColumnReader(const CsvSettings& settings, const CsvFields& fields, std::string_view payload,
                  engine::BundleBuilder& builder);

  struct Stretch {
    size_t rows;  // Each was one line. There may be none.
    const char* end;
    size_t rows_to_leave;  // How many the caller should read itself before it asks again.
  };
  // Appends rows from `start` on. Throws memory::OutOfMemory.
  Stretch Read(const char* start);

 private:
  size_t RowsBeforeOneToSkip(size_t rows) const;
  bool MayBeSkipped(std::string_view row) const;

  // Each stores the first `rows` cells, and returns how many came before a bad one.
  size_t StoreColumn(size_t place, const Cells& cells, size_t rows);
  template <typename Quickly>
  size_t StoreCells(const CsvField& target, const Cells& cells, size_t rows, Quickly quickly);
  template <typename Convert, typename Otherwise>
  size_t StoreNumbers(const CsvField& target, size_t rows, Convert convert, Otherwise otherwise);
  template <typename Int>
  size_t StoreIntegers(size_t place, const Cells& cells, size_t rows);
  template <typename Real>
  size_t StoreReals(const CsvField& target, const Cells& cells, size_t rows);
  size_t StoreDecimals(const CsvField& target, const Cells& cells, size_t rows);
  size_t StoreStrings(const CsvField& target, const Cells& cells, size_t rows);

  const CsvSettings& settings_;
  const CsvFields& fields_;
  const std::string_view payload_;
  engine::BundleBuilder& builder_;
  std::byte* records_ = nullptr;  // Of the stretch.

  // Both follow how far the last stretch got, so that irregular input wastes little.
  size_t wanted_rows_ = CsvIndex::kWantedRows;
  size_t rows_to_leave_ = 1;
  std::vector<IntegerShape> shapes_;  // By field.
  QuickTimestamp timestamps_;
  CsvIndex index_;
  CellNumbers numbers_;
};

}  // namespace penstock::ingress
