#include "server/http/server.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/status.hpp>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "server/http/message_parser.h"
#include "server/http/timed_socket.h"

namespace penstock::http {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
using asio::ip::tcp;
using ErrorCode = TimedSocket::ErrorCode;
using SteadyClock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr auto kIdleTimeout = 60s;    // Between requests.
constexpr auto kHeaderTimeout = 10s;  // For a whole header, from its first byte.
constexpr auto kPatience = 30s;       // For each read and write, unless the handler says otherwise.
constexpr auto kDrainTimeout = 30s;   // For the rest of a body that nobody wants.
constexpr auto kLinger = 1s;
constexpr size_t kBodyPieceBytes = size_t{1} << 20;

std::chrono::milliseconds Until(SteadyClock::time_point deadline) {
  return std::max(std::chrono::ceil<std::chrono::milliseconds>(deadline - SteadyClock::now()), 0ms);
}

// One client's requests, one after the other.
class Conversation final : public Exchange {
 public:
  Conversation(TimedSocket& stream, const ServerConfig& config, const std::atomic<bool>& stopping)
      : stream_(stream), config_(config), stopping_(stopping) {}

  // Returns when the connection should close. `idle` is true while it waits for a request's header.
  void Hold(std::atomic<bool>& idle) {
    try {
      if (config_.tls) stream_.StartTls(*config_.tls, std::nullopt);
      while (!stopping_ && (buffer_.size() != 0 || stream_.Await(POLLIN, kIdleTimeout))) {
        Answer(idle);
        if (!keep_alive_) return Linger();
        idle = true;
      }
    } catch (...) {
      // The reply is lost or broken off, which closing tells the client.
      return;
    }
  }

  // For a connection that gets no thread. A new socket takes this much without waiting.
  void TurnAway(const Refusal& refusal) {
    if (config_.tls) return;
    parser_.emplace();
    stream_.set_patience(0ms);
    Refuse(refusal);
  }

  const std::string& method() const override { return parser_->method; }
  const std::string& target() const override { return parser_->target; }
  const Credentials& credentials() const override { return parser_->credentials; }
  std::string LocalHost() const override { return stream_.socket().local_endpoint().address().to_string(); }

  std::string_view ReadBodyUpTo(size_t most_bytes) override {
    if (parser_->expects_continue && parser_->version >= 11 && !parser_->is_done())
      Write("HTTP/1.1 100 Continue\r\n\r\n");
    parser_->expects_continue = false;
    std::string& body = parser_->body;
    body.clear();
    while (!body_error_ && !parser_->is_done() &&
           body.size() < std::clamp<size_t>(most_bytes, 1, kBodyPieceBytes)) {
      const ErrorCode error = parser_->ReadSome(stream_, buffer_, /*wait=*/body.empty());
      if (error == asio::error::would_block) break;
      body_error_ = error;
    }
    // What came before a fault is handed over first, however the bytes were spread over packets.
    if (body.empty()) RefuseIf(body_error_);
    return body;
  }

  void Reply(std::string_view content_type, std::string_view body) override {
    Reply(200, content_type, body, {});
  }

  void BeginStream(std::string_view content_type) override {
    chunked_ = parser_->version >= 11;
    keep_alive_ &= chunked_;
    Write(Head(200, content_type, chunked_ ? "Transfer-Encoding: chunked\r\n" : ""));
  }

  void Send(std::string_view bytes) override {
    if (bytes.empty()) return;
    chunked_ ? Write(fmt::format("{:x}\r\n", bytes.size()), bytes, "\r\n") : Write(bytes);
  }

  void set_patience(std::optional<std::chrono::milliseconds> patience) override {
    stream_.set_patience(patience);
  }
  bool HasHungUp() override { return stream_.Await(POLLRDHUP, 0ms); }

 private:
  void Answer(std::atomic<bool>& idle) {
    parser_.emplace();
    keep_alive_ = replied_ = chunked_ = false;
    body_error_ = {};
    try {
      ReadHeader();
      idle = false;
      keep_alive_ = parser_->keep_alive();
      stream_.set_patience(kPatience);
      config_.handle(*this);
      if (chunked_) Write("0\r\n\r\n");
    } catch (const ConnectionLost&) {
      throw;
    } catch (const Refusal& refusal) {
      if (replied_) throw;
      Refuse(refusal);
    } catch (...) {
      if (replied_) throw;
      Refuse(Refusal(500, CurrentError()));
    }
  }

  void ReadHeader() {
    const SteadyClock::time_point deadline = SteadyClock::now() + kHeaderTimeout;
    while (!parser_->is_header_done()) {
      stream_.set_patience(Until(deadline));
      RefuseIf(parser_->ReadSome(stream_, buffer_));
    }
  }

  void RefuseIf(ErrorCode error) {
    if (!error && !stopping_) return;
    keep_alive_ = false;
    broken_ = true;
    if (!parser_->got_some()) throw ConnectionLost(false);
    if (stopping_) throw Refusal(503, Error("the daemon is shutting down"));
    if (error == asio::error::timed_out)
      throw Refusal(408, Error("the rest of the request did not come in time"));
    if (error == beast::http::error::header_limit)
      throw Refusal(431, Error("the request's header is too long"));
    throw Refusal(400, Error("the request is not valid HTTP: " + error.message()));
  }

  // Most clients read no reply until they have sent all of their body.
  void Drain() {
    const SteadyClock::time_point deadline = SteadyClock::now() + kDrainTimeout;
    const bool comes = parser_->is_header_done() && !parser_->expects_continue;
    while (comes && !broken_ && !parser_->is_done() && !stopping_ && SteadyClock::now() < deadline) {
      stream_.set_patience(Until(deadline));
      broken_ = parser_->ReadSome(stream_, buffer_).failed();
      parser_->body.clear();
      stream_.set_patience(kPatience);
    }
    keep_alive_ &= parser_->is_done() && !stopping_;
  }

  // Closing with bytes unread would reset the connection, and the reply might be lost with it.
  void Linger() {
    ErrorCode error;
    stream_.EndOutput();
    for (const auto deadline = SteadyClock::now() + kLinger; !error && SteadyClock::now() < deadline;) {
      stream_.set_patience(Until(deadline));
      stream_.read_some(buffer_.prepare(kBodyPieceBytes / 16), error);
    }
  }

  std::string Head(unsigned status, std::string_view content_type, std::string_view more_fields) {
    Drain();
    replied_ = true;
    const std::string_view reason = beast::http::obsolete_reason(beast::http::int_to_status(status));
    // Another site could otherwise frame a page, and steer its user's clicks.
    return fmt::format(
        "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nConnection: {}\r\nX-Frame-Options: DENY\r\n{}\r\n", status,
        reason, content_type, keep_alive_ ? "keep-alive" : "close", more_fields);
  }

  void Reply(unsigned status, std::string_view content_type, std::string_view body,
             std::string_view more_fields) {
    Write(Head(status, content_type, fmt::format("Content-Length: {}\r\n{}", body.size(), more_fields)),
          parser_->method == "HEAD" ? "" : body);
  }

  void Refuse(const Refusal& refusal) {
    const std::string& allowed = refusal.allowed_methods();
    Reply(refusal.status(), "application/json",
          refusal.body().empty() ? config_.describe(refusal) : refusal.body(),
          refusal.status() == 401 ? "WWW-Authenticate: Bearer\r\n"
          : allowed.empty()       ? ""
                                  : "Allow: " + allowed + "\r\n");
  }

  void Write(std::string_view first, std::string_view second = {}, std::string_view third = {}) {
    ErrorCode error;
    asio::write(stream_, std::array{asio::buffer(first), asio::buffer(second), asio::buffer(third)}, error);
    if (error) throw ConnectionLost(error == asio::error::timed_out);
  }

  TimedSocket& stream_;
  const ServerConfig& config_;
  const std::atomic<bool>& stopping_;
  beast::flat_buffer buffer_;
  bool broken_ = false;  // Nothing more can be parsed.

  // Of the current request.
  std::optional<MessageParser<true>> parser_;
  bool keep_alive_ = false;
  bool replied_ = false;
  bool chunked_ = false;
  ErrorCode body_error_;
};

}  // namespace

class Server::Acceptor {
 public:
  explicit Acceptor(const Address& address) {
    try {
      const tcp::endpoint endpoint =
          tcp::resolver(context_).resolve(address.host, std::to_string(address.port)).begin()->endpoint();
      listener_.open(endpoint.protocol());
      listener_.set_option(tcp::acceptor::reuse_address(true));
      listener_.bind(endpoint);
      listener_.listen();
      address_ = {listener_.local_endpoint().address().to_string(), listener_.local_endpoint().port()};
    } catch (const boost::system::system_error& error) {
      throw Error("cannot listen for HTTP on " + address.ToString() + ": " + error.code().message(),
                  "choose another address with --http; port 0 takes any free one");
    }
  }

  const Address& address() const { return address_; }

  void Start(ServerConfig config) {
    config_ = std::move(config);
    thread_ = std::thread([this] { Accept(); });
  }

  void StopReading() {
    if (stopping_.exchange(true)) return;
    ::shutdown(listener_.native_handle(), SHUT_RDWR);  // Wakes the thread in accept.
    if (thread_.joinable()) thread_.join();
    const std::lock_guard lock(mutex_);
    for (Connection& connection : connections_) connection.Shut(SHUT_RD);
  }

  void Stop(std::chrono::milliseconds grace) {
    StopReading();
    {
      std::unique_lock lock(mutex_);
      closed_.wait_for(lock, grace, [&] { return std::ranges::all_of(connections_, &Connection::closed); });
      for (Connection& connection : connections_) connection.Shut(SHUT_RDWR);
    }
    for (Connection& connection : connections_) connection.thread.join();
    connections_.clear();
  }

 private:
  struct Connection {
    bool closed() const { return !stream; }
    void Shut(int how) {
      if (stream) ::shutdown(stream->socket().native_handle(), how);
    }

    std::optional<TimedSocket> stream;  // Emptied by its thread, under the mutex, as it ends.
    std::atomic<bool> idle = true;
    std::thread thread;
  };

  void Accept() {
    while (!stopping_) {
      try {
        Admit(TimedSocket(listener_.accept()));
      } catch (const std::exception&) {
        // A lack of descriptors or threads passes, but retrying at once would spin.
        if (!stopping_) std::this_thread::sleep_for(10ms);
      }
    }
  }

  void Admit(TimedSocket stream) {
    stream.socket().set_option(tcp::socket::keep_alive(true));
    const std::lock_guard lock(mutex_);
    connections_.remove_if([](Connection& connection) {
      if (connection.closed()) connection.thread.join();
      return connection.closed();
    });
    if (connections_.size() >= kMostConnections && !EvictIdle()) {
      return Conversation(stream, config_, stopping_)
          .TurnAway(Refusal(503, Error(fmt::format("all {} connections are busy", kMostConnections))));
    }
    std::list<Connection> admitted(1);
    Connection& connection = admitted.front();
    connection.stream.emplace(std::move(stream));
    connection.thread = std::thread([this, &connection] { Serve(connection); });
    connections_.splice(connections_.end(), admitted);
  }

  bool EvictIdle() {
    for (Connection& connection : connections_) {
      if (!connection.idle.exchange(false)) continue;
      connection.Shut(SHUT_RDWR);
      return true;
    }
    return false;
  }

  void Serve(Connection& connection) {
    Conversation(*connection.stream, config_, stopping_).Hold(connection.idle);
    const std::lock_guard lock(mutex_);
    connection.stream.reset();
    closed_.notify_all();
  }

  asio::io_context context_;
  tcp::acceptor listener_{context_};
  Address address_;
  ServerConfig config_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;

  std::mutex mutex_;
  std::condition_variable closed_;
  std::list<Connection> connections_;
};

Server::Server(const Address& address) : acceptor_(std::make_unique<Acceptor>(address)) {}
Server::~Server() { Stop(0ms); }

const Address& Server::address() const { return acceptor_->address(); }
void Server::Start(ServerConfig config) { acceptor_->Start(std::move(config)); }
void Server::StopReading() { acceptor_->StopReading(); }
void Server::Stop(std::chrono::milliseconds grace) { acceptor_->Stop(grace); }

}  // namespace penstock::http
