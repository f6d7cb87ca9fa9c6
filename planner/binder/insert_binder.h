#pragma once

#include <optional>

#include "dsl/ast.h"
#include "planner/catalog.h"
#include "planner/logical/relation.h"

namespace penstock::planner {

struct BoundInsert {
  TablePtr target;
  Schema output;                         // The target's stored columns, less the virtual ones.
  RelationPtr rows;                      // With those columns.
  std::optional<int64_t> result_lag_ms;  // See engine::Plan. It holds unless something goes by the clock.
};

// Mistakes are thrown as Error.
BoundInsert BindInsert(const dsl::Insert& insert, const Catalog& catalog, const TimeZone& zone);

}  // namespace penstock::planner
