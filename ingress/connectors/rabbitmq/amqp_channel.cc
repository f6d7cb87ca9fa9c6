#include "ingress/connectors/rabbitmq/amqp_channel.h"

#include <amqp_ssl_socket.h>
#include <amqp_tcp_socket.h>
#include <openssl/x509.h>

#include <array>

namespace penstock::ingress {
namespace {

constexpr std::chrono::seconds kAmqpHeartbeat{30};

amqp_table_entry_t Capability(std::string_view name) {
  return {AmqpBytes(name), {AMQP_FIELD_KIND_BOOLEAN, {.boolean = 1}}};
}

}  // namespace

AmqpChannel::AmqpChannel(const BrokerAccess& access) : name_("RabbitMQ at " + access.address.ToString()) {
  // These calls cannot be interrupted, so this is also how long a stop may take.
  timeval patience{.tv_sec = 5};
  if (get() == nullptr) throw std::bad_alloc();
  Check(amqp_socket_open_noblock(MakeSocket(access), access.address.host.c_str(), access.address.port,
                                 &patience));
  amqp_set_handshake_timeout(get(), &patience);
  amqp_set_rpc_timeout(get(), &patience);
  // Or else a queue that is deleted, or a broker that is full, would only be silent.
  std::array capabilities = {Capability("consumer_cancel_notify"), Capability("connection.blocked")};
  amqp_table_entry_t entry{AmqpBytes("capabilities"),
                           {AMQP_FIELD_KIND_TABLE, {.table = {capabilities.size(), capabilities.data()}}}};
  const amqp_table_t properties{1, &entry};
  Check(amqp_login_with_properties(
      get(), access.path.empty() ? "/" : access.path.c_str(), 0, AMQP_DEFAULT_FRAME_SIZE,
      static_cast<int>(kAmqpHeartbeat.count()), &properties, AMQP_SASL_METHOD_PLAIN,
      access.username.value_or("guest").c_str(), access.password.value_or("guest").c_str()));
  amqp_channel_open(get(), kNumber);
  CheckReply();
}

amqp_socket_t* AmqpChannel::MakeSocket(const BrokerAccess& access) const {
  amqp_socket_t* socket = access.uses_tls ? amqp_ssl_socket_new(get()) : amqp_tcp_socket_new(get());
  if (socket == nullptr) throw Failure("no socket can be made");
  if (!access.uses_tls) return socket;
  if (amqp_ssl_socket_set_cacert(socket, access.ca_file.value_or(X509_get_default_cert_file()).c_str()) !=
          AMQP_STATUS_OK ||
      (access.certificate_file && amqp_ssl_socket_set_key(socket, access.certificate_file->c_str(),
                                                          access.key_file.value().c_str()) != AMQP_STATUS_OK))
    throw Failure("cannot read the files of the 'ssl.*' options");
  return socket;
}

void AmqpChannel::DeclareQueue(const std::string& name) {
  const auto declare = [&](bool only_looks) {
    return amqp_queue_declare(get(), kNumber, AmqpBytes(name), only_looks, /*durable=*/1, 0, 0,
                              amqp_empty_table);
  };
  if (declare(true) != nullptr) return;
  if (amqp_get_rpc_reply(get()).reply.id != AMQP_CHANNEL_CLOSE_METHOD) CheckReply();
  // Not finding it has closed the channel.
  amqp_channel_close_ok_t closed{};
  Check(amqp_send_method(get(), kNumber, AMQP_CHANNEL_CLOSE_OK_METHOD, &closed));
  amqp_channel_open(get(), kNumber);
  CheckReply();
  declare(false);
  CheckReply();
}

void AmqpChannel::Check(const amqp_rpc_reply_t& reply) const {
  if (reply.reply_type == AMQP_RESPONSE_NORMAL) return;
  if (reply.reply_type == AMQP_RESPONSE_SERVER_EXCEPTION) CheckMethod(reply.reply);
  Check(reply.library_error);
  throw Failure("its reply makes no sense");
}

void AmqpChannel::Check(int status) const {
  if (status == AMQP_STATUS_SOCKET_ERROR) throw Failure("the connection was refused or lost");
  if (status < 0) throw Failure(amqp_error_string2(status));
}

void AmqpChannel::CheckMethod(const amqp_method_t& method) const {
  if (method.id == AMQP_CONNECTION_CLOSE_METHOD)
    throw Failure(std::string(ViewOf(static_cast<amqp_connection_close_t*>(method.decoded)->reply_text)));
  if (method.id == AMQP_CHANNEL_CLOSE_METHOD)
    throw Failure(std::string(ViewOf(static_cast<amqp_channel_close_t*>(method.decoded)->reply_text)));
  if (method.id == AMQP_BASIC_CANCEL_METHOD) throw Failure("its queue has gone");
}

std::optional<amqp_method_t> AmqpChannel::NextMethod(std::chrono::milliseconds timeout) const {
  amqp_maybe_release_buffers(get());
  timeval patience{.tv_usec = std::chrono::microseconds(timeout).count()};
  amqp_frame_t frame;
  const int status = amqp_simple_wait_frame_noblock(get(), &frame, &patience);
  if (status == AMQP_STATUS_TIMEOUT) return std::nullopt;
  Check(status);
  if (frame.frame_type != AMQP_FRAME_METHOD) throw Failure("its reply makes no sense");
  CheckMethod(frame.payload.method);
  return frame.payload.method;
}

void AmqpChannel::SendHeartbeatIfDue() {
  const Instant now = Clock::System().Now();
  if (now < heartbeat_at_) return;
  heartbeat_at_ = now + kAmqpHeartbeat / 3;
  const amqp_frame_t heartbeat{.frame_type = AMQP_FRAME_HEARTBEAT};
  Check(amqp_send_frame(get(), &heartbeat));
}

void AmqpChannel::Close() const {
  amqp_channel_close(get(), kNumber, AMQP_REPLY_SUCCESS);
  amqp_connection_close(get(), AMQP_REPLY_SUCCESS);
}

}  // namespace penstock::ingress
