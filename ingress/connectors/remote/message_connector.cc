#include "ingress/connectors/remote/message_connector.h"

#include <algorithm>
#include <charconv>
#include <utility>

namespace penstock::ingress {
namespace {

std::string WithoutPercentEscapes(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = 0;
    const bool is_escape = text[i] == '%' && i + 2 < text.size() &&
                           std::from_chars(&text[i + 1], &text[i + 2] + 1, byte, 16).ptr == &text[i + 2] + 1;
    plain += is_escape ? static_cast<char>(byte) : text[i];
    if (is_escape) i += 2;
  }
  return plain;
}

}  // namespace

BrokerAccess BrokerAccess::Read(const ConnectorSpec& spec, const std::string& scheme, uint16_t port,
                                uint16_t tls_port) {
  Options& options = spec.options;
  BrokerAccess access{.username = options.String("username"),
                      .password = options.String("password"),
                      .ca_file = ReadPath(options, "ssl.ca-file", spec.root),
                      .certificate_file = ReadPath(options, "ssl.certificate-file", spec.root),
                      .key_file = ReadPath(options, "ssl.key-file", spec.root)};
  const std::string url = RequiredOption(options, "url");
  const std::string form = "write " + scheme + "://HOST:PORT, or " + scheme + "s://HOST:PORT for TLS";
  access.uses_tls = url.starts_with(scheme + "s://");
  if (!access.uses_tls && !url.starts_with(scheme + "://"))
    options.Refuse("url", "'url' has another scheme", form);
  std::string_view authority = std::string_view(url).substr(url.find("://") + 3);
  if (const size_t slash = authority.find('/'); slash != std::string_view::npos)
    access.path =
        WithoutPercentEscapes(std::exchange(authority, authority.substr(0, slash)).substr(slash + 1));
  if (const size_t at = authority.rfind('@'); at != std::string_view::npos) {
    const std::string_view user = std::exchange(authority, authority.substr(at + 1)).substr(0, at);
    const size_t colon = user.find(':');
    if (!access.username) access.username = WithoutPercentEscapes(user.substr(0, colon));
    if (!access.password && colon != std::string_view::npos)
      access.password = WithoutPercentEscapes(user.substr(colon + 1));
  }
  try {
    access.address = Address::Parse(authority, access.uses_tls ? tls_port : port);
  } catch (const Error&) {
    options.Refuse("url", "'url' has no proper host and port", form);
  }
  if (!access.uses_tls && (access.ca_file || access.certificate_file))
    options.Refuse("url", "the 'ssl.*' options need a 'url' that starts with " + scheme + "s://");
  if (access.certificate_file.has_value() != access.key_file.has_value())
    throw MissingOption(options, "both 'ssl.certificate-file' and 'ssl.key-file', or neither");
  return access;
}

MessageConnector::MessageConnector(std::string name, std::shared_ptr<const MessageFormat> format,
                                   Options& options)
    : BasicConnector(std::move(name), format->layout()),
      format_(std::move(format)),
      encoder_(*format_, options),
      config_(ReadStreamConfig(options)) {}

void MessageConnector::CheckSink(bool overwrite) const {
  RefuseOverwrite(overwrite);
  format_->CheckWritable();
}

std::unique_ptr<engine::Sink> MessageConnector::MakeSink(const SinkStart& start) const {
  CheckSink(start.overwrite);
  return MakeThreadSink(encoder_, MakeDirectOutlet({ConnectCourier(), health_}));
}

std::unique_ptr<Intake> MessageConnector::MakeIntake(FedTablePtr table, const std::string& identity) const {
  Intake::Connect connect = ConnectReceiver(*table, identity);
  return std::make_unique<Intake>(std::move(table), format_, health_, std::move(connect));
}

}  // namespace penstock::ingress
