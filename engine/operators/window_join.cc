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
      run_ = shard_.Runs(true, task.workspace)[run_index_].Read({}, task.workspace);
      others_ = window_.Pieces(smaller, {}, task);
      next_other_piece_ = others_.size();
      Metering::CountRows(run_->size);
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

class WindowJoin::OuterCursor final : public Cursor {
 public:
  OuterCursor(const WindowJoin& owner, ClosedWindow window, Share share)
      : owner_(owner),
        window_(std::move(window)),
        share_(share),
        results_(owner.form_, owner.shape(0), owner.shape(1)) {}

  bool Next(Frame& frame, Task& task) override {
    if (!std::exchange(started_, true)) Start(task);
    if (!results_.Next(frame, task)) return false;
    window_.StartBatch(frame.size(), frame, task);
    return true;
  }

 private:
  void Start(Task& task) {
    std::span<JoinRow> rows[2];
    for (size_t side = 0; side < 2; ++side) {
      sides_[side] = owner_.Gather(window_, side, share_, task);
      const std::span<const Pair> pairs = sides_[side].kpa.pairs();
      rows_[side] = task.workspace.allocator.Records((pairs.size() + 1) * sizeof(JoinRow));
      rows[side] = {reinterpret_cast<JoinRow*>(rows_[side].data()), pairs.size()};
      std::transform(pairs.begin(), pairs.end(), rows[side].begin(),
                     [](const Pair& pair) { return JoinRow{pair}; });
      results_.AddFinished(side, rows[side]);
    }
    Join join(sides_[0], sides_[1], owner_.shape(1).key);
    for (auto matches = join.NextGroups(); !matches.empty(); matches = join.NextGroups()) {
      for (const Join::Match& match : matches)
        results_.AddPairs(rows[0].subspan(match.left, match.left_size),
                          rows[1].subspan(match.right, match.right_size));
    }
  }

  const WindowJoin& owner_;
  ClosedWindow window_;
  Share share_;
  bool started_ = false;
  Groups sides_[2];
  memory::Block rows_[2];
  JoinResults results_;
};

WindowJoin::WindowJoin(Windows windows, const KeyedSchema& left, const KeyedSchema& right, JoinForm form,
                       Grouping grouping)
    : WindowOperator(windows, {{RecordShape(left, left.columns.size(), grouping), left.has_window},
                               {RecordShape(right, right.columns.size(), grouping), right.has_window}}),
      form_(form) {}

std::vector<CursorPtr> WindowJoin::CursorsFor(const ClosedWindow& window) const {
  if (form_.kind != JoinForm::Kind::kInner) return CursorPerShare<OuterCursor>(*this, window);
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
  const bool broadcasts = form_.kind == JoinForm::Kind::kInner;
  lines.push_back(
      {"Join",
       form_.Prefix() + (shape(0).keyed() ? shape(0).key_name + " = " + shape(1).key_name + ", in each window"
                         : broadcasts     ? "on the window alone, broadcasting the smaller side"
                                          : "on the window alone")});
  lines.push_back({"Materialize", "both records of each match"});
}

}  // namespace penstock::engine
