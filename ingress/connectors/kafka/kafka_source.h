#pragma once

#include <memory>

#include "ingress/connectors/kafka/kafka_table.h"

namespace penstock::ingress {

// Reads all the table's partitions for one job, and is no member of a consumer group.
std::unique_ptr<engine::Source> MakeKafkaSource(KafkaTablePtr table, KafkaPlace from);

// The same place, as offsets. Throws Outage, or Error if there is none such.
KafkaPlace PinKafkaStart(const KafkaTable& table, const KafkaPlace& place);

}  // namespace penstock::ingress
