#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "ingress/transports/fed_table.h"

namespace penstock::ingress {

struct ZmqConfig {
  // As libzmq spells them. A port of * or 0 takes any free one.
  std::string acknowledged_endpoint;     // --zmq, a ROUTER.
  std::string pull_endpoint;             // --zmq-pull.
  size_t memory_limit_bytes = SIZE_MAX;  // With less, libzmq may queue fewer messages.
  FindFedTable find_table;
  // Gets a line about refused messages, a few a second at most, on the endpoints' thread.
  std::function<void(const std::string&)> log_warning;
};

// Both ZeroMQ endpoints of docs/protocol.md, served by one thread of their own, which sleeps while
// nothing arrives. Thread-safe. Stop or destroy it before the engine and whatever its callbacks use.
class ZmqEndpoints {
 public:
  // Returns once both endpoints accept. Throws Error, naming the endpoint, if one cannot be bound.
  explicit ZmqEndpoints(const ZmqConfig& config);
  // Stops with no grace, unless it has been stopped.
  ~ZmqEndpoints();

  // As bound, with the real port: "tcp://127.0.0.1:7461".
  const std::string& acknowledged_endpoint() const;
  const std::string& pull_endpoint() const;

  // Messages that reached no table: malformed, oversized, for an unknown table, and the like.
  uint64_t refused_messages() const;

  // Takes no more messages, waits up to `grace` for the jobs to finish with those it took, sends
  // their acknowledgements and closes the sockets. Call it while the jobs still run. Nothing is
  // pushed to a feed, and no callback is called, after it returns. Later calls do nothing.
  void Stop(std::chrono::milliseconds grace);

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace penstock::ingress
