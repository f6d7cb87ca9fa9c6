#include "ingress/transports/zmq_gate.h"

#include <array>
#include <cstring>
#include <iterator>
#include <utility>
#include <zmq_addon.hpp>

#include "ingress/protocol/curve_keys.h"

namespace penstock::ingress {

ZmqGate::ZmqGate(zmq::context_t& context, ZmqAccess access)
    : context_(context), access_(std::move(access)), questions_(context, zmq::socket_type::rep) {
  for (const std::string& key : access_.allowed_keys) allowed_.insert(protocol::DecodeCurveKey(key).value());
  questions_.set(zmq::sockopt::linger, 0);
  questions_.bind("inproc://zeromq.zap.01");
}

zmq::socket_t& ZmqGate::Guard(zmq::socket_t& socket) {
  // A peer that is told to try again does so only once its handshake has timed out.
  constexpr int kHandshakeMillis = 3000;
  socket.set(zmq::sockopt::handshake_ivl, kHandshakeMillis);
  socket.set(zmq::sockopt::zap_domain, "penstock");
  if (!access_.secret_key.empty()) {
    socket.set(zmq::sockopt::curve_server, true);
    socket.set(zmq::sockopt::curve_secretkey, access_.secret_key);
  }
  const std::string endpoint = "inproc://connections-" + std::to_string(monitors_.size());
  if (zmq_socket_monitor(socket.handle(), endpoint.c_str(), ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_DISCONNECTED) != 0)
    throw zmq::error_t();
  zmq::socket_t& monitor = monitors_.emplace_back(context_, zmq::socket_type::pair);
  monitor.set(zmq::sockopt::rcvhwm, 0);  // libzmq's thread would wait for a full one.
  monitor.connect(endpoint);
  return socket;
}

std::vector<void*> ZmqGate::sockets() {
  std::vector<void*> all = {questions_.handle()};
  for (zmq::socket_t& monitor : monitors_) all.push_back(monitor.handle());
  return all;
}

void ZmqGate::CountConnections() {
  for (zmq::socket_t& monitor : monitors_) {
    for (std::vector<zmq::message_t> frames;
         zmq::recv_multipart(monitor, std::back_inserter(frames), zmq::recv_flags::dontwait);
         frames.clear()) {
      uint16_t event = 0;
      std::memcpy(&event, frames[0].data(), sizeof(event));
      if (event == ZMQ_EVENT_ACCEPTED) ++connections_;
      if (event == ZMQ_EVENT_DISCONNECTED && connections_ != 0) --connections_;
    }
  }
}

void ZmqGate::Serve(RefusalLog& refusals) {
  enum Part : uint8_t { kVersion, kId, kDomain, kAddress, kRoutingId, kMechanism, kKey };
  CountConnections();
  for (std::vector<zmq::message_t> question;
       zmq::recv_multipart(questions_, std::back_inserter(question), zmq::recv_flags::dontwait);
       question.clear()) {
    CountConnections();
    // 300 has the peer try again, and 400 has it give up.
    std::string status = "200";
    std::string reason;
    if (!access_.secret_key.empty() &&
        (question.size() <= kKey || !allowed_.contains(question[kKey].to_string()))) {
      status = "400";
      reason = "its key is not among zmq.allowed_keys";
    } else if (connections_ > access_.most_connections) {
      status = "300";
      reason = "the daemon has its limit of " + std::to_string(access_.most_connections) +
               " connections, which is zmq.max_connections";
    }
    if (!reason.empty())
      refusals.Warn("turned the ZeroMQ peer at " + Quoted(question[kAddress].to_string_view()) +
                    " away: " + reason);
    const std::string id = question[kId].to_string();
    zmq::send_multipart(questions_,
                        std::array<zmq::const_buffer, 6>{zmq::str_buffer("1.0"), zmq::buffer(id),
                                                         zmq::buffer(status), zmq::buffer(reason)});
  }
}

void ZmqGate::Close() {
  questions_.close();
  monitors_.clear();
}

}  // namespace penstock::ingress
