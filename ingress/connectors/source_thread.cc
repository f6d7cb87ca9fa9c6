#include "ingress/connectors/source_thread.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <thread>
#include <utility>

#include "engine/runtime/engine.h"

namespace penstock::ingress {
namespace {

class ThreadSource final : public engine::Source {
 public:
  explicit ThreadSource(Callback<void(Pump&)> body) : body_(std::move(body)) {}
  ~ThreadSource() override { stop_.request_stop(); }

  void Start(std::shared_ptr<engine::Feed> feed) override {
    thread_ = std::jthread([this, feed = std::move(feed)] { Run(*feed); });
  }
  void Stop() override { stop_.request_stop(); }

 private:
  void Run(engine::Feed& feed) {
    pthread_setname_np(pthread_self(), "source");
    try {
      Pump pump(feed, stop_.get_token());
      std::exchange(body_, {})(pump);  // What it holds open is closed as soon as it returns.
    } catch (const Stopped&) {
      return;
    } catch (const std::exception&) {
      feed.Fail(CurrentError());
      return;
    }
    feed.End();
  }

  Callback<void(Pump&)> body_;
  std::stop_source stop_;  // Not the thread's own, since Stop may come before Start or during it.
  std::jthread thread_;
};

struct GreatestTimeTap final : engine::FeedSubscriber {
  void OnSubscribed(const engine::FeedPosition& position) override { time = position.greatest_time; }
  void OnPublished(engine::PublicationPtr /*publication*/) override {}
  void OnFailed(Error /*error*/) override {}
  void OnUnsubscribed() override {}

  EventTime time = kBeforeTime;
};

}  // namespace

// Shared with the deliveries' `done` callbacks, during which their feed is alive.
struct Pump::Outstanding : std::enable_shared_from_this<Outstanding> {
  Outstanding(engine::Feed& to, std::stop_token stop_token) : feed(to), stop(std::move(stop_token)) {}

  // The most that may be outstanding before a delivery of `more` bytes.
  size_t RoomFor(size_t more) const {
    const size_t limit = feed.engine().in_flight_bytes();
    return limit - std::min(more, limit);
  }

  // Without the mutex, since the feed may run `done` at once.
  void Push(engine::Delivery delivery, size_t more) {
    bytes += more;
    delivery.done = [self = shared_from_this(), more](const Receipt&) { self->Release(more); };
    feed.Push(std::move(delivery));
  }

  void Release(size_t freed) {
    std::unique_lock lock(mutex);
    const bool was_above = bytes > awaited_bytes;
    const bool is_reached = (bytes -= freed) <= awaited_bytes;
    if (next) return PushNext(lock);
    lock.unlock();
    if (was_above && is_reached) changed.notify_one();
  }

  void PushNext(std::unique_lock<std::mutex>& lock) {
    if (std::exchange(pushing, true)) return;
    while (next && bytes <= RoomFor(next_bytes) && !stop.stop_requested()) {
      lock.unlock();
      std::optional<engine::Delivery> delivery = next();
      if (delivery) Push(std::move(*delivery), next_bytes);
      lock.lock();
      if (delivery) continue;
      next = {};
      changed.notify_one();
    }
    pushing = false;
  }

  engine::Feed& feed;
  const std::stop_token stop;
  std::mutex mutex;
  std::condition_variable_any changed;
  std::atomic<size_t> bytes = 0;  // Falls only under the mutex.
  size_t awaited_bytes = 0;       // No fall is worth a wake-up until this is reached.
  bool confirmed = false;
  // During PushAll.
  Callback<std::optional<engine::Delivery>()> next;
  size_t next_bytes = 0;
  bool pushing = false;
};

Pump::Pump(engine::Feed& feed, const std::stop_token& stop)
    : feed_(feed), stop_(stop), poller_(stop), outstanding_(std::make_shared<Outstanding>(feed, stop)) {}

template <typename Condition>
void Pump::WaitForJobs(std::unique_lock<std::mutex>& lock, const Condition& condition) {
  // The wait is counted in steps, so that a stall shows while it lasts.
  constexpr std::chrono::milliseconds kStep{250};
  const std::shared_ptr<TableCounters>& counters = feed_.config().counters;
  while (!condition() && !stop_.stop_requested()) {
    const Instant start = std::chrono::steady_clock::now();
    outstanding_->changed.wait_for(lock, stop_, kStep, condition);
    const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
    if (counters) counters->backpressure_nanoseconds.Add(static_cast<uint64_t>(waited.count()));
  }
  if (stop_.stop_requested()) throw Stopped();
}

void Pump::WaitUntilOutstanding(size_t most_bytes) {
  std::unique_lock lock(outstanding_->mutex);
  outstanding_->awaited_bytes = most_bytes;
  WaitForJobs(lock, [&] { return outstanding_->bytes <= most_bytes; });
}

void Pump::Push(engine::Delivery delivery, size_t bytes) {
  const size_t room = outstanding_->RoomFor(bytes);
  WaitUntilOutstanding(outstanding_->bytes <= room ? room : std::min(room, engine().in_flight_bytes() / 2));
  outstanding_->Push(std::move(delivery), bytes);
}

void Pump::PushAll(Callback<std::optional<engine::Delivery>()> next, size_t bytes) {
  std::unique_lock lock(outstanding_->mutex);
  outstanding_->next = std::move(next);
  outstanding_->next_bytes = bytes;
  outstanding_->PushNext(lock);
  WaitForJobs(lock, [&] { return !outstanding_->next; });
}

void Pump::WaitUntilConfirmed(const std::string& producer) {
  const auto confirm = [outstanding = outstanding_] {
    const std::lock_guard lock(outstanding->mutex);
    outstanding->confirmed = true;
    outstanding->changed.notify_one();
    return true;
  };
  feed_.Push({.producer = producer, .confirm = confirm});
  std::unique_lock lock(outstanding_->mutex);
  if (!outstanding_->changed.wait(lock, stop_, [&] { return outstanding_->confirmed; })) throw Stopped();
  outstanding_->confirmed = false;
}

EventTime Pump::GreatestTime() {
  const auto tap = std::make_shared<GreatestTimeTap>();
  // A subscription would overtake deliveries that wait.
  WaitUntilConfirmed({});
  feed_.Subscribe(tap);
  feed_.Unsubscribe(tap);
  WaitUntilConfirmed({});
  return tap->time;
}

memory::Block Pump::Allocate(size_t bytes) {
  const int node = config().stage != nullptr ? config().stage->NextNode() : memory::kAnyNode;
  try {
    return engine().pool().Allocate(bytes, nullptr, node);
  } catch (const memory::OutOfMemory&) {
    WaitUntilOutstanding(0);
  }
  return engine().pool().Allocate(bytes, nullptr, node);
}

void Pump::SleepUntil(Instant time) {
  std::unique_lock lock(outstanding_->mutex);
  outstanding_->changed.wait_until(lock, stop_, time, [] { return false; });
  if (stop_.stop_requested()) throw Stopped();
}

void Pump::WaitUntilReadable(int descriptor) const {
  if (!poller_.Wait(descriptor, POLLIN)) throw Stopped();
}

std::unique_ptr<engine::Source> MakeThreadSource(Callback<void(Pump&)> body) {
  return std::make_unique<ThreadSource>(std::move(body));
}

}  // namespace penstock::ingress
