#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "engine/operators/window_operator.h"
#include "engine/pipeline/pipeline.h"

namespace penstock::engine {

struct ImportSpec {
  uint64_t query = 0;
  // By range, if given: the watermark through which its results have been written already.
  std::vector<EventTime> written_through;
};

// The one step of a pipeline from a table of partial states: adds those of one operator to its state. What
// comes for a window that has closed is late, a record at a time. One of another query fails the job.
struct AbsorbStep final : Step {
  static constexpr Slot kPartialSlot = 0;

  WindowOperator* target = nullptr;
  size_t operator_index = 0;
  ImportSpec spec;

  void Run(Batch batch) const override;
  void Explain(std::vector<PlanLine>& lines) const override;

 private:
  void Absorb(std::string_view partial, const std::string& source, Task& task) const;
};

}  // namespace penstock::engine
