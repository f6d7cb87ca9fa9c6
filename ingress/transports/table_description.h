#pragma once

#include <cstdint>
#include <string>

#include "ingress/transports/fed_table.h"

namespace penstock::ingress {

// Equal for tables whose rows are written alike: it covers the columns and the format's options,
// in whatever order those were given. Never 0.
uint64_t Fingerprint(const FedTable& table);

// What a producer needs to write the table's rows, as the JSON object of docs/protocol.md. It is
// the body of GET /v1/tables/NAME, and part of the acknowledged protocol's handshake.
std::string DescribeTable(const FedTable& table);

}  // namespace penstock::ingress
