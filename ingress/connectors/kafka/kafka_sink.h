#pragma once

#include <memory>

#include "ingress/connectors/kafka/kafka_table.h"

namespace penstock::ingress {

// Writes the table's one topic. For exactly-once it spools, and writes what each checkpoint releases in
// transactions.
std::unique_ptr<engine::Sink> MakeKafkaSink(const KafkaTablePtr& table, Disk* disk, const SinkStart& start);

}  // namespace penstock::ingress
