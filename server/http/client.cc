#include "server/http/client.h"

#include <sys/socket.h>

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>

#include "engine/base/error.h"
#include "server/http/message_parser.h"
#include "server/http/timed_socket.h"

namespace penstock::http {
namespace {

namespace asio = boost::asio;
using ErrorCode = TimedSocket::ErrorCode;
using namespace std::chrono_literals;

constexpr auto kConnectTimeout = 10s;

// Asio's own connect cannot time out.
ErrorCode Connect(TimedSocket& stream, const asio::ip::tcp::endpoint& endpoint) {
  const int descriptor = stream.socket().native_handle();
  int failure =
      ::connect(descriptor, endpoint.data(), static_cast<socklen_t>(endpoint.size())) == 0 ? 0 : errno;
  if (failure == EINPROGRESS) {
    socklen_t size = sizeof(failure);
    if (!stream.Await(POLLOUT, kConnectTimeout)) return asio::error::timed_out;
    ::getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &failure, &size);
  }
  return {failure, boost::system::system_category()};
}

TimedSocket Open(asio::io_context& context, const Url& url) {
  const Address& address = url.address;
  ErrorCode error;
  for (const auto& entry :
       asio::ip::tcp::resolver(context).resolve(address.host, std::to_string(address.port), error)) {
    TimedSocket::Socket socket(context);
    if (socket.open(entry.endpoint().protocol(), error)) continue;
    TimedSocket stream(std::move(socket));
    error = Connect(stream, entry.endpoint());
    if (!error) return stream;
  }
  throw CannotConnect("cannot connect to " + url.ToString() + ": " + error.message(),
                      "is penstockd running there?");
}

}  // namespace

class Client::Connection {
 public:
  explicit Connection(const Url& url) : stream(Open(context, url)) {}

  asio::io_context context;
  TimedSocket stream;
  boost::beast::flat_buffer buffer;
};

Client::Client(std::string_view url, const ClientAccess& access,
               std::optional<std::chrono::milliseconds> patience)
    : url_(Url::Parse(url)), token_(access.token), patience_(patience) {
  if (url_.uses_tls) tls_ = TlsContext::ForClient(access.authorities);
  if (token_.empty() || url_.uses_tls || url_.address.IsLoopback()) return;
  throw Error("the token would travel in the clear to " + url_.ToString(),
              "write https://, or give no token");
}

Client::~Client() = default;

Response Client::Get(std::string_view target) {
  Response response;
  response.status =
      Exchange("GET", target, {}, [&](unsigned, std::string_view piece) { response.body += piece; });
  return response;
}

Response Client::Post(std::string_view target, std::string_view body) {
  Response response;
  response.status = Post(target, body, [&](unsigned, std::string_view piece) { response.body += piece; });
  return response;
}

unsigned Client::Post(std::string_view target, std::string_view body, const OnBody& on_body) {
  return Exchange("POST", target, body, on_body);
}

void Client::Interrupt() const {
  if (const int descriptor = busy_descriptor_; descriptor >= 0) ::shutdown(descriptor, SHUT_RDWR);
}

unsigned Client::Exchange(std::string_view method, std::string_view target, std::string_view body,
                          const OnBody& on_body) {
  // It goes back only after a whole exchange. An idle one that is readable has been closed.
  std::unique_ptr<Connection> connection = std::move(connection_);
  if (!connection || connection->stream.Await(POLLIN, 0ms)) {
    connection = std::make_unique<Connection>(url_);
    if (tls_) connection->stream.StartTls(*tls_, url_.address.host);
  }
  connection->stream.set_patience(patience_);
  busy_descriptor_ = connection->stream.socket().native_handle();
  const std::unique_ptr<std::atomic<int>, void (*)(std::atomic<int>*)> busy(
      &busy_descriptor_, [](auto* descriptor) { *descriptor = -1; });

  const std::string head = std::string(method) + " " + std::string(target) +
                           " HTTP/1.1\r\nHost: " + url_.address.ToString() +
                           (token_.empty() ? "" : "\r\nAuthorization: Bearer " + token_) +
                           "\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n";
  // A server that stops reading may have said why, so a failed write does not end the exchange.
  ErrorCode write_error;
  asio::write(connection->stream, std::array{asio::buffer(std::string_view(head)), asio::buffer(body)},
              write_error);

  MessageParser<false> parser;
  ErrorCode error = write_error == asio::error::timed_out ? write_error : ErrorCode();
  while (!error && !parser.is_done()) {
    error = parser.ReadSome(connection->stream, connection->buffer);
    if (parser.body.empty()) continue;
    on_body(parser.status, parser.body);
    parser.body.clear();
  }
  if (error) {
    throw Error("the connection to " + url_.ToString() +
                    " failed: " + connection->stream.Describe(write_error ? write_error : error),
                parser.got_some() ? ""
                : url_.uses_tls
                    ? "--ca-file names the certificates to trust, and a daemon without TLS needs http://"
                    : "a daemon with TLS needs https://");
  }
  if (!write_error && parser.keep_alive()) connection_ = std::move(connection);
  return parser.status;
}

}  // namespace penstock::http
