#pragma once

#include <vector>

#include "planner/placement/branch_and_bound.h"

namespace penstock::planner::placement {

// BriskStream's relative-location-aware scheduling: scales the bottleneck and places again, until the input
// is all taken or that gains nothing. Of plans that take as much, it gives the one that fetches least, and
// keeps to the `favoured` nodes where that costs nothing. Its effort is bounded by a count and not by the
// clock, so one problem has one answer, which for a small problem is the best that there is.
//
// `effort` scales what it spends on improving the plan that scaling ends with. Every node needs a worker, and
// some stage must take time.
Placement Search(const Machine& machine, const Graph& graph, std::vector<bool> favoured = {},
                 double effort = 1);

}  // namespace penstock::planner::placement
