#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "engine/base/clock.h"
#include "ingress/producer/link.h"
#include "ingress/protocol/wire.h"
#include "penstock/producer.h"

namespace penstock::producer {

// The producer's side of the acknowledged protocol, over any link. It is all that lies behind
// penstock::Producer, whose header describes these calls; here they throw Error.
class Session {
 public:
  Session(std::unique_ptr<Link> link, Producer::Options options, const Clock& clock = Clock::System());
  ~Session();

  const std::string& description() const { return description_; }
  const std::optional<std::string>& resumed_at() const { return resumed_at_; }
  const Producer::Progress& progress() const { return progress_; }
  const Link& link() const { return *link_; }

  void Send(Producer::Message message);
  void Poll(std::chrono::milliseconds duration);
  void Drain();

 private:
  struct Unacknowledged {
    protocol::Request header;
    std::shared_ptr<const std::string> payload;
  };

  protocol::Request Header(protocol::RequestKind kind) const;
  void Transmit(Unacknowledged& message);
  // Waits at most `timeout` for a reply, handles all that have come, and pings if it is time to.
  void Step(std::chrono::milliseconds timeout);
  void Handle(const protocol::Reply& reply);
  void TakeWelcome(const protocol::Reply& welcome);
  void Acknowledge(const protocol::Reply& reply);
  void Resend(uint64_t first);
  void CheckGettingThrough(uint64_t wanted);
  void PingIfSilent();
  [[noreturn]] void GiveUp() const;

  const std::unique_ptr<Link> link_;
  const Producer::Options options_;
  const Clock& clock_;
  const uint64_t session_;

  bool answered_ = false;
  bool welcomed_ = false;
  std::string description_;
  std::optional<std::string> resumed_at_;
  uint64_t fingerprint_;
  uint64_t credit_bytes_ = 0;
  size_t max_payload_bytes_ = 0;

  Producer::Progress progress_;
  uint64_t last_sent_ = 0;
  std::deque<Unacknowledged> unacknowledged_;  // Without those of the producer that this one resumed.
  uint64_t unacknowledged_cost_ = 0;

  // Of the latest RESEND: the message that it wanted, and the connections that the link had lost by then.
  uint64_t wanted_ = 0;
  uint64_t lost_connections_ = 0;
  int losses_of_wanted_ = 0;

  Instant ping_at_;
  int unanswered_pings_ = 0;
  std::string stalled_because_;
  std::string unavailable_because_;
};

}  // namespace penstock::producer
