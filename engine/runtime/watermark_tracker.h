#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "engine/base/clock.h"
#include "engine/runtime/report.h"

namespace penstock::engine {

// What a tracker knows besides its table's position, less its clocks.
struct ProducerStates {
  struct Producer {
    EventTime watermark = kBeforeTime;
    bool active = false;
  };

  // Takes in later changes, and forgets the producers that no longer matter at the table's `watermark`.
  void Apply(const ProducerStates& changes, EventTime watermark);

  std::map<std::string, Producer> heard;
  EventTime greatest_watermark = kBeforeTime;
  uint64_t flushes = 0;
  uint64_t awaited = 0;
  bool flush_pending = false;
  bool just_flushed = false;
  bool heard_any = false;
};

// The rules by which a table's progress follows from what its producers do. It reads no clock and
// starts nothing. Used by one thread at a time. Each call but the checks and Report takes logarithmic time.
class WatermarkTracker {
 public:
  // An `idle_timeout` of zero is never.
  WatermarkTracker(std::chrono::milliseconds idle_timeout, size_t expected_producers, Instant now)
      : idle_timeout_(idle_timeout), awaited_producers_(expected_producers), waiting_since_(now) {}

  // First, if at all. Every producer's idle clock starts afresh, at the first CheckIdle.
  void Restore(const FeedPosition& position, const ProducerStates& states);
  // Has TakeChanges work from now on.
  void RecordChanges() { changed_.emplace(); }
  bool has_changes() const { return changed_ && !changed_->empty(); }
  ProducerStates TakeChanges();

  // Bracket a delivery, from when it is pushed until it is done. Its producer cannot time out in
  // between, nor while `paused` is true.
  void Hold(const std::string& producer, std::shared_ptr<const std::atomic<bool>> paused);
  void Release(const std::string& producer, Instant now);

  // These are for a producer that is held, in the order of its table's deliveries.
  // Makes it active, even with no watermark. Hear follows.
  void Join(const std::string& producer, Instant now);
  // Raises the producer's watermark and the table's greatest time, and makes the producer active if
  // it has a watermark or is expected.
  void Hear(const std::string& producer, EventTime watermark, EventTime greatest_time, Instant now);
  void Goodbye(const std::string& producer, bool flush, Instant now);
  void End();

  void CheckIdle(Instant now);
  // Once no row has come for `timeout`, moves the watermark on by as long as the producers' have stood still,
  // once a second, and only if it `is_read`. Time for which a producer was held up does not count.
  void CheckQuiet(std::chrono::milliseconds timeout, bool is_read, Instant now);
  // A table that has never had a producer is not idle until a timeout after this.
  void AwaitFirstProducer(Instant now);

  // The part that is about producers.
  FeedReport Report(Instant now) const;
  const Progress& progress() const { return progress_; }
  EventTime greatest_time() const { return greatest_time_; }
  size_t remembered_producers() const { return producers_.size(); }

 private:
  struct Producer {
    EventTime watermark = kBeforeTime;
    bool heard = false;
    bool active = false;
    size_t holds = 0;
    Instant silent_since;
    Instant moved_at;
    std::shared_ptr<const std::atomic<bool>> paused;

    bool is_paused() const { return paused != nullptr && *paused; }
  };

  using Entry = std::map<std::string, Producer>::value_type;

  void SetActive(Entry& entry, bool active, EventTime watermark = kBeforeTime);
  bool CanForget(const Producer& producer) const;
  bool TimedOut(Instant since, Instant now) const;
  void Update(Instant now);

  const std::chrono::milliseconds idle_timeout_;
  std::map<std::string, Producer> producers_;
  std::multiset<EventTime> active_watermarks_;
  EventTime greatest_watermark_ = kBeforeTime;
  EventTime greatest_time_ = kBeforeTime;
  bool flush_pending_ = false;
  uint64_t flushes_ = 0;
  std::optional<Instant> flushed_at_;  // If no producer has been heard since.

  bool heard_any_ = false;
  bool gave_up_on_first_ = false;
  size_t awaited_producers_;
  Instant waiting_since_;  // For the first producer, and once it has come, for the others.

  std::optional<Instant> quiet_checked_at_;
  std::chrono::nanoseconds without_rows_for_{};
  std::chrono::nanoseconds unmoved_for_{};    // Of `greatest_watermark_`.
  std::optional<Instant> clock_followed_at_;  // Unless a row has come since.

  Progress progress_;
  bool clocks_started_ = true;
  std::optional<std::map<std::string, ProducerStates::Producer>> changed_;
};

}  // namespace penstock::engine
