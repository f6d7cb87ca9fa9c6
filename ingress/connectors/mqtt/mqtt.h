#pragma once

#include "ingress/connectors/basic_connector.h"

namespace penstock::ingress {

// MQTT topics, through libmosquitto.
ConnectorPtr MakeMqttConnector(const ConnectorSpec& spec);

}  // namespace penstock::ingress
