#pragma once

#include "ingress/connectors/basic_connector.h"

namespace penstock::ingress {

// Makes up rows, at random or in sequence, at a set rate.
ConnectorPtr MakeDatagenConnector(const ConnectorSpec& spec);

}  // namespace penstock::ingress
