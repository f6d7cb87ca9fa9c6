#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ingress/connectors/remote/message_connector.h"

struct mosquitto;

namespace penstock::ingress {

struct MqttSession {
  BrokerAccess access;
  bool is_version_5 = true;
  std::string client_id;             // Empty for a session that ends with its connection.
  std::chrono::seconds expiry{};     // How long the broker keeps it after that.
  std::vector<std::string> filters;  // To subscribe to.
  int qos = 1;
};

// One connection to an MQTT broker. It writes only when it is told to, which is what holds acknowledgements
// back: libmosquitto queues each as it reads its message. Used by one thread. Throws Outage or Stopped.
class MqttClient {
 public:
  struct Message {
    std::string topic;
    std::string payload;
  };

  // Returns once it is connected and has subscribed. It has acknowledged nothing.
  MqttClient(const MqttSession& session, Retry& retry);

  int descriptor() const;
  // Does not wait. False if nothing had come.
  bool Read();
  // Those that have been read.
  std::vector<Message> TakeMessages() { return std::exchange(messages_, {}); }
  // Writes all that is queued, with a ping if one is due.
  void Write();

  void Publish(const std::string& topic, std::string_view payload, int qos, bool retains);
  // Until the broker has all but so many of those.
  void AwaitPublished(uint64_t most_left);
  void Leave(bool ends_session);

 private:
  struct Destroy {
    void operator()(mosquitto* client) const;
  };

  void Configure(const MqttSession& session);
  void Connect(const MqttSession& session);
  void Await(short events, Instant deadline);
  void Check(int code);

  Retry& retry_;
  const std::string name_;  // For errors.
  const std::unique_ptr<mosquitto, Destroy> client_;
  bool is_connected_ = false;
  bool is_subscribed_ = false;
  std::string refusal_;
  std::string last_logged_error_;
  std::vector<Message> messages_;
  uint64_t events_ = 0;  // Callbacks so far.
  uint64_t unpublished_ = 0;
};

}  // namespace penstock::ingress
