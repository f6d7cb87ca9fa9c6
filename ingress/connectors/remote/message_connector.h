#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "engine/base/address.h"
#include "ingress/connectors/remote/dispatch.h"
#include "ingress/connectors/remote/intake.h"
#include "ingress/connectors/remote/message_encoder.h"

namespace penstock::ingress {

// Where a broker is, and who we are there.
struct BrokerAccess {
  // Reads 'url', which starts with `scheme`, or with an s after it for TLS; 'username' and 'password', which
  // the URL may hold instead; and the 'ssl.*' files. Throws Error.
  static BrokerAccess Read(const ConnectorSpec& spec, const std::string& scheme, uint16_t port,
                           uint16_t tls_port);

  Address address;
  std::string path;  // Without its first slash.
  bool uses_tls = false;
  std::optional<std::string> username;
  std::optional<std::string> password;
  std::optional<std::string> ca_file;  // Or else the system's authorities are trusted.
  std::optional<std::string> certificate_file;
  std::optional<std::string> key_file;
};

// A connector whose far end gives each message once, and so is read by an Intake into a feed that all jobs
// share. A subclass makes the connections.
class MessageConnector : public BasicConnector {
 public:
  engine::FeedConfig feed_config() const final { return config_; }
  FormatPtr producer_format() const final { return format_; }
  std::shared_ptr<const Health> health() const final { return health_; }

  void CheckSink(bool overwrite) const override;
  std::unique_ptr<engine::Source> MakeSource(const std::string& /*from*/) const final { return nullptr; }
  std::unique_ptr<engine::Sink> MakeSink(const SinkStart& start) const final;
  std::unique_ptr<Intake> MakeIntake(FedTablePtr table, const std::string& identity) const final;

 protected:
  MessageConnector(std::string name, const ConnectorSpec& spec, std::span<const MetadataKey> keys)
      : MessageConnector(std::move(name), std::make_shared<MessageFormat>(spec, keys), spec.options) {}

  // What these return must own all that it uses.
  virtual Intake::Connect ConnectReceiver(const FedTable& table, const std::string& identity) const = 0;
  virtual decltype(Route::connect) ConnectCourier() const = 0;

 private:
  MessageConnector(std::string name, std::shared_ptr<const MessageFormat> format, Options& options);

  const std::shared_ptr<const MessageFormat> format_;
  const MessageEncoder encoder_;
  const engine::FeedConfig config_;
  const std::shared_ptr<Health> health_ = std::make_shared<Health>();
};

}  // namespace penstock::ingress
