#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "engine/base/clock.h"
#include "ingress/producer/link.h"
#include "ingress/protocol/wire.h"

namespace penstock::producer {

// What the daemon has acknowledged so far.
struct Progress {
  uint64_t sequence = 0;  // Messages count from 1, in the order in which they were sent.
  uint64_t accepted = 0;
  uint64_t rejected = 0;
  uint64_t unread = 0;
};

struct ProducerConfig {
  std::string table;
  std::string name;          // Empty for the table's unnamed producer.
  uint64_t fingerprint = 0;  // If not 0, a table with any other is refused.
  // How long the daemon may leave the handshake, and later a ping, unanswered. A daemon that
  // applies back-pressure still answers, and is waited for without limit.
  std::chrono::milliseconds connect_timeout{5'000};
  std::chrono::milliseconds reply_timeout{10'000};
  // Optional. Gets some of the rejected rows, each once and in order, from within the calls below.
  std::function<void(const protocol::RejectedRow&)> on_rejection;
  // Optional. Called likewise, whenever more has been acknowledged.
  std::function<void(const Progress&)> on_progress;
};

struct Message {
  std::string rows;  // Whole rows in the table's format, or none.
  std::optional<EventTime> watermark;
  bool goodbye = false;
  bool flush = false;
  protocol::Place place;
};

// One session of the acknowledged protocol. It keeps each message until it is acknowledged, and
// resends what a lost connection dropped, so the table gets every message once and in order.
//
// Used by one thread at a time; it has none of its own and works only inside its calls. Each throws
// Error if the daemon refuses or falls silent. The session is then over: progress() tells what
// surely arrived, and later messages may or may not have.
class Producer {
 public:
  // Returns once the daemon has welcomed it.
  Producer(std::unique_ptr<Link> link, ProducerConfig config, const Clock& clock = Clock::System());
  // Ends the session without waiting. It says no goodbye: that is a Message.
  ~Producer();

  // The JSON object of docs/protocol.md: the table's columns and format.
  const std::string& description() const { return description_; }
  const Progress& progress() const { return progress_; }

  // Waits for credit, but not for the acknowledgement. A message that is too large, or whose
  // watermark is no timestamp, throws and leaves the session as it was.
  void Send(Message message);
  // Handles replies for `duration`, and at least those that have come. Call it now and then while
  // there is nothing to send, so that a lost last message is noticed.
  void Poll(std::chrono::milliseconds duration);
  // Waits until every message is acknowledged.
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
  void Acknowledge(const protocol::Reply& reply);
  void PingIfSilent();
  [[noreturn]] void GiveUp() const;

  const std::unique_ptr<Link> link_;
  const ProducerConfig config_;
  const Clock& clock_;
  const uint64_t session_;

  bool welcomed_ = false;
  std::string description_;
  uint64_t fingerprint_;
  uint64_t credit_bytes_ = 0;
  size_t max_payload_bytes_ = 0;

  Progress progress_;
  std::deque<Unacknowledged> unacknowledged_;
  uint64_t unacknowledged_cost_ = 0;

  Instant ping_at_;
  std::optional<Instant> unanswered_since_;
  std::string unavailable_because_;
};

}  // namespace penstock::producer
