#include "engine/state/shard.h"

#include <algorithm>

#include "engine/data/fields.h"

namespace penstock::engine {

void Shard::Add(const KeyedRows& rows, Workspace& workspace) {
  RoomFor(rows.size(), workspace).Append(rows, EveryRow(rows.size()));
}

void Shard::AddCopies(std::span<const Pair> records, Workspace& workspace) {
  const Metered metered(shape_.meters->append, records.size());
  for (size_t first = 0; first < records.size(); first += kBatchRows) {
    const size_t count = std::min(kBatchRows, records.size() - first);
    RoomFor(count, workspace).AppendCopies(records.subspan(first, count));
  }
}

RunBuilder& Shard::RoomFor(size_t count, Workspace& workspace) {
  open_.Retag(workspace.allocator.impact);
  if (open_.size() + count > kRunRows) {
    const Metered metered(shape_.meters->arrange);
    FinishRun(false, workspace);
    // A slice that has filled one run will probably fill the next.
    open_.Reserve(kRunRows);
    OnRunFinished(workspace);
  }
  return open_;
}

void Shard::Seal(bool read_whole, Workspace& workspace) {
  const std::lock_guard lock(sealing_mutex_);
  open_.Retag(workspace.allocator.impact);
  Drain(workspace);
  if (open_.size() == 0) return;
  const Metered metered(shape_.meters->arrange);
  FinishRun(read_whole, workspace);
  open_.Finish();
}

void Shard::FinishRun(bool read_whole, Workspace& workspace) {
  const bool arranges = !read_whole || shape_.sorts_runs;
  if (arranges) Metering::CountRows(open_.size());
  runs_.push_back(arranges ? Arrange(open_, workspace) : open_.Finish());
  sealed_records_ += runs_.back().records->size();
}

Run Shard::Arrange(RunBuilder& open, Workspace& workspace) {
  if (!shape_.sorts_runs) return shape_.keyed() ? open.Partitioned() : open.Finish();
  const RunPiece all = open.All();
  Kpa kpa = ExtractPieces({&all, 1}, shape_, workspace);
  Sort(kpa.pairs(), workspace);
  RunBuilder sorted(shape_, workspace.allocator);
  sorted.Reserve(kpa.size());
  sorted.AppendCopies(kpa.pairs());
  open.Clear();
  return sorted.FinishPartitioned();
}

void Shard::ReplaceRuns(Run run) {
  sealed_records_ = run.records->size();
  runs_.clear();
  runs_.push_back(std::move(run));
}

}  // namespace penstock::engine
