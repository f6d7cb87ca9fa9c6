#pragma once

#include <cstddef>
#include <deque>
#include <optional>

#include "dsl/ast.h"
#include "planner/binder/aggregation.h"
#include "planner/binder/expression_binder.h"
#include "planner/binder/ordering.h"

namespace penstock::planner {

// The calls with OVER in one SELECT. Borrows the syntax. Mistakes are thrown as Error.
class OverWindows {
 public:
  explicit OverWindows(const dsl::Select& select) : select_(select) {}

  // `binder` is for the call's own expressions.
  ExpressionPtr Bind(const dsl::Expression& call, const ExpressionBinder& binder);
  // Those expressions, of all the calls.
  Dependents Inputs();
  // `input` with a column for each result, which `dependents` then read.
  RelationPtr Apply(RelationPtr input, const Dependents& dependents);

 private:
  struct Window {
    Ordering ordering;
    std::optional<engine::FrameExtent> frame;  // Empty for ROW_NUMBER, which is its one reduction.
    ReductionList reductions;
  };

  // One that comes after the first `earliest`, so that it may read their results.
  ReductionList& ReductionsOver(const Ordering& ordering, std::optional<engine::FrameExtent> frame,
                                size_t earliest = 0);
  ExpressionPtr BindLag(const dsl::Expression& call, const Arguments& arguments, const Ordering& ordering);
  ExpressionPtr BindAggregate(const dsl::Expression& call, Expressions arguments, const Ordering& ordering,
                              engine::FrameExtent frame);

  const dsl::Select& select_;
  std::deque<Window> windows_;
};

}  // namespace penstock::planner
