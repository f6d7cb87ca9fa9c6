#include "ingress/connectors/zeromq/own_socket.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "ingress/transports/zmq_access.h"

namespace penstock::ingress {
namespace {

// libzmq deletes whatever is at a path before it binds there.
void CheckIpcPathIsFree(const std::string& endpoint) {
  if (!endpoint.starts_with("ipc://")) return;
  const std::string path = endpoint.substr(std::strlen("ipc://"));
  std::error_code missing;
  const std::filesystem::file_status status = std::filesystem::symlink_status(path, missing);
  if (!exists(status)) return;
  if (!is_socket(status))
    throw Outage("cannot bind to " + endpoint + ": something that is no socket is there");
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  const int probe = ::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  const bool is_left_over =
      ::connect(probe, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0 &&
      errno == ECONNREFUSED;
  ::close(probe);
  if (!is_left_over) throw Outage("cannot bind to " + endpoint + ": Address already in use");
}

}  // namespace

OwnSocket::OwnSocket(zmq::socket_type type)
    : socket_(context_, type),
      monitor_(context_, zmq::socket_type::pair),
      descriptor_(socket_.get(zmq::sockopt::fd)) {
  constexpr const char* kEvents = "inproc://events";
  constexpr int kLongestReconnectMillis = 5000;
  socket_.set(zmq::sockopt::linger, 0);
  socket_.set(zmq::sockopt::reconnect_ivl_max, kLongestReconnectMillis);
  socket_.set(zmq::sockopt::tcp_keepalive, 1);
  zmq_socket_monitor(socket_.handle(), kEvents,
                     ZMQ_EVENT_CONNECTED | ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_DISCONNECTED);
  // An event that found no room would block libzmq's thread.
  monitor_.set(zmq::sockopt::rcvhwm, 0);
  monitor_.connect(kEvents);
}

void OwnSocket::Open(const SocketEnds& ends) {
  ends_ = ends;
  for (const std::string& endpoint : ends.endpoints) {
    if (ends.binds) CheckIpcPathIsFree(endpoint);
    try {
      socket_.set(zmq::sockopt::ipv6, endpoint.find('[') != std::string::npos);
      ends.binds ? socket_.bind(BindableZmq(endpoint)) : socket_.connect(endpoint);
    } catch (const zmq::error_t& error) {
      throw Outage((ends.binds ? "cannot bind to " : "cannot connect to ") + endpoint + ": " + error.what());
    }
  }
  // So that a peer which is there is not complained of.
  constexpr long kFirstConnectionMillis = 200;
  zmq_pollitem_t event{monitor_.handle(), 0, ZMQ_POLLIN, 0};
  if (!ends.binds) zmq_poll(&event, 1, kFirstConnectionMillis);
}

bool OwnSocket::Receive(zmq::message_t& frame) {
  while (zmq_msg_recv(frame.handle(), socket_.handle(), ZMQ_DONTWAIT) < 0) {
    if (zmq_errno() != EINTR) return false;
  }
  return true;
}

void OwnSocket::ReportPeers(Retry& retry, bool needs_peer) {
  // An event is two bytes of its kind and four of a descriptor, and then a frame with the endpoint.
  for (zmq::message_t frame; zmq_msg_recv(frame.handle(), monitor_.handle(), ZMQ_DONTWAIT) >= 0;) {
    if (!frame.more()) continue;
    uint16_t kind = 0;
    uint32_t peer = 0;
    std::memcpy(&kind, frame.data(), sizeof(kind));
    std::memcpy(&peer, frame.data<char>() + sizeof(kind), sizeof(peer));
    if (kind == ZMQ_EVENT_DISCONNECTED) {
      peers_.erase(peer);
    } else {
      peers_.insert(peer);
    }
  }
  const std::vector<std::string>& endpoints = ends_.endpoints;
  if (ends_.binds ? has_peer() || !needs_peer : peers_.size() >= endpoints.size()) return retry.Succeeded();
  retry.Complain(ends_.binds ? "no peer has connected to " + endpoints.front()
                 : endpoints.size() == 1
                     ? "cannot connect to " + endpoints.front()
                     : "cannot connect to " + std::to_string(endpoints.size() - peers_.size()) + " of its " +
                           std::to_string(endpoints.size()) + " endpoints");
}

bool OwnSocket::Linger(std::chrono::milliseconds patience) {
  if (!socket_) return true;
  const auto millis = static_cast<int>(patience.count());
  zmq_setsockopt(socket_.handle(), ZMQ_LINGER, &millis, sizeof(millis));
  const Instant start = Clock::System().Now();
  Close();
  return Clock::System().Now() - start < patience;
}

void OwnSocket::Close() {
  if (socket_) zmq_socket_monitor(socket_.handle(), nullptr, 0);
  socket_.close();
  monitor_.close();
  context_.close();
}

}  // namespace penstock::ingress
