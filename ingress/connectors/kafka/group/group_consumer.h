#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ingress/connectors/kafka/group/group.h"

namespace penstock::ingress {

// The consumer by which a daemon is in its group, for the inputs and the exchange alike. Used by one thread.
// Throws Outage.
class GroupConsumer final : public KafkaClient {
 public:
  struct Rebalance {
    bool gives = false;  // Or else it takes all away.
    std::vector<TopicPartition> partitions;
  };

  explicit GroupConsumer(const Group& group);
  // Leaves the group, so that the others need not wait for it.
  ~GroupConsumer() override;

  // Unless it is there. Throws Error if that has another number of partitions.
  void CreateExchange();
  // Whether anything has ever been committed to it.
  bool IsExchangeUsed() const;
  void Join();
  // After a poll. The group waits until it has been answered with Assign.
  const std::optional<Rebalance>& rebalance() const { return rebalance_; }
  // With nothing, for one that takes away.
  void Assign(const std::optional<Offsets>& offsets);
  void Pause(const TopicPartition& partition) const;
  // Has the cluster delete what is before those offsets, and does not wait.
  void Trim(const Offsets& offsets) const;

 private:
  using Queue = std::unique_ptr<rd_kafka_queue_t, DestroyWith<rd_kafka_queue_destroy>>;

  void OnRebalance(rd_kafka_resp_err_t kind, const rd_kafka_topic_partition_list_t& partitions);

  const Group& group_;
  Queue trims_{rd_kafka_queue_new(get())};
  std::optional<Rebalance> rebalance_;
  bool has_joined_ = false;
  bool is_leaving_ = false;
};

}  // namespace penstock::ingress
