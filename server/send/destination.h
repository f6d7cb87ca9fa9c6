#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "engine/base/options.h"
#include "engine/base/type.h"
#include "ingress/producer/producer.h"

namespace penstock::server {

// Enough of a table to make its Format.
struct TableDescription {
  Schema columns;
  std::vector<Option> format_options;
};

// A table in a daemon, as `send` sees it over any transport. Used by one thread. Every call throws
// Error if the daemon refuses or cannot be reached.
class Destination {
 public:
  virtual ~Destination() = default;

  virtual TableDescription Describe() = 0;
  // The size of message that suits the transport.
  virtual size_t message_bytes() const = 0;

  // Waits while the daemon is behind.
  virtual void Send(producer::Message message) = 0;
  // Looks after the connection for `duration`.
  virtual void Wait(std::chrono::milliseconds duration) = 0;
  // Waits until every message is acknowledged.
  virtual void Drain() = 0;
};

// The daemon's address is not one that `send` could ever use.
class BadAddress : public Error {
 public:
  using Error::Error;
};

// `url` is tcp://HOST:PORT or http://HOST:PORT. It connects at the first Describe.
std::unique_ptr<Destination> MakeDestination(const std::string& url, producer::ProducerConfig config);

}  // namespace penstock::server
