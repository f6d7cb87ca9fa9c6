#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "ingress/connectors/kafka/kafka_table.h"
#include "ingress/connectors/kafka/pacing.h"

namespace penstock::ingress {

// What a consumer's error says: nothing for the end of a partition, and else that the cluster should be asked
// how it is. Throws Error if messages would be missed.
bool IsKafkaFault(const rd_kafka_message_t& error);

// Turns the messages of some partitions of a table into deliveries, with each partition as a producer. It
// judges for itself which are idle, so the feed must have no idle timeout. Used by one thread. It borrows
// what it is given.
class PartitionReader {
 public:
  // May block.
  using Push = std::function<void(engine::Delivery, size_t bytes)>;

  PartitionReader(const KafkaTable& table, const engine::FeedConfig& feed, engine::Engine& engine, Push push);

  // They hold the watermark from now on. Returns where to fetch those that have not ended.
  Offsets Add(const PartitionPlaces& places);
  bool Has(const TopicPartition& partition) const { return partitions_.contains(partition); }
  // A message of one of them, or the end of one. True if that was the last of a bounded partition.
  bool Take(const rd_kafka_message_t& message);
  // Pushes all that it has taken.
  void Flush();
  // Lets go of the partitions that have been silent for the table's timeout, if the cluster confirms that
  // they have no more. True if there were any. Throws Outage.
  bool CheckIdle(const KafkaClient& client);
  // After an outage, in which silence meant nothing.
  void RestartIdleClocks();
  // Reads only the partition that is furthest behind while memory is short or, if the windows are kept
  // elsewhere, while much has been read beyond its time.
  void PauseThoseAhead(const KafkaClient& client, bool are_windows_elsewhere);
  void ResumeAll(const KafkaClient& client) { paused_.Set(client, {}); }

  bool has_ended() const;
  bool IsIdle(const TopicPartition& partition) const { return partitions_.at(partition).is_idle; }
  bool HasEnded(const TopicPartition& partition) const { return partitions_.at(partition).has_ended; }
  // As of the deliveries that the feed has sequenced.
  PartitionPlaces places() const;

 private:
  struct Partition {
    const TopicPartition* id = nullptr;
    MessageBatch batch;
    int64_t next = 0;
    std::optional<int64_t> end;
    int64_t first_in_batch = 0;
    Instant silent_since;
    bool has_backlog = true;
    bool is_idle = false;
    bool has_ended = false;
    size_t unnoted_bytes = 0;
    std::deque<std::pair<EventTime, size_t>> read_ahead;  // Bytes, with the greatest time among them.
  };
  // Shared with the deliveries.
  struct Sequenced {
    std::mutex mutex;
    KafkaPlace place;
  };

  Partition* Find(const rd_kafka_message_t& message);
  MetadataValue MetadataOf(const Partition& partition, const rd_kafka_message_t& message, KafkaKey key);
  void Wake(Partition& partition);
  size_t BytesReadBeyond(EventTime time, const PartitionPlaces& places);
  void Flush(Partition& partition);
  void Send(const Partition& partition, engine::Delivery delivery, size_t bytes = 0) const;

  const KafkaTable& table_;
  const engine::FeedConfig& feed_;
  engine::Engine& engine_;
  const Push push_;
  const size_t batch_bytes_;
  const std::shared_ptr<Sequenced> sequenced_ = std::make_shared<Sequenced>();
  std::map<TopicPartition, Partition> partitions_;
  size_t gathered_bytes_ = 0;
  PausedPartitions paused_;
  const rd_kafka_topic_t* last_topic_ = nullptr;
  Partition* last_ = nullptr;
  Instant idle_checked_at_;
  std::string headers_;
};

}  // namespace penstock::ingress
