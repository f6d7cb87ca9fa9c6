#include "ingress/transports/http_carrier.h"

#include <chrono>
#include <utility>

namespace penstock::ingress {
namespace {

bool IsWorthReturning(const protocol::Reply& reply) {
  return reply.kind != protocol::ReplyKind::kAcknowledgement || reply.acknowledged + 1 == reply.next_sequence;
}

bool GetsNoReply(std::string_view header) try {
  return protocol::DecodeRequest(header).kind == protocol::RequestKind::kClose;
} catch (const protocol::Refusal&) {
  return false;
}

}  // namespace

HttpCarrier::HttpCarrier(Sessions& sessions, std::shared_ptr<Mailbox> mailbox)
    : sessions_(sessions),
      mailbox_(std::move(mailbox)),
      carrier_{Transport::kHttp, "--http", [this](const std::string& connection, const std::string& reply) {
                 Tell(connection, reply, IsWorthReturning(protocol::DecodeReply(reply)));
               }} {}

std::string HttpCarrier::Exchange(std::string header, Payload payload) {
  constexpr std::chrono::seconds kPatience{1};
  std::unique_lock lock(mutex_);
  const std::string connection = std::to_string(++exchanges_);
  Waiter& waiter = waiters_[connection];
  mailbox_->Post([this, connection, header = std::move(header), payload = std::move(payload)]() mutable {
    sessions_.Receive({&carrier_, connection}, header, std::move(payload));
    if (GetsNoReply(header)) Tell(connection, {}, true);
  });
  waiter.changed.wait_for(lock, kPatience, [&] { return waiter.is_done; });
  return std::move(waiters_.extract(connection).mapped().reply);
}

void HttpCarrier::Tell(const std::string& connection, const std::string& reply, bool is_last) {
  const std::lock_guard lock(mutex_);
  const auto found = waiters_.find(connection);
  if (found == waiters_.end() || found->second.is_done) return;
  found->second.reply = reply;
  found->second.is_done = is_last;
  found->second.changed.notify_one();
}

}  // namespace penstock::ingress
