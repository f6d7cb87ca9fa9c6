#include "engine/state/folding_shard.h"

#include <algorithm>
#include <bit>

#include "engine/data/fields.h"

namespace penstock::engine {

void FoldingShard::Add(const KeyedRows& rows, Workspace& workspace) {
  if (!shape().keyed()) {
    FoldInOneRecord(rows, workspace);
  } else if (!shape().sorts_runs && rows_to_bypass_ == 0) {
    FoldInTable(rows, workspace);
  } else {
    rows_to_bypass_ -= std::min(rows_to_bypass_, rows.size());
    RunBuilder& open = RoomFor(rows.size(), workspace);
    std::byte* first = open.Append(rows, EveryRow(rows.size()));
    for (const FoldingReducer* reducer : reducers_)
      reducer->Start(rows.columns, rows.size(), first, shape().stride(), open.texts());
  }
}

void FoldingShard::FoldInOneRecord(const KeyedRows& rows, Workspace& workspace) {
  RunBuilder& open = RoomFor(1, workspace);
  if (open.size() == 0) std::memset(open.Append(rows, EveryRow(1)), 0, shape().stride());
  UnkeyedReduce(reducers_, rows.columns, rows.size(), open.record(0), open.texts());
  // A MIN or MAX leaves behind the strings that it has held.
  constexpr size_t kAlwaysKeptBytes = 64 << 10;
  if (open.texts().used_bytes() <= 2 * live_text_bytes_ + kAlwaysKeptBytes) return;
  const TextArena old = std::exchange(open.texts(), TextArena(workspace.allocator));
  CopyTexts(*shape().layout, open.record(0), open.size(), open.texts());
  live_text_bytes_ = open.texts().used_bytes();
}

void FoldingShard::FoldInTable(const KeyedRows& rows, Workspace& workspace) {
  // Long enough to keep the tries to a small share of the rows.
  constexpr size_t kBypassRows = size_t{1} << 22;
  if (!table_) {
    table_.emplace(shape().key, shape().stride(), workspace.allocator);
    review_ = {};
  }
  std::byte* records[kBatchRows];
  table_->Retag(workspace.allocator.impact);
  table_->FindOrAdd(rows, records);
  for (const FoldingReducer* reducer : reducers_)
    reducer->Update(rows.columns, {records, rows.size()}, table_->texts());
  const TableReview::Verdict verdict = review_.After(rows.size(), *table_, *workspace.allocator.pool);
  if (verdict != TableReview::Verdict::kKeep) Drain(workspace);
  if (verdict == TableReview::Verdict::kUseless) rows_to_bypass_ = kBypassRows;
}

void FoldingShard::Drain(Workspace& workspace) {
  if (!table_) return;
  Pair records[kBatchRows];
  size_t position = 0;
  while (const size_t count = table_->List(position, records)) AddCopies({records, count}, workspace);
  table_.reset();
}

Run FoldingShard::Arrange(RunBuilder& open, Workspace& workspace) {
  if (!shape().sorts_runs) return Shard::Arrange(open, workspace);
  const RunPiece all = open.All();
  const Groups groups = GroupPieces({&all, 1}, shape(), false, workspace);
  RunBuilder reduced(shape(), workspace.allocator);
  reduced.Reserve(groups.size());
  AppendMerged(groups, reduced);
  open.Clear();
  return reduced.FinishPartitioned();
}

// Keys are spread evenly, so one share shows how often they repeat in all.
void FoldingShard::OnRunFinished(Workspace& workspace) {
  constexpr size_t kLeastNewRuns = 16;
  constexpr size_t kMostRecordsPerKey = 4;
  const size_t records = Shard::record_count();
  if (!shape().keyed() ||
      runs().size() < runs_at_last_look_ + std::max(kLeastNewRuns, records / kRunRows / 4))
    return;
  const size_t sample_shares = SharesFor(16 * records);
  const Groups sample = GroupRuns({sample_shares - 1, sample_shares}, workspace);
  if (sample.kpa.size() >= kMostRecordsPerKey * sample.size()) {
    RunBuilder merged(shape(), workspace.allocator);
    merged.Reserve(sample.size() * sample_shares * 9 / 8);
    const size_t shares = SharesFor(records);
    for (size_t index = 0; index < shares; ++index)
      AppendMerged(GroupRuns({index, shares}, workspace), merged);
    ReplaceRuns(merged.FinishPartitioned());
  }
  runs_at_last_look_ = runs().size();
}

Groups FoldingShard::GroupRuns(Share share, Workspace& workspace) const {
  std::vector<RunPiece> pieces;
  for (const Run& run : runs()) pieces.push_back(run.Piece(share));
  return GroupPieces(pieces, shape(), shape().sorts_runs, workspace);
}

void FoldingShard::AppendMerged(const Groups& groups, RunBuilder& out) const {
  for (size_t first = 0; first < groups.size(); first += kBatchRows)
    AppendMergedGroups(groups, first, std::min(kBatchRows, groups.size() - first), shape(), reducers_, out);
}

void AppendMergedGroups(const Groups& groups, size_t first, size_t count, const RecordShape& shape,
                        std::span<const FoldingReducer* const> reducers, RunBuilder& out) {
  Pair firsts[kBatchRows];
  for (size_t i = 0; i < count; ++i) firsts[i] = groups.first(first + i);
  std::byte* records = out.AppendCopies({firsts, count}, /*with_texts=*/false);
  for (const FoldingReducer* reducer : reducers)
    reducer->Merge(groups, first, count, records, shape.stride());
  CopyTexts(*shape.layout, records, count, out.texts());
}

}  // namespace penstock::engine
