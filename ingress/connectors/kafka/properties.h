#pragma once

#include <map>
#include <string>

#include "ingress/connectors/basic_connector.h"

namespace penstock::ingress {

// By librdkafka's names.
using KafkaProperties = std::map<std::string, std::string>;

// Reads the 'properties.*' options, and puts those that Java's client spells otherwise in librdkafka's words.
// It leaves a name that neither knows unread. Throws Error for a bad value, and for what SQL may not set.
KafkaProperties ReadKafkaProperties(const ConnectorSpec& spec);

// `properties`, with `defaults` where it has none and `forced` whatever it has.
KafkaProperties Layered(KafkaProperties defaults, KafkaProperties properties, KafkaProperties forced);

}  // namespace penstock::ingress
