#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/base/options.h"
#include "engine/base/type.h"
#include "penstock/producer.h"
#include "server/http/client.h"

namespace penstock::server {

// Enough of a table to make its Format.
struct TableDescription {
  Schema columns;
  std::vector<Option> format_options;
};

// A table in a daemon, as `send` sees it over any transport. Used by one thread. Every call throws
// Error or Producer::Failure if the daemon refuses or cannot be reached.
class Destination {
 public:
  virtual ~Destination() = default;

  virtual TableDescription Describe() = 0;
  // As Producer::resumed_at.
  virtual std::optional<std::string> resumed_at() const { return std::nullopt; }
  // The size of message that suits the transport.
  virtual size_t message_bytes() const = 0;

  // Waits while the daemon is behind.
  virtual void Send(Producer::Message message) = 0;
  // Looks after the connection for `duration`.
  virtual void Wait(std::chrono::milliseconds duration) = 0;
  // Waits until every message is acknowledged.
  virtual void Drain() = 0;
};

// `url` is tcp://, rdma:// or http://, then HOST:PORT. Throws std::invalid_argument for one that could
// never work with these options.
std::unique_ptr<Destination> MakeDestination(const std::string& url, Producer::Options options,
                                             const http::ClientAccess& access);

}  // namespace penstock::server
