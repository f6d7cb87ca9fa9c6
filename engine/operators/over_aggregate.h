#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "engine/operators/ordered_operator.h"
#include "engine/state/frame_store.h"

namespace penstock::engine {

// Mergeable aggregates OVER a frame of each key's rows. The input's column after the key is the event
// time. Its results are the input's columns, then the reductions'.
class OverAggregate final : public OrderedOperator {
 public:
  // Rows of one time go in the order of the `ties` columns. `text` is for EXPLAIN.
  OverAggregate(const KeyedSchema& input, const std::vector<ColumnOrder>& ties, FrameExtent extent,
                const std::vector<Reduction>& reductions, std::string text);

  bool LooksBack() const override { return true; }
  void ExplainAdvance(std::vector<PlanLine>& lines) const override;

 private:
  class SlideCursor;

  CursorPtr CursorFor(Turn turn) override;
  Carried Survey() const override;
  void ClearCarryOver() override { frames_ = {}; }
  void SaveCarryOver(size_t partition, EventTime watermark, Workspace& workspace,
                     const SaveRecordsOf& save) const override;
  void RestoreCarryOver(uint32_t store, SavedRun& saved, Workspace& workspace) override;

  const RecordShape& shape() const { return input(0).shape; }
  FrameStore& FramesOf(size_t partition, const memory::Allocator& allocator);
  void RenewIfDue(size_t partition, EventTime watermark, Workspace& workspace);
  void DropSpent(Share share, EventTime watermark);

  FrameShape frame_shape_;
  std::string text_;
  std::array<std::unique_ptr<FrameStore>, kPartitionCount> frames_;  // Each is only the cursor's that has it.
};

}  // namespace penstock::engine
