#include "ingress/connectors/kafka/partition_reader.h"

#include <algorithm>
#include <utility>

#include "engine/expression/nested.h"
#include "engine/pipeline/event_time.h"
#include "engine/runtime/engine.h"
#include "ingress/formats/text_fields.h"
#include "ingress/protocol/wire.h"

namespace penstock::ingress {

bool IsKafkaFault(const rd_kafka_message_t& error) {
  const auto subject = [&] {
    return error.rkt == nullptr
               ? "Kafka"
               : "partition " +
                     Quoted(TopicPartition{rd_kafka_topic_name(error.rkt), error.partition}.ToString());
  };
  switch (error.err) {
    case RD_KAFKA_RESP_ERR__PARTITION_EOF:
      return false;
    case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
    case RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE:
      throw Error(subject() + " does not have the offset that the job is at: its messages have been deleted",
                  "to go on without them, start it again with 'properties.auto.offset.reset' = 'earliest'");
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
    case RD_KAFKA_RESP_ERR__BAD_MSG:
    case RD_KAFKA_RESP_ERR__FATAL:
    case RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED:
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
      throw Error("cannot read " + subject() + ": " + rd_kafka_message_errstr(&error));
    default:
      return true;
  }
}

PartitionReader::PartitionReader(const KafkaTable& table, const engine::FeedConfig& feed,
                                 engine::Engine& engine, Push push)
    : table_(table),
      feed_(feed),
      engine_(engine),
      push_(std::move(push)),
      batch_bytes_(std::clamp(engine.in_flight_bytes() / 4, size_t{16} << 10, size_t{1} << 20)) {}

Offsets PartitionReader::Add(const PartitionPlaces& places) {
  {
    const std::lock_guard lock(sequenced_->mutex);
    sequenced_->place.partitions.insert(places.begin(), places.end());
  }
  Offsets offsets;
  for (const auto& [id, place] : places) {
    auto& [key, partition] =
        *partitions_.emplace(id, Partition{.batch = {*table_.format, batch_bytes_}}).first;
    partition.id = &key;
    partition.next = place.next;
    partition.end = place.end;
    partition.silent_since = Clock::System().Now();
    partition.has_ended = place.end && place.next >= *place.end;
    if (partition.has_ended) continue;
    offsets[id] = place.next;
    Send(partition, {.joins = true});
  }
  // Only once all hold it, or the first would take the table's watermark past the others.
  for (const auto& [id, place] : places) {
    if (feed_.event_time == nullptr || place.greatest_time == kBeforeTime) continue;
    Send(partitions_.at(id), {.watermark = feed_.event_time->WatermarkAfter(place.greatest_time),
                              .goodbye = !offsets.contains(id)});
  }
  return offsets;
}

PartitionReader::Partition* PartitionReader::Find(const rd_kafka_message_t& message) {
  if (last_ == nullptr || message.rkt != last_topic_ || message.partition != last_->id->number) {
    const auto found = partitions_.find({rd_kafka_topic_name(message.rkt), message.partition});
    last_ = found != partitions_.end() ? &found->second : nullptr;
    last_topic_ = message.rkt;
  }
  return last_;
}

bool PartitionReader::Take(const rd_kafka_message_t& message) {
  Partition* const found = Find(message);
  if (found == nullptr || found->has_ended) return false;
  Partition& partition = *found;
  partition.has_backlog = message.err == RD_KAFKA_RESP_ERR_NO_ERROR;
  if (partition.has_backlog && (!partition.end || message.offset < *partition.end)) {
    if (partition.is_idle) Wake(partition);
    MessageBatch& batch = partition.batch;
    if (batch.count() != 0 && message.offset - partition.first_in_batch >= INT32_MAX) Flush(partition);
    if (batch.count() == 0) partition.first_in_batch = message.offset;
    gathered_bytes_ -= batch.bytes();
    // With no value it only says that its key has been deleted.
    if (message.payload != nullptr) {
      batch.Add(PayloadOf(message), static_cast<uint32_t>(message.offset - partition.first_in_batch + 1),
                [&](size_t key) { return MetadataOf(partition, message, static_cast<KafkaKey>(key)); });
    }
    gathered_bytes_ += batch.bytes();
    partition.next = message.offset + 1;
  } else {
    // The marks of transactions take offsets too.
    partition.next =
        std::max(partition.next, std::min(message.offset, partition.end.value_or(message.offset)));
  }
  partition.has_ended = partition.end && partition.next >= *partition.end;
  if (partition.has_ended) {
    Flush(partition);
    Send(partition, {.goodbye = true});
  } else if (gathered_bytes_ >= batch_bytes_) {
    Flush();
  }
  return partition.has_ended;
}

MetadataValue PartitionReader::MetadataOf(const Partition& partition, const rd_kafka_message_t& message,
                                          KafkaKey key) {
  rd_kafka_timestamp_type_t type = RD_KAFKA_TIMESTAMP_NOT_AVAILABLE;
  const int64_t timestamp = rd_kafka_message_timestamp(&message, &type);
  switch (key) {
    case KafkaKey::kTopic:
      return std::string_view(partition.id->topic);
    case KafkaKey::kPartition:
      return int64_t{message.partition};
    case KafkaKey::kOffset:
      return message.offset;
    case KafkaKey::kTimestamp:
      return timestamp < 0 ? MetadataValue() : timestamp;
    case KafkaKey::kTimestampType:
      return type == RD_KAFKA_TIMESTAMP_CREATE_TIME       ? "CreateTime"
             : type == RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME ? "LogAppendTime"
                                                          : "NoTimestampType";
    case KafkaKey::kKey:
      return message.key == nullptr
                 ? MetadataValue()
                 : std::string_view(static_cast<const char*>(message.key), message.key_len);
    case KafkaKey::kHeaders:
      break;
  }
  headers_.clear();
  engine::NestedWriter map(headers_);
  rd_kafka_headers_t* headers = nullptr;
  const char* name = nullptr;
  const void* value = nullptr;
  size_t size = 0;
  rd_kafka_message_headers(&message, &headers);
  for (size_t i = 0; headers != nullptr &&
                     rd_kafka_header_get_all(headers, i, &name, &value, &size) == RD_KAFKA_RESP_ERR_NO_ERROR;
       ++i) {
    const std::string_view text(static_cast<const char*>(value), size);
    if (!IsUtf8(name)) continue;
    map.Add(name);
    map.Add(value != nullptr && IsUtf8(text) ? engine::Member(text) : std::nullopt);
  }
  return map.FinishMap(Lane::kText);
}

// When a whole table has been quiet, its partitions mostly go on together, and the first must not make the
// others late.
void PartitionReader::Wake(Partition& partition) {
  const bool was_quiet = std::ranges::all_of(
      partitions_, [](const auto& entry) { return entry.second.is_idle || entry.second.has_ended; });
  for (auto& [id, each] : partitions_) {
    if (&each != &partition && (!was_quiet || each.has_ended)) continue;
    each.is_idle = false;
    each.silent_since = Clock::System().Now();
    Send(each, {.joins = true});
  }
}

void PartitionReader::Flush() {
  for (auto entry = partitions_.begin(); gathered_bytes_ != 0; ++entry) Flush(entry->second);
}

void PartitionReader::Flush(Partition& partition) {
  struct Held {
    std::string bytes;
    memory::Block counted;
  };
  if (partition.batch.count() == 0) return;
  const size_t bytes = partition.batch.bytes();
  gathered_bytes_ -= bytes;
  partition.unnoted_bytes += bytes;
  const auto held =
      std::make_shared<const Held>(partition.batch.Finish(), engine_.pool().CountInTransit(bytes));
  Send(
      partition,
      {.decode = [format = table_.format, held,
                  &pool = engine_.pool()] { return format->Decode({held->bytes, held}, std::nullopt, pool); },
       .input = held->bytes,
       // So that a row's line is its message's offset.
       .lines_before = static_cast<uint64_t>(partition.first_in_batch - 1)},
      bytes);
  partition.silent_since = Clock::System().Now();
}

void PartitionReader::Send(const Partition& partition, engine::Delivery delivery, size_t bytes) const {
  delivery.producer = partition.id->ToString();
  delivery.note_greatest_time = [sequenced = sequenced_, id = *partition.id](EventTime time) {
    const std::lock_guard lock(sequenced->mutex);
    EventTime& greatest = sequenced->place.partitions.at(id).greatest_time;
    greatest = std::max(greatest, time);
  };
  const int64_t next = partition.batch.count() != 0 ? partition.first_in_batch : partition.next;
  delivery.locate = [sequenced = sequenced_, id = *partition.id, next] {
    const std::lock_guard lock(sequenced->mutex);
    sequenced->place.partitions.at(id).next = next;
    return sequenced->place.Packed();
  };
  push_(std::move(delivery), protocol::Cost(bytes));
}

bool PartitionReader::CheckIdle(const KafkaClient& client) {
  const Instant now = Clock::System().Now();
  if (table_.idle_timeout.count() == 0 || feed_.event_time == nullptr ||
      now - idle_checked_at_ < table_.idle_timeout / 10)
    return false;
  idle_checked_at_ = now;
  std::vector<TopicPartition> silent;
  for (const auto& [id, partition] : partitions_) {
    if (!partition.is_idle && !partition.has_ended && !partition.has_backlog &&
        partition.batch.count() == 0 && now - partition.silent_since >= table_.idle_timeout)
      silent.push_back(id);
  }
  bool has_changed = false;
  for (const auto& [id, end] : client.OffsetsAt(silent, RD_KAFKA_OFFSET_END)) {
    Partition& partition = partitions_.at(id);
    if (end > partition.next) continue;
    has_changed = partition.is_idle = true;
    Send(partition, {.goodbye = true});
  }
  return has_changed;
}

void PartitionReader::RestartIdleClocks() {
  for (auto& [id, partition] : partitions_) partition.silent_since = Clock::System().Now();
}

void PartitionReader::PauseThoseAhead(const KafkaClient& client, bool are_windows_elsewhere) {
  constexpr size_t kShareReadAhead = 32;  // Rows take several times as much as state.
  const memory::Pool& pool = engine_.pool();
  bool is_short = IsMemoryShort(pool);
  if (feed_.event_time == nullptr || feed_.watermark_waits_for_end || !(is_short || are_windows_elsewhere))
    return ResumeAll(client);
  const PartitionPlaces all = places();
  const auto has_more = [&](const TopicPartition& id) {
    return partitions_.at(id).has_backlog && !HasEnded(id);
  };
  EventTime least = kEndOfTime;
  for (const auto& [id, place] : all) {
    if (has_more(id)) least = std::min(least, place.greatest_time);
  }
  if (are_windows_elsewhere) is_short |= BytesReadBeyond(least, all) > pool.limit_bytes() / kShareReadAhead;
  std::set<TopicPartition> ahead;
  for (const auto& [id, place] : all) {
    if (is_short && has_more(id) && place.greatest_time > least) ahead.insert(id);
  }
  paused_.Set(client, std::move(ahead));
}

size_t PartitionReader::BytesReadBeyond(EventTime time, const PartitionPlaces& places) {
  size_t bytes = 0;
  for (auto& [id, partition] : partitions_) {
    auto& noted = partition.read_ahead;
    if (partition.unnoted_bytes != 0)
      noted.emplace_back(places.at(id).greatest_time, std::exchange(partition.unnoted_bytes, 0));
    while (!noted.empty() && noted.front().first <= time) noted.pop_front();
    for (const auto& [greatest_time, size] : noted) bytes += size;
  }
  return bytes;
}

bool PartitionReader::has_ended() const {
  return table_.end &&
         std::ranges::all_of(partitions_, [](const auto& entry) { return entry.second.has_ended; });
}

PartitionPlaces PartitionReader::places() const {
  const std::lock_guard lock(sequenced_->mutex);
  return sequenced_->place.partitions;
}

}  // namespace penstock::ingress
