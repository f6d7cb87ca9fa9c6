#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "engine/base/clock.h"
#include "engine/base/descriptor.h"
#include "engine/runtime/connector.h"
#include "engine/runtime/feed.h"
#include "ingress/connectors/stopped.h"
#include "memory/pool.h"

// The thread behind a source, so that a connector reads in plain blocking code.
namespace penstock::ingress {

// What a source's thread does its waiting through. Only that thread calls it, and any wait may throw Stopped.
class Pump {
 public:
  Pump(engine::Feed& feed, const std::stop_token& stop);

  engine::Engine& engine() const { return feed_.engine(); }
  const engine::FeedConfig& config() const { return feed_.config(); }
  const std::stop_token& stop() const { return stop_; }

  // Pushes `delivery`, which holds `bytes`. If too many would then be outstanding, it first waits until
  // half have gone, so that the thread wakes once for many deliveries.
  void Push(engine::Delivery delivery, size_t bytes);
  // Pushes what `next` gives, each holding `bytes`, until it gives nothing. Whichever thread makes room
  // calls it, one at a time, so this one sleeps throughout. It must be brief, must not throw, and must
  // own what it uses: a call may still be under way after a stop.
  void PushAll(Callback<std::optional<engine::Delivery>()> next, size_t bytes);
  // Waits until all that was pushed has had its `confirm` called. Jobs may still hold the rows.
  void WaitUntilConfirmed(const std::string& producer);
  // Likewise, and then gives the table's greatest event time, or kBeforeTime. Only the feed knows that, since
  // it has the position from before a restart and rejects far-future rows.
  EventTime GreatestTime();
  // On a node that will decode it. If memory is short, waits for outstanding deliveries to give theirs back
  // before it gives up.
  memory::Block Allocate(size_t bytes);
  void SleepUntil(Instant time);
  void WaitUntilReadable(int descriptor) const;
  bool IsReadable(int descriptor) const { return poller_.Wait(descriptor, POLLIN, 0); }

 private:
  struct Outstanding;
  void WaitUntilOutstanding(size_t most_bytes);
  template <typename Condition>
  void WaitForJobs(std::unique_lock<std::mutex>& lock, const Condition& condition);

  engine::Feed& feed_;
  const std::stop_token stop_;
  const Poller poller_;
  const std::shared_ptr<Outstanding> outstanding_;
};

// Runs `body` once started. Its return ends the feed, and an exception fails it.
std::unique_ptr<engine::Source> MakeThreadSource(Callback<void(Pump&)> body);

}  // namespace penstock::ingress
