#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "engine/runtime/connector.h"
#include "ingress/formats/format.h"

namespace penstock::server {

// Carries a SELECT's rows from the engine's workers to the thread of its script, which may block on
// a client. A write finishes when that thread takes it, so a slow client slows the job.
class Mailbox : public std::enable_shared_from_this<Mailbox> {
 public:
  // Call it once. The sink keeps the mailbox alive.
  std::unique_ptr<engine::Sink> MakeSink(ingress::FormatPtr format);

  // The next rows; the empty string if none came within `timeout`; nothing once the sink has closed
  // and all its rows have been taken. One thread calls it.
  std::optional<std::string> Take(std::chrono::milliseconds timeout);

 private:
  class Sink;

  // Finishes, in order, the writes whose rows are gone and the close after them.
  void FinishWrites(std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> rows_;
  // Of writes, then of the close. The last of the writes are those in `rows_`.
  std::deque<engine::Sink::Done> unfinished_;
  bool closed_ = false;
  bool cancelled_ = false;
  bool finishing_ = false;  // A thread is in FinishWrites, and will see to whatever is added.
};

}  // namespace penstock::server
