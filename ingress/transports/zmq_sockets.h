#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <zmq.hpp>

#include "ingress/transports/pull_intake.h"
#include "ingress/transports/sessions.h"
#include "ingress/transports/zmq_gate.h"

namespace penstock::ingress {

// The ROUTER of --zmq and the PULL socket of --zmq-pull. Used by one thread at a time; only Close waits.
class ZmqSockets {
 public:
  // Throws Error, naming the endpoint, if one cannot be bound. Under a small memory limit libzmq queues
  // fewer messages.
  ZmqSockets(const std::string& router_endpoint, const std::string& pull_endpoint, const ZmqAccess& access,
             size_t memory_limit_bytes);

  // As bound.
  const std::string& router_endpoint() const { return router_carrier_.endpoint; }
  const std::string& pull_endpoint() const { return pull_endpoint_; }
  // For zmq_poll.
  void* router() { return router_.handle(); }
  void* pull() { return pull_.handle(); }
  ZmqGate& gate() { return gate_; }

  // Each takes some of the messages that have come.
  void ServeRouter(Sessions& sessions);
  void ServePull(PullIntake& intake, RefusalLog& refusals);

  // Waits up to `linger` for the replies to leave.
  void Close(std::chrono::milliseconds linger);

 private:
  zmq::context_t context_;
  ZmqGate gate_;
  zmq::socket_t router_{context_, zmq::socket_type::router};
  zmq::socket_t pull_{context_, zmq::socket_type::pull};
  const Carrier router_carrier_;
  const std::string pull_endpoint_;
};

}  // namespace penstock::ingress
