#pragma once

#include <atomic>
#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "engine/base/error.h"
#include "server/http/tls.h"
#include "server/http/url.h"

namespace penstock::http {

struct Response {
  unsigned status = 0;
  std::string body;
};

// No connection could be made, so the request has had no effect.
class CannotConnect : public Error {
 public:
  using Error::Error;
};

struct ClientAccess {
  std::string token;                                 // Empty for none.
  std::optional<std::filesystem::path> authorities;  // To be trusted instead of the system's.
};

// A blocking HTTP/1.1 client of one server, used by one thread at a time. It connects when it first
// needs to and keeps the connection. A request that fails throws Error and is never repeated, since
// it may have taken effect; the next request connects afresh. Any status is a response, not a failure.
class Client {
 public:
  // `url` is "http[s]://HOST[:PORT]"; any other throws Error. `patience` bounds each wait for the server
  // to read or to write. With none, a server may take for ever, as one that applies back-pressure does.
  Client(std::string_view url, const ClientAccess& access,
         std::optional<std::chrono::milliseconds> patience = std::nullopt);
  ~Client();

  // `target` is a path and its query, already encoded: see PercentEncode.
  Response Get(std::string_view target);
  Response Post(std::string_view target, std::string_view body);

  // Hands over the response's body piece by piece, as it arrives, and returns the status. If
  // `on_body` throws, the connection is closed and the exception passes through.
  using OnBody = std::function<void(unsigned status, std::string_view piece)>;
  unsigned Post(std::string_view target, std::string_view body, const OnBody& on_body);

  // Makes the request that is under way fail at once. A signal handler of its thread may call it.
  void Interrupt() const;

 private:
  class Connection;
  unsigned Exchange(std::string_view method, std::string_view target, std::string_view body,
                    const OnBody& on_body);

  const Url url_;
  const std::string token_;
  std::optional<TlsContext> tls_;
  const std::optional<std::chrono::milliseconds> patience_;
  std::unique_ptr<Connection> connection_;
  std::atomic<int> busy_descriptor_ = -1;
};

}  // namespace penstock::http
