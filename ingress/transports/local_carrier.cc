#include "ingress/transports/local_carrier.h"

#include <condition_variable>
#include <deque>
#include <utility>

namespace penstock::ingress {

// All that changes in it is under its carrier's mutex.
class LocalCarrier::Link final : public producer::Link {
 public:
  explicit Link(LocalCarrier& owner) : owner_(owner) {
    const std::lock_guard lock(owner_.mutex_);
    connection_ = std::to_string(++owner_.connections_);
    owner_.links_[connection_] = this;
  }
  ~Link() override {
    const std::lock_guard lock(owner_.mutex_);
    owner_.links_.erase(connection_);
  }

  void Send(const std::string& header, std::shared_ptr<const std::string> payload) override {
    const std::lock_guard lock(owner_.mutex_);
    if (owner_.mailbox_ == nullptr) return;
    owner_.mailbox_->Post(
        [sessions = owner_.sessions_, peer = Peer{&owner_.carrier_, connection_}, header, payload] {
          sessions->Receive(peer, header, payload != nullptr ? Payload{*payload, payload} : Payload());
        });
  }

  std::optional<std::string> Receive(std::chrono::milliseconds timeout) override {
    std::unique_lock lock(owner_.mutex_);
    if (owner_.is_closed_ && replies_.empty()) throw Error("the daemon is shutting down");
    if (!replied_.wait_for(lock, timeout, [&] { return !replies_.empty(); })) return std::nullopt;
    std::string reply = std::move(replies_.front());
    replies_.pop_front();
    return reply;
  }

  void Put(const std::string& reply) {
    replies_.push_back(reply);
    replied_.notify_one();
  }

  size_t best_payload_bytes() const override { return protocol::kMaxPayloadBytes; }
  const std::string& address() const override { return address_; }
  std::string Diagnosis() const override { return "it is starting"; }

 private:
  LocalCarrier& owner_;
  const std::string address_ = "its own endpoints";
  std::string connection_;
  std::deque<std::string> replies_;
  std::condition_variable replied_;
};

void LocalCarrier::Open(Sessions& sessions, std::shared_ptr<Mailbox> mailbox) {
  const std::lock_guard lock(mutex_);
  sessions_ = &sessions;
  mailbox_ = std::move(mailbox);
}

void LocalCarrier::Close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
}

std::unique_ptr<producer::Link> LocalCarrier::Connect() { return std::make_unique<Link>(*this); }

void LocalCarrier::Reply(const std::string& connection, const std::string& reply) {
  const std::lock_guard lock(mutex_);
  if (const auto link = links_.find(connection); link != links_.end()) link->second->Put(reply);
}

}  // namespace penstock::ingress
