#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "planner/logical/relation.h"

// Rewrites of the logical plan. Each gives a relation with the same columns and rows.
namespace penstock::planner {

// Moves each condition as near to the tables as it can go, so that fewer rows are computed on and
// kept. A condition on ROW_NUMBER becomes its limit. Every Join is resolved on the way, once it has
// all the conditions that apply to it.
RelationPtr PushFilters(const RelationPtr& relation);

// The ResolvedJoin that does the work of `join`, a Join whose inputs are now `left`
// and `right`, under `conditions`. Throws Error if there is none.
RelationPtr ResolveJoin(const Relation& join, RelationPtr left, RelationPtr right,
                        const Expressions& conditions);

// Marks the columns that the result does not depend on, so that they are neither computed nor kept.
// Requires that no Join is left.
RelationPtr PruneColumns(const RelationPtr& relation);

}  // namespace penstock::planner
