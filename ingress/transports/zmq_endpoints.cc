#include "ingress/transports/zmq_endpoints.h"

#include <malloc.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <mutex>
#include <optional>
#include <thread>
#include <zmq.hpp>

#include "ingress/transports/pull_intake.h"
#include "ingress/transports/sessions.h"

namespace penstock::ingress {
namespace {

using std::chrono::milliseconds;

// libzmq drops the connection of a larger frame and tells nobody. Between the payload limit and
// this one, a message is received so that it can be refused aloud.
constexpr int64_t kMaxFrameBytes = 4 * protocol::kMaxPayloadBytes;
// So that neither socket starves the other, nor the acknowledgements.
constexpr int kMessagesPerTurn = 1024;
// How often a pause that goes on is added to the counters.
constexpr milliseconds kBusyTick{250};
constexpr int kLastRepliesLingerMillis = 500;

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
    socket.set(zmq::sockopt::maxmsgsize, kMaxFrameBytes);
    socket.set(zmq::sockopt::ipv6, endpoint.find('[') != std::string::npos);
    // Binding resolves no names, and this is the one that people write.
    constexpr std::string_view kLocalhost = "tcp://localhost:";
    socket.bind(endpoint.starts_with(kLocalhost) ? "tcp://127.0.0.1:" + endpoint.substr(kLocalhost.size())
                                                 : endpoint);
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

class ZmqEndpoints::Loop {
 public:
  explicit Loop(const ZmqConfig& config)
      : router_endpoint_(Bind(router_, "--zmq", config.acknowledged_endpoint, config.memory_limit_bytes)),
        pull_endpoint_(Bind(pull_, "--zmq-pull", config.pull_endpoint, config.memory_limit_bytes)),
        refusals_(config.log_warning),
        sessions_({.transport = Transport::kZmq,
                   .endpoint = router_endpoint_,
                   .find_table = config.find_table,
                   .send =
                       [this](const std::string& peer, const std::string& reply) {
                         SendFrame(router_, peer, ZMQ_SNDMORE);
                         SendFrame(router_, reply, 0);
                       }},
                  mailbox_, refusals_),
        intake_(config.find_table, mailbox_),
        thread_([this] { Run(); }) {}

  const std::string& router_endpoint() const { return router_endpoint_; }
  const std::string& pull_endpoint() const { return pull_endpoint_; }
  uint64_t refused_messages() const { return refusals_.count(); }

  void Stop(milliseconds grace) {
    const std::lock_guard lock(stop_mutex_);
    if (!thread_.joinable()) return;
    mailbox_->Post([this, grace] {
      stop_by_ = std::chrono::steady_clock::now() + grace;
      sessions_.StopTaking();
    });
    thread_.join();
    // The C call, since a destructor comes this way and cppzmq throws.
    zmq_setsockopt(router_.handle(), ZMQ_LINGER, &kLastRepliesLingerMillis, sizeof(kLastRepliesLingerMillis));
    router_.close();
    pull_.close();
    context_.close();
  }

 private:
  void Run() {
    pthread_setname_np(pthread_self(), "zmq");
    KeepFreedMessages();
    // A worker wakes this thread from a serial section, and must not lose its core to it there.
    const sched_param no_priority{};
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &no_priority);
    while (!stop_by_ ||
           ((sessions_.busy() || intake_.busy()) && std::chrono::steady_clock::now() < *stop_by_)) {
      const bool pulling = !stop_by_ && !intake_.full();
      std::array<zmq_pollitem_t, 3> items = {{{nullptr, mailbox_->descriptor(), ZMQ_POLLIN, 0},
                                              {router_.handle(), 0, ZMQ_POLLIN, 0},
                                              {pull_.handle(), 0, ZMQ_POLLIN, 0}}};
      if (zmq_poll(items.data(), pulling ? 3 : 2, SleepMillis()) < 0) continue;
      if (items[0].revents != 0) mailbox_->RunPosted();
      if (items[1].revents != 0) ServeRouter();
      if (items[2].revents != 0 && !stop_by_) ServePull();
      sessions_.Update();
      intake_.Update();
    }
    sessions_.SayFarewell();
  }

  // -1 is until something happens.
  long SleepMillis() const {
    if (intake_.full() && !intake_.paused()) return PullIntake::kUnnoticedPause.count();
    return sessions_.busy() || intake_.full() || stop_by_ ? kBusyTick.count() : -1;
  }

  void ServeRouter() {
    Frames frames;
    for (int i = 0; i < kMessagesPerTurn && Receive(router_, frames); ++i) {
      const std::string peer = frames.first[0].to_string();
      if (frames.count != 2 && frames.count != 3) {
        sessions_.Refuse(peer, 0, protocol::RefusalCode::kMalformed,
                         "expected the frames [header] or [header, payload], but " +
                             std::to_string(frames.count - 1) + " came");
        continue;
      }
      sessions_.Receive(peer, frames.first[1].to_string_view(),
                        frames.count == 3 ? Own(frames.first[2]) : Payload{});
    }
  }

  void ServePull() {
    Frames frames;
    for (int i = 0; i < kMessagesPerTurn && !intake_.full() && Receive(pull_, frames); ++i) {
      try {
        if (frames.count != 2 && frames.count != 3) {
          throw Error("expected the frames [table, payload] or [table, payload, producer], but " +
                      std::to_string(frames.count) + " came");
        }
        intake_.Take(frames.first[0].to_string_view(),
                     frames.count == 3 ? frames.first[2].to_string_view() : "", Own(frames.first[1]));
      } catch (const Error& error) {
        refusals_.Add(pull_endpoint_, WithHint(error));
      }
    }
  }

  zmq::context_t context_;
  zmq::socket_t router_{context_, zmq::socket_type::router};
  zmq::socket_t pull_{context_, zmq::socket_type::pull};
  const std::string router_endpoint_;
  const std::string pull_endpoint_;
  const std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  RefusalLog refusals_;
  Sessions sessions_;
  PullIntake intake_;
  std::optional<Instant> stop_by_;
  std::mutex stop_mutex_;
  std::thread thread_;
};

ZmqEndpoints::ZmqEndpoints(const ZmqConfig& config) try : loop_(std::make_unique<Loop>(config)) {
} catch (const zmq::error_t& error) {
  throw Error(std::string("cannot start ZeroMQ: ") + error.what());
}

ZmqEndpoints::~ZmqEndpoints() { Stop(milliseconds(0)); }

const std::string& ZmqEndpoints::acknowledged_endpoint() const { return loop_->router_endpoint(); }
const std::string& ZmqEndpoints::pull_endpoint() const { return loop_->pull_endpoint(); }
uint64_t ZmqEndpoints::refused_messages() const { return loop_->refused_messages(); }
void ZmqEndpoints::Stop(milliseconds grace) { loop_->Stop(grace); }

}  // namespace penstock::ingress
