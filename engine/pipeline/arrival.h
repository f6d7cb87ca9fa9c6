#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "engine/data/decoded.h"

namespace penstock::engine {

class EventTimeReader;

// Where the rows of one delivery came from, for errors.
struct Origin {
  std::string source;
  uint64_t lines_before = 0;
  LineMap lines;
  SourceTexts texts;
  std::string table;
};

// A bundle with its place in its table's order. This is all that lateness and ties depend on, so
// bundles can be worked on in any order and still give one answer. Immutable, and shared by jobs.
struct Arrival {
  BundleRef bundle;
  uint64_t rows_before = 0;  // In the table.
  std::shared_ptr<const Origin> origin;
  size_t first_row_in_origin = 0;
  size_t worker = 0;            // That decoded it, and may still have it in cache.
  int node = memory::kAnyNode;  // Where it lies.

  std::shared_ptr<const EventTimeReader> event_time;  // Null if the table has none.
  EventTime least_time = kEndOfTime;
  EventTime greatest_time = kBeforeTime;
  EventTime entry_watermark = kBeforeTime;  // The table's, before the first row.
  EventTime exit_watermark = kBeforeTime;   // And after the last.

  uint64_t LineOf(size_t row) const {
    return origin->lines_before + origin->lines.LineOf(first_row_in_origin + row);
  }
  Rejection Describe(size_t row, std::string cause) const {
    return {.source = origin->source,
            .line = LineOf(row),
            .cause = std::move(cause),
            .text = TextOfRow(first_row_in_origin + row, origin->lines, origin->texts, bundle->layout(),
                              bundle->record(row)),
            .table = origin->table};
  }
  // The table's watermark just before each row came.
  std::vector<EventTime> RowWatermarks(memory::Pool& pool) const;
};

}  // namespace penstock::engine
