#pragma once

#include <librdkafka/rdkafka.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ingress/connectors/kafka/properties.h"
#include "ingress/connectors/remote/retry.h"

// librdkafka's handles, with owners.
namespace penstock::ingress {

template <auto Destroy>
struct DestroyWith {
  void operator()(auto* object) const { Destroy(object); }
};
using KafkaMessage = std::unique_ptr<rd_kafka_message_t, DestroyWith<rd_kafka_message_destroy>>;
using KafkaTopic = std::unique_ptr<rd_kafka_topic_t, DestroyWith<rd_kafka_topic_destroy>>;
using KafkaGroupMetadata = std::unique_ptr<rd_kafka_consumer_group_metadata_t,
                                           DestroyWith<rd_kafka_consumer_group_metadata_destroy>>;

inline std::string_view PayloadOf(const rd_kafka_message_t& message) {
  return {static_cast<const char*>(message.payload), message.len};
}

struct TopicPartition {
  std::string topic;
  int32_t number = 0;

  std::string ToString() const { return topic + "-" + std::to_string(number); }
  auto operator<=>(const TopicPartition&) const = default;
};
using PartitionCounts = std::map<std::string, int32_t>;  // By topic.
std::vector<TopicPartition> PartitionsOf(const PartitionCounts& topics);

// What a consumer group keeps for a partition.
struct GroupOffset {
  int64_t offset = RD_KAFKA_OFFSET_INVALID;
  std::string note;
};
using GroupOffsets = std::map<TopicPartition, GroupOffset>;
using Offsets = std::map<TopicPartition, int64_t>;

class PartitionList {
 public:
  PartitionList() = default;
  explicit PartitionList(const Offsets& offsets);
  explicit PartitionList(const GroupOffsets& offsets);

  rd_kafka_topic_partition_t& Add(const TopicPartition& partition, int64_t offset = RD_KAFKA_OFFSET_INVALID);
  rd_kafka_topic_partition_list_t* get() const { return list_.get(); }
  std::span<const rd_kafka_topic_partition_t> items() const {
    return {list_->elems, static_cast<size_t>(list_->cnt)};
  }

 private:
  std::unique_ptr<rd_kafka_topic_partition_list_t, DestroyWith<rd_kafka_topic_partition_list_destroy>> list_{
      rd_kafka_topic_partition_list_new(0)};
};

// A consumer or a producer. The library reconnects by itself. Thread-safe. A call that asks the cluster waits
// for some seconds at most, and throws Outage if it has no answer. Destroy its messages and topics first.
class KafkaClient {
 public:
  static constexpr int kPatienceMillis = 3000;

  // `configure` may set callbacks, which get this client as their opaque pointer. Throws Outage.
  KafkaClient(rd_kafka_type_t type, const KafkaProperties& properties,
              void (*configure)(rd_kafka_conf_t*) = nullptr);
  KafkaClient(const KafkaClient&) = delete;
  virtual ~KafkaClient() { Destroy(); }

  rd_kafka_t* get() const { return handle_; }
  KafkaTopic Topic(const std::string& name) const;

  // A consumer's next message, or null. One thread at a time may call it.
  KafkaMessage Poll(int wait_millis);

  // Whether a connection has failed since the last call. That may mean nothing, so ask the cluster something.
  bool TakeFault();
  // Names the cluster, and the cause of its latest fault unless it has answered since.
  Outage Failure(const std::string& cause) const;
  void Check(rd_kafka_resp_err_t code) const;

  // It is an Outage if one is missing, or has a partition with no leader.
  PartitionCounts CountPartitions(const std::vector<std::string>& topics);
  // Of all topics whose names pass.
  PartitionCounts CountPartitions(const std::function<bool(const std::string&)>& is_wanted);
  // Of the first messages from a timestamp on, or RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END.
  Offsets OffsetsAt(std::span<const TopicPartition> partitions, int64_t time) const;
  // In its group, once no transaction has any pending. Only those that have one.
  GroupOffsets Committed(std::span<const TopicPartition> partitions) const;

 protected:
  // A subclass whose callbacks use its members calls this from its own destructor.
  void Destroy();

 private:
  void AddCounts(rd_kafka_topic_t* only, const std::function<bool(const std::string&)>& is_wanted,
                 PartitionCounts& counts);
  void WakeFetchers();

  const std::string servers_;
  mutable std::mutex mutex_;
  std::string fault_;
  uint64_t faults_ = 0;
  uint64_t faults_taken_ = 0;
  rd_kafka_t* handle_ = nullptr;

  // Since Poll last found nothing.
  struct Polled {
    size_t messages = 0;
    size_t bytes = 0;
    std::set<TopicPartition> partitions;
    std::pair<const rd_kafka_topic_t*, int32_t> last;
  } polled_;
};

}  // namespace penstock::ingress
