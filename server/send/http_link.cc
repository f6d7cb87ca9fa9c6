#include "server/send/http_link.h"

#include <algorithm>
#include <deque>
#include <thread>
#include <utility>

#include "ingress/protocol/bytes.h"
#include "ingress/protocol/wire.h"
#include "server/send/replies.h"

namespace penstock::server {
namespace {

class HttpLink final : public producer::Link {
 public:
  HttpLink(const std::string& url, const http::ClientAccess& access)
      : url_(url), client_(url, access, kLongestSend) {}

  void Send(const std::string& header, std::shared_ptr<const std::string> payload) override {
    // After a failure only a PING or a HELLO is worth its wait. The reply says what to send again.
    const protocol::RequestKind kind = protocol::DecodeRequest(header).kind;
    if (failure_ && (kind == protocol::RequestKind::kRows || kind == protocol::RequestKind::kClose)) return;
    protocol::Writer length;
    length.Put<uint16_t>(header.size());
    std::string body = length.Finish() + header;
    if (payload != nullptr) body += *payload;
    if (std::optional<http::Response> response = Post(body)) Take(std::move(*response));
  }

  std::optional<std::string> Receive(std::chrono::milliseconds timeout) override {
    if (replies_.empty()) {
      std::this_thread::sleep_for(timeout);
      return std::nullopt;
    }
    std::string reply = std::move(replies_.front());
    replies_.pop_front();
    return reply;
  }

  size_t best_payload_bytes() const override { return best_payload_bytes_; }
  const std::string& address() const override { return url_; }
  std::string Diagnosis() const override { return failure_ ? failure_->what() : ""; }
  std::optional<Error> obstacle() const override { return refusal_; }
  Losses losses() const override { return {lost_connections_, "does a proxy limit the size of requests?"}; }

 private:
  std::optional<http::Response> Post(const std::string& body) try {
    return client_.Post("/v1/session", body);
  } catch (const http::CannotConnect& error) {
    failure_ = error;
    return std::nullopt;
  } catch (const Error& error) {
    // What has never answered may speak something else, such as TLS.
    constexpr uint64_t kMostLossesUnanswered = 5;
    if (++lost_connections_ == kMostLossesUnanswered && best_payload_bytes_ == 0) throw;
    failure_ = error;
    return std::nullopt;
  }

  void Take(http::Response response) {
    // Large, since the daemon runs dry at the end of each.
    constexpr uint64_t kLeastBytes = 64 << 10, kMostBytes = 4 << 20;
    constexpr unsigned kFirstServerFault = 500;
    failure_ = refusal_ = std::nullopt;
    if (response.status >= kFirstServerFault) {
      failure_ = refusal_ = ErrorOf(response);
    } else if (response.status != 200) {
      throw ErrorOf(response);
    } else if (!response.body.empty()) {
      best_payload_bytes_ =
          std::clamp(protocol::DecodeReply(response.body).credit_bytes, kLeastBytes, kMostBytes);
      replies_.push_back(std::move(response.body));
    }
  }

  const std::string url_;
  http::Client client_;
  std::deque<std::string> replies_;
  size_t best_payload_bytes_ = 0;
  std::optional<Error> failure_;  // Of the last request.
  std::optional<Error> refusal_;  // Of the last response.
  uint64_t lost_connections_ = 0;
};

}  // namespace

std::unique_ptr<producer::Link> ConnectHttp(const std::string& url, const http::ClientAccess& access) {
  return std::make_unique<HttpLink>(url, access);
}

}  // namespace penstock::server
