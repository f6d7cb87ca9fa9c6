#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "engine/operators/key_index.h"
#include "engine/pipeline/operator.h"
#include "engine/primitives/grouping.h"
#include "engine/primitives/key_codec.h"
#include "engine/runtime/engine.h"

namespace penstock::engine {

// The columns that an operator takes from one input. The key's come first.
struct KeyedSchema {
  Schema columns;
  KeyCodec codec;
  std::string key_name;  // For EXPLAIN.
};

// The records that an operator keeps for one input.
struct RecordShape {
  // Records that hold the first `column_count` columns, to which the owner may add fields.
  RecordShape(const KeyedSchema& schema, size_t column_count, Grouping grouping);

  bool keyed() const { return !key.fields.empty(); }
  void ExplainAppend(const std::string& what, std::vector<PlanLine>& lines) const;
  void ExplainGather(std::vector<PlanLine>& lines) const;

  std::shared_ptr<Layout> layout;
  RecordKey key;
  std::string key_name;
  std::string column_names;
  bool sorts_runs;
};

// Some records in a bundle of their own, and the KPA that points to them.
struct Run {
  Kpa kpa;
  std::unique_ptr<PartitionOffsets> partitions;  // Null while the pairs are in the order that they came in.
};

// What one worker holds of one slice of one input: finished runs, and one that is being filled.
// That worker alone uses it until the slice closes. Allocating may throw memory::OutOfMemory.
class Shard {
 public:
  // Few enough that a run is partitioned in cache, and enough that each partition's share of it is
  // read in sequence.
  static constexpr size_t kRunRows = size_t{1} << 15;

  Shard(const RecordShape& shape, const memory::Allocator& allocator)
      : shape_(shape),
        bookkeeping_(allocator.pool->Charge(kBookkeepingBytes, allocator.account)),
        records_(shape.layout, allocator) {}

  // Adds a record for each row, with a field for each column. Long strings are copied.
  void Append(const KeyedRows& rows, Workspace& workspace);

  // Makes room in the open run for `count` more records, so that adding them moves none.
  void Reserve(size_t count, Workspace& workspace);
  // Adds a record, which there is room for, for each of the `chosen` rows. Only its key is filled in.
  void AppendKeys(const KeyedRows& rows, std::span<const uint32_t> chosen, Workspace& workspace);
  BundleBuilder& open_run() { return records_; }

  // Finishes the open run. It is left in arrival order if it has no key, or if it is not to be sorted
  // and `read_whole` says that no task will want just a part of it.
  void Seal(Workspace& workspace, bool read_whole = false);
  // The same once the slice has closed, when several tasks may get here at once.
  void SealClosed(Workspace& workspace, bool read_whole);

  const std::vector<Run>& runs() const { return runs_; }
  size_t record_count() const { return sealed_records_ + records_.size(); }
  // Counting the open one.
  size_t run_count() const { return runs_.size() + (records_.size() != 0 ? 1 : 0); }

  // For early aggregation, which keeps one record a key in the open run.
  struct Folding {
    KeyIndex index;  // Of the open run's records.
    size_t rows_folded = 0;
    size_t next_review = 0;
    size_t rows_to_bypass = 0;
  } folding;

 private:
  // About what a shard takes on the heap, here and while it is closed. With a row or two in each of many
  // windows, that is most of the state.
  static constexpr size_t kBookkeepingBytes = 1024;

  const RecordShape& shape_;
  memory::Block bookkeeping_;
  BundleBuilder records_;
  Kpa pairs_;
  std::vector<Run> runs_;
  size_t sealed_records_ = 0;
  std::mutex closing_mutex_;
};

}  // namespace penstock::engine
