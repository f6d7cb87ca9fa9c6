#pragma once

#include "engine/base/type.h"
#include "memory/tier.h"

namespace penstock::engine {

// The paper's target watermark, for one operator: how soon rows will come out of it, which gives their
// tasks and their KPAs an impact. It is advice, and no result depends on it.
struct Horizon {
  // `awaited` is the watermark that will first put those rows to use.
  memory::Impact ImpactOf(EventTime awaited) const {
    using enum memory::Impact;
    return awaited <= due_through ? kUrgent : awaited <= near_through ? kHigh : kLow;
  }

  EventTime due_through = kBeforeTime;  // The inputs have got so far, so results wait only for our work.
  EventTime near_through = kEndOfTime;  // The two windows after that.
};

}  // namespace penstock::engine
