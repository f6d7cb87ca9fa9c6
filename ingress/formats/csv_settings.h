#pragma once

#include <optional>
#include <string>

#include "engine/base/options.h"
#include "engine/data/layout.h"
#include "ingress/formats/csv_syntax.h"

namespace penstock::ingress {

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

  // Whether a number or a timestamp could hold one of the dialect's characters, as with a space.
  bool PunctuationIsAmbiguous() const;
};

// Throws Error for an option that cannot be honoured.
CsvSettings ReadCsvSettings(const Schema& columns, Options& options, bool has_event_time);

}  // namespace penstock::ingress
