#pragma once

#include <algorithm>
#include <deque>
#include <exception>
#include <memory>
#include <optional>
#include <vector>

#include "engine/runtime/dataflow.h"
#include "engine/runtime/outbox.h"

// What a Dataflow is made of. For its own source files only.
namespace penstock::engine {

// A task's work, or else a marker.
struct Dataflow::Entry {
  enum class State : uint8_t { kWaiting, kRunning, kPaused, kFinished };

  State state = State::kWaiting;
  std::optional<Marker> marker;
  std::vector<Outbox::Chunk> output;
  std::optional<Error> error;
  // What else it has found since it was last looked at.
  struct Samples {
    std::unique_ptr<LatestRows> results;
    uint64_t late_count = 0;
    std::vector<Rejection> late;
    uint64_t skipped_count = 0;
    std::vector<Rejection> skipped;
  };
  std::vector<Samples> samples;

  // The task's own while it runs.
  CursorPtr cursor;
  std::shared_ptr<const Arrival> rows;
  memory::Impact impact = memory::Impact::kHigh;
  Horizon horizon;
  EventTime closed_through = kBeforeTime;
  EventTime withheld_through = kBeforeTime;
  EventTime stamp = kBeforeTime;  // A marker's is the count of arrivals before it.
};

struct Dataflow::Queue {
  const Pipeline* pipeline = nullptr;
  std::vector<size_t> inputs;         // Of the plan: those that its rows derive from.
  const FeedConfig* table = nullptr;  // Of the first of those, which its losses are put down to.
  bool skips_rows = false;            // See Task.
  std::vector<Frames> frames;         // By worker.

  std::deque<std::unique_ptr<Entry>> entries;
  size_t next_to_start = 0;
  size_t under_way = 0;
  std::vector<Entry*> paused;
  bool broken = false;  // It drops all work, so its watermark moves no more.

  Progress admitted;  // Of the last marker to come in.
  Progress retired;   // And of the last to leave.
  // For Pace::kArrival: the tasks that have come in, and those before the last marker to leave.
  EventTime arrivals = 0;
  EventTime retired_arrivals = 0;
  uint64_t joined_flush = 0;  // The last of its flushes that all its operator's inputs shared.
};

struct Dataflow::Node {
  // The watermark by which it closes windows, when `input` has got that far.
  EventTime WatermarkAt(const Queue& input, const Progress& progress) const {
    return std::max(progress.watermark,
                    op->ClosingWatermark(input.pipeline->to->port, progress.flushed_through));
  }

  Operator* op = nullptr;
  std::vector<Queue*> inputs;
  Queue* output = nullptr;
  EventTime watermark = kBeforeTime;
  EventTime withheld_through = kBeforeTime;
  uint64_t joint_flushes = 0;
  Instant moved_at;             // When its watermark last rose.
  std::vector<Marker> waiting;  // For the cursors of an operator that carries state over.
  std::vector<Marker> passed;   // On their way out, behind cursors that the operator has yet to give.
  // By worker, and each that worker's own: the memory::OutOfMemory that may have left its part of the
  // operator's state half changed. Tasks that were already queued fail with it, and do not touch that state.
  std::vector<std::exception_ptr> shortages;
};

}  // namespace penstock::engine
