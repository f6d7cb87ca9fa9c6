#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/exchange/merged_watermark.h"
#include "ingress/connectors/group_job.h"
#include "ingress/connectors/kafka/kafka_table.h"

// What the daemons of a group agree on, and how they write it in Kafka. docs/scale-out.md has the formats.
namespace penstock::ingress {

struct GroupTables {
  std::vector<KafkaTablePtr>
      streams;           // As GroupSpec::streams. The first's properties are those of the group.
  KafkaTablePtr target;  // Null unless it is in the same cluster.
};

// What is committed with an offset.
struct OffsetNote {
  // Of an input, the greatest event time before that offset. Of a range, the watermark through which its
  // results have been written. kEndOfTime once either has ended.
  EventTime time = kBeforeTime;
  std::optional<int64_t> end;  // Of a bounded input.
  int32_t first_count = 0;     // The partitions that an input's topic had when the group began.
};

// Immutable.
struct Group {
  Group(GroupSpec its_spec, GroupTables its_tables);

  const KafkaTable& first() const { return *tables.streams.front(); }
  size_t ranges() const { return spec.exchange ? spec.exchange->ranges : 0; }
  std::vector<TopicPartition> ExchangePartitions() const;

  std::string Write(const OffsetNote& note) const;
  // These two throw Error if the bytes are not this job's.
  OffsetNote ReadNote(const std::string& text) const;
  engine::PartitionReport ReadReport(std::string_view bytes) const;
  std::string Write(const engine::PartitionReport& report) const;

  const GroupSpec spec;
  const GroupTables tables;
  const std::string exchange_topic;
  std::vector<std::string> topics;      // Of all the streams.
  std::vector<size_t> stream_of_topic;  // Among GroupTables::streams.
  uint64_t fingerprint = 0;             // Of the query, those topics, the target and the ranges.
};

}  // namespace penstock::ingress
