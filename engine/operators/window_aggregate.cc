#include "engine/operators/window_aggregate.h"

#include <algorithm>

#include "engine/data/fields.h"
#include "engine/operators/sliding_aggregate.h"
#include "engine/state/folding_shard.h"

namespace penstock::engine {
namespace {

// For reductions that need every row's value.
class StatePerRowShard final : public Shard {
 public:
  StatePerRowShard(const RecordShape& shape, const Reducers& reducers, const memory::Allocator& allocator)
      : Shard(shape, allocator), reducers_(reducers) {}

  void Add(const KeyedRows& rows, Workspace& workspace) override {
    RunBuilder& open = RoomFor(rows.size(), workspace);
    std::byte* first = open.Append(rows, EveryRow(rows.size()));
    for (const auto& reducer : reducers_)
      reducer->Start(rows.columns, rows.size(), first, shape().stride(), open.texts());
  }

 private:
  const Reducers& reducers_;
};

}  // namespace

class WindowAggregate::ReduceCursor final : public Cursor {
 public:
  ReduceCursor(const WindowAggregate& owner, ClosedWindow window, Share share)
      : owner_(owner), window_(std::move(window)), share_(share) {}

  bool Next(Frame& frame, Task& task) override {
    if (!groups_) groups_ = owner_.Gather(window_, 0, share_, task);
    const size_t count = std::min(task.batch_rows, groups_->size() - next_group_);
    if (count == 0) return false;
    window_.StartBatch(count, frame, task);
    Pair firsts[kBatchRows];
    for (size_t i = 0; i < count; ++i) firsts[i] = groups_->first(next_group_ + i);
    const std::span<Vector> results = owner_.shape(0).Load({firsts, count}, frame);
    KeyedReduce(owner_.reducers_, *groups_, next_group_, count, results, frame.texts(), task.workspace);
    next_group_ += count;
    return true;
  }

 private:
  const WindowAggregate& owner_;
  ClosedWindow window_;
  Share share_;
  std::optional<Groups> groups_;
  size_t next_group_ = 0;
};

std::unique_ptr<Operator> WindowAggregate::Create(Windows windows, const KeyedSchema& input,
                                                  const std::vector<Reduction>& reductions, Grouping grouping,
                                                  std::string text) {
  RecordShape shape(input, input.codec.column_count(), grouping);
  Reducers reducers;
  for (const Reduction& reduction : reductions) reducers.push_back(Reducer::Create(reduction, *shape.layout));
  // With fewer, sorting them all again for each window costs no more.
  constexpr int64_t kLeastSharedSlices = 3;
  const bool slides = windows.size_ms >= kLeastSharedSlices * windows.slide_ms && !input.has_window &&
                      shape.keyed() && !shape.sorts_runs && AsFolding(reducers);
  Input kept{std::move(shape), input.has_window};
  if (slides)
    return std::make_unique<SlidingAggregate>(windows, std::move(kept), std::move(reducers), std::move(text));
  return std::make_unique<WindowAggregate>(windows, std::move(kept), std::move(reducers), std::move(text));
}

WindowAggregate::WindowAggregate(Windows windows, Input input, Reducers reducers, std::string text)
    : WindowOperator(windows, {std::move(input)}),
      reducers_(std::move(reducers)),
      folding_(AsFolding(reducers_)),
      text_(std::move(text)) {}

std::unique_ptr<Shard> WindowAggregate::MakeShard(size_t /*port*/, const memory::Allocator& allocator) const {
  if (folding_) return std::make_unique<FoldingShard>(shape(0), *folding_, allocator);
  return std::make_unique<StatePerRowShard>(shape(0), reducers_, allocator);
}

std::vector<CursorPtr> WindowAggregate::CursorsFor(const ClosedWindow& window) const {
  return CursorPerShare<ReduceCursor>(*this, window);
}

void WindowAggregate::ExplainConsume(size_t /*port*/, std::vector<PlanLine>& lines) const {
  const RecordShape& kept = shape(0);
  const PlanLine early = {kept.keyed() ? "KeyedReduce" : "UnkeyedReduce", text_ + " [early]"};
  if (folding_ && !kept.sorts_runs) lines.push_back(early);
  if (folding_ && !kept.keyed()) return;
  kept.ExplainAppend(kept.keyed() ? kept.column_names + " and partial states" : "partial states", lines);
  if (folding_ && kept.sorts_runs) lines.push_back({early.primitive, early.detail, &kept.meters->arrange});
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
