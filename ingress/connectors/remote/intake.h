#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "engine/base/mailbox.h"
#include "ingress/connectors/remote/message_format.h"
#include "ingress/connectors/remote/retry.h"
#include "ingress/transports/fed_table.h"

namespace penstock::ingress {

// One connection that brings a table messages. Used by one thread. Any call may throw Error or Stopped, after
// which it is destroyed, and its far end is left to send again whatever was not acknowledged.
class Receiver {
 public:
  virtual ~Receiver() = default;
  // Becomes readable when there may be more.
  virtual int descriptor() const = 0;
  // Adds what has come, until the batch is full. It returns a mark of them and of all before, or 0 if none
  // came.
  virtual uint64_t Receive(MessageBatch& batch) = 0;
  virtual void Acknowledge(uint64_t mark) = 0;
  // Whether it can receive while earlier messages are unacknowledged.
  virtual bool pipelines() const { return true; }
  // Keeps the connection alive. It is called now and then while Receive could be, but for want of room.
  virtual void Tend() {}
  // Last, if the table is no longer read and all has been acknowledged.
  virtual void Leave() {}
};

// Fills a table's feed from a broker or a socket, as a producer would, on a thread of its own. It is
// connected only while the table is read, and acknowledges a message once it is in the table's log, or with
// no log once the jobs are done with it. Whatever goes wrong is an outage. Thread-safe. Destroy it from no
// callback of the engine.
class Intake {
 public:
  using Connect = std::function<std::unique_ptr<Receiver>(Retry&)>;

  // Starts nothing.
  Intake(FedTablePtr table, std::shared_ptr<const MessageFormat> format, std::shared_ptr<Health> health,
         Connect connect);
  ~Intake() { Close(); }

  // Does nothing after the first time, or after Close.
  void Start();
  // Once the table is read: waits until it is receiving or has tried, for some seconds at most.
  void AwaitTry();
  // Once it is read no more: waits likewise until it has disconnected.
  void AwaitRest();
  // Gives what it has taken a moment to become safe, acknowledges that, and disconnects for good.
  void Close();

 private:
  struct Taken {
    uint64_t mark;
    size_t messages;
    bool has_bad_row = false;
    std::optional<bool> is_safe;  // False if the table has not kept them.
  };

  void Run(const std::stop_token& stop);
  void Serve(Receiver& receiver, Retry& retry);
  void Push(MessageBatch& batch, uint64_t mark);
  // False once something that it took has not been kept.
  bool AcknowledgeSafe(Receiver& receiver, Retry& retry);
  void Sleep(int descriptor);
  bool HasRoom() const { return outstanding_bytes_ < table_->feed->in_flight_bytes(); }
  void SetTried(bool has_tried);

  const FedTablePtr table_;
  const std::shared_ptr<const MessageFormat> format_;
  const std::shared_ptr<Health> health_;
  const Connect connect_;
  const std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();

  // The thread's.
  std::deque<std::shared_ptr<Taken>> unacknowledged_;
  size_t outstanding_bytes_ = 0;
  size_t to_take_singly_ = 0;  // Messages.
  bool is_stuck_ = false;      // At a bad message, so that connecting is no success yet.
  // A silent broker is not an idle table.
  const std::shared_ptr<std::atomic<bool>> is_cut_off_ = std::make_shared<std::atomic<bool>>(false);

  std::mutex mutex_;
  std::condition_variable changed_;
  bool has_tried_ = false;
  bool is_closed_ = false;
  std::jthread thread_;
};

}  // namespace penstock::ingress
