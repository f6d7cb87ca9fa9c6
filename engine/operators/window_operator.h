#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "engine/operators/slice_store.h"
#include "engine/pipeline/operator.h"

namespace penstock::engine {

struct TumblingWindow {
  int64_t size_ms;
  int64_t offset_ms = 0;
  bool operator==(const TumblingWindow&) const = default;
};

// What the operators over windows share: a store for each input, and closing each window as
// cache-sized tasks. A subclass says what it keeps and what it makes of a closed window.
class WindowOperator : public Operator {
 public:
  void Open(size_t workers) final;
  void Close() final { stores_.clear(); }
  // Keeps every column of every row.
  void Consume(size_t port, EventTime slice_end, const KeyedRows& rows, Task& task) override;
  std::vector<CursorPtr> Advance(EventTime watermark) final;
  EventTime ClosingWatermark(EventTime time) const final;
  void ExplainConsume(size_t port, std::vector<PlanLine>& lines) const override;

 protected:
  // Its memory goes when the last of its cursors does.
  struct ClosedWindow {
    EventTime end;
    std::vector<ClosedSlice> inputs;

    size_t record_count() const;
    // Resets the frame to `count` results of this window.
    void StartBatch(size_t count, Frame& frame, Task& task) const;
  };
  using ClosedWindowPtr = std::shared_ptr<const ClosedWindow>;

  WindowOperator(TumblingWindow window, std::vector<RecordShape> shapes)
      : window_(window), shapes_(std::move(shapes)) {}

  // The work of closing one window.
  virtual std::vector<CursorPtr> CursorsFor(const ClosedWindowPtr& window) const = 0;

  // A `ShareCursor(owner, window, share)` for each share that the window is worth cutting into.
  template <typename ShareCursor, typename Owner>
  static std::vector<CursorPtr> CursorPerShare(const Owner& owner, const ClosedWindowPtr& window) {
    std::vector<CursorPtr> cursors(owner.ShareCount(*window));
    for (size_t i = 0; i < cursors.size(); ++i) {
      cursors[i] = std::make_unique<ShareCursor>(owner, window, Share{i, cursors.size()});
    }
    return cursors;
  }

  const RecordShape& shape(size_t port) const { return shapes_[port]; }
  Shard& ShardFor(size_t port, EventTime slice_end, Task& task) {
    return stores_[port].ShardFor(slice_end, task);
  }
  size_t ShareCount(const ClosedWindow& window) const;

 private:
  TumblingWindow window_;
  std::vector<RecordShape> shapes_;
  std::vector<SliceStore> stores_;
  EventTime next_closing_watermark_ = kBeforeTime;
};

}  // namespace penstock::engine
