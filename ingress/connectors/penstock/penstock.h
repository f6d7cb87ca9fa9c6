#pragma once

#include "ingress/connectors/basic_connector.h"

namespace penstock::ingress {

// A table of another daemon, or the table that takes partial states from others.
ConnectorPtr MakePenstockConnector(const ConnectorSpec& spec);

}  // namespace penstock::ingress
