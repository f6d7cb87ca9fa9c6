#pragma once

#include <any>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "engine/base/callback.h"
#include "engine/base/counters.h"
#include "engine/base/error.h"
#include "engine/base/receipt.h"
#include "engine/data/decoded.h"
#include "engine/pipeline/stage.h"
#include "engine/runtime/journal.h"
#include "engine/runtime/report.h"

namespace penstock::engine {

class Engine;
class EventTimeReader;

// What a bad row, or an error while computing on a row, does to the jobs that read it.
enum class ErrorPolicy : uint8_t { kFail, kSkip };

struct FeedConfig {
  std::string table;
  std::shared_ptr<const EventTimeReader> event_time;  // Null if the table has no watermark.
  ErrorPolicy errors = ErrorPolicy::kSkip;
  std::shared_ptr<TableCounters> counters;
  // Zero is never, which is right for files.
  std::chrono::milliseconds idle_timeout{0};
  size_t expected_producers = 0;
  // The watermark does not move until the input ends, so no row is late.
  bool watermark_waits_for_end = false;
  // A row is rejected if its time is further than this ahead of all before it.
  std::optional<std::chrono::milliseconds> max_jump;
  // Once it has had no row for this long, the watermark goes on at the pace of the clock.
  std::optional<std::chrono::milliseconds> quiet_timeout;
  std::string job;  // If the feed is that job's own.
  // Whether Engine::rejected_rows hears of its own. A job that reads such a stream must add to none.
  bool reports_losses = true;
  // If set, jobs and producers hear of a turn only once it is there.
  std::shared_ptr<Journal> journal;
  StagePtr stage;  // Feed::Create gives it that.
};

// Where a feed stood before a restart.
struct FeedState {
  FeedPosition position;
  ProducerStates producers;  // A connector's feed needs none.
};

// One message, or one piece of a file.
struct Delivery {
  std::string producer;  // Empty for the table's one unnamed producer; for a file, its path.
  Transport transport = Transport::kConnector;
  // Run on a worker, in parallel with other deliveries. Empty if there are no rows. A connector's is
  // run once, and fails the jobs if it throws. A producer's is run again while memory is short.
  Callback<Decoded()> decode;
  // What that will read, if it is in memory already. The worker is chosen to be near it.
  std::string_view input;
  // For a connector whose `decode` rests on a guess. Called once after it, in the order of pushing and
  // never two at a time, so it must be brief. False drops whatever `decode` returned or threw.
  Callback<bool()> confirm;
  // For a connector's, once it is confirmed: hears of the greatest event time of its rows, if they have one.
  Callback<void(EventTime)> note_greatest_time;
  // For a connector's, once it is confirmed: FeedPosition::source after these rows.
  Callback<std::string()> locate;
  std::optional<double> fraction_read;  // For a connector's: of its input, after these rows.
  bool starts_input = false;            // For a connector's: its lines are numbered from 1 again.
  // For a producer's: what the feed's journal needs, to keep the rows as they came.
  std::any raw;
  // For a producer's: how many rows to count as rejected if `decode` never succeeds. One, if empty.
  Callback<uint64_t()> count_rows;
  size_t bytes = 0;           // For a producer's: its share of Engine::in_flight_bytes.
  uint64_t lines_before = 0;  // Is added to its line numbers.
  // The producer's own promise, which holds after the rows and can only raise its watermark.
  std::optional<EventTime> watermark;
  bool joins = false;  // The producer holds the table's watermark, even if it has none of its own yet.
  bool promises_only = false;  // Likewise, and these rows do not move it.
  bool goodbye = false;
  bool flush = false;  // Implies goodbye.
  // True while the transport is not listening to this producer, so that its silence is not idleness.
  std::shared_ptr<const std::atomic<bool>> paused;
  // If the feed has a journal: called once the rows are there, from its thread. It must not block.
  Callback<void(const Receipt&)> logged;
  // Called once, from any thread, when every job has finished with the rows and has written all
  // the results that they, or the flush, caused. It must not block, and it may outlive the pusher.
  // Deliveries to one feed can finish out of order. Back-pressure is waiting for this.
  Callback<void(const Receipt&)> done;
};

// What jobs read. Thread-safe, and no call blocks.
class Publisher {
 public:
  virtual ~Publisher() = default;

  // A subscriber sees what is sequenced after this call takes effect. Neither call queues behind
  // deliveries that wait for room, so a stuck job holds up no other's start or end.
  virtual void Subscribe(std::shared_ptr<FeedSubscriber> subscriber) = 0;
  virtual void Unsubscribe(std::shared_ptr<FeedSubscriber> subscriber) = 0;
  // After that, from a job that is about to let go of deliveries that it has not finished with.
  virtual void NoteDroppedWork() {}

  // On arrival, so without the rows that jobs skipped, which the table's own count includes.
  virtual uint64_t rejected_rows() const = 0;
  virtual const FeedConfig& config() const = 0;
};

// A table's way into the engine. It decodes deliveries in parallel, puts them back in the order in
// which they were pushed, keeps the producers' watermarks, and hands the same bundles to every job
// that subscribes. Thread-safe; no call blocks, but any may run other callers' `done` callbacks.
//
// However many producers push, it decodes only Engine::in_flight_bytes ahead of the slowest job, and
// only one delivery while the pool is congested. The others wait their turn as they came. A connector
// keeps to the first of those limits by itself.
class Feed : public Publisher {
 public:
  static std::shared_ptr<Feed> Create(Engine& engine, FeedConfig config, const FeedState& restored = {});

  // A connector's deliveries are consecutive pieces of one input, so their lines are numbered on.
  virtual void Push(Delivery delivery) = 0;
  // For a connector, after all that it pushed: the input is complete, which closes every window.
  virtual void End() = 0;
  // Likewise: the input broke, which fails the jobs that read it.
  virtual void Fail(Error error) = 0;
  // Times silent producers out, and tries again what found no memory. Call it every 100 ms or so, if
  // there is an idle or a quiet timeout, or producers fill the feed.
  virtual void CheckIdle() = 0;
  // Whether a row that came now would be accepted: a job subscribes, or the journal retains it.
  virtual bool is_read() const { return true; }
  // This alone waits, for a moment, so do not call it from a callback of the engine.
  virtual FeedReport Report() { return {}; }

  // What is pushed between these two waits, so all who subscribe in between start at the same row.
  // Pairs may overlap.
  virtual void Pause() {}
  virtual void Resume() {}

  virtual Engine& engine() const = 0;
  // The engine's. With a journal, as many again are on their way to the disk.
  size_t in_flight_bytes() const;
};

}  // namespace penstock::engine
