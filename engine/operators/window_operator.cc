#include "engine/operators/window_operator.h"

#include <algorithm>

#include "engine/base/error.h"

namespace penstock::engine {

// Several small windows, one after the other, as one task.
class WindowOperator::ChainCursor final : public Cursor {
 public:
  ChainCursor(const WindowOperator& owner, ClosedWindow first) : owner_(owner), window_(std::move(first)) {}

  // Takes the next window as well, if it has room for that.
  bool Extend(size_t records) {
    // What closing a window costs however empty it is, in records.
    constexpr size_t kWindowOverhead = 64;
    if (windows_left_ != 0 && records_ + records > kRecordsPerTask) return false;
    records_ += records + kWindowOverhead;
    ++windows_left_;
    return true;
  }

  bool Next(Frame& frame, Task& task) override {
    while (true) {
      for (; next_cursor_ < cursors_.size(); ++next_cursor_) {
        if (cursors_[next_cursor_]->Next(frame, task)) return true;
      }
      if (windows_left_ == 0) return false;
      cursors_ = owner_.CursorsFor(window_);
      next_cursor_ = 0;
      if (--windows_left_ != 0) window_.MoveToNext();
    }
  }

 private:
  const WindowOperator& owner_;
  ClosedWindow window_;
  size_t windows_left_ = 0;
  size_t records_ = 0;
  std::vector<CursorPtr> cursors_;
  size_t next_cursor_ = 0;
};

void WindowOperator::Open(size_t workers) {
  stores_.reserve(inputs_.size());
  for (size_t port = 0; port < inputs_.size(); ++port) {
    stores_.emplace_back(
        workers, [this, port](const memory::Allocator& allocator) { return MakeShard(port, allocator); });
  }
}

std::unique_ptr<Shard> WindowOperator::MakeShard(size_t port, const memory::Allocator& allocator) const {
  return std::make_unique<Shard>(shape(port), allocator);
}

void WindowOperator::Consume(size_t port, WindowRange windows, const KeyedRows& rows, Task& task) {
  stores_[port].ShardFor(windows, task.worker, task.workspace.allocator).Add(rows, task.workspace);
}

std::vector<CursorPtr> WindowOperator::Advance(EventTime watermark) {
  watermark = windows_.ClosedBy(watermark);
  if (watermark != kEndOfTime && watermark + 1 < next_end_) return {};
  next_end_ = watermark == kEndOfTime ? watermark : windows_.FirstEndAfter(watermark + 1);
  ClosedWindow::Shards shards;
  for (size_t port = 0; port < stores_.size(); ++port) shards[port] = stores_[port].TakeBefore(next_end_);
  return CursorsFrom({std::move(shards), windows_.slide_ms, next_end_});
}

std::vector<CursorPtr> WindowOperator::CursorsFrom(ClosedWindow before_first) {
  std::vector<CursorPtr> tasks;
  ChainCursor* chain = nullptr;
  for (ClosedWindow window = std::move(before_first); window.MoveToNext();) {
    const size_t records = window.record_count();
    if (records > kRecordsPerTask) {
      for (CursorPtr& cursor : CursorsFor(window)) tasks.push_back(std::move(cursor));
      chain = nullptr;
    } else if (chain == nullptr || !chain->Extend(records)) {
      auto fresh = std::make_unique<ChainCursor>(*this, window);
      chain = fresh.get();
      chain->Extend(records);
      tasks.push_back(std::move(fresh));
    }
  }
  return tasks;
}

EventTime WindowOperator::ClosingWatermark(size_t port, EventTime time) const {
  if (time == kBeforeTime || time == kEndOfTime) return time;
  const WindowRange holding = windows_.Holding(windows_.Local(time));
  return std::max(time,
                  windows_.WatermarkFor(inputs_[port].has_window ? holding.first_end : holding.last_end));
}

std::optional<EventTime> WindowOperator::AwaitedWatermark() {
  EventTime end = kEndOfTime;
  for (SliceStore& store : stores_) end = std::min(end, store.EarliestEnds().last_end);
  return end == kEndOfTime ? std::nullopt : std::optional(windows_.WatermarkFor(end));
}

std::optional<Operator::Awaited> WindowOperator::NextOutput(bool /*cursors_are_done*/) {
  EventTime end = kEndOfTime;
  for (SliceStore& store : stores_) end = std::min(end, store.EarliestEnds().first_end);
  return end == kEndOfTime ? std::nullopt : std::optional(Awaited{windows_.WatermarkFor(end), end});
}

Groups WindowOperator::Gather(const ClosedWindow& window, size_t port, Share share, Task& task) const {
  return GatherPieces(window.Pieces(port, share, task), shape(port), shape(port).sorts_runs, task.workspace);
}

void WindowOperator::Snapshot(Share share, Workspace& workspace, const StateWriter& write) {
  for (uint32_t port = 0; port < stores_.size(); ++port) {
    for (const auto& [windows, pieces] : stores_[port].Contents(share, shape(port).keyed(), workspace))
      SaveRecords({port, windows}, shape(port), pieces, write);
  }
}

void WindowOperator::Restore(std::string_view bundle, Workspace& workspace) {
  SavedRun saved(bundle);
  CheckPlace(saved.place());
  Absorb(saved, saved.place().windows, 0, workspace);
}

std::vector<ClosedShard> WindowOperator::TakeSlices(size_t port, EventTime watermark) {
  watermark = windows_.ClosedBy(watermark);
  if (watermark == kBeforeTime) return {};
  return stores_[port].TakeWhole(watermark == kEndOfTime ? watermark : windows_.FirstEndAfter(watermark + 1));
}

void WindowOperator::Absorb(SavedRun& saved, WindowRange windows, size_t worker, Workspace& workspace) {
  const size_t port = saved.place().store;
  stores_[port].ShardFor(windows, worker, workspace.allocator).AddCopies(saved.Read(shape(port)), workspace);
}

void WindowOperator::CheckPlace(const SavedPlace& place) const {
  const auto [first, last] = place.windows;
  const auto is_end = [&](EventTime end) {
    // An end lies at most a window's size, and a zone's offset, outside the times.
    const int64_t margin = windows_.size_ms + kMillisPerDay;
    return end > kEarliestTimestamp - margin && end < kLatestTimestamp + margin &&
           windows_.FirstEndAfter(end - 1) == end;
  };
  if (place.store >= stores_.size() || !is_end(first) || !is_end(last) || last < first ||
      last - first > windows_.size_ms)
    throw Error("saved state has other windows than this query");
}

void WindowOperator::ExplainConsume(size_t port, std::vector<PlanLine>& lines) const {
  shape(port).ExplainAppend(shape(port).column_names, lines);
}

}  // namespace penstock::engine
