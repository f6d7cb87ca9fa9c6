#include "engine/operators/window_operator.h"

#include <algorithm>
#include <bit>
#include <deque>

namespace penstock::engine {
namespace {

// A task's pairs and their scratch space then fit in a core's own cache.
constexpr size_t kRecordsPerTask = size_t{1} << 14;
// What closing a window costs however empty it is, in records.
constexpr size_t kWindowOverhead = 64;

// Several small windows, one after the other, as one task.
class ChainCursor final : public Cursor {
 public:
  void Add(CursorPtr cursor) { cursors_.push_back(std::move(cursor)); }
  bool Next(Frame& frame, Task& task) override {
    while (!cursors_.empty() && !cursors_.front()->Next(frame, task)) cursors_.pop_front();
    return !cursors_.empty();
  }

 private:
  std::deque<CursorPtr> cursors_;
};

}  // namespace

size_t WindowOperator::ClosedWindow::record_count() const {
  size_t count = 0;
  for (const ClosedSlice& input : inputs) count += input.record_count();
  return count;
}

void WindowOperator::ClosedWindow::StartBatch(size_t count, Frame& frame, Task& task) const {
  frame.Reset(nullptr, 0, count);
  std::fill_n(frame[kWindowEndSlot].values<EventTime>(), count, end);
  task.window_end = end;
}

void WindowOperator::Open(size_t workers) {
  stores_.reserve(shapes_.size());
  for (const RecordShape& shape : shapes_) stores_.emplace_back(shape, workers);
}

void WindowOperator::Consume(size_t port, EventTime slice_end, const KeyedRows& rows, Task& task) {
  ShardFor(port, slice_end, task).Append(rows, task.workspace);
}

std::vector<CursorPtr> WindowOperator::Advance(EventTime watermark) {
  if (watermark < next_closing_watermark_) return {};
  next_closing_watermark_ = watermark == kEndOfTime ? watermark : ClosingWatermark(watermark + 1);

  std::map<EventTime, std::shared_ptr<ClosedWindow>> windows;
  for (size_t port = 0; port < stores_.size(); ++port) {
    for (auto& [end, slice] : stores_[port].TakeThrough(watermark)) {
      auto& window = windows[end];
      if (window == nullptr) {
        window = std::make_shared<ClosedWindow>(ClosedWindow{end});
        for (const RecordShape& shape : shapes_) window->inputs.emplace_back(shape);
      }
      window->inputs[port] = std::move(slice);
    }
  }

  std::vector<CursorPtr> tasks;
  ChainCursor* chain = nullptr;
  size_t chain_records = 0;
  for (const auto& [end, window] : windows) {
    for (CursorPtr& cursor : CursorsFor(window)) {
      const size_t records = window->record_count() + kWindowOverhead;
      if (chain == nullptr || chain_records + records > kRecordsPerTask) {
        auto fresh = std::make_unique<ChainCursor>();
        chain = fresh.get();
        chain_records = 0;
        tasks.push_back(std::move(fresh));
      }
      chain->Add(std::move(cursor));
      chain_records += records;
    }
  }
  return tasks;
}

EventTime WindowOperator::ClosingWatermark(EventTime time) const {
  if (time == kBeforeTime || time == kEndOfTime) return time;
  return (FloorDivide(time - window_.offset_ms, window_.size_ms) + 1) * window_.size_ms + window_.offset_ms -
         1;
}

void WindowOperator::ExplainConsume(size_t port, std::vector<PlanLine>& lines) const {
  shapes_[port].ExplainAppend(shapes_[port].column_names, lines);
}

size_t WindowOperator::ShareCount(const ClosedWindow& window) const {
  if (!shapes_[0].keyed()) return 1;
  return std::min(std::bit_ceil((window.record_count() + kRecordsPerTask - 1) / kRecordsPerTask),
                  kPartitionCount);
}

}  // namespace penstock::engine
