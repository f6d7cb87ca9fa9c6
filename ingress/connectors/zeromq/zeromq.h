#pragma once

#include "ingress/connectors/basic_connector.h"

namespace penstock::ingress {

// A ZeroMQ socket of the table's own.
ConnectorPtr MakeZeromqConnector(const ConnectorSpec& spec);

}  // namespace penstock::ingress
