#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <mutex>

#include "engine/base/clock.h"
#include "engine/runtime/connector.h"

namespace penstock::server {

// Tells a sink that is stuck from a job that is merely busy. Thread-safe.
class SinkWatch : public std::enable_shared_from_this<SinkWatch> {
 public:
  // The sink to use in its place, which keeps the watch alive.
  std::unique_ptr<engine::Sink> Watch(std::unique_ptr<engine::Sink> sink);

  // How long it has had work, and finished none.
  std::chrono::nanoseconds silent_for() const;

 private:
  class Watched;

  engine::Sink::Done Track(engine::Sink::Done done);
  void Finished();

  mutable std::mutex mutex_;
  size_t unfinished_ = 0;
  Instant waiting_since_;
};

}  // namespace penstock::server
