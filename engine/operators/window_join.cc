#include "engine/operators/window_join.h"

#include <algorithm>

#include "engine/data/fields.h"
#include "engine/primitives/join.h"
#include "engine/primitives/maintenance.h"

namespace penstock::engine {

class WindowJoin::JoinCursor final : public Cursor {
 public:
  JoinCursor(const WindowJoin& owner, ClosedWindow window, Share share)
      : owner_(owner), window_(std::move(window)), share_(share) {}

  bool Next(Frame& frame, Task& task) override {
    const RecordShape& right_shape = owner_.shape(1);
    if (join_ == nullptr) {
      for (size_t side = 0; side < 2; ++side) sides_[side] = owner_.Gather(window_, side, share_, task);
      join_ = std::make_unique<Join>(sides_[0], sides_[1], right_shape.key);
    }
    Pair left[kBatchRows];
    Pair right[kBatchRows];
    const size_t count = join_->Next({left, task.batch_rows}, {right, task.batch_rows});
    if (count == 0) return false;
    window_.StartBatch(count, frame, task);
    std::span<Vector> out = owner_.shape(0).Load({left, count}, frame);
    if (!right_shape.key.codec().reversible()) {
      right_shape.key.Load({right, count}, out);
      out = out.subspan(right_shape.key_count());
    }
    Materialize({right, count}, right_shape.values, out);
    return true;
  }

 private:
  const WindowJoin& owner_;
  ClosedWindow window_;
  Share share_;
  Groups sides_[2];
  std::unique_ptr<Join> join_;
};

// One run of the larger side, a batch at a time, beside each record of the smaller in turn.
class WindowJoin::BroadcastCursor final : public Cursor {
 public:
  BroadcastCursor(const WindowJoin& owner, ClosedWindow window, size_t larger, const ClosedShard& shard,
                  size_t run)
      : owner_(owner), window_(std::move(window)), larger_(larger), shard_(shard), run_index_(run) {}

  bool Next(Frame& frame, Task& task) override {
    const size_t smaller = 1 - larger_;
    if (!run_) {
      run_ = shard_.Runs(true, task.workspace)[run_index_].All();
      others_ = window_.Pieces(smaller, {}, task);
      next_other_piece_ = others_.size();
      task.workspace.allocator.Touched(memory::Tier::kDram, run_->size * owner_.shape(larger_).stride());
    }
    if (next_other_piece_ == others_.size()) {
      first_row_ += batch_rows_;
      batch_rows_ = std::min(task.batch_rows, run_->size - first_row_);
      next_other_piece_ = 0;
    }
    if (batch_rows_ == 0 || others_.empty()) return false;
    window_.StartBatch(batch_rows_, frame, task);
    const RecordShape& large = owner_.shape(larger_);
    const RecordShape& small = owner_.shape(smaller);
    const std::span<Vector> large_out =
        frame.slots().subspan(kFirstColumnSlot + (larger_ == 0 ? 0 : small.values.size()));
    const std::span<Vector> small_out =
        frame.slots().subspan(kFirstColumnSlot + (larger_ == 0 ? large.values.size() : 0));
    const RunPiece& other = others_[next_other_piece_];
    for (size_t v = 0; v < large.values.size(); ++v)
      LoadField(large.values[v], run_->records + first_row_ * large.stride(), large.stride(), batch_rows_,
                large_out[v]);
    for (size_t v = 0; v < small.values.size(); ++v)
      RepeatField(small.values[v], other.records + next_other_row_ * small.stride(), batch_rows_,
                  small_out[v]);
    if (++next_other_row_ == other.size) {
      next_other_row_ = 0;
      ++next_other_piece_;
    }
    return true;
  }

 private:
  const WindowJoin& owner_;
  ClosedWindow window_;
  size_t larger_;
  const ClosedShard& shard_;  // The window's.
  size_t run_index_;
  std::optional<RunPiece> run_;
  size_t first_row_ = 0;
  size_t batch_rows_ = 0;
  std::vector<RunPiece> others_;
  size_t next_other_piece_ = 0;
  size_t next_other_row_ = 0;
};

WindowJoin::WindowJoin(Windows windows, const KeyedSchema& left, const KeyedSchema& right, Grouping grouping)
    : WindowOperator(windows, {{RecordShape(left, left.columns.size(), grouping), left.has_window},
                               {RecordShape(right, right.columns.size(), grouping), right.has_window}}) {}

std::vector<CursorPtr> WindowJoin::CursorsFor(const ClosedWindow& window) const {
  if (window.record_count(0) == 0 || window.record_count(1) == 0) return {};
  if (shape(0).keyed()) return CursorPerShare<JoinCursor>(*this, window);
  const size_t larger = window.record_count(0) >= window.record_count(1) ? 0 : 1;
  std::vector<CursorPtr> cursors;
  window.ForEachShard(larger, [&](const ClosedShard& shard) {
    for (size_t run = 0; run < shard.run_count; ++run)
      cursors.push_back(std::make_unique<BroadcastCursor>(*this, window, larger, shard, run));
  });
  return cursors;
}

void WindowJoin::ExplainAdvance(std::vector<PlanLine>& lines) const {
  shape(0).ExplainGather(lines);
  shape(1).ExplainGather(lines);
  lines.push_back({"Join", shape(0).keyed()
                               ? shape(0).key_name + " = " + shape(1).key_name + ", in each window"
                               : "on the window alone, broadcasting the smaller side"});
  lines.push_back({"Materialize", "both records of each match"});
}

}  // namespace penstock::engine
