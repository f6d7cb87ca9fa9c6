#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/pipeline/operator.h"
#include "engine/primitives/record_key.h"
#include "engine/runtime/engine.h"

namespace penstock::engine {

// The columns that an operator takes from one input. The key's come first.
struct KeyedSchema {
  Schema columns;
  KeyCodec codec;
  std::string key_name;  // For EXPLAIN.
  // Whether an earlier operator has given each row its window, so that it is in no other.
  bool has_window = false;
};

// The records that an operator keeps for one input: their key, some of its other columns, and
// whatever fields the operator adds. Immutable once the job runs.
struct RecordShape {
  struct Meters {
    Meter append;
    Meter arrange;  // Sorting or partitioning a run.
    Meter gather;   // Sorting or merging the runs' pieces.
  };

  // With the first `column_count` columns.
  RecordShape(const KeyedSchema& schema, size_t column_count, Grouping grouping);

  size_t key_count() const { return key.codec().column_count(); }
  bool keyed() const { return key_count() != 0; }
  size_t stride() const { return layout->stride; }
  // Of a column that is not in the key.
  const Field& FieldOf(size_t column) const { return values[column - key_count()]; }

  // The columns of some rows, into consecutive records.
  void Store(Columns columns, std::span<const uint32_t> rows, std::byte* first, TextArena& texts) const;
  // As an operator's results: the resident keys and the columns of a batch of pairs. Returns the slots
  // that follow.
  std::span<Vector> Load(std::span<const Pair> pairs, Frame& frame) const;

  void ExplainAppend(const std::string& what, std::vector<PlanLine>& lines) const;
  void ExplainGather(std::vector<PlanLine>& lines) const;

  std::shared_ptr<Layout> layout;
  RecordKey key;
  std::vector<Field> values;
  std::string key_name;
  std::string column_names;
  bool sorts_runs;
  std::shared_ptr<Meters> meters = std::make_shared<Meters>();
};

}  // namespace penstock::engine
