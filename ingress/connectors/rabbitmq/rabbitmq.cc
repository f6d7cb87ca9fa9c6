#include "ingress/connectors/rabbitmq/rabbitmq.h"

#include <array>
#include <iterator>
#include <map>
#include <utility>

#include "ingress/connectors/rabbitmq/amqp_channel.h"

namespace penstock::ingress {
namespace {

using namespace std::chrono_literals;

enum RabbitmqKey : uint8_t { kExchangeKey, kRoutingKey, kMessageIdKey, kSentAtKey };
constexpr std::array kRabbitmqMetadata = {
    MetadataKey{"exchange", Type::kString}, MetadataKey{"routing-key", Type::kString},
    MetadataKey{"message-id", Type::kString}, MetadataKey{"timestamp", Type::kInstant}};

struct RabbitmqSettings {
  BrokerAccess access;
  std::optional<std::string> queue;
  std::optional<std::string> exchange;
  std::string routing_key;
  uint16_t prefetch_count = 0;
};

void SetUpQueue(AmqpChannel& channel, const RabbitmqSettings& settings) {
  if (!settings.queue) return;
  channel.DeclareQueue(*settings.queue);
  if (!settings.exchange) return;
  amqp_queue_bind(channel.get(), AmqpChannel::kNumber, AmqpBytes(*settings.queue),
                  AmqpBytes(*settings.exchange), AmqpBytes(settings.routing_key), amqp_empty_table);
  channel.CheckReply();
}

MetadataValue MetadataOf(const amqp_basic_deliver_t& delivery, const amqp_basic_properties_t& properties,
                         size_t key) {
  if (key == kExchangeKey) return ViewOf(delivery.exchange);
  if (key == kRoutingKey) return ViewOf(delivery.routing_key);
  if (key == kMessageIdKey && (properties._flags & AMQP_BASIC_MESSAGE_ID_FLAG) != 0)
    return ViewOf(properties.message_id);
  if (key == kSentAtKey && (properties._flags & AMQP_BASIC_TIMESTAMP_FLAG) != 0)
    return static_cast<int64_t>(std::min<uint64_t>(properties.timestamp, kLatestTimestamp) * 1000);
  return {};
}

class RabbitmqReceiver final : public Receiver {
 public:
  explicit RabbitmqReceiver(const RabbitmqSettings& settings) : channel_(settings.access) {
    SetUpQueue(channel_, settings);
    amqp_basic_qos(channel_.get(), AmqpChannel::kNumber, 0, settings.prefetch_count, 0);
    channel_.CheckReply();
    amqp_basic_consume(channel_.get(), AmqpChannel::kNumber, AmqpBytes(settings.queue.value()),
                       amqp_empty_bytes, 0,
                       /*no_ack=*/0, 0, amqp_empty_table);
    channel_.CheckReply();
  }

  int descriptor() const override { return amqp_get_sockfd(channel_.get()); }

  uint64_t Receive(MessageBatch& batch) override {
    uint64_t tag = 0;
    while (!batch.is_full()) {
      const std::optional<amqp_method_t> method = channel_.NextMethod(0ms);
      if (!method) break;
      if (method->id != AMQP_BASIC_DELIVER_METHOD) continue;
      const auto& delivery = *static_cast<const amqp_basic_deliver_t*>(method->decoded);
      amqp_message_t message;
      channel_.Check(amqp_read_message(channel_.get(), AmqpChannel::kNumber, &message, 0));
      const std::unique_ptr<amqp_message_t, decltype(&amqp_destroy_message)> owner(&message,
                                                                                   amqp_destroy_message);
      batch.Add(ViewOf(message.body), batch.count() + 1,
                [&](size_t key) { return MetadataOf(delivery, message.properties, key); });
      tag = delivery.delivery_tag;
    }
    return tag;
  }

  void Acknowledge(uint64_t mark) override {
    channel_.Check(amqp_basic_ack(channel_.get(), AmqpChannel::kNumber, mark, /*multiple=*/1));
  }
  void Tend() override { channel_.SendHeartbeatIfDue(); }
  void Leave() override { channel_.Close(); }

 private:
  AmqpChannel channel_;
};

class RabbitmqCourier final : public Courier {
 public:
  RabbitmqCourier(RabbitmqSettings settings, Retry& retry)
      : settings_(std::move(settings)), retry_(retry), channel_(settings_.access) {
    SetUpQueue(channel_, settings_);
    amqp_confirm_select(channel_.get(), AmqpChannel::kNumber);
    channel_.CheckReply();
  }

  void Send(const Parcel& parcel) override {
    // Few enough for the sockets' buffers, since a write to a broker that has stopped reading cannot be
    // interrupted.
    constexpr size_t kMostUnconfirmedBytes = size_t{256} << 10;
    constexpr size_t kFramingBytes = 64;
    for (const OutgoingMessage& message : OutgoingMessages(parcel.bytes)) {
      Publish(std::string(message.value));
      unconfirmed_bytes_ += message.value.size() + kFramingBytes;
      if (unconfirmed_bytes_ >= kMostUnconfirmedBytes) Confirm();
    }
  }

  // Only what was refused is sent again, or a queue with a limit would fill with repeats.
  void Confirm() override {
    constexpr auto kPause = 100ms;
    bool has_complained = false;
    while (!unconfirmed_.empty() || !refused_.empty()) {
      retry_.CheckStop();
      const bool are_all_answered = unconfirmed_.empty();
      if (are_all_answered)
        retry_.Complain(channel_.Failure("it refuses messages; is its queue full?").what());
      has_complained |= are_all_answered;
      Listen(kPause);
      if (!are_all_answered) continue;
      for (auto& [tag, body] : std::exchange(refused_, {})) Publish(std::move(body));
    }
    if (has_complained) retry_.Succeeded();
    unconfirmed_bytes_ = 0;
  }
  void Tend() override { Listen(0ms); }
  void Close() override { channel_.Close(); }

 private:
  void Publish(std::string body) {
    const amqp_basic_properties_t properties{._flags = AMQP_BASIC_DELIVERY_MODE_FLAG,
                                             .delivery_mode = AMQP_DELIVERY_PERSISTENT};
    const std::string exchange = settings_.exchange.value_or("");
    const std::string& routing_key = settings_.exchange ? settings_.routing_key : settings_.queue.value();
    channel_.Check(
        amqp_basic_publish(channel_.get(), AmqpChannel::kNumber, AmqpBytes(exchange), AmqpBytes(routing_key),
                           /*mandatory=*/settings_.queue.has_value(), 0, &properties, AmqpBytes(body)));
    unconfirmed_.emplace_hint(unconfirmed_.end(), ++published_, std::move(body));
  }

  void Settle(uint64_t tag, bool is_multiple, bool is_refused) {
    const auto first = is_multiple ? unconfirmed_.begin() : unconfirmed_.lower_bound(tag);
    const auto end = unconfirmed_.upper_bound(tag);
    if (is_refused) refused_.insert(std::make_move_iterator(first), std::make_move_iterator(end));
    unconfirmed_.erase(first, end);
  }

  void Listen(std::chrono::milliseconds timeout) {
    const std::optional<amqp_method_t> method = channel_.NextMethod(timeout);
    if (!method) return;
    if (method->id == AMQP_BASIC_NACK_METHOD) {
      const auto& refusal = *static_cast<const amqp_basic_nack_t*>(method->decoded);
      Settle(refusal.delivery_tag, refusal.multiple != 0, true);
    }
    if (method->id == AMQP_BASIC_RETURN_METHOD) throw channel_.Failure("a message has reached no queue");
    if (method->id == AMQP_CONNECTION_UNBLOCKED_METHOD) retry_.Succeeded();
    if (method->id == AMQP_CONNECTION_BLOCKED_METHOD) {
      const std::string_view reason =
          ViewOf(static_cast<const amqp_connection_blocked_t*>(method->decoded)->reason);
      retry_.Complain(channel_.Failure("it takes no messages, being " + std::string(reason)).what());
    }
    if (method->id != AMQP_BASIC_ACK_METHOD) return;
    const auto [tag, is_multiple] = *static_cast<const amqp_basic_ack_t*>(method->decoded);
    Settle(tag, is_multiple != 0, false);
  }

  const RabbitmqSettings settings_;
  Retry& retry_;
  AmqpChannel channel_;
  uint64_t published_ = 0;
  std::map<uint64_t, std::string> unconfirmed_;  // By tag.
  std::map<uint64_t, std::string> refused_;
  size_t unconfirmed_bytes_ = 0;
};

std::optional<std::string> ReadAmqpName(Options& options, const std::string& key) {
  std::optional<std::string> name = options.String(key);
  if (name && name->size() > UINT8_MAX) options.Refuse(key, "'" + key + "' is longer than 255 bytes");
  return name == "" ? std::nullopt : name;
}

class RabbitmqConnector final : public MessageConnector {
 public:
  explicit RabbitmqConnector(const ConnectorSpec& spec)
      : MessageConnector("rabbitmq", spec, kRabbitmqMetadata) {
    constexpr uint16_t kPort = 5672, kTlsPort = 5671, kDefaultPrefetchCount = 4096;
    Options& options = spec.options;
    settings_.queue = ReadAmqpName(options, "queue");
    settings_.exchange = ReadAmqpName(options, "exchange");
    settings_.routing_key = ReadAmqpName(options, "routing-key").value_or("");
    settings_.prefetch_count = static_cast<uint16_t>(
        options.Integer("prefetch-count", 1, UINT16_MAX).value_or(kDefaultPrefetchCount));
    settings_.access = BrokerAccess::Read(spec, "amqp", kPort, kTlsPort);
    if (!settings_.queue && !settings_.exchange) throw MissingOption(options, "a 'queue' or an 'exchange'");
    if (!settings_.exchange && !settings_.routing_key.empty())
      options.Refuse("routing-key", "'routing-key' needs an 'exchange'");
  }

  void CheckSource() const override {
    if (!settings_.queue) throw Error("a table of the rabbitmq connector needs a 'queue' to be read");
  }

 private:
  Intake::Connect ConnectReceiver(const FedTable& /*table*/, const std::string& /*identity*/) const override {
    return [settings = settings_](Retry& /*retry*/) { return std::make_unique<RabbitmqReceiver>(settings); };
  }
  decltype(Route::connect) ConnectCourier() const override {
    return
        [settings = settings_](Retry& retry) { return std::make_unique<RabbitmqCourier>(settings, retry); };
  }

  RabbitmqSettings settings_;
};

}  // namespace

ConnectorPtr MakeRabbitmqConnector(const ConnectorSpec& spec) {
  return std::make_shared<RabbitmqConnector>(spec);
}

}  // namespace penstock::ingress
