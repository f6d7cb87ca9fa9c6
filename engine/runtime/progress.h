#pragma once

#include <memory>

#include "engine/base/clock.h"
#include "engine/base/error.h"
#include "engine/base/type.h"
#include "engine/pipeline/arrival.h"

// What a feed tells the jobs that read it.
namespace penstock::engine {

// How far a table, or an operator's output, has got.
struct Progress {
  EventTime watermark = kBeforeTime;        // kEndOfTime once it has ended.
  EventTime flushed_through = kBeforeTime;  // Windows that hold a time up to this are to be closed.
  uint64_t resting_at_flush = 0;            // The number of the flush that nothing has followed yet, if any.
  bool idle = false;                        // Then it holds back no other input.

  bool is_active() const { return !idle && watermark != kEndOfTime; }
  bool operator==(const Progress&) const = default;
};

// Follows a delivery's rows through a job, behind all the work that they cause. The delivery is done
// when the last copy of its lease goes, which a job lets happen once that work's results are written.
// So a slow operator or sink slows the producer, and nothing in between needs a limit of its own.
struct Marker {
  Progress progress;
  std::shared_ptr<const void> lease;
  Instant sequenced_at;
};

// Called by one thread at a time, in the feed's order. No call may block or throw.
class FeedSubscriber {
 public:
  virtual ~FeedSubscriber() = default;
  // First. `greatest_time` is of the rows that the subscriber has missed.
  virtual void OnSubscribed(Progress progress, EventTime greatest_time) = 0;
  // `rows` is null if only the progress is new.
  virtual void OnArrival(std::shared_ptr<const Arrival> rows, Marker marker) = 0;
  // Nothing follows either of these.
  virtual void OnFailed(Error error) = 0;
  virtual void OnUnsubscribed() = 0;
};

}  // namespace penstock::engine
