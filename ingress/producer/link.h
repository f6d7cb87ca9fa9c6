#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

namespace penstock::producer {

// Carries the acknowledged protocol between one producer and a daemon: the seam between the
// protocol and a transport. It reconnects by itself, and may lose whole messages meanwhile. Used by
// one thread at a time. Throws Error if the transport itself fails.
class Link {
 public:
  virtual ~Link() = default;

  // Does not wait. `payload` may be null.
  virtual void Send(const std::string& header, std::shared_ptr<const std::string> payload) = 0;
  // The next reply, or nothing if none came in `timeout`. It may give up sooner.
  virtual std::optional<std::string> Receive(std::chrono::milliseconds timeout) = 0;
  // Where it leads, for messages.
  virtual const std::string& address() const = 0;
};

// To a daemon's --zmq endpoint, which need not be up yet. Throws Error for a malformed endpoint.
std::unique_ptr<Link> ConnectZmq(const std::string& endpoint);

}  // namespace penstock::producer
