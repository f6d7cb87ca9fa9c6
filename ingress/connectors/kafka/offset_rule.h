#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>

#include "ingress/connectors/kafka/client.h"

namespace penstock::ingress {

// Where in each partition a source starts or stops: the scan.startup.* or the scan.bounded.* options.
struct OffsetRule {
  // Stored, so the order stays.
  enum class Mode : uint8_t { kGroupOffsets, kEarliest, kLatest, kTimestamp, kSpecific };

  // What `options` make of `otherwise`. Both throw Error.
  static OffsetRule ReadStart(Options& options, const OffsetRule& otherwise);
  static std::optional<OffsetRule> ReadEnd(Options& options);

  // A partition that the rule leaves open gets `fallback`, which is RD_KAFKA_OFFSET_BEGINNING or
  // RD_KAFKA_OFFSET_END; with none, that is an Error. The client is a consumer in the table's group. Throws
  // Outage.
  Offsets Find(const KafkaClient& client, std::span<const TopicPartition> partitions,
               std::optional<int64_t> fallback) const;

  Mode mode = Mode::kGroupOffsets;
  int64_t timestamp = 0;
  std::map<int32_t, int64_t> offsets;  // By partition.
};

void Fields(auto& io, OffsetRule& it) { io(it.mode, it.timestamp, it.offsets); }

}  // namespace penstock::ingress
