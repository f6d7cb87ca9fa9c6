#include "ingress/connectors/mqtt/mqtt_client.h"

#include <fcntl.h>
#include <mosquitto.h>
#include <mqtt_protocol.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <mutex>
#include <span>
#include <system_error>

namespace penstock::ingress {
namespace {

constexpr std::chrono::seconds kMqttKeepAlive{60};
constexpr std::chrono::seconds kMqttConnectTimeout{10};
constexpr int kFirstMqttFailureCode = 0x80;

mosquitto* NewMosquitto(const MqttSession& session, void* owner) {
  static std::once_flag initialised;
  std::call_once(initialised, mosquitto_lib_init);
  const bool is_clean = session.client_id.empty();
  mosquitto* client = mosquitto_new(is_clean ? nullptr : session.client_id.c_str(), is_clean, owner);
  if (client == nullptr)
    throw Outage("cannot make an MQTT client: " + std::generic_category().message(errno));
  return client;
}

// Owns a list of MQTT 5's properties.
struct MqttProperties {
  MqttProperties() = default;
  MqttProperties(const MqttProperties&) = delete;
  ~MqttProperties() { mosquitto_property_free_all(&list); }

  mosquitto_property* list = nullptr;
};

void Cork(int socket, int is_on) { ::setsockopt(socket, IPPROTO_TCP, TCP_CORK, &is_on, sizeof(is_on)); }

const char* OrNull(const std::optional<std::string>& text) { return text ? text->c_str() : nullptr; }

}  // namespace

void MqttClient::Destroy::operator()(mosquitto* client) const { mosquitto_destroy(client); }

MqttClient::MqttClient(const MqttSession& session, Retry& retry)
    : retry_(retry),
      name_("the MQTT broker at " + session.access.address.ToString()),
      client_(NewMosquitto(session, this)) {
  Configure(session);
  Connect(session);
}

void MqttClient::Configure(const MqttSession& session) {
  mosquitto* client = client_.get();
  mosquitto_threaded_set(client, true);  // Or else it would write at once.
  mosquitto_int_option(client, MOSQ_OPT_PROTOCOL_VERSION,
                       session.is_version_5 ? MQTT_PROTOCOL_V5 : MQTT_PROTOCOL_V311);
  mosquitto_int_option(client, MOSQ_OPT_TCP_NODELAY, 1);
  // Messages are acknowledged a batch at a time, so the broker should have many under way.
  constexpr int kReceiveMaximum = 4096;
  mosquitto_int_option(client, MOSQ_OPT_RECEIVE_MAXIMUM, kReceiveMaximum);
  const BrokerAccess& access = session.access;
  Check(mosquitto_username_pw_set(client, OrNull(access.username), OrNull(access.password)));
  if (access.uses_tls && !access.ca_file) mosquitto_int_option(client, MOSQ_OPT_TLS_USE_OS_CERTS, 1);
  // With no function to ask, OpenSSL would want a key's passphrase from the terminal.
  if (access.uses_tls &&
      mosquitto_tls_set(client, OrNull(access.ca_file), access.ca_file ? nullptr : "/etc/ssl/certs",
                        OrNull(access.certificate_file), OrNull(access.key_file),
                        [](char*, int, int, void*) { return 0; }) != MOSQ_ERR_SUCCESS)
    throw Outage("cannot read the files of the 'ssl.*' options");

  static constexpr auto kOwner = [](void* owner) -> MqttClient& {
    ++static_cast<MqttClient*>(owner)->events_;
    return *static_cast<MqttClient*>(owner);
  };
  mosquitto_connect_callback_set(client, [](mosquitto*, void* owner, int code) {
    kOwner(owner).is_connected_ = code == 0;
    if (code == 0) return;
    kOwner(owner).refusal_ =
        std::string("it refuses the connection: ") +
        (code >= kFirstMqttFailureCode ? mosquitto_reason_string(code) : mosquitto_connack_string(code));
  });
  mosquitto_subscribe_callback_set(client, [](mosquitto*, void* owner, int, int count, const int* granted) {
    kOwner(owner).is_subscribed_ = true;
    if (std::ranges::any_of(std::span(granted, count),
                            [](int code) { return code >= kFirstMqttFailureCode; }))
      kOwner(owner).refusal_ = "it refuses the subscription";
  });
  mosquitto_message_callback_set(client, [](mosquitto*, void* owner, const mosquitto_message* message) {
    const auto* payload = static_cast<const char*>(message->payload);
    kOwner(owner).messages_.push_back({message->topic, {payload, payload + message->payloadlen}});
  });
  mosquitto_publish_v5_callback_set(
      client, [](mosquitto*, void* owner, int, int code, const mosquitto_property*) {
        --kOwner(owner).unpublished_;
        if (code >= kFirstMqttFailureCode)
          kOwner(owner).refusal_ = std::string("it refuses a message: ") + mosquitto_reason_string(code);
      });
  if (!access.uses_tls) return;
  mosquitto_log_callback_set(client, [](mosquitto*, void* owner, int level, const char* line) {
    if (level == MOSQ_LOG_ERR) static_cast<MqttClient*>(owner)->last_logged_error_ = line;
  });
}

void MqttClient::Connect(const MqttSession& session) {
  const Instant deadline = Clock::System().Now() + kMqttConnectTimeout;
  const Address& address = session.access.address;
  const auto keep_alive = static_cast<int>(kMqttKeepAlive.count());
  MqttProperties properties;
  if (session.is_version_5 && !session.client_id.empty()) {
    mosquitto_property_add_int32(&properties.list, MQTT_PROP_SESSION_EXPIRY_INTERVAL,
                                 static_cast<uint32_t>(session.expiry.count()));
    // The call that does not block takes no properties, but uses those of one that was refused for want of a
    // host.
    mosquitto_connect_bind_v5(client_.get(), nullptr, address.port, keep_alive, nullptr, properties.list);
  }
  Check(mosquitto_connect_async(client_.get(), address.host.c_str(), address.port, keep_alive));
  // Right behind that, since no later write could leave out the acknowledgements of messages that were
  // waiting.
  std::vector<char*> filters;
  filters.reserve(session.filters.size());
  for (const std::string& filter : session.filters) filters.push_back(const_cast<char*>(filter.c_str()));
  is_subscribed_ = filters.empty();
  if (!is_subscribed_) {
    Check(mosquitto_subscribe_multiple(client_.get(), nullptr, static_cast<int>(filters.size()),
                                       filters.data(), session.qos,
                                       session.is_version_5 ? MQTT_SUB_OPT_SEND_RETAIN_NEW : 0, nullptr));
  }
  while (!is_connected_ || !is_subscribed_) {
    if (!is_connected_) Write();  // It writes nothing until a TLS handshake, which reading drives, is over.
    if (!Read()) Await(POLLIN, deadline);
  }
}

int MqttClient::descriptor() const { return mosquitto_socket(client_.get()); }

bool MqttClient::Read() {
  const uint64_t before = events_;
  Check(mosquitto_loop_read(client_.get(), 1));
  return events_ != before;
}

void MqttClient::Write() {
  const Instant deadline = Clock::System().Now() + (is_connected_ ? kMqttKeepAlive : kMqttConnectTimeout);
  Check(mosquitto_loop_misc(client_.get()));
  for (bool is_first = true; mosquitto_want_write(client_.get()); is_first = false) {
    // A TLS handshake may be waiting to read.
    if (!is_first) Await(is_connected_ ? POLLOUT : POLLIN, deadline);
    // The library makes a call for each packet.
    Cork(descriptor(), 1);
    Check(mosquitto_loop_write(client_.get(), 1));
    Cork(descriptor(), 0);
  }
}

void MqttClient::Publish(const std::string& topic, std::string_view payload, int qos, bool retains) {
  const int code = mosquitto_publish(client_.get(), nullptr, topic.c_str(), static_cast<int>(payload.size()),
                                     payload.data(), qos, retains);
  if (code == MOSQ_ERR_PAYLOAD_SIZE || code == MOSQ_ERR_OVERSIZE_PACKET)
    throw Error("a message of " + std::to_string(payload.size()) + " bytes is too large for " + name_);
  Check(code);
  ++unpublished_;
}

void MqttClient::AwaitPublished(uint64_t most_left) {
  Instant deadline = Clock::System().Now() + kMqttKeepAlive;
  for (Write(); unpublished_ > most_left; Write()) {
    if (!Read()) {
      Await(POLLIN, deadline);
      continue;
    }
    while (Read()) deadline = Clock::System().Now() + kMqttKeepAlive;
  }
}

void MqttClient::Leave(bool ends_session) {
  const int socket = ::fcntl(descriptor(), F_DUPFD_CLOEXEC, 0);  // The library closes its own.
  MqttProperties properties;
  if (ends_session) mosquitto_property_add_int32(&properties.list, MQTT_PROP_SESSION_EXPIRY_INTERVAL, 0);
  if (mosquitto_disconnect_v5(client_.get(), 0, properties.list) != MOSQ_ERR_SUCCESS)
    mosquitto_disconnect(client_.get());
  mosquitto_loop_write(client_.get(), 1);
  if (socket < 0) return;
  // Closing it with anything unread would reset the connection, and the broker would miss the last
  // acknowledgements.
  constexpr int kPatienceMillis = 500;
  const Instant deadline = Clock::System().Now() + std::chrono::milliseconds(kPatienceMillis);
  std::array<char, 4096> unwanted{};
  for (pollfd watched{socket, POLLIN, 0}; Clock::System().Now() < deadline;) {
    if (::poll(&watched, 1, kPatienceMillis) <= 0 || ::read(socket, unwanted.data(), unwanted.size()) <= 0)
      break;
  }
  ::close(socket);
}

void MqttClient::Await(short events, Instant deadline) {
  constexpr int kStepMillis = 20;
  retry_.CheckStop();
  if (Clock::System().Now() >= deadline) throw Outage(name_ + " does not answer");
  pollfd watched{descriptor(), events, 0};
  ::poll(&watched, 1, kStepMillis);
}

void MqttClient::Check(int code) {
  const int error_number = errno;
  if (code == MOSQ_ERR_SUCCESS && refusal_.empty()) return;
  std::string cause = !refusal_.empty()             ? refusal_
                      : !last_logged_error_.empty() ? last_logged_error_
                      : code == MOSQ_ERR_ERRNO      ? std::generic_category().message(error_number)
                      : code == MOSQ_ERR_EAI        ? "its name is not known"
                                                    : mosquitto_strerror(code);
  if (cause.ends_with('.')) cause.pop_back();
  throw Outage("cannot use " + name_ + ": " + cause);
}

}  // namespace penstock::ingress
