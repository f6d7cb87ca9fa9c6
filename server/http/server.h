#pragma once

#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "engine/base/error.h"
#include "server/http/tls.h"
#include "server/http/url.h"

namespace penstock::http {

// A request that is answered with an error status.
class Refusal : public Error {
 public:
  Refusal(unsigned status, const Error& error, std::string allowed_methods = {})
      : Error(error), status_(status), allowed_methods_(std::move(allowed_methods)) {}

  unsigned status() const { return status_; }
  // For status 405.
  const std::string& allowed_methods() const { return allowed_methods_; }
  // If not empty, it takes the place of what ServerConfig::describe would say.
  const std::string& body() const { return body_; }
  void set_body(std::string body) { body_ = std::move(body); }

 private:
  unsigned status_;
  std::string allowed_methods_;
  std::string body_;
};

// The client has left, or has taken nothing for too long. Let it pass: there is nobody to answer.
struct ConnectionLost : std::exception {
  explicit ConnectionLost(bool was_stalled) : stalled(was_stalled) {}
  bool stalled;
};

// One request and its reply, on the connection's own thread. Calls block, and throw ConnectionLost.
class Exchange {
 public:
  virtual ~Exchange() = default;

  virtual const std::string& method() const = 0;
  virtual const std::string& target() const = 0;
  virtual const Credentials& credentials() const = 0;
  // The address of this machine that the client has reached.
  virtual std::string LocalHost() const = 0;
  // As much more of the body as has come, up to about `most_bytes` or a MiB, which lasts until the next
  // call. Empty at its end. Throws Refusal if it is malformed or overdue, or if the server is stopping.
  virtual std::string_view ReadBodyUpTo(size_t most_bytes) = 0;
  std::string_view ReadBody() { return ReadBodyUpTo(SIZE_MAX); }

  // Call one of these, once, for a reply with status 200. What is left of the body is read and dropped.
  virtual void Reply(std::string_view content_type, std::string_view body) = 0;
  virtual void BeginStream(std::string_view content_type) = 0;
  // Sends the next bytes of a stream at once. The stream ends when the handler returns.
  virtual void Send(std::string_view bytes) = 0;

  // How long the client may go without sending or taking a byte. None is for ever.
  virtual void set_patience(std::optional<std::chrono::milliseconds> patience) = 0;
  // Whether the client has closed its side. Only sending tells whether it still listens.
  virtual bool HasHungUp() = 0;
};

struct ServerConfig {
  // Called on many threads at once. Until it has begun its reply, it may throw Refusal instead.
  std::function<void(Exchange&)> handle;
  // The JSON body of a refusal.
  std::function<std::string(const Error&)> describe;
  std::optional<TlsContext> tls;
};

// An HTTP/1.1 server with a thread for each connection, since a request may block for as long as
// its query runs. One thread calls its methods.
class Server {
 public:
  // Beyond this many, an idle connection makes room for a new one, or else that gets 503.
  static constexpr size_t kMostConnections = 512;

  // Binds and listens, or throws Error. Port 0 takes any free one.
  explicit Server(const Address& address);
  // Stops with no grace.
  ~Server();

  // As bound.
  const Address& address() const;

  void Start(ServerConfig config);
  // Takes no more connections, requests or bodies. Replies go on.
  void StopReading();
  // Gives replies `grace` to finish, cuts the rest off, and waits for every handler to return.
  void Stop(std::chrono::milliseconds grace);

 private:
  class Acceptor;
  const std::unique_ptr<Acceptor> acceptor_;
};

}  // namespace penstock::http
