#include "ingress/connectors/kafka/kafka_table.h"

#include <re2/re2.h>

#include <algorithm>
#include <climits>

#include "engine/base/value_text.h"
#include "ingress/storage/packing.h"

namespace penstock::ingress {

void Fields(auto& io, TopicPartition& it) { io(it.topic, it.number); }
void Fields(auto& io, PartitionPlace& it) { io(it.next, it.greatest_time, it.end); }

namespace {

void ReadTopics(Options& options, KafkaTable& table) {
  table.topics = ReadList(options, "topic");
  table.topic_pattern = options.String("topic-pattern");
  if (table.topics.empty() != table.topic_pattern.has_value())
    throw MissingOption(options, "one of 'topic' and 'topic-pattern'");
  for (const std::string& topic : table.topics) {
    if (!RE2::FullMatch(topic, R"([\w.-]{1,249})"))
      options.Refuse("topic", Quoted(topic) + " is no name of a topic", "put semicolons between several");
  }
  if (const RE2 pattern(table.topic_pattern.value_or(""), RE2::Quiet); !pattern.ok())
    options.Refuse("topic-pattern", "'topic-pattern' is no regular expression: " + pattern.error());
}

// A source has no use for the key, since the value has all the columns.
void ReadKey(const ConnectorSpec& spec, MessageEncoder& encoder) {
  constexpr std::string_view kPrefix = "key.";
  Options& options = spec.options;
  if (options.Choice("value.fields-include", {"ALL", "EXCEPT_KEY"}) == 1) {
    options.Refuse("value.fields-include", "'value.fields-include' = 'EXCEPT_KEY' is not supported",
                   "to read a message's key as text, declare a column METADATA FROM 'key' VIRTUAL");
  }
  const std::optional<std::string> format = options.String("key.format");
  Schema columns;
  for (const std::string& name : ReadList(options, "key.fields")) {
    const auto column = std::ranges::find(spec.columns, name, &Column::name);
    if (column == spec.columns.end())
      options.Refuse("key.fields", "the table's format has no column " + Quoted(name));
    encoder.key_columns.push_back(static_cast<size_t>(column - spec.columns.begin()));
    columns.push_back(*column);
  }
  if (columns.empty() == format.has_value())
    throw MissingOption(options, "both 'key.format' and 'key.fields', or neither");
  if (!format) return;
  if (options.Choice("key.format", {"raw", "csv", "json", "packed"}) == 0) {
    if (columns.size() != 1 || !columns[0].type.IsText())
      options.Refuse("key.fields", "a 'raw' key is one column of text");
    return;
  }
  std::vector<Option> own;
  for (const Option& option : options.all()) {
    if (option.key.starts_with(kPrefix)) own.emplace_back(option).key.erase(0, kPrefix.size());
  }
  Options of_key(std::move(own));
  encoder.key_format = MakeFormat(columns, of_key);
  for (const std::string& key : of_key.known_keys()) options.String(std::string(kPrefix) + key);
}

void ReadSinkOptions(const ConnectorSpec& spec, KafkaTable& table) {
  Options& options = spec.options;
  const std::initializer_list<std::string_view> guarantees = {"exactly-once", "at-least-once", "none"};
  const std::optional<size_t> semantic = options.Choice("sink.semantic", guarantees);
  table.is_exactly_once =
      options.Choice("sink.delivery-guarantee", guarantees).value_or(semantic.value_or(1)) == 0;
  table.transactional_id_prefix = options.String("sink.transactional-id-prefix").value_or("penstock");
  const std::optional<size_t> partitioner =
      options.Choice("sink.partitioner", {"default", "fixed", "round-robin"});
  if (partitioner == 1) table.sink_partition = 0;
  if (partitioner == 2)
    table.properties.insert({{"partitioner", "random"}, {"sticky.partitioning.linger.ms", "0"}});
  options.Integer("sink.parallelism", 1, INT_MAX);  // These two are Flink's, and change no row.
  options.Integer("scan.parallelism", 1, INT_MAX);

  MessageEncoder& encoder = table.encoder;
  ReadKey(spec, encoder);
  // No other metadata can be written, so it is the one column after the format's.
  for (const MetadataColumn& column : spec.context.metadata) {
    if (!column.is_virtual) encoder.timestamp_column = spec.columns.size();
  }
  if (encoder.rows_per_message != 1 && (!encoder.key_columns.empty() || encoder.timestamp_column))
    options.Refuse("sink.rows-per-message", "a message with a key or a timestamp of its own holds one row");
}

}  // namespace

std::span<const MetadataKey> KafkaMetadata() {
  static const std::array keys = {MetadataKey{"topic", Type::kString},
                                  MetadataKey{"partition", Type::kInt},
                                  MetadataKey{"offset", Type::kBigInt},
                                  MetadataKey{"timestamp", Type::kInstant, true},
                                  MetadataKey{"timestamp-type", Type::kString},
                                  MetadataKey{"key", Type::kString},
                                  MetadataKey{"headers", Type::MapOf(Type::kString, Type::kString)}};
  return keys;
}

KafkaPlace KafkaPlace::Parse(const std::string& packed) {
  KafkaPlace place;
  storage::Unpack(packed, place.start, place.partitions);
  return place;
}

std::string KafkaPlace::Packed() const { return storage::Pack(start, partitions); }

KafkaTable::KafkaTable(const ConnectorSpec& spec)
    : format(std::make_shared<MessageFormat>(spec, KafkaMetadata())),
      encoder(*format, spec.options),
      properties(ReadKafkaProperties(spec)) {
  constexpr std::chrono::minutes kDefaultDiscoveryInterval{5};
  Options& options = spec.options;
  const engine::FeedConfig config = ReadStreamConfig(options);
  errors = config.errors;
  idle_timeout = config.idle_timeout;
  discovery_interval =
      options.Duration("scan.topic-partition-discovery.interval").value_or(kDefaultDiscoveryInterval);
  commits_offsets = options.Boolean("properties.commit.offsets.on.checkpoint").value_or(true) &&
                    properties.contains("group.id");
  start = OffsetRule::ReadStart(options, {});
  end = OffsetRule::ReadEnd(options);
  ReadSinkOptions(spec, *this);
  ReadTopics(options, *this);
  RequiredOption(options, "properties.bootstrap.servers");
}

KafkaProperties KafkaTable::ConsumerProperties(size_t memory_limit_bytes) const {
  // What the library has fetched is outside the limit, and takes some hundred bytes more for each message.
  const size_t ahead_bytes = std::clamp<size_t>(memory_limit_bytes / 64, size_t{1} << 20, size_t{64} << 20);
  return Layered({{"auto.offset.reset", "error"},
                  {"group.id", "penstock"},  // It needs one even to be given its partitions.
                  {"queued.max.messages.kbytes", std::to_string(ahead_bytes >> 10)},
                  {"queued.min.messages", std::to_string(ahead_bytes >> 7)}},
                 properties, {{"enable.auto.commit", "false"}, {"enable.partition.eof", "true"}});
}

std::optional<int64_t> KafkaTable::ResetOffset() const {
  const auto reset = properties.find("auto.offset.reset");
  if (reset == properties.end() || reset->second == "error") return std::nullopt;
  return RE2::FullMatch(reset->second, "(?i)largest|latest|end") ? RD_KAFKA_OFFSET_END
                                                                 : RD_KAFKA_OFFSET_BEGINNING;
}

PartitionCounts KafkaTable::CountPartitions(KafkaClient& client) const {
  if (!topic_pattern) return client.CountPartitions(topics);
  const RE2 pattern(*topic_pattern);
  return client.CountPartitions(
      [&](const std::string& topic) { return !topic.starts_with("__") && RE2::FullMatch(topic, pattern); });
}

PartitionPlaces KafkaTable::Locate(const KafkaClient& client, const OffsetRule& from,
                                   std::span<const TopicPartition> partitions) const {
  std::optional<int64_t> fallback = ResetOffset();
  if (!fallback && from.mode == OffsetRule::Mode::kSpecific) fallback = RD_KAFKA_OFFSET_BEGINNING;
  PartitionPlaces places;
  for (const auto& [partition, offset] : from.Find(client, partitions, fallback))
    places[partition].next = offset;
  if (!end) return places;
  for (const auto& [partition, offset] : end->Find(client, partitions, RD_KAFKA_OFFSET_END))
    places[partition].end = offset;
  return places;
}

}  // namespace penstock::ingress
