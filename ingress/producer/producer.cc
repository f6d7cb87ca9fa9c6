#include "ingress/producer/producer.h"

#include <algorithm>
#include <random>

namespace penstock::producer {
namespace {

using protocol::RefusalCode;
using protocol::ReplyKind;
using protocol::RequestKind;
using std::chrono::milliseconds;

constexpr milliseconds kPingInterval{500};

uint64_t RandomSession() {
  std::random_device random;
  return std::uniform_int_distribution<uint64_t>(1, UINT64_MAX)(random);
}

milliseconds Until(Instant then, Instant now) {
  return std::max(std::chrono::ceil<milliseconds>(then - now), milliseconds(0));
}

}  // namespace

Producer::Producer(std::unique_ptr<Link> link, ProducerConfig config, const Clock& clock)
    : link_(std::move(link)),
      config_(std::move(config)),
      clock_(clock),
      session_(RandomSession()),
      fingerprint_(config_.fingerprint),
      ping_at_(clock.Now()) {
  protocol::CheckNames(config_.table, config_.name);
  while (!welcomed_) Step(kPingInterval);
}

Producer::~Producer() {
  try {
    link_->Send(Encode(Header(RequestKind::kClose)), nullptr);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the daemon evicts old sessions.
  }
}

void Producer::Send(Message message) {
  if (message.rows.size() > max_payload_bytes_) {
    throw Error("a message of " + std::to_string(message.rows.size()) +
                " bytes is over the daemon's limit of " + std::to_string(max_payload_bytes_));
  }
  if (message.watermark && !RangeOf(Type::kTimestamp).Contains(*message.watermark)) {
    throw Error("the watermark " + std::to_string(*message.watermark) + " is not a timestamp");
  }
  Step(milliseconds(0));
  while (unacknowledged_cost_ >= credit_bytes_) Step(kPingInterval);

  protocol::Request header = Header(RequestKind::kRows);
  ++header.sequence;
  header.watermark = message.watermark;
  header.goodbye = message.goodbye;
  header.flush = message.flush;
  header.place = message.place;
  header.payload_bytes = static_cast<uint32_t>(message.rows.size());
  unacknowledged_.push_back({header, std::make_shared<const std::string>(std::move(message.rows))});
  unacknowledged_cost_ += protocol::Cost(header.payload_bytes);
  Transmit(unacknowledged_.back());
}

void Producer::Poll(milliseconds duration) {
  const Instant end = clock_.Now() + duration;
  do {
    Step(Until(end, clock_.Now()));
  } while (clock_.Now() < end);
}

void Producer::Drain() {
  try {
    while (!unacknowledged_.empty()) Step(kPingInterval);
  } catch (const protocol::Refusal&) {
    // A daemon that shuts down ends the session right behind its last acknowledgement.
    if (!unacknowledged_.empty()) throw;
  }
}

protocol::Request Producer::Header(RequestKind kind) const {
  return {.kind = kind,
          .table = config_.table,
          .producer = config_.name,
          .session = session_,
          .sequence = progress_.sequence + unacknowledged_.size(),
          .acknowledged = progress_.sequence,
          .fingerprint = fingerprint_};
}

void Producer::Transmit(Unacknowledged& message) {
  message.header.acknowledged = progress_.sequence;
  link_->Send(Encode(message.header), message.payload);
}

void Producer::Step(milliseconds timeout) {
  timeout = std::min(timeout, Until(ping_at_, clock_.Now()));
  while (const std::optional<std::string> bytes = link_->Receive(timeout)) {
    Handle(protocol::DecodeReply(*bytes));
    timeout = milliseconds(0);
  }
  PingIfSilent();
}

void Producer::Handle(const protocol::Reply& reply) {
  if (reply.kind == ReplyKind::kRefusal) {
    if (reply.code != RefusalCode::kUnavailable) throw protocol::Refusal(reply.code, reply.text);
    unavailable_because_ = reply.text;
    return;
  }
  if (reply.session != session_) return;  // Which is also true of a kind that we do not know.
  if (reply.kind == ReplyKind::kWelcome) {
    welcomed_ = true;
    description_ = reply.text;
    fingerprint_ = reply.fingerprint;
  }
  ping_at_ = clock_.Now() + kPingInterval;
  unanswered_since_.reset();
  unavailable_because_.clear();
  credit_bytes_ = reply.credit_bytes;
  max_payload_bytes_ = reply.max_payload_bytes;
  if (reply.acknowledged > progress_.sequence) Acknowledge(reply);
  if (reply.kind != ReplyKind::kResend) return;
  if (reply.next_sequence <= progress_.sequence) throw Error("the daemon has lost rows that it acknowledged");
  for (Unacknowledged& message : unacknowledged_) {
    if (message.header.sequence >= reply.next_sequence) Transmit(message);
  }
}

void Producer::Acknowledge(const protocol::Reply& reply) {
  const uint64_t before = progress_.sequence;
  if (reply.acknowledged - before > unacknowledged_.size()) {
    throw Error("the daemon acknowledged a message that was never sent");
  }
  for (uint64_t sequence = before; sequence < reply.acknowledged; ++sequence) {
    unacknowledged_cost_ -= protocol::Cost(unacknowledged_.front().header.payload_bytes);
    unacknowledged_.pop_front();
  }
  progress_ = {reply.acknowledged, reply.accepted, reply.rejected, reply.unread};
  if (config_.on_progress) config_.on_progress(progress_);
  for (const protocol::RejectedRow& row : reply.rejections) {
    if (row.sequence > before && config_.on_rejection) config_.on_rejection(row);
  }
}

void Producer::PingIfSilent() {
  const Instant now = clock_.Now();
  if (now < ping_at_) return;
  // Silence counts from the first ping, since the caller may have been away for long.
  if (!unanswered_since_) unanswered_since_ = now;
  if (now - *unanswered_since_ >= (welcomed_ ? config_.reply_timeout : config_.connect_timeout)) GiveUp();
  link_->Send(Encode(Header(welcomed_ ? RequestKind::kPing : RequestKind::kHello)), nullptr);
  ping_at_ = now + kPingInterval;
}

void Producer::GiveUp() const {
  if (!unavailable_because_.empty()) throw Error(unavailable_because_);
  if (welcomed_) throw Error("the daemon at " + link_->address() + " has stopped answering");
  throw Error("no daemon answers at " + link_->address(),
              "is penstockd running, and is that its --zmq endpoint (port 7461 by default)?");
}

}  // namespace penstock::producer
