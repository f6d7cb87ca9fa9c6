#pragma once

#include <algorithm>
#include <cstddef>
#include <set>

#include "ingress/connectors/kafka/client.h"
#include "memory/pool.h"

// How a consumer keeps a backlog within memory. It is fetched evenly by bytes, whatever its times, and
// windows stay open for the partition that is furthest behind, so those that are ahead are paused. Used by
// one thread.
namespace penstock::ingress {

bool IsMemoryShort(const memory::Pool& pool);

// What a consumer takes before it looks around, as at how much memory is left.
class PollRound {
 public:
  explicit PollRound(const memory::Pool& pool) : most_bytes_(std::min(pool.limit_bytes() / 64, kMostBytes)) {}

  void Add(const rd_kafka_message_t& message) { bytes_ += message.len + kBytesPerMessage; }
  bool is_empty() const { return bytes_ == 0; }
  bool has_room() const { return bytes_ <= most_bytes_; }

 private:
  static constexpr size_t kMostBytes = size_t{8} << 20;
  static constexpr size_t kBytesPerMessage = 256;

  const size_t most_bytes_;
  size_t bytes_ = 0;
};

// A client remembers a pause, even of a partition that has been taken from it.
class PausedPartitions {
 public:
  // Resumes all others.
  void Set(const KafkaClient& client, std::set<TopicPartition> partitions);

 private:
  std::set<TopicPartition> paused_;
};

}  // namespace penstock::ingress
