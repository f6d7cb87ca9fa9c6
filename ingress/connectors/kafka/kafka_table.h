#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ingress/connectors/kafka/offset_rule.h"
#include "ingress/connectors/remote/message_encoder.h"

namespace penstock::ingress {

enum class KafkaKey : uint8_t { kTopic, kPartition, kOffset, kTimestamp, kTimestampType, kKey, kHeaders };
std::span<const MetadataKey> KafkaMetadata();  // In that order.

struct PartitionPlace {
  int64_t next = RD_KAFKA_OFFSET_BEGINNING;  // The offset to go on from.
  EventTime greatest_time = kBeforeTime;
  std::optional<int64_t> end;  // Of a bounded table.
};
using PartitionPlaces = std::map<TopicPartition, PartitionPlace>;

// A source's FeedPosition::source.
struct KafkaPlace {
  static KafkaPlace Parse(const std::string& packed);
  std::string Packed() const;

  // Until the cluster has been asked where that is. A partition that appears later is read from its
  // beginning.
  std::optional<OffsetRule> start;
  PartitionPlaces partitions;
};

// What the options of a Kafka table say. Immutable.
struct KafkaTable {
  // Throws Error.
  explicit KafkaTable(const ConnectorSpec& spec);

  // For a consumer that commits nothing by itself, and fetches about so many bytes ahead.
  KafkaProperties ConsumerProperties(size_t memory_limit_bytes) const;
  // RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END, if 'properties.auto.offset.reset' asks for one.
  std::optional<int64_t> ResetOffset() const;
  // These ask such a consumer, and throw Outage. The second also throws Error.
  PartitionCounts CountPartitions(KafkaClient& client) const;
  PartitionPlaces Locate(const KafkaClient& client, const OffsetRule& from,
                         std::span<const TopicPartition> partitions) const;

  std::shared_ptr<const MessageFormat> format;
  MessageEncoder encoder;
  KafkaProperties properties;
  std::vector<std::string> topics;
  std::optional<std::string> topic_pattern;  // In their place.
  std::shared_ptr<Health> health = std::make_shared<Health>();

  OffsetRule start;
  std::optional<OffsetRule> end;
  engine::ErrorPolicy errors;
  std::chrono::milliseconds idle_timeout;        // Zero is never.
  std::chrono::milliseconds discovery_interval;  // Likewise.
  bool commits_offsets;

  bool is_exactly_once;
  std::string transactional_id_prefix;
  int32_t sink_partition = RD_KAFKA_PARTITION_UA;
};
using KafkaTablePtr = std::shared_ptr<const KafkaTable>;

}  // namespace penstock::ingress
