#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <string>

#include "ingress/transports/fed_table.h"
#include "server/http/server.h"

namespace penstock::server {

// Counts and limits the HTTP requests that are sending rows, or waiting for their receipt. Thread-safe.
class Uploads {
 public:
  // One request's place among them, while it lives.
  class Slot {
   public:
    // Throws http::Refusal if there are too many.
    explicit Slot(Uploads& uploads);
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;
    ~Slot();

    // An upload holds a few copies of a piece while it waits, so the more there are, the less each reads.
    size_t PieceBytes() const;

   private:
    Uploads& uploads_;
  };

  explicit Uploads(size_t memory_limit_bytes) : memory_limit_bytes_(memory_limit_bytes) {}

  // Gives up after `timeout`.
  void AwaitNone(std::chrono::milliseconds timeout);

 private:
  const size_t memory_limit_bytes_;
  std::mutex mutex_;
  std::condition_variable ended_;
  size_t count_ = 0;
};

// Feeds the request's body to `table`, and returns the JSON of its receipt. Throws http::Refusal, and then
// the rows before the fault stay in the table.
std::string TakeRows(http::Exchange& exchange, const Uploads::Slot& slot, const ingress::FedTablePtr& table,
                     const std::string& producer, bool goodbye, bool flush);

}  // namespace penstock::server
