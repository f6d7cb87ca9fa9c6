#include <cerrno>
#include <zmq.hpp>

#include "engine/base/error.h"
#include "ingress/producer/link.h"
#include "ingress/protocol/curve_keys.h"

namespace penstock::producer {
namespace {

zmq::message_t Share(std::shared_ptr<const std::string> bytes) {
  using Owner = std::shared_ptr<const std::string>;
  auto* owner = new Owner(std::move(bytes));
  return {const_cast<char*>((*owner)->data()), (*owner)->size(),
          [](void*, void* held) { delete static_cast<Owner*>(held); }, owner};
}

// False if there is no connection, nor one in the making. A signal that the program handles is no failure.
bool SendFrame(zmq::socket_t& socket, zmq::message_t frame, int flags) {
  while (zmq_msg_send(frame.handle(), socket.handle(), flags | ZMQ_DONTWAIT) < 0) {
    if (zmq_errno() == EAGAIN) return false;
    if (zmq_errno() != EINTR) throw Error(std::string("cannot send: ") + zmq_strerror(zmq_errno()));
  }
  return true;
}

class ZmqLink final : public Link {
 public:
  ZmqLink(const std::string& endpoint, const Producer::Credentials& credentials)
      : endpoint_(endpoint), has_keys_(!credentials.server_key.empty() || !credentials.secret_key.empty()) {
    if (has_keys_) UseKeys(credentials);
    socket_.set(zmq::sockopt::linger, static_cast<int>(kLinger.count()));
    socket_.set(zmq::sockopt::sndhwm, 0);  // Credit bounds the queue.
    socket_.set(zmq::sockopt::ipv6, endpoint.find('[') != std::string::npos);
    socket_.connect(endpoint);
  }

  void Send(const std::string& header, std::shared_ptr<const std::string> payload) override {
    const bool has_payload = payload != nullptr && !payload->empty();
    if (SendFrame(socket_, zmq::message_t(header.data(), header.size()), has_payload ? ZMQ_SNDMORE : 0) &&
        (!has_payload || SendFrame(socket_, Share(std::move(payload)), 0)))
      return;
    // libzmq does not try again after a handshake that was refused.
    zmq_disconnect(socket_.handle(), endpoint_.c_str());
    zmq_connect(socket_.handle(), endpoint_.c_str());
  }

  std::optional<std::string> Receive(std::chrono::milliseconds timeout) override {
    socket_.set(zmq::sockopt::rcvtimeo, static_cast<int>(timeout.count()));
    zmq::message_t frame;
    if (zmq_msg_recv(frame.handle(), socket_.handle(), 0) >= 0) return frame.to_string();
    if (zmq_errno() == EAGAIN || zmq_errno() == EINTR) return std::nullopt;
    throw Error(std::string("cannot receive: ") + zmq_strerror(zmq_errno()));
  }

  // Several fit the credit, so that the daemon decodes them in parallel.
  size_t best_payload_bytes() const override { return size_t{256} << 10; }
  const std::string& address() const override { return endpoint_; }
  std::string Diagnosis() const override {
    return "is penstockd running, and is that its --zmq endpoint (port 7461 by default)? " +
           std::string(has_keys_ ? "It is also silent unless that is its public key, and it allows this one"
                                 : "It is also silent if it asks for CURVE keys");
  }

 private:
  void UseKeys(const Producer::Credentials& credentials) {
    const std::optional<std::string> public_key = protocol::PublicKeyOf(credentials.secret_key);
    if (!public_key || !protocol::DecodeCurveKey(credentials.server_key))
      throw Error("CURVE needs the daemon's public key and a secret key, each as 40 characters of Z85");
    socket_.set(zmq::sockopt::curve_serverkey, credentials.server_key);
    socket_.set(zmq::sockopt::curve_publickey, *public_key);
    socket_.set(zmq::sockopt::curve_secretkey, credentials.secret_key);
  }

  const std::string endpoint_;
  const bool has_keys_;
  zmq::context_t context_;
  zmq::socket_t socket_{context_, zmq::socket_type::dealer};
};

}  // namespace

std::unique_ptr<Link> ConnectZmq(const Address& address, const Producer::Credentials& credentials) {
  const std::string endpoint = "tcp://" + address.ToString();
  try {
    return std::make_unique<ZmqLink>(endpoint, credentials);
  } catch (const zmq::error_t& error) {
    throw Error("cannot connect to " + Quoted(endpoint) + ": " + error.what());
  }
}

}  // namespace penstock::producer
