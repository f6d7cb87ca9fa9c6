#pragma once

#include <sys/types.h>

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "engine/base/clock.h"
#include "engine/base/descriptor.h"
#include "engine/base/disk.h"
#include "engine/runtime/connector.h"
#include "engine/runtime/feed.h"
#include "memory/pool.h"

// The thread behind a source or a sink, so that a connector is written as plain blocking code.
namespace penstock::ingress {

// Thrown by a wait on one of these threads once it has been asked to stop. Let it pass.
struct Stopped {};

// What a source's thread does its waiting through.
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

// Where a sink's bytes go. Only the sink's thread calls it, and any call may block or throw Error.
class Outlet {
 public:
  virtual ~Outlet() = default;
  virtual void Open(const std::stop_token& stop) = 0;
  virtual void Write(std::string_view bytes) = 0;
  virtual void Close() = 0;
  // Any thread may ask what is const here, before the sink's starts.
  virtual std::shared_ptr<engine::SinkLedger> ledger() const { return nullptr; }

  virtual bool follows_progress() const { return false; }
  virtual void Advance(const engine::Progress& /*progress*/) {}
  // Whether it has a far end. Writes then count only after Confirm, which comes once no more are waiting, and
  // Tend comes twice a second while there is nothing to do.
  virtual bool is_remote() const { return false; }
  virtual void Confirm() {}
  virtual void Tend() {}
};

using Encoder = Callback<void(engine::Columns, size_t rows, std::string& out)>;

std::unique_ptr<engine::Sink> MakeThreadSink(Encoder encoder, std::unique_ptr<Outlet> outlet);

// Writes to a descriptor that it does not own, and never blocks beyond a stop. Writers of one pipe,
// terminal or file take turns, so the bytes of one Write stay together.
class DescriptorWriter {
 public:
  // With a `disk` it writes through that, and complains and waits while it is full.
  DescriptorWriter(int descriptor, std::string name, const std::stop_token& stop, Disk* disk = nullptr);
  void Write(std::string_view bytes) const;

 private:
  std::string_view NextChunk(std::string_view bytes) const;

  const int descriptor_;
  const std::string name_;
  const std::stop_token stop_;
  const Poller poller_;
  Disk* const disk_;
  std::pair<dev_t, ino_t> identity_;
  bool may_block_ = false;
};

// Writes `preamble` first. It leaves the descriptor open.
std::unique_ptr<Outlet> MakeDescriptorOutlet(int descriptor, std::string name, std::string preamble);

}  // namespace penstock::ingress
