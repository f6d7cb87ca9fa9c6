#pragma once

#include <mutex>
#include <utility>
#include <vector>

#include "engine/base/callback.h"
#include "engine/base/clock.h"
#include "engine/base/counters.h"

namespace penstock::engine {

// Runs actions one at a time, in the order posted, with no thread of its own: whoever posts to an
// idle strand runs it until it is empty, and everyone else just leaves their action. No lock is held
// while an action runs, so actions may post to any strand, their own too, and none can deadlock.
class Strand {
 public:
  explicit Strand(Counter& busy_nanoseconds) : busy_nanoseconds_(busy_nanoseconds) {}

  // `action` must not throw. The caller keeps the strand alive until this returns.
  void Post(Callback<void()> action) noexcept {
    std::unique_lock lock(mutex_);
    posted_.push_back(std::move(action));
    if (std::exchange(running_, true)) return;
    // A strand that runs within another is timed by that one.
    static thread_local size_t depth = 0;
    const Instant start = depth++ == 0 ? std::chrono::steady_clock::now() : Instant();
    while (!posted_.empty()) {
      std::swap(posted_, taken_);
      lock.unlock();
      for (Callback<void()>& taken : taken_) std::exchange(taken, {})();
      taken_.clear();
      lock.lock();
    }
    if (--depth == 0) {
      busy_nanoseconds_.Add(std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count());
    }
    running_ = false;
  }

 private:
  Counter& busy_nanoseconds_;
  std::mutex mutex_;
  bool running_ = false;
  std::vector<Callback<void()>> posted_;
  std::vector<Callback<void()>> taken_;  // The running thread's.
};

}  // namespace penstock::engine
