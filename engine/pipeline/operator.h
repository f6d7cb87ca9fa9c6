#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/pipeline/task.h"

namespace penstock::engine {

// Rows on their way into an operator's state.
struct KeyedRows {
  Columns columns;                 // The key's columns come first.
  std::span<const uint64_t> keys;  // The resident key of each row.

  size_t size() const { return keys.size(); }
};

// Where pipelines end and state is kept. Errors are exceptions, which fail the job.
class Operator {
 public:
  // The slots in which an operator's cursors leave their results.
  static constexpr Slot kWindowEndSlot = 0;
  static constexpr Slot kKeySlot = 1;
  static constexpr Slot kFirstColumnSlot = 2;

  virtual ~Operator() = default;

  // Before and after everything else. Close frees all state.
  virtual void Open(size_t workers) = 0;
  virtual void Close() = 0;

  // Takes rows of one input, all in the slice of time that ends at `slice_end`. Every worker may
  // call at once, also during Advance, but never for a slice that a watermark has reached.
  virtual void Consume(size_t port, EventTime slice_end, const KeyedRows& rows, Task& task) = 0;

  // Gives up the state that `watermark` completes, as cursors that may all run at once, and whose
  // results are wanted in the order given. Called by one thread at a time, with rising watermarks,
  // on the job's serial path: the work belongs in the cursors.
  virtual std::vector<CursorPtr> Advance(EventTime watermark) = 0;

  // The least watermark that completes everything that a row at `time` takes part in.
  virtual EventTime ClosingWatermark(EventTime time) const = 0;

  // What Consume does with a port's rows, and what the cursors do.
  virtual void ExplainConsume(size_t port, std::vector<PlanLine>& lines) const = 0;
  virtual void ExplainAdvance(std::vector<PlanLine>& lines) const = 0;
};

}  // namespace penstock::engine
