#include "ingress/connectors/zeromq/zeromq.h"

#include <array>
#include <utility>

#include "ingress/connectors/filesystem/location.h"
#include "ingress/connectors/remote/message_connector.h"
#include "ingress/connectors/zeromq/own_socket.h"
#include "ingress/transports/zmq_access.h"

namespace penstock::ingress {
namespace {

constexpr std::array kZeromqMetadata = {MetadataKey{"topic", Type::kString}};

struct ZeromqSettings {
  enum class Socket : uint8_t { kPull, kSub, kPush, kPub };

  SocketEnds ends;
  std::optional<Socket> socket;
  std::vector<std::string> topics;
  bool strips_topic = false;
};

class ZeromqReceiver final : public Receiver {
 public:
  ZeromqReceiver(ZeromqSettings settings, Retry& retry)
      : settings_(std::move(settings)),
        retry_(retry),
        socket_(settings_.socket == ZeromqSettings::Socket::kSub ? zmq::socket_type::sub
                                                                 : zmq::socket_type::pull) {
    if (settings_.socket == ZeromqSettings::Socket::kSub) {
      for (const std::string& topic : settings_.topics) socket_.get().set(zmq::sockopt::subscribe, topic);
      if (settings_.topics.empty()) socket_.get().set(zmq::sockopt::subscribe, "");
    }
    socket_.Open(settings_.ends);
  }

  int descriptor() const override { return socket_.descriptor(); }

  // The rows are in the last frame. Of several, the first is the topic.
  uint64_t Receive(MessageBatch& batch) override {
    const uint64_t before = received_;
    for (zmq::message_t first; !batch.is_full() && socket_.Receive(first); ++received_) {
      zmq::message_t last;
      for (bool more = first.more(); more; more = last.more()) socket_.Receive(last);
      std::string_view payload = (first.more() ? last : first).to_string_view();
      MetadataValue topic;
      if (first.more()) {
        topic = first.to_string_view();
      } else if (settings_.strips_topic) {
        const size_t end = std::min(payload.find(' '), payload.size());
        topic = std::exchange(payload, payload.substr(std::min(end + 1, payload.size()))).substr(0, end);
      }
      batch.Add(payload, batch.count() + 1, [&](size_t /*key*/) { return topic; });
    }
    if (received_ != before) return received_;
    socket_.ReportPeers(retry_, false);
    return 0;
  }

  void Acknowledge(uint64_t /*mark*/) override {}

 private:
  const ZeromqSettings settings_;
  Retry& retry_;
  OwnSocket socket_;
  uint64_t received_ = 0;
};

class ZeromqCourier final : public Courier {
 public:
  ZeromqCourier(ZeromqSettings settings, Retry& retry)
      : settings_(std::move(settings)),
        retry_(retry),
        publishes_(settings_.socket == ZeromqSettings::Socket::kPub),
        socket_(publishes_ ? zmq::socket_type::xpub : zmq::socket_type::push) {
    // A slow subscriber slows the job, where it would lose messages.
    if (publishes_) socket_.get().set(zmq::sockopt::xpub_nodrop, true);
    socket_.get().set(zmq::sockopt::immediate, true);
    socket_.Open(settings_.ends);
  }

  // What is queued counts as written, so not even a job that is cancelled would send it again.
  ~ZeromqCourier() override {
    constexpr std::chrono::seconds kPatience{3};
    if (socket_.has_peer() && !socket_.Linger(kPatience)) retry_.Complain(DescribeLoss());
  }

  void Send(const Parcel& parcel) override {
    // A publisher that connects has one peer in mind, whose subscription comes some time after the
    // connection.
    while (Tend(), publishes_ && !settings_.ends.binds && (!is_subscribed_to_ || !socket_.has_peer()))
      Pause(ZMQ_POLLIN);
    for (const OutgoingMessage& message : OutgoingMessages(parcel.bytes)) {
      if (publishes_ && !settings_.topics.empty()) SendFrame(settings_.topics.front(), ZMQ_SNDMORE);
      SendFrame(message.value, 0);
    }
  }

  void Confirm() override {}

  void Tend() override {
    socket_.ReportPeers(retry_, false);
    if (!socket_.has_peer()) is_subscribed_to_ = false;
    for (zmq::message_t subscription; publishes_ && socket_.Receive(subscription);)
      is_subscribed_to_ |= subscription.to_string_view().starts_with('\1');
  }

  void Close() override {
    constexpr std::chrono::seconds kPatience{10};
    if (!socket_.Linger(kPatience)) throw Error(DescribeLoss());
  }

 private:
  std::string DescribeLoss() const {
    return "the peer at " + settings_.ends.endpoints.front() +
           " did not take the last results, which are lost";
  }

  void SendFrame(std::string_view bytes, int flags) {
    // A publisher always polls as writable.
    while (zmq_send(socket_.get().handle(), bytes.data(), bytes.size(), flags | ZMQ_DONTWAIT) < 0)
      Pause(publishes_ ? 0 : ZMQ_POLLOUT);
  }

  void Pause(short events) {
    retry_.CheckStop();
    socket_.ReportPeers(retry_, true);
    zmq_pollitem_t item{socket_.get().handle(), 0, events, 0};
    zmq_poll(&item, 1, events == 0 ? 1 : 100);
  }

  const ZeromqSettings settings_;
  Retry& retry_;
  const bool publishes_;
  OwnSocket socket_;
  bool is_subscribed_to_ = false;
};

SocketEnds ReadEnds(const ConnectorSpec& spec) {
  constexpr std::string_view kIpc = "ipc://";
  Options& options = spec.options;
  const std::vector<std::string> bound = ReadList(options, "bind");
  const std::vector<std::string> connected = ReadList(options, "connect");
  if (bound.empty() == connected.empty()) throw MissingOption(options, "one of 'bind' and 'connect'");
  SocketEnds ends{!bound.empty(), bound.empty() ? connected : bound};
  const std::string key = ends.binds ? "bind" : "connect";
  for (std::string& endpoint : ends.endpoints) {
    try {
      if (endpoint.starts_with(kIpc)) {
        endpoint = std::string(kIpc) + Location(endpoint.substr(kIpc.size()), spec.root).Resolve().string();
        continue;
      }
      if (!endpoint.starts_with("tcp://"))
        throw Error("it has another scheme", "write tcp://HOST:PORT or ipc://PATH");
      if (ends.binds && endpoint.starts_with("tcp://*:")) endpoint.replace(endpoint.find('*'), 1, "0.0.0.0");
      if (Address::Parse(endpoint.substr(endpoint.find("://") + 3)).port == 0) throw Error("its port is 0");
      if (ends.binds && !spec.context.may_listen_anywhere && !IsLocalZmq(endpoint)) {
        throw Error("it is not on loopback, and such a socket asks for no credentials",
                    "on a network that you trust, start the daemon with --set endpoints.insecure=true");
      }
    } catch (const Error& error) {
      options.Refuse(key, "cannot " + key + " to " + Quoted(endpoint) + ": " + error.what(), error.hint());
    }
  }
  return ends;
}

class ZeromqConnector final : public MessageConnector {
 public:
  explicit ZeromqConnector(const ConnectorSpec& spec) : MessageConnector("zeromq", spec, kZeromqMetadata) {
    using enum ZeromqSettings::Socket;
    Options& options = spec.options;
    if (const std::optional<size_t> socket = options.Choice("socket", {"pull", "sub", "push", "pub"}))
      settings_.socket = static_cast<ZeromqSettings::Socket>(*socket);
    settings_.topics = ReadList(options, "topic");
    settings_.strips_topic = options.Boolean("strip-topic").value_or(false);
    settings_.ends = ReadEnds(spec);
    if (!settings_.topics.empty() && settings_.socket != kSub && settings_.socket != kPub)
      options.Refuse("topic", "'topic' needs 'socket' = 'sub' or 'pub'");
    if (settings_.topics.size() > 1 && settings_.socket == kPub)
      options.Refuse("topic", "a publisher has one topic");
  }

  void CheckSource() const override {
    if (settings_.socket >= ZeromqSettings::Socket::kPush)
      throw Error("a table with a PUSH or PUB socket can only be written, not read");
  }
  void CheckSink(bool overwrite) const override {
    MessageConnector::CheckSink(overwrite);
    if (settings_.socket && settings_.socket < ZeromqSettings::Socket::kPush)
      throw Error("a table with a PULL or SUB socket can only be read, not written");
  }

 private:
  Intake::Connect ConnectReceiver(const FedTable& /*table*/, const std::string& /*identity*/) const override {
    return [settings = settings_](Retry& retry) { return std::make_unique<ZeromqReceiver>(settings, retry); };
  }
  decltype(Route::connect) ConnectCourier() const override {
    return [settings = settings_](Retry& retry) { return std::make_unique<ZeromqCourier>(settings, retry); };
  }

  ZeromqSettings settings_;
};

}  // namespace

ConnectorPtr MakeZeromqConnector(const ConnectorSpec& spec) {
  return std::make_shared<ZeromqConnector>(spec);
}

}  // namespace penstock::ingress
