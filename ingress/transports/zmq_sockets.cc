#include "ingress/transports/zmq_sockets.h"

#include <malloc.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>

namespace penstock::ingress {
namespace {

// libzmq drops the connection of a larger frame and tells nobody. Between the payload limit and
// this one, a message is received so that it can be refused aloud.
constexpr int64_t kMaxZmqFrameBytes = 4 * protocol::kMaxPayloadBytes;
// So that neither socket starves the other, nor the acknowledgements.
constexpr int kMessagesPerTurn = 1024;

// libzmq allocates each message with malloc, which by default hands a burst of large ones back to the
// kernel, so that the next burst takes a fault for every page. These are the greatest values that glibc
// would come to by itself.
void KeepFreedMessages() {
#if defined(__GLIBC__)
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
}

// libzmq queues so many messages a peer, whatever their size and outside any budget, and changing the
// number later can stall a connection. Fewer than 64 slow small messages down.
int QueuedMessagesPerPeer(size_t memory_limit_bytes) {
  constexpr size_t kLimitPerMessage = size_t{128} << 20;
  return static_cast<int>(std::clamp<size_t>(memory_limit_bytes / kLimitPerMessage, 4, 64));
}

// libzmq takes any text for a port and wraps large ones round.
void CheckPort(std::string_view endpoint) {
  const std::string_view port = endpoint.substr(endpoint.rfind(':') + 1);
  uint16_t number = 0;
  const auto [end, failure] = std::from_chars(port.begin(), port.end(), number);
  if (port != "*" && (failure != std::errc() || end != port.end())) {
    throw Error("it does not end in a port from 0 to 65535");
  }
}

// Returns the endpoint as bound. Heartbeats stay off: libzmq's drop healthy peers under back-pressure.
std::string Bind(zmq::socket_t& socket, const std::string& flag, const std::string& endpoint,
                 size_t memory_limit_bytes) {
  const std::string failure = "cannot bind " + flag + " to " + Quoted(endpoint) + ": ";
  const std::string spelling = "write it as tcp://127.0.0.1:PORT, with an address of this machine";
  try {
    if (endpoint.starts_with("tcp://")) CheckPort(endpoint);
    socket.set(zmq::sockopt::linger, 0);
    socket.set(zmq::sockopt::rcvhwm, QueuedMessagesPerPeer(memory_limit_bytes));
    socket.set(zmq::sockopt::maxmsgsize, kMaxZmqFrameBytes);
    socket.set(zmq::sockopt::ipv6, endpoint.find('[') != std::string::npos);
    socket.bind(BindableZmq(endpoint));
    return socket.get(zmq::sockopt::last_endpoint);
  } catch (const zmq::error_t& error) {
    throw Error(failure + error.what(), error.num() == EADDRINUSE
                                            ? "is another penstockd running? Choose another port with " + flag
                                            : spelling);
  } catch (const Error& error) {
    throw Error(failure + error.what(), spelling);
  }
}

// The first frames of a message, which are all that a valid one has, and how many there were.
struct Frames {
  std::array<zmq::message_t, 3> first;
  size_t count = 0;
};

// False if no message is waiting.
bool Receive(zmq::socket_t& socket, Frames& frames) {
  frames.count = 0;
  zmq::message_t surplus;
  for (bool more = true; more;) {
    zmq::message_t& frame = frames.count < frames.first.size() ? frames.first[frames.count] : surplus;
    if (zmq_msg_recv(frame.handle(), socket.handle(), ZMQ_DONTWAIT) >= 0) {
      ++frames.count;
      more = frame.more();
    } else if (zmq_errno() != EINTR) {
      return false;
    }
  }
  return true;
}

// A ROUTER never blocks: it drops what a peer that is gone or not reading cannot take.
void SendFrame(zmq::socket_t& socket, const std::string& bytes, int flags) {
  while (zmq_send(socket.handle(), bytes.data(), bytes.size(), flags) < 0 && zmq_errno() == EINTR) {
  }
}

Payload Own(zmq::message_t& frame) {
  // A short frame's bytes are inside the message object, so they are looked up after the move.
  auto owner = std::make_shared<const zmq::message_t>(std::move(frame));
  const std::string_view bytes = owner->to_string_view();
  return {bytes, std::move(owner)};
}

}  // namespace

ZmqSockets::ZmqSockets(const std::string& router_endpoint, const std::string& pull_endpoint,
                       const ZmqAccess& access, size_t memory_limit_bytes)
    : gate_(context_, access),
      router_carrier_{Transport::kZmq,
                      Bind(gate_.Guard(router_), "--zmq", router_endpoint, memory_limit_bytes),
                      [this](const std::string& connection, const std::string& reply) {
                        SendFrame(router_, connection, ZMQ_SNDMORE);
                        SendFrame(router_, reply, 0);
                      }},
      pull_endpoint_(Bind(gate_.Guard(pull_), "--zmq-pull", pull_endpoint, memory_limit_bytes)) {
  KeepFreedMessages();
}

void ZmqSockets::ServeRouter(Sessions& sessions) {
  Frames frames;
  for (int i = 0; i < kMessagesPerTurn && Receive(router_, frames); ++i) {
    const Peer peer{&router_carrier_, frames.first[0].to_string()};
    if (frames.count != 2 && frames.count != 3) {
      sessions.Refuse(peer, 0, protocol::RefusalCode::kMalformed,
                      "expected the frames [header] or [header, payload], but " +
                          std::to_string(frames.count - 1) + " came");
      continue;
    }
    sessions.Receive(peer, frames.first[1].to_string_view(),
                     frames.count == 3 ? Own(frames.first[2]) : Payload{});
  }
}

void ZmqSockets::ServePull(PullIntake& intake, RefusalLog& refusals) {
  Frames frames;
  for (int i = 0; i < kMessagesPerTurn && !intake.full() && Receive(pull_, frames); ++i) {
    try {
      if (frames.count != 2 && frames.count != 3) {
        throw Error("expected the frames [table, payload] or [table, payload, producer], but " +
                    std::to_string(frames.count) + " came");
      }
      intake.Take(frames.first[0].to_string_view(), frames.count == 3 ? frames.first[2].to_string_view() : "",
                  Own(frames.first[1]));
    } catch (const Error& error) {
      refusals.Add(pull_endpoint_, WithHint(error));
    }
  }
}

void ZmqSockets::Close(std::chrono::milliseconds linger) {
  // The C call, since a destructor comes this way and cppzmq throws.
  const auto millis = static_cast<int>(linger.count());
  zmq_setsockopt(router_.handle(), ZMQ_LINGER, &millis, sizeof(millis));
  // An event that has nobody to take it would block the thread that closes them.
  for (zmq::socket_t* socket : {&router_, &pull_}) {
    zmq_socket_monitor(socket->handle(), nullptr, 0);
    socket->close();
  }
  gate_.Close();
  context_.close();
}

}  // namespace penstock::ingress
