#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/runtime/progress.h"

// Where a table or a job stands at one moment, for telling users what it waits for. Plain values.
namespace penstock::engine {

struct FeedReport {
  using Duration = std::chrono::nanoseconds;

  // The active producer with the least watermark.
  struct Laggard {
    std::string name;
    EventTime watermark = kBeforeTime;
    Duration unmoved_for{};
    std::optional<Duration> idle_in;  // Unless it cannot become idle as things are.
    bool paused = false;
  };

  Progress progress;
  bool heard_any = false;
  size_t active_producers = 0;
  size_t awaited_producers = 0;  // Of 'producers.expected'.
  std::optional<Duration> awaited_for_another;
  std::optional<Laggard> laggard;
  bool follows_clock = false;  // The table is quiet, and so the clock moves its watermark.

  bool is_backed_up = false;  // Deliveries wait for its slowest job.
  Duration decoding_time{};
  // Of a connector: the input that it is in, and how much of that it has read, if that is known.
  std::string reading;
  std::optional<double> fraction_read;
};

struct JobReport {
  // Of the operator that will be the next to pass on results.
  struct Wait {
    EventTime watermark = kBeforeTime;  // The operator's own.
    EventTime awaited = kBeforeTime;
    std::optional<EventTime> window_end;
    bool by_clock = false;
    std::optional<size_t> input;  // That holds it back.
    Instant moved_at;
    size_t doubtful_rows = 0;  // See Operator::Awaited.
  };

  std::optional<Wait> wait;
  std::vector<size_t> loading_inputs;  // Static tables that other rows wait for.
  bool has_work = false;
  bool is_saving = false;  // It stands still for a checkpoint, and the rest is from before that.
  bool waits_for_sink = false;
  size_t unwritten_bytes = 0;
};

}  // namespace penstock::engine
