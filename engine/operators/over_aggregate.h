#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "engine/pipeline/operator.h"
#include "engine/state/frame_store.h"

namespace penstock::engine {

// Aggregates OVER a frame of each key's rows. Rows wait until the watermark reaches them, and then go
// through their partition's carry-over in the order of key, time and input. The input's column after the
// key is the event time. Its results are the input's columns, then the reductions'.
class OverAggregate final : public Operator {
 public:
  // Rows of one time go in the order of the `ties` columns. `text` is for EXPLAIN.
  OverAggregate(const KeyedSchema& input, const std::vector<size_t>& ties, FrameExtent extent,
                const std::vector<Reduction>& reductions, std::string text);

  void Open(size_t workers) override;
  void Close() override;
  void Consume(size_t port, WindowRange windows, const KeyedRows& rows, Task& task) override;
  std::vector<CursorPtr> Advance(EventTime watermark) override;
  bool CarriesOver() const override { return true; }
  EventTime ClosingWatermark(size_t /*port*/, EventTime time) const override { return time; }
  EventTime NextOutputFrom(EventTime time) const override { return FloorDivide(time, 1000) * 1000 + 999; }
  std::optional<EventTime> AwaitedWatermark() override;
  void Snapshot(Share share, Workspace& workspace, const StateWriter& write) override;
  void Restore(std::string_view bundle, Workspace& workspace) override;
  void ExplainConsume(size_t port, std::vector<PlanLine>& lines) const override;
  void ExplainAdvance(std::vector<PlanLine>& lines) const override;

 private:
  class WaitingRows;
  class SlideCursor;
  using WaitingList = std::vector<std::shared_ptr<WaitingRows>>;

  struct alignas(64) Worker {
    std::mutex mutex;  // Held while it adds a batch, since Advance may take even the shard that is open.
    WaitingList waiting;
  };

  WaitingRows& OpenShard(Worker& worker, const memory::Allocator& allocator) const;
  FrameStore& FramesOf(size_t partition, const memory::Allocator& allocator);
  void RenewIfDue(size_t partition, EventTime watermark, Workspace& workspace);

  RecordShape shape_;
  std::vector<OrderKey> order_;
  FrameShape frame_shape_;
  std::string text_;

  std::vector<Worker> workers_;
  WaitingList due_;  // Those that the watermark has reached, and not yet passed.
  EventTime watermark_ = kBeforeTime;
  std::vector<std::unique_ptr<FrameStore>> frames_;  // By partition, and only the cursor's that has it.
};

}  // namespace penstock::engine
