#pragma once

#include "ingress/connectors/basic_connector.h"

namespace penstock::ingress {

// Kafka topics, through librdkafka.
ConnectorPtr MakeKafkaConnector(const ConnectorSpec& spec);

}  // namespace penstock::ingress
