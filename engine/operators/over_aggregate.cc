#include "engine/operators/over_aggregate.h"

#include <algorithm>

#include "engine/data/fields.h"
#include "engine/primitives/maintenance.h"
#include "engine/state/saved_run.h"
#include "engine/state/shard.h"

namespace penstock::engine {
namespace {

enum OverStore : uint8_t { kWaitingRows, kCarryOver };

}  // namespace

// About one run of rows, in the order of time within each partition, so that those which a watermark
// releases are found without a look at the rest.
class OverAggregate::WaitingRows final : public Shard {
 public:
  using Shard::Shard;

  void Include(IntRange more) {
    times = {std::min(times.least, more.least), std::max(times.greatest, more.greatest)};
  }

  // Appends the share's rows from after `from` through `through`.
  void Find(Share share, EventTime from, EventTime through, Workspace& workspace,
            std::vector<RunPiece>& pieces) {
    Seal(false, workspace);
    const size_t stride = shape().stride();
    const size_t offset = shape().values[0].offset;
    const auto add = [&](const RunPiece& piece) {
      const auto count_through = [&](EventTime time) {
        size_t low = 0;
        for (size_t high = piece.size; low < high;) {
          const size_t middle = (low + high) / 2;
          const bool reached = LoadUnaligned<EventTime>(piece.records + middle * stride + offset) <= time;
          (reached ? low : high) = middle + (reached ? 1 : 0);
        }
        return low;
      };
      const size_t first = count_through(from);
      if (const size_t end = count_through(through); end > first)
        pieces.push_back(piece.Slice(first, end - first, stride));
    };
    for (const Run& run : runs()) {
      if (!shape().keyed() && share.index == 0) add(run.All());
      for (size_t p = share.first_partition(); shape().keyed() && p < share.end_partition(); ++p)
        add(run.Piece({p, kPartitionCount}));
    }
  }

  IntRange times = {kEndOfTime, kBeforeTime};

 private:
  Run Arrange(RunBuilder& open, Workspace& workspace) override {
    const RunPiece all = open.All();
    Kpa by_time = ExtractPieces({&all, 1}, shape(), workspace);
    KeySwap(by_time.pairs(), shape().values[0], false);
    Sort(by_time.pairs(), workspace);
    for (Pair& pair : by_time.pairs())
      pair.key = all.keys == nullptr ? 0 : all.keys[(pair.record - all.records) / shape().stride()];
    Kpa partitioned(all.size, workspace.allocator);
    Partition(by_time.pairs(), partitioned.pairs());
    RunBuilder arranged(shape(), workspace.allocator);
    arranged.Reserve(all.size);
    arranged.AppendCopies(partitioned.pairs());
    open.Clear();
    return shape().keyed() ? arranged.FinishPartitioned() : arranged.Finish();
  }
};

class OverAggregate::SlideCursor final : public Cursor {
 public:
  SlideCursor(OverAggregate& owner, std::shared_ptr<const WaitingList> due, EventTime from, EventTime through,
              Share share)
      : owner_(owner), due_(std::move(due)), from_(from), through_(through), share_(share) {}

  bool Next(Frame& frame, Task& task) override {
    if (!groups_) Slide(frame, task);
    const std::span<const Pair> rows = groups_->kpa.pairs().subspan(next_row_);
    const size_t count = std::min(task.batch_rows, rows.size());
    if (count == 0) return false;
    frame.Reset(nullptr, 0, count);
    const std::span<Vector> results = owner_.shape_.Load(rows.first(count), frame);
    const FrameShape& shape = owner_.frame_shape_;
    for (size_t r = 0; r < shape.folding.size(); ++r)
      shape.folding[r]->Results(StateOf(next_row_), shape.states.stride, count, results[r]);
    next_row_ += count;
    return true;
  }

 private:
  std::byte* StateOf(size_t row) const { return states_.data() + row * owner_.frame_shape_.states.stride; }

  void Slide(Frame& scratch, Task& task) {
    Workspace& workspace = task.workspace;
    std::vector<RunPiece> pieces;
    // Tasks start at different shards, so that they share the sealing rather than queue for it.
    for (size_t i = 0; i < due_->size(); ++i)
      (*due_)[(i + task.worker) % due_->size()]->Find(share_, from_, through_, workspace, pieces);
    Groups& groups = groups_.emplace(GroupPieces(pieces, owner_.shape_, false, workspace));
    for (size_t g = 0; g < groups.size(); ++g) {
      const uint64_t key = groups.first(g).key;
      Refine(groups[g], owner_.order_, workspace);
      for (Pair& pair : groups[g]) pair.key = key;
    }
    states_ = workspace.allocator.Records(groups.kpa.size() * owner_.frame_shape_.states.stride);
    for (size_t first = 0, end = 0; first < groups.size(); first = end) {
      const size_t partition = PartitionOf(groups.first(first).key);
      for (end = first; end < groups.size() && PartitionOf(groups.first(end).key) == partition;) ++end;
      owner_.RenewIfDue(partition, from_, workspace);
      FrameStore& frames = owner_.FramesOf(partition, workspace.allocator);
      StartStates(groups.starts[first], groups.starts[end], scratch, frames.texts());
      frames.Slide(groups, first, end, owner_.shape_.values[0], states_.data());
    }
  }

  void StartStates(size_t first_row, size_t end_row, Frame& scratch, TextArena& texts) const {
    std::vector<const Vector*> columns;
    for (const Vector& slot : scratch.slots().subspan(kFirstColumnSlot)) columns.push_back(&slot);
    for (size_t row = first_row; row < end_row; row += kBatchRows) {
      const size_t count = std::min(kBatchRows, end_row - row);
      owner_.shape_.Load(groups_->kpa.pairs().subspan(row, count), scratch);
      for (const auto& reducer : owner_.frame_shape_.reducers)
        reducer->Start(columns, count, StateOf(row), owner_.frame_shape_.states.stride, texts);
    }
  }

  OverAggregate& owner_;
  std::shared_ptr<const WaitingList> due_;
  EventTime from_;
  EventTime through_;
  Share share_;
  std::optional<Groups> groups_;
  memory::Block states_;  // For each pair.
  size_t next_row_ = 0;
};

OverAggregate::OverAggregate(const KeyedSchema& input, const std::vector<size_t>& ties, FrameExtent extent,
                             const std::vector<Reduction>& reductions, std::string text)
    : shape_(input, input.columns.size(), Grouping::kAuto),
      order_{{shape_.values[0]}},
      frame_shape_(input, extent, reductions),
      text_(std::move(text)) {
  for (const size_t column : ties) order_.push_back({shape_.FieldOf(column)});
}

void OverAggregate::Open(size_t workers) {
  workers_ = std::vector<Worker>(workers);
  frames_.resize(kPartitionCount);
}

void OverAggregate::Close() {
  workers_.clear();
  due_.clear();
  frames_.clear();
}

OverAggregate::WaitingRows& OverAggregate::OpenShard(Worker& worker,
                                                     const memory::Allocator& allocator) const {
  if (worker.waiting.empty() || worker.waiting.back()->record_count() + kBatchRows > Shard::kRunRows)
    worker.waiting.push_back(std::make_shared<WaitingRows>(shape_, allocator));
  return *worker.waiting.back();
}

void OverAggregate::Consume(size_t /*port*/, WindowRange /*windows*/, const KeyedRows& rows, Task& task) {
  Worker& worker = workers_[task.worker];
  const std::lock_guard lock(worker.mutex);
  WaitingRows& shard = OpenShard(worker, task.workspace.allocator);
  shard.Add(rows, task.workspace);
  shard.Include(RangeOf({rows.columns[shape_.key_count()]->values<EventTime>(), rows.size()}));
}

std::vector<CursorPtr> OverAggregate::Advance(EventTime watermark) {
  for (Worker& worker : workers_) {
    const std::lock_guard lock(worker.mutex);
    std::erase_if(worker.waiting, [&](const auto& shard) {
      if (shard->times.least <= watermark) due_.push_back(shard);
      return shard->times.least <= watermark;
    });
  }
  const EventTime from = std::exchange(watermark_, watermark);
  if (due_.empty()) return {};
  size_t records = 0;
  for (const auto& shard : due_) records += shard->record_count();
  const auto due = std::make_shared<const WaitingList>(due_);
  std::erase_if(due_, [&](const auto& shard) { return shard->times.greatest <= watermark; });
  std::vector<CursorPtr> cursors(shape_.keyed() ? SharesFor(records) : 1);
  for (size_t i = 0; i < cursors.size(); ++i)
    cursors[i] = std::make_unique<SlideCursor>(*this, due, from, watermark, Share{i, cursors.size()});
  return cursors;
}

std::optional<EventTime> OverAggregate::AwaitedWatermark() {
  EventTime time = kEndOfTime;
  const auto include = [&](const WaitingList& shards) {
    for (const auto& shard : shards) {
      if (shard->times.greatest != kBeforeTime) time = std::min(time, shard->times.greatest);
    }
  };
  include(due_);
  for (Worker& worker : workers_) {
    const std::lock_guard lock(worker.mutex);
    include(worker.waiting);
  }
  return time == kEndOfTime ? std::nullopt : std::optional(time);
}

// A carry-over outlasts the urgent task that starts it.
FrameStore& OverAggregate::FramesOf(size_t partition, const memory::Allocator& allocator) {
  if (frames_[partition] == nullptr)
    frames_[partition] = std::make_unique<FrameStore>(frame_shape_, allocator.Tagged(memory::Impact::kHigh));
  return *frames_[partition];
}

// This is what frees the keys that never recur, with no timer for each.
void OverAggregate::RenewIfDue(size_t partition, EventTime watermark, Workspace& workspace) {
  if (frames_[partition] == nullptr || !frames_[partition]->IsDueForRenewal()) return;
  RunBuilder live(frame_shape_.saved, workspace.allocator);
  std::exchange(frames_[partition], nullptr)->Export(watermark, live);
  const RunPiece all = live.All();
  FrameStore& renewed = FramesOf(partition, workspace.allocator);
  renewed.Import(ExtractPieces({&all, 1}, frame_shape_.saved, workspace).pairs());
  renewed.MarkRenewed();
}

void OverAggregate::Snapshot(Share share, Workspace& workspace, const StateWriter& write) {
  std::vector<RunPiece> pieces;
  for (const auto& shard : due_) shard->Find(share, watermark_, kEndOfTime, workspace, pieces);
  for (const Worker& worker : workers_) {
    for (const auto& shard : worker.waiting) shard->Find(share, watermark_, kEndOfTime, workspace, pieces);
  }
  SaveRecords({kWaitingRows}, shape_, pieces, write);
  for (size_t partition = share.first_partition(); partition < share.end_partition(); ++partition) {
    if (frames_[partition] == nullptr) continue;
    RunBuilder live(frame_shape_.saved, workspace.allocator);
    frames_[partition]->Export(watermark_, live);
    const RunPiece all = live.All();
    SaveRecords({kCarryOver}, frame_shape_.saved, {&all, 1}, write);
  }
}

void OverAggregate::Restore(std::string_view bundle, Workspace& workspace) {
  SavedRun saved(bundle);
  if (saved.place().store == kCarryOver) {
    const std::span<const Pair> records = saved.Read(frame_shape_.saved);
    if (!records.empty()) FramesOf(PartitionOf(records[0].key), workspace.allocator).Import(records);
    return;
  }
  const std::span<const Pair> rows = saved.Read(shape_);
  WaitingRows& shard = OpenShard(workers_[0], workspace.allocator);
  shard.AddCopies(rows, workspace);
  for (const Pair& row : rows) {
    const auto time = LoadUnaligned<EventTime>(row.record + shape_.values[0].offset);
    shard.Include({time, time});
  }
}

void OverAggregate::ExplainConsume(size_t /*port*/, std::vector<PlanLine>& lines) const {
  lines.push_back({"Materialize", shape_.column_names + " [fused with Extract]"});
  lines.push_back({"Sort", "each run, by time"});
  if (shape_.keyed()) lines.push_back({"Partition", "each run, by " + shape_.key_name});
}

void OverAggregate::ExplainAdvance(std::vector<PlanLine>& lines) const {
  lines.push_back({"Select", "the rows that the watermark has reached"});
  shape_.ExplainGather(lines);
  lines.push_back({"KeySwap", "resident key: time, then input order"});
  lines.push_back({"Sort", shape_.keyed() ? "the rows of each key, by time" : "the rows, by time"});
  lines.push_back({shape_.keyed() ? "KeyedReduce" : "UnkeyedReduce", text_});
}

}  // namespace penstock::engine
