#include "ingress/producer/session.h"

#include <algorithm>
#include <random>
#include <utility>

namespace penstock::producer {
namespace {

using protocol::RefusalCode;
using protocol::ReplyKind;
using protocol::RequestKind;
using std::chrono::milliseconds;

constexpr milliseconds kPingInterval{500};
constexpr int kMostLossesOfMessage = 5;

uint64_t RandomSession() {
  std::random_device random;
  return std::uniform_int_distribution<uint64_t>(1, UINT64_MAX)(random);
}

milliseconds Until(Instant then, Instant now) {
  return std::max(std::chrono::ceil<milliseconds>(then - now), milliseconds(0));
}

}  // namespace

Session::Session(std::unique_ptr<Link> link, Producer::Options options, const Clock& clock)
    : link_(std::move(link)),
      options_(std::move(options)),
      clock_(clock),
      session_(RandomSession()),
      fingerprint_(options_.fingerprint),
      ping_at_(clock.Now()) {
  protocol::CheckNames(options_.table, options_.name);
  if (options_.resume && options_.name.empty()) throw Error("only a producer with a name can resume");
  while (!welcomed_) Step(kPingInterval);
}

Session::~Session() {
  try {
    link_->Send(Encode(Header(RequestKind::kClose)), nullptr);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the daemon evicts old sessions.
  }
}

void Session::Send(Producer::Message message) {
  if (options_.look_only) throw Error("a producer that is made with look_only cannot send");
  if (message.rows.size() > max_payload_bytes_) {
    throw Error("a message of " + std::to_string(message.rows.size()) +
                " bytes is over the daemon's limit of " + std::to_string(max_payload_bytes_));
  }
  if (message.watermark && !RangeOf(Type::kTimestamp).Contains(*message.watermark)) {
    throw Error("the watermark " + std::to_string(*message.watermark) + " is not a timestamp");
  }
  if (message.bookmark.size() > protocol::kMaxBookmarkBytes) {
    throw Error("a bookmark is longer than " + std::to_string(protocol::kMaxBookmarkBytes) + " bytes");
  }
  Step(milliseconds(0));
  while (unacknowledged_cost_ >= credit_bytes_) Step(kPingInterval);

  protocol::Request header = Header(RequestKind::kRows);
  header.sequence = ++last_sent_;
  header.watermark = message.watermark;
  header.goodbye = message.goodbye;
  header.flush = message.flush;
  header.promises_only = options_.promises_only;
  header.json_rows = options_.json_rows;
  header.needs_reader = options_.needs_reader && !message.rows.empty();
  header.place = {message.no_header, message.lines_before};
  header.bookmark = std::move(message.bookmark);
  header.payload_bytes = static_cast<uint32_t>(message.rows.size());
  unacknowledged_.push_back({header, std::make_shared<const std::string>(std::move(message.rows))});
  unacknowledged_cost_ += protocol::Cost(header.payload_bytes);
  Transmit(unacknowledged_.back());
}

void Session::Poll(milliseconds duration) {
  const Instant end = clock_.Now() + duration;
  do {
    Step(Until(end, clock_.Now()));
  } while (clock_.Now() < end);
}

void Session::Drain() {
  try {
    while (progress_.messages < last_sent_) Step(kPingInterval);
  } catch (const protocol::Refusal&) {
    // A daemon that shuts down ends the session right behind its last acknowledgement.
    if (progress_.messages < last_sent_) throw;
  }
}

protocol::Request Session::Header(RequestKind kind) const {
  return {.kind = kind,
          .table = options_.table,
          .producer = options_.name,
          .session = session_,
          .sequence = last_sent_,
          .acknowledged = progress_.messages,
          .fingerprint = fingerprint_,
          .resume = options_.resume && !options_.look_only && kind == RequestKind::kHello};
}

void Session::Transmit(Unacknowledged& message) {
  message.header.acknowledged = progress_.messages;
  link_->Send(Encode(message.header), message.payload);
}

void Session::Step(milliseconds timeout) {
  timeout = std::min(timeout, Until(ping_at_, clock_.Now()));
  while (const std::optional<std::string> bytes = link_->Receive(timeout)) {
    Handle(protocol::DecodeReply(*bytes));
    timeout = milliseconds(0);
  }
  PingIfSilent();
}

void Session::Handle(const protocol::Reply& reply) {
  if (reply.kind == ReplyKind::kRefusal) {
    if (reply.code != RefusalCode::kUnavailable) throw protocol::Refusal(reply.code, reply.text);
    unavailable_because_ = reply.text;
    return;
  }
  if (reply.session != session_) return;  // Which is also true of a kind that we do not know.
  if (reply.kind == ReplyKind::kWelcome && !welcomed_) TakeWelcome(reply);
  answered_ = true;
  unanswered_pings_ = 0;
  unavailable_because_.clear();
  if (reply.kind == ReplyKind::kAcknowledgement &&
      std::exchange(stalled_because_, reply.text) != reply.text && !reply.text.empty() && options_.on_stall)
    options_.on_stall(reply.text);
  if (!welcomed_) return;  // Its welcome waits for the disk, or was lost.
  ping_at_ = clock_.Now() + kPingInterval;
  credit_bytes_ = reply.credit_bytes;
  max_payload_bytes_ = reply.max_payload_bytes;
  if (reply.acknowledged > progress_.messages) Acknowledge(reply);
  if (reply.kind == ReplyKind::kResend) Resend(reply.next_sequence);
}

void Session::Resend(uint64_t first) {
  if (first <= last_sent_ - unacknowledged_.size()) throw Error("the daemon has lost rows that it had taken");
  CheckGettingThrough(first);
  for (Unacknowledged& message : unacknowledged_) {
    if (message.header.sequence >= first) Transmit(message);
  }
}

// A message that itself ends each connection would otherwise be sent for ever, since pings get through.
void Session::CheckGettingThrough(uint64_t wanted) {
  if (std::exchange(wanted_, wanted) != wanted) losses_of_wanted_ = 0;
  const Link::Losses losses = link_->losses();
  if (std::exchange(lost_connections_, losses.connections) == losses.connections) return;
  if (++losses_of_wanted_ < kMostLossesOfMessage) return;
  throw Error("the connection to " + link_->address() + " was lost " + std::to_string(kMostLossesOfMessage) +
                  " times while one message was being sent",
              losses.advice);
}

void Session::TakeWelcome(const protocol::Reply& welcome) {
  welcomed_ = true;
  description_ = welcome.text;
  fingerprint_ = welcome.fingerprint;
  last_sent_ = welcome.next_sequence - 1;
  if (options_.resume && !welcome.bookmark.empty()) resumed_at_ = welcome.bookmark;
}

void Session::Acknowledge(const protocol::Reply& reply) {
  if (reply.acknowledged > last_sent_) throw Error("the daemon acknowledged a message that was never sent");
  while (!unacknowledged_.empty() && unacknowledged_.front().header.sequence <= reply.acknowledged) {
    unacknowledged_cost_ -= protocol::Cost(unacknowledged_.front().header.payload_bytes);
    unacknowledged_.pop_front();
  }
  const uint64_t before = progress_.messages;
  progress_ = {reply.acknowledged, reply.accepted, reply.rejected, reply.unread};
  if (options_.on_progress) options_.on_progress(progress_);
  for (const protocol::RejectedRow& row : reply.rejections) {
    if (row.sequence > before && options_.on_rejection)
      options_.on_rejection({row.sequence, row.line, row.column, row.cause, row.text});
  }
}

void Session::PingIfSilent() {
  const Instant now = clock_.Now();
  if (now < ping_at_) return;
  // Silence is counted in pings and not by the clock, since the caller may have been away or frozen.
  if (unanswered_pings_++ * kPingInterval >= (answered_ ? options_.reply_timeout : options_.connect_timeout))
    GiveUp();
  protocol::Request ping = Header(welcomed_ ? RequestKind::kPing : RequestKind::kHello);
  ping.held_up = welcomed_ && link_->held_up();
  ping.needs_reader = std::ranges::any_of(
      unacknowledged_, [](const Unacknowledged& each) { return each.header.needs_reader; });
  if (ping.held_up) {
    link_->SendAhead(Encode(ping));
  } else {
    link_->Send(Encode(ping), nullptr);
  }
  ping_at_ = now + kPingInterval;
  unanswered_pings_ += static_cast<int>(
      std::min<std::chrono::nanoseconds>(clock_.Now() - now, Link::kLongestSend) / kPingInterval);
}

void Session::GiveUp() const {
  if (!unavailable_because_.empty()) throw Error(unavailable_because_);
  if (const std::optional<Error> obstacle = link_->obstacle())
    throw Error("cannot connect to " + link_->address() + ": " + obstacle->what(), obstacle->hint());
  if (answered_)
    throw Error("the daemon at " + link_->address() + " has stopped answering", link_->Diagnosis());
  throw Error("no daemon answers at " + link_->address(), link_->Diagnosis());
}

}  // namespace penstock::producer
