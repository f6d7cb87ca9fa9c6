#pragma once

#include <string>

#include "ingress/connectors/basic_connector.h"

namespace penstock::ingress {

// Kafka topics, through librdkafka.
ConnectorPtr MakeKafkaConnector(const ConnectorSpec& spec);

// Flink takes the format's options with 'value.' before them too. Inline, for a build without Kafka.
inline std::string UnaliasKafkaKey(const std::string& key) {
  constexpr std::string_view kValue = "value.";
  return key.starts_with(kValue) && key != "value.fields-include" ? key.substr(kValue.size()) : key;
}

}  // namespace penstock::ingress
