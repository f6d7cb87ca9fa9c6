#include "engine/operators/window_top_n.h"

#include <algorithm>

#include "engine/primitives/maintenance.h"

namespace penstock::engine {

class WindowTopN::RankCursor final : public Cursor {
 public:
  RankCursor(const WindowTopN& owner, ClosedWindowPtr window, Share share)
      : owner_(owner), window_(std::move(window)), share_(share) {}

  bool Next(Frame& frame, Task& task) override {
    if (!groups_) groups_ = window_->inputs[0].Gather(share_, task);
    const std::vector<Field>& fields = owner_.shape(0).layout->fields;
    const std::span<Vector> out = frame.slots().subspan(kFirstColumnSlot);
    Pair winners[kBatchRows];
    size_t count = 0;
    for (; count < task.batch_rows && (rank_ < leaders_.size() || RankNextGroup(task.workspace)); ++count) {
      winners[count] = leaders_[rank_++];
      frame[kKeySlot].values<uint64_t>()[count] = key_;
      out[fields.size()].values<uint64_t>()[count] = rank_;
    }
    if (count == 0) return false;
    window_->StartBatch(count, frame, task);
    Materialize({winners, count}, fields, out);
    return true;
  }

 private:
  bool RankNextGroup(Workspace& workspace) {
    if (next_group_ == groups_->size() || owner_.limit_ == 0) return false;
    const std::span<Pair> group = (*groups_)[next_group_++];
    key_ = group[0].key;
    Refine(group, owner_.order_, workspace, owner_.limit_);
    leaders_ = group.first(std::min(group.size(), owner_.limit_));
    rank_ = 0;
    return true;
  }

  const WindowTopN& owner_;
  ClosedWindowPtr window_;
  Share share_;
  std::optional<Groups> groups_;
  size_t next_group_ = 0;
  // The group being emitted, and how far.
  uint64_t key_ = 0;
  std::span<const Pair> leaders_;
  size_t rank_ = 0;
};

WindowTopN::WindowTopN(TumblingWindow window, const KeyedSchema& input, const std::vector<Order>& order,
                       size_t limit, Grouping grouping, std::string order_text)
    : WindowOperator(window, {RecordShape(input, input.columns.size(), grouping)}),
      limit_(limit),
      order_text_(std::move(order_text)) {
  for (const Order& key : order)
    order_.push_back({shape(0).layout->fields[key.column], key.descending, key.nulls_first});
}

std::vector<CursorPtr> WindowTopN::CursorsFor(const ClosedWindowPtr& window) const {
  return CursorPerShare<RankCursor>(*this, window);
}

void WindowTopN::ExplainAdvance(std::vector<PlanLine>& lines) const {
  const std::string group = shape(0).keyed() ? "each key" : "the window";
  shape(0).ExplainGather(lines);
  lines.push_back({"KeySwap", "resident key: " + order_text_ + ", within " + group});
  lines.push_back({"Sort", "the rows of " + group + ", by " + order_text_});
  lines.push_back({"Materialize", (limit_ == SIZE_MAX ? "all rows" : "the first " + std::to_string(limit_)) +
                                      " of " + group + ", numbered"});
}

}  // namespace penstock::engine
