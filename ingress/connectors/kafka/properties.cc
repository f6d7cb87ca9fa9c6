#include "ingress/connectors/kafka/properties.h"

#include <librdkafka/rdkafka.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <set>

#include "engine/base/value_text.h"

namespace penstock::ingress {
namespace {

constexpr std::string_view kPropertyPrefix = "properties.";

struct JavaName {
  std::string_view java;
  std::string_view ours;  // Empty if it only tunes Java's client.
};
constexpr auto kJavaNames = std::to_array<JavaName>({
    {"buffer.memory", ""},
    {"client.dns.lookup", ""},
    {"default.api.timeout.ms", ""},
    {"fetch.max.wait.ms", "fetch.wait.max.ms"},
    {"max.block.ms", ""},
    {"max.poll.records", ""},
    {"max.request.size", "message.max.bytes"},
    {"receive.buffer.bytes", "socket.receive.buffer.bytes"},
    {"send.buffer.bytes", "socket.send.buffer.bytes"},
    {"ssl.keystore.certificate.chain", "ssl.certificate.pem"},
    {"ssl.keystore.key", "ssl.key.pem"},
    {"ssl.keystore.type", ""},
    {"ssl.truststore.certificates", "ssl.ca.pem"},
    {"ssl.truststore.location", "ssl.ca.location"},
    {"ssl.truststore.type", ""},
});

// Each would have the process load or run a program of the table's choosing.
constexpr auto kRunsCode =
    std::to_array<std::string_view>({"plugin.library.paths", "sasl.kerberos.kinit.cmd", "ssl.engine.id",
                                     "ssl.engine.location", "ssl.providers"});
// The guarantees rest on these.
constexpr auto kOursAlone = std::to_array<std::string_view>(
    {"enable.partition.eof", "group.instance.id", "partition.assignment.strategy", "transactional.id"});

// The library's only list of its properties is its documentation, in which each starts a line of a table.
const std::set<std::string>& LibraryProperties() {
  static const std::set<std::string> names = [] {
    char* text = nullptr;
    size_t size = 0;
    FILE* stream = ::open_memstream(&text, &size);
    if (stream == nullptr) throw std::bad_alloc();
    rd_kafka_conf_properties_show(stream);
    PENSTOCK_CHECK(std::fclose(stream) == 0);
    const std::unique_ptr<char, decltype(&std::free)> owner(text, &std::free);
    std::set<std::string> found;
    const RE2 row(R"(\n([a-z][a-z0-9.]*) +\|)");
    re2::StringPiece rest(text, size);
    for (std::string name; RE2::FindAndConsume(&rest, row, &name);) found.insert(name);
    return found;
  }();
  return names;
}

void ReadJaasConfig(Options& options, KafkaProperties& properties) {
  constexpr const char* kKey = "properties.sasl.jaas.config";
  const std::optional<std::string> config = options.String(kKey);
  if (!config) return;
  for (const std::string field : {"username", "password"}) {
    std::string& value = properties["sasl." + field];
    if (!RE2::PartialMatch(*config, RE2("\\b" + field + R"re(\s*=\s*"((?:[^"\\]|\\.)*)")re"), &value)) {
      options.Refuse(
          kKey,
          "of 'properties.sasl.jaas.config' only a username and a password in double quotes can be used",
          "for another mechanism, give librdkafka's own properties");
    }
    RE2::GlobalReplace(&value, R"(\\(.))", R"(\1)");
  }
}

void RefuseJavaStores(Options& options) {
  for (const std::string key : {"properties.ssl.truststore.", "properties.ssl.keystore."}) {
    if (EqualsIgnoringCase(options.String(key + "type").value_or(""), "JKS") ||
        options.String(key + "location").value_or("").ends_with(".jks")) {
      options.Refuse(
          key + "location", "a Java key store cannot be read",
          "give PEM files as 'properties.ssl.ca.location', 'properties.ssl.certificate.location' and "
          "'properties.ssl.key.location'");
    }
  }
}

void CheckValue(const Options& options, const std::string& key, const std::string& name,
                const std::string& value) {
  const std::unique_ptr<rd_kafka_conf_t, decltype(&rd_kafka_conf_destroy)> trial(rd_kafka_conf_new(),
                                                                                 rd_kafka_conf_destroy);
  std::array<char, 512> problem{};
  if (rd_kafka_conf_set(trial.get(), name.c_str(), value.c_str(), problem.data(), problem.size()) !=
      RD_KAFKA_CONF_OK)
    options.Refuse(key, "librdkafka refuses '" + key + "': " + std::string(Trimmed(problem.data())));
}

}  // namespace

KafkaProperties ReadKafkaProperties(const ConnectorSpec& spec) {
  Options& options = spec.options;
  KafkaProperties properties;
  RefuseJavaStores(options);
  ReadJaasConfig(options, properties);
  const auto read = [&](std::string_view given, const std::string& name) {
    const std::string key = std::string(kPropertyPrefix).append(given);
    std::optional<std::string> value = options.String(key);
    if (!value || name.empty()) return;
    if (std::ranges::count(kRunsCode, name) != 0)
      options.Refuse(key, "'" + key + "' would run code, so SQL cannot set it");
    if (std::ranges::count(kOursAlone, name) != 0)
      options.Refuse(key, "'" + key + "' is for Penstock to set");
    // The library takes the user's name and the keytab for the words of a shell command.
    if (name.starts_with("sasl.kerberos.") && !RE2::FullMatch(*value, R"([\w./@-]*)"))
      options.Refuse(key, "'" + key + "' may hold only letters, digits and _ . / @ -");
    if (name.ends_with(".location") || name == "sasl.kerberos.keytab")
      value = ReadPath(options, key, spec.root);
    if (name == "auto.offset.reset" && *value == "none") value = "error";
    if (name == "ssl.endpoint.identification.algorithm" && value->empty()) value = "none";
    CheckValue(options, key, name, *value);
    properties[name] = *value;
  };
  for (const auto& [java, ours] : kJavaNames) read(java, std::string(ours));
  for (const std::string& name : LibraryProperties()) {
    if (std::ranges::count(kJavaNames, name, &JavaName::java) == 0) read(name, name);
  }
  return properties;
}

KafkaProperties Layered(KafkaProperties defaults, KafkaProperties properties, KafkaProperties forced) {
  forced.merge(properties);
  forced.merge(defaults);
  return forced;
}

}  // namespace penstock::ingress
