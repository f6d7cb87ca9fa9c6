#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "engine/base/counters.h"
#include "engine/runtime/progress.h"

namespace penstock::engine {

// Where a job stands between two turns of its inputs. With its operators' state, it is all that a job with
// the same query needs to go on, whatever the engine's settings. Each list is in the plan's order.
struct JobSnapshot {
  struct Operator {
    EventTime watermark = kBeforeTime;
    EventTime withheld_through = kBeforeTime;
    uint64_t joint_flushes = 0;
  };
  struct Pipeline {
    Progress progress;
    uint64_t joined_flush = 0;
  };

  std::vector<Operator> operators;
  std::vector<Pipeline> pipelines;
  std::vector<FeedPosition> inputs;
  RowTotals rows;
};

// Gets an operator's number and one bundle of its state: see state/saved_run.h.
using StateVisitor = std::function<void(size_t operator_index, std::string_view bundle)>;

}  // namespace penstock::engine
