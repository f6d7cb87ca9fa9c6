#pragma once

#include "ingress/connectors/basic_connector.h"

namespace penstock::ingress {

// The table with no 'connector', whose rows the transports push. A job that writes it is one more producer.
ConnectorPtr MakeProducersConnector(const ConnectorSpec& spec);

// ReadStreamConfig, with 'producers.expected'.
engine::FeedConfig ReadProducersConfig(Options& options);

// Throws Error unless a job could send rows in this format.
void CheckRowsShareMessages(const Format& format);

}  // namespace penstock::ingress
