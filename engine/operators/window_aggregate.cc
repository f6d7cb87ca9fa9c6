#include "engine/operators/window_aggregate.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "engine/primitives/maintenance.h"

namespace penstock::engine {
namespace {

// Early aggregation is reviewed at this many keys, and again at each doubling. It goes on while a
// tenth of the rows have met their key before, up to a size at which every probe misses the cache.
constexpr size_t kFirstReviewKeys = size_t{1} << 16;
constexpr size_t kMostFoldedKeys = size_t{1} << 20;
// How long it is bypassed before the next try, which keeps the tries to a small share of the rows.
constexpr size_t kBypassRows = 16 * kFirstReviewKeys;

constexpr auto kEveryRow = [] {
  std::array<uint32_t, kBatchRows> rows{};
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}();

void ReviewFolding(Shard& shard, Workspace& workspace) {
  Shard::Folding& folding = shard.folding;
  const size_t keys = shard.open_run().size();
  if (keys < std::max(folding.next_review, kFirstReviewKeys)) return;
  const bool reduces = folding.rows_folded >= keys + keys / 10;
  if (reduces && keys < kMostFoldedKeys) {
    folding.next_review = 2 * std::bit_floor(keys);
    return;
  }
  shard.Seal(workspace);
  if (!reduces) folding.rows_to_bypass = kBypassRows;
}

}  // namespace

class WindowAggregate::ReduceCursor final : public Cursor {
 public:
  ReduceCursor(const WindowAggregate& owner, ClosedWindowPtr window, Share share)
      : owner_(owner), window_(std::move(window)), share_(share) {}

  bool Next(Frame& frame, Task& task) override {
    if (!groups_) groups_ = window_->inputs[0].Gather(share_, task);
    const size_t count = std::min(task.batch_rows, groups_->size() - next_group_);
    if (count == 0) return false;
    window_->StartBatch(count, frame, task);
    Pair firsts[kBatchRows];
    uint64_t* keys = frame[kKeySlot].values<uint64_t>();
    for (size_t i = 0; i < count; ++i) {
      firsts[i] = groups_->first(next_group_ + i);
      keys[i] = firsts[i].key;
    }
    const std::vector<Field>& key_fields = owner_.shape(0).key.fields;
    const std::span<Vector> out = frame.slots().subspan(kFirstColumnSlot);
    Materialize({firsts, count}, key_fields, out);
    KeyedReduce(owner_.reducers_, *groups_, next_group_, count, out.subspan(key_fields.size()),
                task.workspace);
    next_group_ += count;
    return true;
  }

 private:
  const WindowAggregate& owner_;
  ClosedWindowPtr window_;
  Share share_;
  std::optional<Groups> groups_;
  size_t next_group_ = 0;
};

std::unique_ptr<Operator> WindowAggregate::Create(TumblingWindow window, const KeyedSchema& input,
                                                  const std::vector<Reduction>& reductions, Grouping grouping,
                                                  std::string text) {
  RecordShape shape(input, input.codec.column_count(), grouping);
  Reducers reducers;
  for (const Reduction& reduction : reductions) reducers.push_back(Reducer::Create(reduction, *shape.layout));
  Intake intake = Intake::kRecordPerRow;
  if (std::all_of(reductions.begin(), reductions.end(), std::mem_fn(&Reduction::IsMergeable))) {
    if (grouping == Grouping::kAuto) intake = Intake::kRecordPerKey;
    if (!shape.keyed()) intake = Intake::kOneRecord;
  }
  return std::unique_ptr<Operator>(
      new WindowAggregate(window, std::move(shape), std::move(reducers), intake, std::move(text)));
}

WindowAggregate::WindowAggregate(TumblingWindow window, RecordShape shape, Reducers reducers, Intake intake,
                                 std::string text)
    : WindowOperator(window, {std::move(shape)}),
      reducers_(std::move(reducers)),
      intake_(intake),
      text_(std::move(text)) {}

void WindowAggregate::Consume(size_t port, EventTime slice_end, const KeyedRows& rows, Task& task) {
  Shard& shard = ShardFor(port, slice_end, task);
  Workspace& workspace = task.workspace;
  if (intake_ == Intake::kOneRecord) {
    if (shard.record_count() == 0) {
      shard.Reserve(1, workspace);
      shard.AppendKeys(rows, std::span(kEveryRow).first(1), workspace);
    }
    UnkeyedReduce(reducers_, rows.columns, rows.size(), shard.open_run().record(0), shard.open_run().texts());
  } else if (intake_ == Intake::kRecordPerRow) {
    AddRecordPerRow(rows, shard, workspace);
  } else if (size_t& rows_to_bypass = shard.folding.rows_to_bypass; rows_to_bypass > 0) {
    AddRecordPerRow(rows, shard, workspace);
    rows_to_bypass -= std::min(rows_to_bypass, rows.size());
    // The next review is to judge folded rows alone.
    if (rows_to_bypass == 0) shard.Seal(workspace);
  } else {
    FoldByKey(rows, shard, workspace);
    ReviewFolding(shard, workspace);
  }
}

void WindowAggregate::AddRecordPerRow(const KeyedRows& rows, Shard& shard, Workspace& workspace) const {
  BundleBuilder& run = shard.open_run();
  if (run.size() + rows.size() > Shard::kRunRows) shard.Seal(workspace);
  shard.Reserve(rows.size(), workspace);
  std::byte* records[kBatchRows];
  for (size_t i = 0; i < rows.size(); ++i) records[i] = run.record(run.size() + i);
  shard.AppendKeys(rows, std::span(kEveryRow).first(rows.size()), workspace);
  for (const auto& reducer : reducers_) reducer->Update(rows.columns, {records, rows.size()}, run.texts());
}

void WindowAggregate::FoldByKey(const KeyedRows& rows, Shard& shard, Workspace& workspace) const {
  constexpr size_t kPrefetchDistance = 16;
  BundleBuilder& run = shard.open_run();
  KeyIndex& index = shard.folding.index;
  shard.Reserve(rows.size(), workspace);
  index.Reserve(rows.size(), workspace.allocator);

  std::byte* records[kBatchRows];
  uint32_t new_rows[kBatchRows];
  size_t new_count = 0;
  std::byte* const first_record = run.record(0);
  const size_t stride = run.layout().stride;
  const size_t old_size = run.size();
  const size_t count = rows.size();
  for (size_t i = 0; i < count; ++i) {
    index.Prefetch(rows.keys[std::min(i + kPrefetchDistance, count - 1)]);
    const auto fresh = static_cast<uint32_t>(old_size + new_count);
    const uint32_t found = index.FindOrAdd(rows.keys[i], fresh);
    new_rows[new_count] = static_cast<uint32_t>(i);
    new_count += found == fresh;
    records[i] = first_record + found * stride;
    __builtin_prefetch(records[i], 1);
  }
  shard.AppendKeys(rows, {new_rows, new_count}, workspace);
  if (shape(0).key.codec.AnyAmbiguous(rows.keys))
    SeparateCollisions(rows, {records, count}, shard, workspace);
  for (const auto& reducer : reducers_) reducer->Update(rows.columns, {records, count}, run.texts());
  shard.folding.rows_folded += count;
}

// A row that found another key's record gets one of its own, outside the index. That is rare, and
// closing the window puts such records with their like.
void WindowAggregate::SeparateCollisions(const KeyedRows& rows, std::span<std::byte*> records, Shard& shard,
                                         Workspace& workspace) const {
  Pair found[kBatchRows];
  for (size_t i = 0; i < rows.size(); ++i) found[i] = {rows.keys[i], records[i]};
  uint8_t collides[kBatchRows] = {};
  MarkOtherKeys(shape(0).key.fields, rows.columns, {found, rows.size()}, collides);
  uint32_t colliding_rows[kBatchRows];
  size_t count = 0;
  for (uint32_t i = 0; i < rows.size(); ++i) {
    if (collides[i] == 0) continue;
    records[i] = shard.open_run().record(shard.open_run().size() + count);
    colliding_rows[count++] = i;
  }
  shard.AppendKeys(rows, {colliding_rows, count}, workspace);
}

std::vector<CursorPtr> WindowAggregate::CursorsFor(const ClosedWindowPtr& window) const {
  return CursorPerShare<ReduceCursor>(*this, window);
}

void WindowAggregate::ExplainConsume(size_t /*port*/, std::vector<PlanLine>& lines) const {
  if (intake_ == Intake::kOneRecord) {
    lines.push_back({"UnkeyedReduce", text_ + " [early]"});
    return;
  }
  if (intake_ == Intake::kRecordPerKey) {
    lines.push_back({"KeyedReduce", text_ + " [early]"});
  }
  shape(0).ExplainAppend(shape(0).keyed() ? shape(0).column_names + " and partial states" : "partial states",
                         lines);
}

void WindowAggregate::ExplainAdvance(std::vector<PlanLine>& lines) const {
  shape(0).ExplainGather(lines);
  if (shape(0).keyed()) {
    lines.push_back({"KeyedReduce", text_ + "; resident key: " + shape(0).key_name});
  } else {
    lines.push_back({"UnkeyedReduce", text_});
  }
}

}  // namespace penstock::engine
