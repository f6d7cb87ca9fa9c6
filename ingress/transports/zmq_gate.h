#pragma once

#include <cstddef>
#include <deque>
#include <set>
#include <string>
#include <vector>
#include <zmq.hpp>

#include "ingress/transports/refusal_log.h"
#include "ingress/transports/zmq_access.h"

namespace penstock::ingress {

// Answers libzmq's question at each handshake, whether to let the peer in (ZAP, ZeroMQ's RFC 27), by its key
// and by the number of connections. Used by one thread at a time.
class ZmqGate {
 public:
  ZmqGate(zmq::context_t& context, ZmqAccess access);

  // Before it is bound.
  zmq::socket_t& Guard(zmq::socket_t& socket);
  // For zmq_poll. Call Serve when any is readable.
  std::vector<void*> sockets();
  void Serve(RefusalLog& refusals);
  // After the guarded sockets have been closed.
  void Close();

 private:
  void CountConnections();

  zmq::context_t& context_;
  const ZmqAccess access_;
  std::set<std::string> allowed_;  // As bytes.
  zmq::socket_t questions_;
  std::deque<zmq::socket_t> monitors_;
  size_t connections_ = 0;
};

}  // namespace penstock::ingress
