#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "engine/operators/window_operator.h"

namespace penstock::engine {

// The first rows of each key in each window. Its results are the input's columns, then each row's
// number from 1. The order must leave no tie between rows that differ.
class WindowTopN final : public WindowOperator {
 public:
  struct Order {
    size_t column;
    bool descending = false;
    bool nulls_first = true;
  };

  WindowTopN(TumblingWindow window, const KeyedSchema& input, const std::vector<Order>& order, size_t limit,
             Grouping grouping, std::string order_text);

  void ExplainAdvance(std::vector<PlanLine>& lines) const override;

 private:
  class RankCursor;

  std::vector<CursorPtr> CursorsFor(const ClosedWindowPtr& window) const override;

  std::vector<OrderKey> order_;
  size_t limit_;
  std::string order_text_;
};

}  // namespace penstock::engine
