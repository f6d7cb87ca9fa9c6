#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "engine/base/address.h"
#include "engine/base/error.h"
#include "penstock/producer.h"

namespace penstock::producer {

// Carries the acknowledged protocol between one producer and a daemon: the seam between the
// protocol and a transport. It reconnects by itself, and may lose whole messages meanwhile. Used by
// one thread at a time. Throws Error if the transport itself fails.
class Link {
 public:
  // How long it tries to send what is left when it is destroyed: enough for a last small message, and
  // too little to notice if nobody listens.
  static constexpr std::chrono::milliseconds kLinger{100};
  static constexpr std::chrono::milliseconds kLongestSend{5000};

  virtual ~Link() = default;

  // Does not wait, or else gives up on a daemon that does nothing for kLongestSend. `payload` may be null.
  virtual void Send(const std::string& header, std::shared_ptr<const std::string> payload) = 0;
  // The next reply, or nothing if none came in `timeout`. It may give up sooner.
  virtual std::optional<std::string> Receive(std::chrono::milliseconds timeout) = 0;
  // Once a reply has come: the largest payload that it carries at the least cost.
  virtual size_t best_payload_bytes() const = 0;
  // For errors: where it leads, and why no reply may be coming from there.
  virtual const std::string& address() const = 0;
  virtual std::string Diagnosis() const = 0;

  // The rest is for a transport that knows more of its connection than ZeroMQ tells.

  // Whether payloads are waiting for the daemon to make room. SendAhead then overtakes them.
  virtual bool held_up() const { return false; }
  virtual void SendAhead(const std::string& header) { Send(header, nullptr); }
  // Why it cannot connect, if that is something else than that nobody answers.
  virtual std::optional<Error> obstacle() const { return std::nullopt; }

  struct Losses {
    uint64_t connections = 0;
    std::string advice;  // In case they keep being lost.
  };
  virtual Losses losses() const { return {}; }
};

// To a daemon's --zmq or --rdma endpoint, which need not be up yet.
std::unique_ptr<Link> ConnectZmq(const Address& address, const Producer::Credentials& credentials);
std::unique_ptr<Link> ConnectRdma(const Address& address, const Producer::Credentials& credentials);
// To either, by the scheme. Throws std::invalid_argument for any other.
std::unique_ptr<Link> Connect(const std::string& url, const Producer::Credentials& credentials);

}  // namespace penstock::producer
