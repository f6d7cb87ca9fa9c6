#pragma once

#include <chrono>
#include <set>
#include <string>
#include <vector>
#include <zmq.hpp>

#include "ingress/connectors/remote/retry.h"

namespace penstock::ingress {

struct SocketEnds {
  bool binds = false;
  std::vector<std::string> endpoints;
};

// A socket with a context of its own, which knows whether it has peers. libzmq reconnects by itself. Used by
// one thread. What it has not sent when it is destroyed is lost, unless it has lingered.
class OwnSocket {
 public:
  explicit OwnSocket(zmq::socket_type type);
  ~OwnSocket() { Close(); }

  zmq::socket_t& get() { return socket_; }
  // Once its options are set. Throws Outage.
  void Open(const SocketEnds& ends);
  // Becomes readable once more may have come, after Receive has given false.
  int descriptor() const { return descriptor_; }
  // Does not wait.
  bool Receive(zmq::message_t& frame);

  // Has `retry` complain of an endpoint that is not connected; or, if it binds and `needs_peer`, of having no
  // peer.
  void ReportPeers(Retry& retry, bool needs_peer);
  // As of that.
  bool has_peer() const { return !peers_.empty(); }
  // Last: waits for what is queued to be sent. False if that takes too long.
  bool Linger(std::chrono::milliseconds patience);

 private:
  void Close();

  zmq::context_t context_;
  zmq::socket_t socket_;
  zmq::socket_t monitor_;
  int descriptor_;
  SocketEnds ends_;
  std::set<uint32_t> peers_;  // Their descriptors.
};

}  // namespace penstock::ingress
