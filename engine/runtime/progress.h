#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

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
  // Of a job's output: it is idle, but has rows whose results will come at this watermark or later.
  bool holds_results = false;

  bool is_active() const { return !idle && watermark != kEndOfTime; }
  bool holds_watermark() const { return is_active() || holds_results; }
  bool operator==(const Progress&) const = default;
};

// Of the union of some streams. It rests at a flush if all that hold its watermark do.
Progress Together(std::span<const Progress> parts);

// Follows a delivery's rows through a job, behind all the work that they cause. The delivery is done
// when the last copy of its lease goes, which a job lets happen once that work's results are written.
// So a slow operator or sink slows the producer, and nothing in between needs a limit of its own.
struct Marker {
  Progress progress;
  std::shared_ptr<const void> lease;
  Instant sequenced_at;
};

// A table's place in its stream, between two turns. A turn is a delivery, or a change in its producers.
struct FeedPosition {
  uint64_t turns = 0;
  uint64_t rows = 0;
  uint64_t lines = 0;  // Of a connector's input.
  EventTime greatest_time = kBeforeTime;
  EventTime risen_at = 0;  // By the clock: when that last rose.
  Progress progress;
  std::string source;  // Where a connector would go on from, in its own terms. Empty is the beginning.
};

// One turn, as jobs see it. Immutable, and shared by them.
struct Publication {
  struct Part {
    std::shared_ptr<const Arrival> rows;
    Progress progress;  // After them.
  };

  std::vector<Part> parts;
  std::optional<Error> failure;  // If the parts are followed by one. Nothing else follows it.
  FeedPosition after;
  std::shared_ptr<const void> lease;  // See Marker.
  Instant sequenced_at;
};
using PublicationPtr = std::shared_ptr<const Publication>;

// Called by one thread at a time, in the feed's order. No call may block or throw.
class FeedSubscriber {
 public:
  virtual ~FeedSubscriber() = default;
  // First. The subscriber has missed what came before `position`.
  virtual void OnSubscribed(const FeedPosition& position) = 0;
  virtual void OnPublished(PublicationPtr publication) = 0;
  // Nothing follows either of these.
  virtual void OnFailed(Error error) = 0;
  virtual void OnUnsubscribed() = 0;
};

}  // namespace penstock::engine
