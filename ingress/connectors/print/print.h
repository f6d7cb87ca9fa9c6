#pragma once

#include "ingress/connectors/basic_connector.h"

namespace penstock::ingress {

// Writes each row to standard output or standard error, as Flink prints it.
ConnectorPtr MakePrintConnector(const ConnectorSpec& spec);

}  // namespace penstock::ingress
