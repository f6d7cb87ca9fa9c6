#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/base/counters.h"
#include "engine/expression/program.h"
#include "engine/pipeline/arrival.h"
#include "engine/pipeline/horizon.h"
#include "engine/pipeline/late_rows.h"
#include "engine/pipeline/latest_rows.h"
#include "engine/primitives/kpa.h"

namespace penstock::engine {

class Sink;

// One worker's turn at carrying rows through a pipeline: what the steps may use, and what they leave.
struct Task {
  size_t worker;
  Workspace workspace;
  JobCounters& counters;
  const Sink& sink;
  bool skips_rows;  // Or else a row that cannot be computed fails the job.

  const Arrival* arrival;  // Null if the rows are an operator's results.
  bool follows_table;      // Whether they meet their table's watermark, which takes an arrival.
  // Rows are late for windows whose last millisecond is at or before the first, whatever the
  // table's watermark; and withheld from those at or before the second.
  EventTime closed_through;
  EventTime withheld_through;
  EventTime stamp;  // The rows' time at another pace than that of event time.
  Horizon horizon;  // Of the operator that the pipeline fills.

  size_t batch_rows = kBatchRows;         // The most that the cursor may give at once.
  std::vector<EventTime> row_watermarks;  // Of the arrival, once they have been needed.
  size_t last_refused_record = SIZE_MAX;  // Of the arrival, so that a row's copies are counted once.
  EventTime window_end = kBeforeTime;     // Of an operator's results, for errors.
  std::string output;                     // Encoded for the sink.
  uint64_t output_rows = 0;
  std::unique_ptr<LatestRows> latest_output;  // Null unless the job keeps those.
  LateRows late_rows;
  uint64_t skipped_count = 0;
  std::vector<Rejection> skipped;  // Some or all of those.

  // A release time is a millisecond after the row's own, and the watermark that the row meets once it has
  // been released is a millisecond before that, so that it is not late.
  static constexpr int64_t kReleaseLeadMs = 2;

  void FindRowWatermarks() {
    if (follows_table && row_watermarks.empty())
      row_watermarks = arrival->RowWatermarks(*workspace.allocator.pool);
  }
  // After that: the watermark that a row met. `released` holds what ReleaseTimeStep gave the rows for an
  // earlier operator, if that has passed it on.
  EventTime WatermarkBefore(const Frame& frame, size_t row, std::optional<Slot> released) const {
    if (follows_table) return std::max(closed_through, row_watermarks[frame.RecordOf(row)]);
    return released ? std::max(closed_through, frame[*released].values<EventTime>()[row] - kReleaseLeadMs)
                    : closed_through;
  }
};

// The rows that a task carries, a batch at a time. Between two batches it may move to another worker.
class Cursor {
 public:
  virtual ~Cursor() = default;
  // Resets the frame to the next batch and fills the pipeline's input slots. False at the end.
  virtual bool Next(Frame& frame, Task& task) = 0;
};
using CursorPtr = std::unique_ptr<Cursor>;

// One line of EXPLAIN.
struct PlanLine {
  std::string primitive;
  std::string detail;
  const Meter* meter = nullptr;  // Unless it is that of the step or the operator whose line it is.
};

}  // namespace penstock::engine
