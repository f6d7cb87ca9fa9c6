#include "engine/operators/external_join.h"

#include <algorithm>
#include <numeric>

#include "engine/data/fields.h"

namespace penstock::engine {

LookupTable::LookupTable(const KeyedSchema& input, bool versioned)
    : shape_(input, input.columns.size(), Grouping::kAuto), null_record_(shape_.layout->stride + 1) {
  const std::vector<Field>& fields = shape_.layout->fields;
  if (versioned) version_order_ = {{fields[shape_.key.fields.size()]}, {fields.back()}};
  for (const Field& field : fields) {
    if (field.nullable()) null_record_[field.null_offset] = std::byte{1};
  }
}

void LookupTable::Open(size_t workers) { store_.emplace(shape_, workers); }

void LookupTable::Close() {
  store_.reset();
  contents_.reset();
}

void LookupTable::Consume(size_t /*port*/, EventTime slice_end, const KeyedRows& rows, Task& task) {
  store_->ShardFor(slice_end, task).Append(rows, task.workspace);
}

void LookupTable::ExplainConsume(size_t /*port*/, std::vector<PlanLine>& lines) const {
  shape_.ExplainAppend(shape_.column_names, lines);
  if (shape_.keyed()) lines.push_back({"Sort", "the whole table, by " + shape_.key_name + ", and index it"});
}

// The first task to probe builds the index, and the others wait for it.
const LookupTable::Contents& LookupTable::Indexed(Task& task) {
  if (indexed_.load(std::memory_order_acquire)) return *contents_;
  const std::lock_guard lock(indexing_mutex_);
  if (indexed_) return *contents_;
  if (!contents_) {
    auto slices = store_->TakeThrough(kEndOfTime);
    contents_.emplace(Contents{slices.empty() ? ClosedSlice(shape_) : std::move(slices.begin()->second)});
  }
  Groups groups = contents_->records.Gather({}, task);
  KeyIndex index;
  index.Reserve(groups.size(), task.workspace.allocator);
  for (uint32_t group = 0; group < groups.size(); ++group) {
    const uint64_t key = groups.first(group).key;
    index.FindOrAdd(key, group);
    Refine(groups[group], version_order_, task.workspace);
    groups[group][0].key = key;
    if (version_order_.empty())
      contents_->most_matches = std::max(contents_->most_matches, groups[group].size());
  }
  contents_->groups = std::move(groups);
  contents_->index = std::move(index);
  indexed_.store(true, std::memory_order_release);
  return *contents_;
}

void LookupTable::Match(const KeyedRows& rows, const EventTime* times, std::span<const Pair>* matches,
                        Task& task) {
  const auto& [records, groups, index, most_matches] = Indexed(task);
  uint32_t group_of_row[kBatchRows];
  for (size_t i = 0; i < rows.size(); ++i) group_of_row[i] = index.Find(rows.keys[i]);
  if (shape_.key.codec.AnyAmbiguous(rows.keys)) SkipCollisions(rows, groups, group_of_row);
  for (size_t i = 0; i < rows.size(); ++i) {
    matches[i] = group_of_row[i] == KeyIndex::kAbsent ? std::span<const Pair>() : groups[group_of_row[i]];
  }
  if (version_order_.empty()) return;
  const size_t time_offset = version_order_[0].field.offset;
  for (size_t i = 0; i < rows.size(); ++i) {
    const auto later = std::partition_point(matches[i].begin(), matches[i].end(), [&](const Pair& version) {
      return LoadUnaligned<EventTime>(version.record + time_offset) <= times[i];
    });
    matches[i] = later == matches[i].begin() ? std::span<const Pair>() : std::span(later - 1, later);
  }
}

// Moves each row on to the next group with its resident key, until one has its very columns.
void LookupTable::SkipCollisions(const KeyedRows& rows, const Groups& groups, uint32_t* group_of_row) const {
  for (bool moved = true; std::exchange(moved, false);) {
    Pair found[kBatchRows];
    for (size_t i = 0; i < rows.size(); ++i) {
      found[i] =
          group_of_row[i] == KeyIndex::kAbsent ? Pair{0, null_record()} : groups.first(group_of_row[i]);
    }
    uint8_t collides[kBatchRows] = {};
    MarkOtherKeys(shape_.key.fields, rows.columns, {found, rows.size()}, collides);
    for (size_t i = 0; i < rows.size(); ++i) {
      uint32_t& group = group_of_row[i];
      if (collides[i] == 0 || group == KeyIndex::kAbsent) continue;
      ++group;
      if (group == groups.size() || groups.first(group).key != rows.keys[i]) group = KeyIndex::kAbsent;
      moved |= group != KeyIndex::kAbsent;
    }
  }
}

void ExternalJoinStep::Run(Batch batch) const {
  Frame& frame = batch.frame();
  const size_t input_count = frame.size();
  std::span<const Pair> matches[kBatchRows];
  table->Match({frame.ColumnsOf(key_columns), {frame[key].values<uint64_t>(), input_count}},
               as_of ? frame[*as_of].values<EventTime>() : nullptr, matches, batch.task());
  const Pair padding{0, table->null_record()};
  bool multiplies = false;
  for (size_t i = 0; i < input_count; ++i) {
    if (keeps_unmatched && matches[i].empty()) matches[i] = {&padding, 1};
    multiplies |= matches[i].size() > 1;
  }

  uint32_t rows[kBatchRows];
  Pair records[kBatchRows];
  Frame* input = &frame;
  if (multiplies) {
    // There may be several batches of output, so the input has to be kept apart.
    std::iota(rows, rows + input_count, 0);
    input = &batch.spare_frame();
    input->Gather(frame, {rows, input_count}, live);
  }
  size_t count = 0;
  const auto emit = [&] {
    frame.Gather(*input, {rows, count}, live);
    Emit(batch, {records, std::exchange(count, 0)});
  };
  for (uint32_t i = 0; i < input_count; ++i) {
    for (const Pair& match : matches[i]) {
      if (count == kBatchRows) emit();
      rows[count] = i;
      records[count++] = match;
    }
  }
  emit();
}

void ExternalJoinStep::Emit(Batch batch, std::span<const Pair> records) const {
  for (const auto& [field, slot] : outputs)
    LoadField(table->layout().fields[field], records, batch.frame()[slot]);
  batch.Forward();
}

}  // namespace penstock::engine
