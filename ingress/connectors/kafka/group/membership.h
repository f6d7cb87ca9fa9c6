#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "ingress/connectors/kafka/group/group_consumer.h"
#include "ingress/connectors/kafka/group/merger.h"
#include "ingress/connectors/kafka/group/reducer.h"

namespace penstock::ingress {

// What a daemon has done in its group, and is doing. Thread-safe. It outlasts memberships.
struct MemberRecord {
  // Rows that are read again after a failure count again.
  const std::shared_ptr<JobCounters> reduced = std::make_shared<JobCounters>();
  const std::shared_ptr<JobCounters> merged = std::make_shared<JobCounters>();
  Counter sent_bytes;
  Counter received_bytes;
  std::atomic<bool> should_leave = false;

  mutable std::mutex mutex;  // For the rest.
  std::vector<const Stage*> stages;
  uint64_t rejected_by_earlier_stages = 0;
  std::vector<engine::Plan::AnalysedLine> last_analysis;
  std::string wait;
};

// One stay of a daemon in its group, which lasts until something fails. It consumes, computes and produces in
// transactions, each of which holds the partial states, results and offsets of one interval. Used by one
// thread. Throws Stopped, Outage or Error, and what it had not committed is then left to whoever gets its
// partitions.
class Membership {
 public:
  // `sink` is null if results go into the transactions.
  Membership(const Group& group, engine::Sink* sink, std::chrono::milliseconds transaction_timeout,
             MemberRecord& record, Retry& retry);
  ~Membership() { DropStages(); }

  // True once the whole job has finished, and false once it has been asked to leave.
  bool Run();
  std::chrono::nanoseconds transaction_age() const {
    return writer_ ? writer_->transaction_age() : std::chrono::nanoseconds();
  }

 private:
  void Join();
  // Throws Error if the offsets are those of another job.
  void NoteFirstCounts(const GroupOffsets& committed);
  void Poll();
  void Rebalance();
  void TakeUp(const std::vector<TopicPartition>& partitions);
  PartitionPlaces PlacesOf(const std::vector<TopicPartition>& inputs, const GroupOffsets& committed) const;
  void SkipDeleted(PartitionPlaces& places) const;
  // Waits out the transactions of a daemon that has died.
  GroupOffsets AwaitCommitted(const std::vector<TopicPartition>& partitions);
  engine::JobSpec SpecOf(const std::shared_ptr<JobCounters>& counters, bool gives_results);
  void DropStages();
  bool IsCommitDue() const;
  void Commit();
  bool HasJobFinished();
  void Show(std::string wait);

  const Group& group_;
  engine::Sink* const sink_;
  const std::chrono::milliseconds transaction_timeout_;
  MemberRecord& record_;
  Retry& retry_;
  GroupConsumer consumer_;
  std::optional<KafkaWriter> writer_;
  KafkaTopic exchange_;
  PartitionCounts counts_;        // Of the inputs.
  PartitionCounts first_counts_;  // See OffsetNote.
  std::optional<Reducer> reducer_;
  std::optional<Merger> merger_;
  std::string share_;  // In words. Empty while it has been given none.
  bool is_in_doubt_ = false;
  Instant committed_at_;
  uint64_t sent_bytes_at_commit_ = 0;
  Instant trimmed_at_;
  Instant looked_for_end_at_;
};

}  // namespace penstock::ingress
