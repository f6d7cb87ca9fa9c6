#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "engine/base/clock.h"
#include "ingress/verbs/channel.h"
#include "ingress/verbs/manager.h"

namespace penstock::producer {

// One connection to a daemon's --rdma endpoint, from the first attempt until it ends. It writes queued
// payloads to the slots that the daemon grants, several at a time. No call waits.
//
// Used by one thread. Once the connection has failed or ended, a call throws an Error that says why, and
// what was queued is lost.
class RdmaWriter {
 public:
  using OnReply = std::function<void(std::string reply, const protocol::RdmaTerms& terms)>;

  // There is no way to the daemon, or it turned the connection down.
  class Obstacle : public Error {
   public:
    using Error::Error;
  };

  RdmaWriter(sockaddr_storage daemon, std::string token, OnReply on_reply);
  ~RdmaWriter();

  // `payload` may be null.
  void Queue(std::string header, std::shared_ptr<const std::string> payload);
  // A request with no payload, which does not wait for those that have one. It replaces any such before it.
  void QueueAhead(std::string header) { ahead_ = std::move(header); }
  // Does all that can be done now. Call it again after Queue, when a descriptor is readable, and at due().
  void Work();

  // One that is negative is not in use yet.
  std::array<int, 2> descriptors() const;
  std::optional<Instant> due() const { return heartbeat_at_; }
  // Whether a payload is still to be written.
  bool held_up() const { return backlog_ != 0; }
  // Whether all that was queued has arrived.
  bool drained() const { return queue_.empty() && (!channel_ || channel_->arrived() == channel_->sent()); }

 private:
  struct Queued {
    size_t unwritten_bytes() const { return payload ? payload->size() - written_bytes : 0; }

    std::string header;
    std::shared_ptr<const std::string> payload;
    size_t written_bytes = 0;
  };
  struct Slot {
    uint64_t address;
    uint32_t key;
  };

  void Handle(const verbs::Manager::Event& event);
  void Establish(const protocol::RdmaTerms& terms);
  void ReceiveFrames();
  bool SendNext();
  void Send(protocol::Frame frame, std::optional<ibv_send_wr> write = std::nullopt);
  size_t SlotsFor(const Queued& message) const;

  const std::string token_;
  const OnReply on_reply_;
  verbs::Manager manager_;
  const verbs::Owned<rdma_cm_id> id_;
  verbs::Owned<ibv_pd> domain_;
  // Payloads are copied here, since registering each where it lies costs more.
  std::optional<verbs::Buffers> staging_;
  std::optional<verbs::Channel> channel_;
  std::optional<protocol::RdmaTerms> terms_;  // Once established.

  std::deque<Queued> queue_;
  std::optional<std::string> ahead_;
  size_t backlog_ = 0;  // The slots that `queue_` needs.
  size_t reported_backlog_ = 0;
  std::deque<Slot> slots_;
  uint64_t writes_ = 0;
  std::deque<uint64_t> writes_in_flight_;  // Each as the number of the frame behind it.
  std::string reply_;                      // So far.
  std::optional<Instant> heartbeat_at_;
};

}  // namespace penstock::producer
