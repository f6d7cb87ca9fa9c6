#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/base/options.h"
#include "engine/data/layout.h"
#include "ingress/formats/csv_syntax.h"
#include "ingress/formats/spellings.h"

namespace penstock::ingress {

enum class CsvHeaderRule : uint8_t {
  kRecognise,  // By its names.
  kExpect,     // The same, and a first row of nothing but words is one whatever they are.
  kNever,
  kIgnoreFirstRow,
};

// A table's columns and its csv.* options.
struct CsvSettings {
  Schema columns;
  engine::LayoutPtr layout;
  CsvDialect dialect;
  CsvHeaderRule header_rule = CsvHeaderRule::kRecognise;
  bool write_header = false;
  bool has_event_time = false;
  std::optional<std::string> null_literal;
  bool empty_string_is_null = false;
  bool allow_trailing_delimiter = false;
  bool allow_extra_fields = false;
  bool allow_missing_fields = false;
  bool is_latin1 = false;
  bool escape_formulas = false;
  DateOrder date_order = DateOrder::kUnknown;
  // If none is given it is a point, or a comma where that is not the delimiter and cannot mark thousands.
  std::optional<char> decimal_separator;

  // Whether a number or a timestamp could hold one of the dialect's characters, as with a space.
  bool PunctuationIsAmbiguous() const;
};

// The same but for the delimiter, for each that an input may have. The first is the table's own, and is what
// it writes. Throws Error for an option that cannot be honoured.
using CsvVariants = std::vector<CsvSettings>;
CsvVariants ReadCsvSettings(const Schema& columns, Options& options, bool has_event_time);

}  // namespace penstock::ingress
