#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/operators/window_operator.h"
#include "engine/primitives/reduction.h"

namespace penstock::engine {

// GROUP BY a window and a key, which may be empty. Its results are the key's columns, then the
// reductions'. A record holds a key and the reductions' states, for one row or, after early
// aggregation, for many; closing a window treats both alike.
class WindowAggregate : public WindowOperator {
 public:
  // The reductions' arguments are among the input's columns. `text` is for EXPLAIN.
  static std::unique_ptr<Operator> Create(Windows windows, const KeyedSchema& input,
                                          const std::vector<Reduction>& reductions, Grouping grouping,
                                          std::string text);

  // For Create. The reducers are bound to the input's shape.
  WindowAggregate(Windows windows, Input input, Reducers reducers, std::string text);

  void ExplainConsume(size_t port, std::vector<PlanLine>& lines) const override;
  void ExplainAdvance(std::vector<PlanLine>& lines) const override;
  const std::vector<const FoldingReducer*>* mergers() const final { return folding_ ? &*folding_ : nullptr; }

 protected:
  // Requires that all the reductions are mergeable.
  const std::vector<const FoldingReducer*>& folding() const { return *folding_; }
  const std::string& text() const { return text_; }

 private:
  class ReduceCursor;

  std::unique_ptr<Shard> MakeShard(size_t port, const memory::Allocator& allocator) const override;
  std::vector<CursorPtr> CursorsFor(const ClosedWindow& window) const override;

  Reducers reducers_;
  std::optional<std::vector<const FoldingReducer*>> folding_;
  std::string text_;
};

}  // namespace penstock::engine
