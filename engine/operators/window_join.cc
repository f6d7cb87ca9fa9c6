#include "engine/operators/window_join.h"

#include "engine/primitives/join.h"
#include "engine/primitives/maintenance.h"

namespace penstock::engine {

class WindowJoin::JoinCursor final : public Cursor {
 public:
  struct RunOfSide {
    size_t side;
    size_t run;
  };

  JoinCursor(const WindowJoin& owner, ClosedWindowPtr window, Share share, std::optional<RunOfSide> only = {})
      : owner_(owner), window_(std::move(window)), share_(share), only_(only) {}

  bool Next(Frame& frame, Task& task) override {
    if (!join_) {
      for (size_t side = 0; side < 2; ++side) {
        const ClosedSlice& input = window_->inputs[side];
        sides_[side] =
            only_ && only_->side == side ? input.GatherRun(only_->run, task) : input.Gather(share_, task);
      }
      join_.emplace(sides_[0], owner_.shape(0).key, sides_[1], owner_.shape(1).key);
    }
    Pair left[kBatchRows];
    Pair right[kBatchRows];
    const size_t count = join_->Next({left, task.batch_rows}, {right, task.batch_rows});
    if (count == 0) return false;
    window_->StartBatch(count, frame, task);
    uint64_t* keys = frame[kKeySlot].values<uint64_t>();
    for (size_t i = 0; i < count; ++i) keys[i] = left[i].key;
    const std::vector<Field>& left_fields = owner_.shape(0).layout->fields;
    const std::span<Vector> out = frame.slots().subspan(kFirstColumnSlot);
    Materialize({left, count}, left_fields, out);
    Materialize({right, count}, owner_.shape(1).layout->fields, out.subspan(left_fields.size()));
    return true;
  }

 private:
  const WindowJoin& owner_;
  ClosedWindowPtr window_;
  Share share_;
  std::optional<RunOfSide> only_;
  Groups sides_[2];
  std::optional<Join> join_;
};

WindowJoin::WindowJoin(TumblingWindow window, const KeyedSchema& left, const KeyedSchema& right,
                       Grouping grouping)
    : WindowOperator(window, {RecordShape(left, left.columns.size(), grouping),
                              RecordShape(right, right.columns.size(), grouping)}) {}

std::vector<CursorPtr> WindowJoin::CursorsFor(const ClosedWindowPtr& window) const {
  const std::vector<ClosedSlice>& inputs = window->inputs;
  if (inputs[0].record_count() == 0 || inputs[1].record_count() == 0) return {};
  if (shape(0).keyed()) return CursorPerShare<JoinCursor>(*this, window);
  const size_t larger = inputs[0].record_count() >= inputs[1].record_count() ? 0 : 1;
  std::vector<CursorPtr> cursors(inputs[larger].run_count());
  for (size_t run = 0; run < cursors.size(); ++run) {
    cursors[run] = std::make_unique<JoinCursor>(*this, window, Share{}, JoinCursor::RunOfSide{larger, run});
  }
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
