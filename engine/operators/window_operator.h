#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "engine/operators/closed_window.h"
#include "engine/pipeline/operator.h"
#include "engine/primitives/reduction.h"
#include "engine/state/saved_run.h"

namespace penstock::engine {

// What the operators over windows share: a store for each input, closing each window as cache-sized
// tasks, and saving their state. A subclass says what it keeps and what it makes of a closed window.
class WindowOperator : public Operator {
 public:
  void Open(size_t workers) final;
  void Close() override { stores_.clear(); }
  void Consume(size_t port, WindowRange windows, const KeyedRows& rows, Task& task) final;
  std::vector<CursorPtr> Advance(EventTime watermark) final;
  EventTime ClosingWatermark(size_t port, EventTime time) const final;
  EventTime NextOutputFrom(EventTime time) const final {
    return windows_.WatermarkFor(windows_.FirstEndAfter(windows_.Local(time)));
  }
  std::optional<EventTime> AwaitedWatermark() final;
  std::optional<Awaited> NextOutput(bool cursors_are_done) final;
  void Snapshot(Share share, Workspace& workspace, const StateWriter& write) final;
  void Restore(std::string_view bundle, Workspace& workspace) final;
  void ExplainConsume(size_t port, std::vector<PlanLine>& lines) const override;

  const Windows& windows() const { return windows_; }
  size_t port_count() const { return inputs_.size(); }
  const RecordShape& shape(size_t port) const { return inputs_[port].shape; }
  bool has_window(size_t port) const { return inputs_[port].has_window; }

  // For an exchange with the same operator in another process.

  // What makes one record of those that share a key. Null if each must be kept.
  virtual const std::vector<const FoldingReducer*>* mergers() const { return nullptr; }
  // In place of Advance: gives up the slices whose first window the watermark closes.
  std::vector<ClosedShard> TakeSlices(size_t port, EventTime watermark);
  // Like Consume, for records that count in `windows`, which are some or all of those that they were saved
  // for.
  void Absorb(SavedRun& saved, WindowRange windows, size_t worker, Workspace& workspace);
  // Throws Error unless these are a store and windows of its own.
  void CheckPlace(const SavedPlace& place) const;

 protected:
  struct Input {
    RecordShape shape;
    bool has_window;  // See KeyedSchema.
  };

  WindowOperator(Windows windows, std::vector<Input> inputs)
      : windows_(windows), inputs_(std::move(inputs)) {}

  // By default, one that keeps every row.
  virtual std::unique_ptr<Shard> MakeShard(size_t port, const memory::Allocator& allocator) const;
  // The work of closing all the windows that a watermark has reached. By default they close at once.
  virtual std::vector<CursorPtr> CursorsFrom(ClosedWindow before_first);
  // The work of closing one window. Called on any thread.
  virtual std::vector<CursorPtr> CursorsFor(const ClosedWindow& window) const = 0;

  // A `ShareCursor(owner, window, share)` for each share that the window is worth cutting into.
  template <typename ShareCursor, typename Owner>
  static std::vector<CursorPtr> CursorPerShare(const Owner& owner, const ClosedWindow& window) {
    std::vector<CursorPtr> cursors(owner.shape(0).keyed() ? SharesFor(window.record_count()) : 1);
    for (size_t i = 0; i < cursors.size(); ++i) {
      cursors[i] = std::make_unique<ShareCursor>(owner, window, Share{i, cursors.size()});
    }
    return cursors;
  }

  // The share's records, grouped by key. The pairs are the caller's own, and the records stay the window's.
  Groups Gather(const ClosedWindow& window, size_t port, Share share, Task& task) const;

 private:
  class ChainCursor;

  Windows windows_;
  std::vector<Input> inputs_;
  std::vector<SliceStore> stores_;
  EventTime next_end_ = kBeforeTime;  // Of the first window that is still open.
};

}  // namespace penstock::engine
