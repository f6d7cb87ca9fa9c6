#include "ingress/connectors/kafka/pacing.h"

#include <utility>

namespace penstock::ingress {

bool IsMemoryShort(const memory::Pool& pool) { return pool.Stats().dram_used_bytes > pool.limit_bytes() / 2; }

void PausedPartitions::Set(const KafkaClient& client, std::set<TopicPartition> partitions) {
  if (partitions == paused_) return;
  PartitionList to_pause;
  PartitionList to_resume;
  for (const TopicPartition& partition : partitions) {
    if (paused_.erase(partition) == 0) to_pause.Add(partition);
  }
  for (const TopicPartition& partition : std::exchange(paused_, std::move(partitions)))
    to_resume.Add(partition);
  if (!to_pause.items().empty()) rd_kafka_pause_partitions(client.get(), to_pause.get());
  if (!to_resume.items().empty()) rd_kafka_resume_partitions(client.get(), to_resume.get());
}

}  // namespace penstock::ingress
