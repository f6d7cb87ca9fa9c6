#pragma once

#include <string>
#include <vector>

#include "engine/operators/window_operator.h"
#include "engine/primitives/reduction.h"

namespace penstock::engine {

// GROUP BY a window and a key, which may be empty. Its results are the key's columns, then the
// reductions'. A record holds a key and the reductions' states, for one row or, after early
// aggregation, for many; closing a window treats both alike.
class WindowAggregate final : public WindowOperator {
 public:
  // The reductions' arguments are among the input's columns. `text` is for EXPLAIN.
  static std::unique_ptr<Operator> Create(TumblingWindow window, const KeyedSchema& input,
                                          const std::vector<Reduction>& reductions, Grouping grouping,
                                          std::string text);

  void Consume(size_t port, EventTime slice_end, const KeyedRows& rows, Task& task) override;
  void ExplainConsume(size_t port, std::vector<PlanLine>& lines) const override;
  void ExplainAdvance(std::vector<PlanLine>& lines) const override;

 private:
  class ReduceCursor;
  enum class Intake : uint8_t { kRecordPerRow, kRecordPerKey, kOneRecord };

  WindowAggregate(TumblingWindow window, RecordShape shape, Reducers reducers, Intake intake,
                  std::string text);

  std::vector<CursorPtr> CursorsFor(const ClosedWindowPtr& window) const override;
  void AddRecordPerRow(const KeyedRows& rows, Shard& shard, Workspace& workspace) const;
  void FoldByKey(const KeyedRows& rows, Shard& shard, Workspace& workspace) const;
  void SeparateCollisions(const KeyedRows& rows, std::span<std::byte*> records, Shard& shard,
                          Workspace& workspace) const;

  Reducers reducers_;
  Intake intake_;
  std::string text_;
};

}  // namespace penstock::engine
