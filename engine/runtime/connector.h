#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "engine/base/callback.h"
#include "engine/base/error.h"
#include "engine/data/vector.h"
#include "engine/runtime/progress.h"

// The two ends of a job, which the connectors implement.
namespace penstock::engine {

class Feed;

// Pushes a table's rows to a feed, from a thread of its own, for one job. Its destructor waits
// for that thread, and is never called from it.
class Source {
 public:
  virtual ~Source() = default;
  // Called once. Push deliveries, keeping about Engine::in_flight_bytes outstanding, and finish with
  // Feed::End or Feed::Fail unless stopped first.
  virtual void Start(std::shared_ptr<Feed> feed) = 0;
  // Asks it to stop soon, without waiting. Any thread may call, the source's own too, more than once.
  virtual void Stop() = 0;
  // A checkpoint with this FeedPosition::source is on disk. Any thread may call, and it must not block.
  virtual void NoteCheckpoint(const std::string& /*position*/) {}
};

// Lets a checkpoint say how far a sink had got. Thread-safe, and it may outlive its sink.
class SinkLedger {
 public:
  virtual ~SinkLedger() = default;
  // While no write is unfinished: the place that the connector can go back to, in its own terms.
  virtual std::string Mark() = 0;
  // Returns once all before the last mark is on disk. Both throw Error.
  virtual void Sync() = 0;
  // Whether a write or a sync has failed, so that only what was synced before can be trusted.
  virtual bool broken() const = 0;

  // The rest is for a sink that holds results back until no restart could repeat them.

  // How soon it would like the next checkpoint.
  virtual std::optional<std::chrono::milliseconds> checkpoint_interval() const { return std::nullopt; }
  // A checkpoint with the last mark is on disk.
  virtual void Release() {}
  // Whether all that was released has arrived, by `timeout` at the latest.
  virtual bool AwaitDelivered(std::chrono::milliseconds /*timeout*/) const { return true; }
  // For how long it has had something to deliver, and has delivered nothing.
  virtual std::chrono::nanoseconds stuck_for() const { return {}; }
  // The jobs have ended for good: gives up whatever has not arrived.
  virtual void Discard() {}
};

// Takes a job's results. Workers encode them in parallel; the job then writes them in order. Its
// destructor may wait for a thread of its own, and is never called from that thread.
class Sink {
 public:
  // To be called exactly once, from any thread, holding no lock, perhaps before the call that was
  // given it returns. It may call back into the sink. An error fails the job.
  using Done = Callback<void(std::optional<Error>)>;

  virtual ~Sink() = default;
  // Appends `rows` rows to `out`. Called by many workers at once. Throws Error to fail the job.
  virtual void Encode(Columns columns, size_t rows, std::string& out) const = 0;

  // These four never block and never run at once. Writes finish in order, and the job bounds how
  // many bytes are unfinished, which is how a slow sink slows the producers. `bytes` holds whole
  // rows and is never empty.
  virtual void Write(std::string bytes, Done done) = 0;
  // Only if it follows_progress: the results have got so far. It is one of the writes.
  virtual void Advance(Progress /*progress*/, Done /*done*/) {}
  // Finishes after every write has. Nothing follows but perhaps Cancel.
  virtual void Close(Done done) = 0;
  // The job is being abandoned: finish what is outstanding soon, written or not. Close follows,
  // if it has not come yet.
  virtual void Cancel() = 0;

  virtual bool follows_progress() const { return false; }
  // Null if what it has written cannot be taken back.
  virtual std::shared_ptr<SinkLedger> ledger() const { return nullptr; }
};

}  // namespace penstock::engine
