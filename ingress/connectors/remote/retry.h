#pragma once

#include <chrono>
#include <memory>
#include <stop_token>
#include <string>
#include <utility>

#include "engine/base/clock.h"
#include "engine/base/complaints.h"
#include "engine/base/counters.h"
#include "engine/base/error.h"

namespace penstock::ingress {

// A broker or a peer is out of reach, or will not have us, and a later try may succeed.
class Outage : public Error {
 public:
  using Error::Error;
};

// What keeps a table's sources and sinks from their far ends. Thread-safe.
class Health : public Complaints {
 public:
  Counter retries;
};

// One thread's tries at reaching a far end. From a failure to the next success, its Health has the cause.
class Retry {
 public:
  Retry(std::shared_ptr<Health> health, std::stop_token stop)
      : health_(std::move(health)), stop_(std::move(stop)) {}

  // Makes the next try due after 0.1 s, and after twice as long each time, up to 5 s.
  void Failed(const std::string& cause);
  // For a library that tries again by itself.
  void Complain(const std::string& cause);
  void Succeeded();

  bool is_failing() const { return complaint_ != nullptr; }
  bool is_due() const { return Clock::System().Now() >= due_; }
  // These throw Stopped.
  void AwaitDue() const;
  void CheckStop() const;
  const std::stop_token& stop() const { return stop_; }

 private:
  const std::shared_ptr<Health> health_;
  const std::stop_token stop_;
  std::string cause_;
  Health::Complaint complaint_;
  std::chrono::milliseconds pause_{};
  Instant due_;
};

}  // namespace penstock::ingress
