#include "ingress/connectors/mqtt/mqtt.h"

#include <mosquitto.h>

#include <algorithm>
#include <array>
#include <utility>

#include "ingress/connectors/mqtt/mqtt_client.h"

namespace penstock::ingress {
namespace {

constexpr std::array kMqttMetadata = {MetadataKey{"topic", Type::kString}};

class MqttReceiver final : public Receiver {
 public:
  MqttReceiver(const MqttSession& session, bool ends_session, Retry& retry)
      : client_(session, retry), filters_(session.filters), ends_session_(ends_session) {}

  int descriptor() const override { return client_.descriptor(); }
  // Whatever it writes, all its acknowledgements go too.
  bool pipelines() const override { return false; }

  uint64_t Receive(MessageBatch& batch) override {
    const uint64_t before = received_;
    do {
      for (const MqttClient::Message& message : client_.TakeMessages()) {
        ++received_;
        if (!IsWanted(message.topic)) continue;
        batch.Add(message.payload, batch.count() + 1,
                  [&](size_t /*key*/) { return std::string_view(message.topic); });
      }
    } while (!batch.is_full() && client_.Read());
    if (received_ != before) return received_;
    client_.Write();
    return 0;
  }

  void Acknowledge(uint64_t /*mark*/) override { client_.Write(); }
  void Tend() override {
    if (received_ != 0) client_.Write();  // Before that, messages may have come with the welcome.
  }
  void Leave() override {
    // Leaving would acknowledge those that came with the welcome.
    if (ends_session_ || client_.TakeMessages().empty()) client_.Leave(ends_session_);
  }

 private:
  // A session keeps the subscriptions of an earlier table with the same 'client-id'.
  bool IsWanted(const std::string& topic) const {
    return std::ranges::any_of(filters_, [&](const std::string& filter) {
      // Brokers rewrite those that start with $, as for shared subscriptions.
      bool matches = filter.starts_with('$');
      if (!matches) mosquitto_topic_matches_sub(filter.c_str(), topic.c_str(), &matches);
      return matches;
    });
  }

  MqttClient client_;
  const std::vector<std::string> filters_;
  const bool ends_session_;
  uint64_t received_ = 0;
};

struct MqttPublication {
  std::string topic;
  int qos = 1;
  bool retains = false;
};

class MqttCourier final : public Courier {
 public:
  MqttCourier(const MqttSession& session, MqttPublication publication, Retry& retry)
      : client_(session, retry), publication_(std::move(publication)) {}

  void Send(const Parcel& parcel) override {
    // The library goes through all that it holds for each acknowledgement.
    constexpr uint64_t kMostUnpublished = 64;
    uint64_t count = 0;
    for (const OutgoingMessage& message : OutgoingMessages(parcel.bytes)) {
      client_.Publish(publication_.topic, message.value, publication_.qos, publication_.retains);
      if (++count % kMostUnpublished == 0) client_.AwaitPublished(kMostUnpublished);
    }
    client_.AwaitPublished(kMostUnpublished);
  }
  void Confirm() override { client_.AwaitPublished(0); }
  void Tend() override {
    client_.Read();
    client_.Write();
  }
  void Close() override { client_.Leave(true); }

 private:
  MqttClient client_;
  const MqttPublication publication_;
};

class MqttConnector final : public MessageConnector {
 public:
  explicit MqttConnector(const ConnectorSpec& spec) : MessageConnector("mqtt", spec, kMqttMetadata) {
    constexpr uint16_t kPort = 1883, kTlsPort = 8883;
    constexpr std::chrono::days kDefaultExpiry{7};
    Options& options = spec.options;
    topics_ = ReadList(options, "topic");
    qos_ = static_cast<int>(options.Integer("qos", 0, 2).value_or(1));
    retains_ = options.Boolean("retain").value_or(false);
    client_id_ = options.String("client-id");
    expiry_ =
        std::chrono::ceil<std::chrono::seconds>(options.Duration("session-expiry").value_or(kDefaultExpiry));
    session_.is_version_5 = options.Choice("protocol-version", {"5", "3.1.1"}) != 1;
    session_.access = BrokerAccess::Read(spec, "mqtt", kPort, kTlsPort);
    if (!session_.access.path.empty())
      options.Refuse("url", "the 'url' of an MQTT broker has no path", "give the topic as 'topic'");
    if (topics_.empty()) throw MissingOption(options, "'topic'");
    for (const std::string& topic : topics_) {
      if (mosquitto_sub_topic_check(topic.c_str()) != MOSQ_ERR_SUCCESS)
        options.Refuse("topic", Quoted(topic) + " is no MQTT topic or filter",
                       "+ stands for a whole level, and # for the last ones");
    }
    if (client_id_ == "") options.Refuse("client-id", "'client-id' is empty");
    if (expiry_.count() > UINT32_MAX)
      options.Refuse("session-expiry", "'session-expiry' is longer than MQTT can say");
  }

  void CheckSource() const override {}
  void CheckSink(bool overwrite) const override {
    MessageConnector::CheckSink(overwrite);
    if (topics_.size() != 1 || mosquitto_pub_topic_check(topics_[0].c_str()) != MOSQ_ERR_SUCCESS)
      throw Error("a table that is written needs one MQTT topic, with no wildcard");
  }

 private:
  Intake::Connect ConnectReceiver(const FedTable& table, const std::string& identity) const override {
    // With no log and no name, nobody would ever come back for the session.
    constexpr std::chrono::seconds kExpiryOfPassingSession = std::chrono::hours(1);
    const bool is_passing = table.log == nullptr && !client_id_;
    MqttSession session = session_;
    session.client_id = client_id_.value_or("penstock-" + identity);
    session.expiry = is_passing ? std::min(expiry_, kExpiryOfPassingSession) : expiry_;
    session.filters = topics_;
    // At 2 the library would keep a message that it has confirmed in memory alone.
    session.qos = std::min(qos_, 1);
    return [session, is_passing](Retry& retry) {
      try {
        return std::make_unique<MqttReceiver>(session, is_passing, retry);
      } catch (const Outage&) {
        // A broker that refuses a connection with a SUBSCRIBE behind it may reset it before it has said why.
        MqttClient({session.access, session.is_version_5}, retry).Leave(true);
        throw;
      }
    };
  }

  decltype(Route::connect) ConnectCourier() const override {
    return [session = session_, publication = MqttPublication{topics_[0], qos_, retains_}](Retry& retry) {
      return std::make_unique<MqttCourier>(session, publication, retry);
    };
  }

  MqttSession session_;  // Of a sink.
  std::vector<std::string> topics_;
  int qos_;
  bool retains_;
  std::optional<std::string> client_id_;
  std::chrono::seconds expiry_;
};

}  // namespace

ConnectorPtr MakeMqttConnector(const ConnectorSpec& spec) { return std::make_shared<MqttConnector>(spec); }

}  // namespace penstock::ingress
