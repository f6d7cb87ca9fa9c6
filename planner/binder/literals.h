#pragma once

#include "dsl/ast.h"
#include "planner/logical/expression.h"

namespace penstock::planner {

// Of the kinds from kInteger to kInterval. Mistakes are thrown as Error.
ExpressionPtr BindLiteral(const dsl::Expression& literal);

}  // namespace penstock::planner
