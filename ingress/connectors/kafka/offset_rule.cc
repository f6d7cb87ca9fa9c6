#include "ingress/connectors/kafka/offset_rule.h"

#include <re2/re2.h>

#include <algorithm>

namespace penstock::ingress {
namespace {

// The mode is set already, and what the rule has for it stands unless it is given again.
void ReadOffsetDetails(Options& options, const std::string& prefix, bool has_details, OffsetRule& rule) {
  const auto check = [&](const std::string& key, bool is_given, OffsetRule::Mode mode,
                         const std::string& name) {
    const std::string setting = "'" + prefix + "mode' = '" + name + "'";
    if (is_given && rule.mode != mode)
      options.Refuse(prefix + key, "'" + prefix + key + "' needs " + setting);
    if (!is_given && rule.mode == mode && !has_details)
      throw MissingOption(options, "'" + prefix + key + "' for " + setting);
  };
  const std::optional<int64_t> timestamp = options.Integer(prefix + "timestamp-millis", 0, kLatestTimestamp);
  const std::vector<std::string> offsets = ReadList(options, prefix + "specific-offsets");
  check("timestamp-millis", timestamp.has_value(), OffsetRule::Mode::kTimestamp, "timestamp");
  check("specific-offsets", !offsets.empty(), OffsetRule::Mode::kSpecific, "specific-offsets");
  rule.timestamp = timestamp.value_or(rule.timestamp);
  if (!offsets.empty()) rule.offsets.clear();
  for (const std::string& entry : offsets) {
    int32_t partition = 0;
    int64_t offset = 0;
    if (!RE2::FullMatch(entry, R"(partition\s*:\s*(\d+)\s*,\s*offset\s*:\s*(\d+))", &partition, &offset)) {
      options.Refuse(prefix + "specific-offsets", Quoted(entry) + " names no partition and offset",
                     "write 'partition:0,offset:42;partition:1,offset:300'");
    }
    rule.offsets[partition] = offset;
  }
}

}  // namespace

OffsetRule OffsetRule::ReadStart(Options& options, const OffsetRule& otherwise) {
  OffsetRule rule = otherwise;
  if (const std::optional<size_t> mode = options.Choice(
          "scan.startup.mode",
          {"group-offsets", "earliest-offset", "latest-offset", "timestamp", "specific-offsets"}))
    rule.mode = static_cast<Mode>(*mode);
  ReadOffsetDetails(options, "scan.startup.", rule.mode == otherwise.mode, rule);
  return rule;
}

std::optional<OffsetRule> OffsetRule::ReadEnd(Options& options) {
  // No end takes the place of the earliest offset.
  OffsetRule rule{
      static_cast<Mode>(options
                            .Choice("scan.bounded.mode", {"group-offsets", "unbounded", "latest-offset",
                                                          "timestamp", "specific-offsets"})
                            .value_or(static_cast<size_t>(Mode::kEarliest)))};
  ReadOffsetDetails(options, "scan.bounded.", false, rule);
  return rule.mode == Mode::kEarliest ? std::nullopt : std::optional(rule);
}

Offsets OffsetRule::Find(const KafkaClient& client, std::span<const TopicPartition> partitions,
                         std::optional<int64_t> fallback) const {
  if (mode == Mode::kEarliest) return client.OffsetsAt(partitions, RD_KAFKA_OFFSET_BEGINNING);
  if (mode == Mode::kLatest) return client.OffsetsAt(partitions, RD_KAFKA_OFFSET_END);
  if (mode == Mode::kTimestamp) return client.OffsetsAt(partitions, timestamp);
  const GroupOffsets committed = mode == Mode::kGroupOffsets ? client.Committed(partitions) : GroupOffsets();
  Offsets found;
  std::vector<TopicPartition> open;
  for (const TopicPartition& partition : partitions) {
    if (const auto kept = committed.find(partition); kept != committed.end()) {
      found[partition] = kept->second.offset;
    } else if (mode == Mode::kSpecific && offsets.contains(partition.number)) {
      found[partition] = offsets.at(partition.number);
    } else {
      open.push_back(partition);
    }
  }
  if (open.empty()) return found;
  if (!fallback) {
    throw Error(
        "the table's 'properties.group.id' has no offset for partition " + Quoted(open.front().ToString()),
        "set 'scan.startup.mode' = 'earliest-offset', or 'properties.auto.offset.reset' = 'earliest'");
  }
  found.merge(client.OffsetsAt(open, *fallback));
  return found;
}

}  // namespace penstock::ingress
