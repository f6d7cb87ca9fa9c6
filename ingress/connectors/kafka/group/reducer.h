#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <vector>

#include "ingress/connectors/kafka/group/stage.h"
#include "ingress/connectors/kafka/partition_reader.h"

namespace penstock::ingress {

// Runs the part of a plan before its cut over this daemon's partitions, or all of a plan that has no cut. At
// each commit it gives up all its state, so that an offset is all that the next owner of a partition needs.
// Used by one thread.
class Reducer {
 public:
  // `spec` has no plan yet. Its sink takes partial states, or else results.
  Reducer(const StageContext& context, engine::JobSpec spec);

  // First. Returns where to fetch.
  Offsets Add(const PartitionPlaces& places);
  // True if it was the last of a bounded partition.
  bool Take(const rd_kafka_message_t& message);
  void Flush();
  // See PartitionReader.
  void Tend(const KafkaClient& client);
  void ResumeAll(const KafkaClient& client);
  void RestartIdleClocks();

  // Whether it has read or decided anything since it last settled.
  bool has_news() const { return has_news_; }
  // Waits until all that it has taken has been written, and says how far that is.
  void Settle(const PartitionCounts& first_counts, GroupOffsets& offsets, engine::PartitionReport& report);
  bool has_ended() const;
  const Stage& stage() const { return *stage_; }

 private:
  const Group& group_;
  const std::shared_ptr<std::atomic<bool>> gives_all_ = std::make_shared<std::atomic<bool>>(false);
  std::unique_ptr<Stage> stage_;
  std::deque<PartitionReader> readers_;  // By stream.
  const rd_kafka_topic_t* last_topic_ = nullptr;
  PartitionReader* last_reader_ = nullptr;
  bool has_news_ = true;
};

}  // namespace penstock::ingress
