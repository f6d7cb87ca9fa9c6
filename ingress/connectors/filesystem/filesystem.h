#pragma once

#include "ingress/connectors/basic_connector.h"

namespace penstock::ingress {

// Reads a file or a pipe; writes those, or part files in a folder.
ConnectorPtr MakeFilesystemConnector(const ConnectorSpec& spec);

}  // namespace penstock::ingress
