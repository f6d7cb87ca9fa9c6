#include "ingress/connectors/remote/retry.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <random>

#include "ingress/connectors/stopped.h"

namespace penstock::ingress {

void Retry::Failed(const std::string& cause) {
  constexpr std::chrono::milliseconds kShortestPause{100}, kLongestPause{5000};
  Complain(cause);
  health_->retries.Add(1);
  pause_ = std::clamp(2 * pause_, kShortestPause, kLongestPause);
  // So that those who lost a broker together do not all come back together.
  std::random_device random;
  due_ = Clock::System().Now() + pause_ * std::uniform_int_distribution<int>(75, 100)(random) / 100;
}

void Retry::Complain(const std::string& cause) {
  if (!is_failing() || cause != cause_) complaint_ = health_->Complain(cause_ = cause);
}

void Retry::Succeeded() {
  complaint_.reset();
  pause_ = {};
  due_ = {};
}

void Retry::AwaitDue() const {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_until(lock, stop_, due_, [] { return false; });
  CheckStop();
}

void Retry::CheckStop() const {
  if (stop_.stop_requested()) throw Stopped();
}

}  // namespace penstock::ingress
