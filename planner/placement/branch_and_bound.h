#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "planner/placement/model.h"

namespace penstock::planner::placement {

// BriskStream's three heuristics. None rules a placement out but `compression`: the others say what to
// try first, or skip what has been tried under other names. So a search that has visits left was exact.
struct Heuristics {
  // Collocation. By stage and input: whether the producer leaves room on its nodes for this consumer.
  std::vector<std::vector<bool>> collocated;
  // Best fit. By node: those to take first where shares would do as well on several.
  std::vector<bool> favoured;
  size_t compression = 1;  // Shares of a stage that are placed as one.
};

struct Placement {
  Shares shares;
  Score score;
};

// Places so many shares of each stage, to beat `bar`. Each step takes one of `visits`, and it gives up when
// they run out. It returns the best that it found or, with `first_will_do`, the first.
std::optional<Placement> BranchAndBound(const Machine& machine, const Graph& graph,
                                        std::vector<size_t> replicas, const Heuristics& heuristics, Score bar,
                                        size_t& visits, bool first_will_do);

}  // namespace penstock::planner::placement
