#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "engine/base/clock.h"
#include "engine/runtime/connector.h"
#include "ingress/formats/format.h"

namespace penstock::server {

// Carries a SELECT's rows from the engine's workers to the thread of its script, which may block on
// a client. A write finishes once it is within `slack_bytes` of being taken, so a slow client slows the job.
class ResultQueue : public std::enable_shared_from_this<ResultQueue> {
 public:
  explicit ResultQueue(size_t slack_bytes = 0) : slack_bytes_(slack_bytes) {}

  // Call it once. The sink keeps the queue alive.
  std::unique_ptr<engine::Sink> MakeSink(ingress::FormatPtr format);

  // The next rows; the empty string if none came within `timeout`; nothing once the sink has closed
  // and all its rows have been taken. One thread calls it.
  std::optional<std::string> Take(std::chrono::milliseconds timeout);

  // Whether rows have been left lying for so long that the client must have stopped reading. That is soon,
  // once the job has to wait.
  bool IsNeglected() const;

 private:
  class Sink;

  // Finishes, in order, the writes whose rows are gone and the close after them.
  void FinishWrites(std::unique_lock<std::mutex>& lock);

  const size_t slack_bytes_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> rows_;
  size_t slack_rows_ = 0;  // The first of `rows_`, whose writes have finished.
  size_t slack_used_bytes_ = 0;
  Instant moved_at_;  // When rows were last taken, or came to an empty queue.
  // Of writes, then of the close. The last of the writes are the other ones in `rows_`.
  std::deque<engine::Sink::Done> unfinished_;
  bool closed_ = false;
  bool cancelled_ = false;
  bool finishing_ = false;  // A thread is in FinishWrites, and will see to whatever is added.
};

}  // namespace penstock::server
