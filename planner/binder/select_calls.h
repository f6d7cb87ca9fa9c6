#pragma once

#include "dsl/ast.h"
#include "planner/binder/aggregates.h"
#include "planner/binder/expression_binder.h"

namespace penstock::planner {

// Null if it is a call of a scalar function. Throws Error.
ExpressionPtr BindSelectCall(const dsl::Expression& call, const ExpressionBinder& binder);

// Those of an aggregate, with its FILTER worked in. Throws Error.
Expressions BindAggregateArguments(const dsl::Expression& call, const AggregateFunction& function,
                                   const ExpressionBinder& binder);

// Whether it has a call that BindSelectCall would collect.
bool HasSelectCall(const dsl::Expression& expression);

}  // namespace penstock::planner
