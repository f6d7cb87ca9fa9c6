#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/base/counters.h"
#include "ingress/transports/fed_table.h"
#include "ingress/transports/rdma/config.h"
#include "ingress/transports/zmq_access.h"

namespace penstock::ingress {

class LocalCarrier;

struct EndpointsConfig {
  // As libzmq spells them. A port of * or 0 takes any free one.
  std::string zmq;
  std::string zmq_pull;
  ZmqAccess zmq_access;
  RdmaConfig rdma;
  FindFedTable find_table;
  LocalCarrier* local = nullptr;             // Is opened, if it is given.
  std::vector<FedTablePtr> restored_tables;  // Whose sessions go on from before a restart.
  // Gets a line about refused messages and dropped connections, a few a second at most, on the
  // endpoints' thread.
  std::function<void(const std::string&)> log_warning;
};

// The ZeroMQ and RDMA endpoints, served by one thread of their own, which sleeps while nothing arrives.
// They share their sessions with HTTP, so a producer may resume on any transport. Thread-safe. Stop or
// destroy it before the engine and whatever its callbacks use.
class Endpoints {
 public:
  // Returns once every endpoint accepts. Throws Error, naming the endpoint, if one cannot.
  Endpoints(const EndpointsConfig& config, engine::Engine& engine);
  // Stops with no grace, unless it has been stopped.
  ~Endpoints();

  // As bound, with the real port: "tcp://127.0.0.1:7461". Those of RDMA are empty if it is off.
  const std::string& zmq() const;
  const std::string& zmq_pull() const;
  std::string rdma() const;
  std::string DescribeRdma() const;

  // For a request of the acknowledged protocol that came over HTTP: see HttpCarrier.
  std::string Exchange(std::string header, Payload payload) const;

  // Why an endpoint no longer accepts, if one does not.
  std::optional<Error> Fault() const;

  // Messages that reached no table: malformed, oversized, for an unknown table, and the like.
  uint64_t refused_messages() const;
  RdmaStats rdma_stats() const;

  // Takes no more messages, waits for the jobs to finish with those it took, sends their acknowledgements
  // and closes the connections. It gives up after `grace` in which `progress`, if given, has not changed.
  // Call it while the jobs still run. Nothing is pushed to a feed, and no callback is called, after it
  // returns. Later calls do nothing.
  void Stop(std::chrono::milliseconds grace, const std::function<uint64_t()>& progress = {});

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace penstock::ingress
