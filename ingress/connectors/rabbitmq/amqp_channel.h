#pragma once

#include <amqp.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ingress/connectors/remote/message_connector.h"

namespace penstock::ingress {

// It borrows the text.
inline amqp_bytes_t AmqpBytes(std::string_view text) { return {text.size(), const_cast<char*>(text.data())}; }
inline std::string_view ViewOf(const amqp_bytes_t& bytes) {
  return {static_cast<const char*>(bytes.bytes), bytes.len};
}

// A connection to RabbitMQ with one channel. Used by one thread. Throws Outage.
class AmqpChannel {
 public:
  static constexpr amqp_channel_t kNumber = 1;

  explicit AmqpChannel(const BrokerAccess& access);

  amqp_connection_state_t get() const { return connection_.get(); }
  // Durable, unless it is there already in whatever form.
  void DeclareQueue(const std::string& name);
  // After a call that waits for its reply.
  void CheckReply() const { Check(amqp_get_rpc_reply(get())); }
  void Check(const amqp_rpc_reply_t& reply) const;
  void Check(int status) const;
  // The next method that the broker sends, within `timeout`. It throws for one that ends the channel or its
  // consumer.
  std::optional<amqp_method_t> NextMethod(std::chrono::milliseconds timeout) const;
  // The library sends its own only while it reads.
  void SendHeartbeatIfDue();
  // Waits for the broker to have dealt with all that was sent.
  void Close() const;

  Outage Failure(const std::string& cause) const { return Outage("cannot use " + name_ + ": " + cause); }

 private:
  struct Destroy {
    void operator()(amqp_connection_state_t connection) const { amqp_destroy_connection(connection); }
  };

  amqp_socket_t* MakeSocket(const BrokerAccess& access) const;
  void CheckMethod(const amqp_method_t& method) const;

  const std::string name_;
  const std::unique_ptr<amqp_connection_state_t_, Destroy> connection_{amqp_new_connection()};
  Instant heartbeat_at_;
};

}  // namespace penstock::ingress
