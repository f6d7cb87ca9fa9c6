#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "engine/operators/ordered_operator.h"
#include "engine/state/carry_over.h"
#include "engine/state/frame_store.h"

namespace penstock::engine {

// As OverAggregate, for reductions of which none is mergeable, so that it carries the rows themselves over.
class OverRows final : public OrderedOperator {
 public:
  OverRows(const KeyedSchema& input, const std::vector<ColumnOrder>& ties, FrameExtent extent,
           const std::vector<Reduction>& reductions, std::string text);

  bool LooksBack() const override { return true; }
  void ExplainAdvance(std::vector<PlanLine>& lines) const override;

 private:
  class FrameCursor;
  using Rows = CarryOver<std::pmr::vector<Pair>>;

  CursorPtr CursorFor(Turn turn) override;
  Carried Survey() const override { return {rows_.size(), rows_.NextDue()}; }
  void ClearCarryOver() override { rows_.Clear(); }
  void SaveCarryOver(size_t partition, EventTime watermark, Workspace& workspace,
                     const SaveRecordsOf& save) const override;
  void RestoreCarryOver(uint32_t store, SavedRun& saved, Workspace& workspace) override;

  // Drops the rows that no frame after `watermark` can reach, and ends the visit.
  void Trim(Rows::Entry& entry, EventTime watermark);

  const FrameExtent extent_;
  const std::string text_;
  const RecordKeeper keeper_;
  Rows rows_;
};

}  // namespace penstock::engine
