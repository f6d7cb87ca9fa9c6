#pragma once

// Internal to this folder: it includes Asio.

#include <poll.h>

#include <algorithm>
#include <boost/asio/ip/tcp.hpp>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>

#include "server/http/tls.h"

namespace penstock::http {

// A TCP socket with blocking calls that give up, which Asio's own do not. It is a synchronous stream
// as Beast means it, hence the names. Used by one thread.
class TimedSocket {
 public:
  using Socket = boost::asio::ip::tcp::socket;
  using ErrorCode = boost::system::error_code;

  // `socket` is open.
  explicit TimedSocket(Socket socket) : socket_(std::move(socket)) {
    socket_.non_blocking(true);
    socket_.set_option(boost::asio::ip::tcp::no_delay(true));
  }

  Socket& socket() { return socket_; }
  // Before any byte has moved. A client gives the `host` that it means to reach.
  void StartTls(const TlsContext& context, const std::optional<std::string>& host) {
    tls_.emplace(context, socket_.native_handle(), host);
  }
  void EndOutput() {
    if (tls_) tls_->End();
    ::shutdown(socket_.native_handle(), SHUT_WR);
  }
  std::string Describe(ErrorCode error) const {
    return tls_ && !tls_->failure().empty() ? tls_->failure() : error.message();
  }
  // How long one call may wait without moving a byte before it fails as timed out. None is for ever.
  void set_patience(std::optional<std::chrono::milliseconds> patience) { patience_ = patience; }

  template <typename Buffers>
  size_t read_some(const Buffers& buffers, ErrorCode& error) {
    const boost::asio::mutable_buffer first = *boost::asio::buffer_sequence_begin(buffers);
    return Retry(POLLIN, error, [&](short& events) {
      if (!tls_) return socket_.read_some(buffers, error);
      return Interpret(tls_->Read({static_cast<char*>(first.data()), first.size()}), events, error);
    });
  }
  template <typename Buffers>
  size_t write_some(const Buffers& buffers, ErrorCode& error) {
    constexpr size_t kRecordBytes = size_t{16} << 10;
    std::string record(tls_ ? kRecordBytes : 0, '\0');
    record.resize(boost::asio::buffer_copy(boost::asio::buffer(record), buffers));
    return Retry(POLLOUT, error, [&](short& events) {
      return tls_ ? Interpret(tls_->Write(record), events, error) : socket_.write_some(buffers, error);
    });
  }

  // Whether one of poll's `events`, or a failure, came about within `timeout`.
  bool Await(short events, std::optional<std::chrono::milliseconds> timeout) {
    if (events == POLLIN && tls_ && tls_->has_input()) return true;
    pollfd watched = {socket_.native_handle(), events, 0};
    int ready = 0;
    do {
      ready = ::poll(&watched, 1, timeout ? static_cast<int>(timeout->count()) : -1);
    } while (ready < 0 && errno == EINTR);
    return ready != 0;
  }

 private:
  static size_t Interpret(TlsStream::Outcome outcome, short& events, ErrorCode& error) {
    using enum TlsStream::Outcome::Kind;
    events = outcome.kind == kWantsOutput ? POLLOUT : POLLIN;
    error = outcome.kind == kMoved    ? ErrorCode()
            : outcome.kind == kEnded  ? ErrorCode(boost::asio::error::eof)
            : outcome.kind == kFailed ? ErrorCode(boost::asio::error::connection_aborted)
                                      : ErrorCode(boost::asio::error::would_block);
    return outcome.bytes;
  }

  template <typename Attempt>
  size_t Retry(short events, ErrorCode& error, const Attempt& attempt) {
    // Poll calls a socket writable only once a third of its buffer is free, so only trying again
    // shows the progress of a slow reader.
    constexpr std::chrono::milliseconds kWriteRetryInterval(500);
    const auto start = std::chrono::steady_clock::now();
    for (;;) {
      const size_t bytes = attempt(events);
      if (error != boost::asio::error::would_block) return bytes;
      std::optional<std::chrono::milliseconds> wait = patience_;
      if (wait) {
        *wait -= std::chrono::floor<std::chrono::milliseconds>(std::chrono::steady_clock::now() - start);
        if (wait->count() <= 0) break;
        if (events == POLLOUT) wait = std::min(*wait, kWriteRetryInterval);
      }
      Await(events, wait);
    }
    error = boost::asio::error::timed_out;
    return 0;
  }

  Socket socket_;
  std::optional<TlsStream> tls_;
  std::optional<std::chrono::milliseconds> patience_;
};

}  // namespace penstock::http
