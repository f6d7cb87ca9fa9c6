#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "engine/primitives/reduction.h"
#include "engine/state/key_table.h"
#include "engine/state/shard.h"

namespace penstock::engine {

// Adds one record for each of up to kBatchRows groups, from `first` on, with the state of all the group's.
void AppendMergedGroups(const Groups& groups, size_t first, size_t count, const RecordShape& shape,
                        std::span<const FoldingReducer* const> reducers, RunBuilder& out);

// The paper's early aggregation: a shard whose records hold mergeable states, each for any number of
// rows. It keeps a few records for each key, however many rows there are. Rows are folded in a table
// while that pays, or else as each run is sorted, and runs whose keys repeat are merged.
class FoldingShard final : public Shard {
 public:
  // The reducers, whose states are in the shape, must outlive it.
  FoldingShard(const RecordShape& shape, std::span<const FoldingReducer* const> reducers,
               const memory::Allocator& allocator)
      : Shard(shape, allocator), reducers_(reducers) {}

  void Add(const KeyedRows& rows, Workspace& workspace) override;
  size_t record_count() const override { return Shard::record_count() + (table_ ? table_->size() : 0); }

 private:
  void Drain(Workspace& workspace) override;
  Run Arrange(RunBuilder& open, Workspace& workspace) override;
  void OnRunFinished(Workspace& workspace) override;

  void FoldInOneRecord(const KeyedRows& rows, Workspace& workspace);
  void FoldInTable(const KeyedRows& rows, Workspace& workspace);
  Groups GroupRuns(Share share, Workspace& workspace) const;
  void AppendMerged(const Groups& groups, RunBuilder& out) const;

  std::span<const FoldingReducer* const> reducers_;
  std::optional<KeyTable> table_;
  TableReview review_;
  size_t rows_to_bypass_ = 0;
  size_t runs_at_last_look_ = 0;
  size_t live_text_bytes_ = 0;
};

}  // namespace penstock::engine
