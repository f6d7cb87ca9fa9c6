#pragma once

#include "ingress/connectors/basic_connector.h"

namespace penstock::ingress {

// A RabbitMQ queue or exchange, through rabbitmq-c.
ConnectorPtr MakeRabbitmqConnector(const ConnectorSpec& spec);

}  // namespace penstock::ingress
