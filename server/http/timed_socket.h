#pragma once

// Internal to this folder: it includes Asio.

#include <poll.h>

#include <algorithm>
#include <boost/asio/ip/tcp.hpp>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <optional>
#include <utility>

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
  // How long one call may wait without moving a byte before it fails as timed out. None is for ever.
  void set_patience(std::optional<std::chrono::milliseconds> patience) { patience_ = patience; }

  template <typename Buffers>
  size_t read_some(const Buffers& buffers, ErrorCode& error) {
    return Retry(POLLIN, error, [&] { return socket_.read_some(buffers, error); });
  }
  template <typename Buffers>
  size_t write_some(const Buffers& buffers, ErrorCode& error) {
    return Retry(POLLOUT, error, [&] { return socket_.write_some(buffers, error); });
  }

  // Whether one of poll's `events`, or a failure, came about within `timeout`.
  bool Await(short events, std::optional<std::chrono::milliseconds> timeout) {
    pollfd watched = {socket_.native_handle(), events, 0};
    int ready = 0;
    do {
      ready = ::poll(&watched, 1, timeout ? static_cast<int>(timeout->count()) : -1);
    } while (ready < 0 && errno == EINTR);
    return ready != 0;
  }

 private:
  template <typename Attempt>
  size_t Retry(short events, ErrorCode& error, const Attempt& attempt) {
    // Poll calls a socket writable only once a third of its buffer is free, so only trying again
    // shows the progress of a slow reader.
    constexpr std::chrono::milliseconds kWriteRetryInterval(500);
    const auto start = std::chrono::steady_clock::now();
    for (;;) {
      const size_t bytes = attempt();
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
  std::optional<std::chrono::milliseconds> patience_;
};

}  // namespace penstock::http
