#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

namespace penstock {

// What those who wait for something, and are going to try it again, have to say. Thread-safe.
class Complaints {
 public:
  // Stands for as long as it lives, and must not outlive its Complaints.
  using Complaint = std::shared_ptr<const void>;

  Complaint Complain(std::string message) {
    std::unique_lock lock(mutex_);
    const auto place = complaints_.insert(complaints_.end(), std::move(message));
    lock.unlock();
    return {this, [this, place](const void*) {
              const std::lock_guard withdrawing(mutex_);
              complaints_.erase(place);
            }};
  }

  // The oldest complaint that stands.
  std::optional<std::string> trouble() const {
    const std::lock_guard lock(mutex_);
    return complaints_.empty() ? std::nullopt : std::optional(complaints_.front());
  }

 private:
  mutable std::mutex mutex_;
  std::list<std::string> complaints_;
};

}  // namespace penstock
