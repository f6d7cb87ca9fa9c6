#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/data/windows.h"
#include "engine/pipeline/task.h"
#include "engine/primitives/grouping.h"

namespace penstock::engine {

// Rows on their way into an operator's state.
struct KeyedRows {
  Columns columns;                 // The key's columns come first.
  std::span<const uint64_t> keys;  // The resident key of each row.
  const Frame* frame = nullptr;    // That they are the rows of.

  size_t size() const { return keys.size(); }
};

// Where pipelines end and state is kept. Errors are exceptions, which fail the job.
class Operator {
 public:
  // The slots in which an operator's cursors leave their results. The first is unused if it has no windows.
  static constexpr Slot kWindowEndSlot = 0;
  static constexpr Slot kKeySlot = 1;
  static constexpr Slot kFirstColumnSlot = 2;

  virtual ~Operator() = default;

  // Before and after everything else. Close frees all state.
  virtual void Open(size_t workers) = 0;
  virtual void Close() = 0;

  // Takes rows of one input, which all count in `windows` if it has any. Every worker may call at once,
  // also during Advance, but never for a window or a time that a watermark has reached.
  virtual void Consume(size_t port, WindowRange windows, const KeyedRows& rows, Task& task) = 0;

  // Gives up the state that `watermark` completes, as cursors that may all run at once, and whose
  // results are wanted in the order given. Called by one thread at a time, with rising watermarks,
  // on the job's serial path: the work belongs in the cursors.
  virtual std::vector<CursorPtr> Advance(EventTime watermark) = 0;
  // Whether cursors leave state for later ones. Advance then waits until the earlier ones are done.
  virtual bool CarriesOver() const { return false; }
  // For such an operator, after Advance: whether there may be more cursors, which have to wait for those that
  // it gave. Once they are done, Continue gives the next, until it gives none.
  virtual bool MayContinue() const { return false; }
  virtual std::vector<CursorPtr> Continue() { return {}; }
  // Whether Advance is wanted after all rows, even if the watermark is as it was.
  virtual bool IsEager() const { return false; }
  // Whether a row's result draws on earlier rows, and is given even if the job started too late for those.
  virtual bool LooksBack() const { return false; }
  // How far the event times of its later results may lie behind the watermark.
  virtual int64_t OutputLag() const { return 0; }

  // The least watermark that completes everything that a row of this input at `time` takes part in.
  virtual EventTime ClosingWatermark(size_t port, EventTime time) const = 0;

  // The least watermark from `time` on at which it could have results, for impact tags. An operator
  // that has results at any watermark goes by whole seconds. `time` is a real one.
  virtual EventTime NextOutputFrom(EventTime time) const = 0;
  // The least watermark that would free some of its state, if any would. Called as Advance is.
  virtual std::optional<EventTime> AwaitedWatermark() = 0;

  struct Awaited {
    EventTime watermark;
    std::optional<EventTime> window_end;  // Of the window that it closes, if it is known to close one.
    size_t doubtful_rows = 0;             // That are behind the watermark, and not yet known to be late.
  };
  // What it has to wait for before it can do more with the rows that it holds, for telling users. Likewise.
  virtual std::optional<Awaited> NextOutput(bool /*cursors_are_done*/) { return std::nullopt; }

  // Writes one share of the state, and keeps it. Shares may be written at once, but nothing else may
  // be under way.
  using StateWriter = std::function<void(std::string bundle)>;
  virtual void Snapshot(Share share, Workspace& workspace, const StateWriter& write) = 0;
  // Takes back one bundle, after Open and before the rest. Those of a share come in the order written.
  // The workers, the shares and engine.grouping need not be as they were.
  virtual void Restore(std::string_view bundle, Workspace& workspace) = 0;

  // What Consume does with a port's rows, and what the cursors do.
  virtual void ExplainConsume(size_t port, std::vector<PlanLine>& lines) const = 0;
  virtual void ExplainAdvance(std::vector<PlanLine>& lines) const = 0;

  // For the lines of those two that name no meter of their own.
  std::array<Meter, 2> consume_meters;  // By port.
  Meter results_meter;
};

}  // namespace penstock::engine
