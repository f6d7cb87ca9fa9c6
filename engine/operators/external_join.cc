#include "engine/operators/external_join.h"

#include <algorithm>

#include "engine/data/fields.h"
#include "engine/state/saved_run.h"

namespace penstock::engine {

LookupTable::LookupTable(const KeyedSchema& input, bool versioned)
    : shape_(input, input.columns.size(), Grouping::kAuto), null_record_(shape_.stride() + 1) {
  if (versioned) version_order_ = {{shape_.values.front()}, {shape_.values.back()}};
  for (const Field& field : shape_.values) {
    if (field.nullable()) null_record_[field.null_offset] = std::byte{1};
  }
}

void LookupTable::Open(size_t workers) {
  store_.emplace(workers, [this](const memory::Allocator& allocator) {
    return std::make_unique<Shard>(shape_, allocator);
  });
}

void LookupTable::Close() {
  store_.reset();
  index_.reset();
}

void LookupTable::Consume(size_t /*port*/, WindowRange windows, const KeyedRows& rows, Task& task) {
  store_->ShardFor(windows, task.worker, task.workspace.allocator).Add(rows, task.workspace);
}

void LookupTable::Snapshot(Share share, Workspace& workspace, const StateWriter& write) {
  SaveRecords({}, shape_, store_->Contents(share, shape_.keyed(), workspace)[{}], write);
}

void LookupTable::Restore(std::string_view bundle, Workspace& workspace) {
  store_->ShardFor({}, 0, workspace.allocator).AddCopies(SavedRun(bundle).Read(shape_), workspace);
}

void LookupTable::ExplainConsume(size_t /*port*/, std::vector<PlanLine>& lines) const {
  shape_.ExplainAppend(shape_.column_names, lines);
  if (shape_.keyed())
    lines.push_back(
        {"Sort", "the whole table, by " + shape_.key_name + ", and index it", &shape_.meters->gather});
}

// The first task to probe builds the index, and the others wait for it.
const LookupTable::Index& LookupTable::Indexed(Workspace& workspace) {
  if (indexed_.load(std::memory_order_acquire)) return *index_;
  const std::lock_guard lock(indexing_mutex_);
  if (!index_) index_.emplace(BuildIndex(workspace));
  indexed_.store(true, std::memory_order_release);
  return *index_;
}

// It lasts as long as the job, so it is in HBM only if it is small, and never in the urgent reserve.
LookupTable::Index LookupTable::BuildIndex(const Workspace& prober) const {
  Workspace workspace{prober.allocator.Tagged(std::nullopt), prober.kernels};
  const std::vector<RunPiece> pieces = store_->Contents({}, shape_.keyed(), workspace)[{}];
  size_t rows = 0;
  for (const RunPiece& piece : pieces) rows += piece.size;
  const Metered metered(shape_.meters->gather, rows);
  if (rows * sizeof(Pair) <= memory::kMostTableBytesInHbm) workspace.allocator.impact = memory::Impact::kHigh;
  const RecordKey& key = shape_.key;
  Index index{GroupPieces(pieces, shape_, false, workspace),
              KeyTable(key, key.bytes() + sizeof(std::span<const Pair>), workspace.allocator)};
  Groups& groups = index.groups;
  for (size_t first = 0; first < groups.size(); first += kBatchRows) {
    const size_t count = std::min(kBatchRows, groups.size() - first);
    Pair firsts[kBatchRows];
    for (size_t i = 0; i < count; ++i) firsts[i] = groups.first(first + i);
    std::byte* records[kBatchRows];
    index.table.FindOrAdd({firsts, count}, records);
    for (size_t i = 0; i < count; ++i) {
      const std::span<Pair> group = groups[first + i];
      Refine(group, version_order_, workspace);
      StoreUnaligned(records[i] + key.bytes(), std::span<const Pair>(group));
      if (version_order_.empty()) index.most_matches = std::max(index.most_matches, group.size());
    }
  }
  return index;
}

void LookupTable::Match(const KeyedRows& rows, const EventTime* times, std::span<const Pair>* matches,
                        Task& task) {
  using Records = std::span<const Pair>;
  static constexpr Records kNone;
  std::byte* found[kBatchRows];
  Indexed(task.workspace).table.Find(rows, found);
  const size_t offset = shape_.key.bytes();
  for (size_t i = 0, count = rows.size(); i < count; ++i) {
    matches[i] = LoadUnaligned<Records>(found[i] != nullptr ? found[i] + offset
                                                            : reinterpret_cast<const std::byte*>(&kNone));
  }
  if (version_order_.empty()) return;
  const size_t time_offset = version_order_[0].field.offset;
  for (size_t i = 0; i < rows.size(); ++i) {
    const auto later = std::partition_point(matches[i].begin(), matches[i].end(), [&](const Pair& version) {
      return LoadUnaligned<EventTime>(version.record + time_offset) <= times[i];
    });
    matches[i] = later == matches[i].begin() ? Records() : std::span(later - 1, later);
  }
}

void ExternalJoinStep::Run(Batch batch) const {
  Frame& frame = batch.frame();
  const size_t input_count = frame.size();
  // In a union, which spares zeroing them for each batch.
  union Matches {
    Matches() {}
    std::span<const Pair> of[kBatchRows];
  } matches;
  table->Match({frame.ColumnsOf(key_columns), {frame[key].values<uint64_t>(), input_count}},
               as_of ? frame[*as_of].values<EventTime>() : nullptr, matches.of, batch.task());
  const Pair padding{0, table->null_record()};
  for (size_t i = 0; keeps_unmatched && i < input_count; ++i) {
    if (matches.of[i].empty()) matches.of[i] = {&padding, 1};
  }
  if (FanOut(batch.task()) > 1) return Multiply(batch, {matches.of, input_count});

  uint32_t rows[kBatchRows];
  Pair records[kBatchRows];
  uint8_t is_matched[kBatchRows];
  for (size_t i = 0; i < input_count; ++i) is_matched[i] = !matches.of[i].empty();
  const size_t count = Select({is_matched, input_count}, rows);
  for (size_t i = 0; i < count; ++i) records[i] = matches.of[rows[i]].front();
  frame.Keep({rows, count}, live);
  Emit(batch, {records, count});
}

void ExternalJoinStep::Multiply(Batch batch, std::span<const std::span<const Pair>> matches) const {
  // There may be several batches of output, so the input has to be kept apart.
  Frame& input = batch.spare_frame();
  input.Gather(batch.frame(), EveryRow(matches.size()), live);
  uint32_t rows[kBatchRows];
  Pair records[kBatchRows];
  size_t count = 0;
  const auto emit = [&] {
    batch.frame().Gather(input, {rows, count}, live);
    Emit(batch, {records, std::exchange(count, 0)});
    Metering::SwitchTo(&meter);
  };
  for (uint32_t i = 0; i < matches.size(); ++i) {
    for (const Pair& match : matches[i]) {
      if (count == kBatchRows) emit();
      rows[count] = i;
      records[count++] = match;
    }
  }
  emit();
}

void ExternalJoinStep::Emit(Batch batch, std::span<const Pair> records) const {
  for (const auto& [column, slot] : outputs) LoadField(table->FieldOf(column), records, batch.frame()[slot]);
  batch.Forward();
}

}  // namespace penstock::engine
