#include "ingress/connectors/kafka/group/membership.h"

#include <algorithm>
#include <utility>

#include "engine/runtime/engine.h"
#include "ingress/connectors/kafka/group/group_sinks.h"

namespace penstock::ingress {
namespace {

using namespace std::chrono_literals;

// A merger that has just started needs to hear of every partition, and after a quiet spell twice.
constexpr auto kReportInterval = 2s;
constexpr auto kTrimInterval = 30s;

std::string DescribeShare(const std::vector<TopicPartition>& inputs, size_t ranges, size_t all_ranges) {
  constexpr size_t kMostNamed = 8;
  std::string text = inputs.empty() ? "no partition" : "";
  for (size_t i = 0; i < std::min(inputs.size(), kMostNamed); ++i)
    text += (i == 0 ? "" : ", ") + inputs[i].ToString();
  if (inputs.size() > kMostNamed) text += " and " + std::to_string(inputs.size() - kMostNamed) + " more";
  if (all_ranges != 0)
    text += ", and merges " + std::to_string(ranges) + " of the " + std::to_string(all_ranges) + " ranges";
  return "this daemon reads " + text;
}

}  // namespace

Membership::Membership(const Group& group, engine::Sink* sink, std::chrono::milliseconds transaction_timeout,
                       MemberRecord& record, Retry& retry)
    : group_(group),
      sink_(sink),
      transaction_timeout_(transaction_timeout),
      record_(record),
      retry_(retry),
      consumer_(group) {}

bool Membership::Run() {
  Join();
  while (!record_.should_leave) {
    retry_.CheckStop();
    if (consumer_.TakeFault() || std::exchange(is_in_doubt_, false)) consumer_.CountPartitions(group_.topics);
    Poll();
    if (consumer_.rebalance()) Rebalance();
    if (share_.empty()) continue;
    if (reducer_) reducer_->Tend(consumer_);
    if (merger_) merger_->PauseThoseAhead(consumer_);
    if (IsCommitDue()) Commit();
    if (HasJobFinished()) return true;
    Show((merger_    ? merger_->DescribeWait()
          : reducer_ ? "more rows"
                     : "another daemon to leave") +
         "; " + share_);
  }
  if (reducer_ || merger_) Commit();
  return false;
}

void Membership::Join() {
  Show("its group to give it partitions");
  counts_ = consumer_.CountPartitions(group_.topics);
  // Before it disturbs the others, or creates anything.
  const GroupOffsets committed = AwaitCommitted(PartitionsOf(counts_));
  NoteFirstCounts(committed);
  if (group_.spec.exchange) {
    consumer_.CreateExchange();
    // Another daemon may have made the first commit meanwhile.
    if (committed.empty() && consumer_.IsExchangeUsed() && AwaitCommitted(PartitionsOf(counts_)).empty()) {
      throw Error("the group " + Quoted(group_.spec.name) + " has no offsets, but topic " +
                      Quoted(group_.exchange_topic) +
                      " holds its earlier partial states, which would count twice",
                  "to start afresh, delete that topic or choose another 'scale-out.group'");
    }
    exchange_ = consumer_.Topic(group_.exchange_topic);
  }
  if (group_.tables.target != nullptr) writer_->CountPartitions(group_.tables.target->topics);
  consumer_.Join();
}

void Membership::NoteFirstCounts(const GroupOffsets& committed) {
  for (const auto& [partition, kept] : committed) {
    if (partition.topic != group_.exchange_topic)
      first_counts_[partition.topic] = group_.ReadNote(kept.note).first_count;
  }
  first_counts_.insert(counts_.begin(), counts_.end());
}

void Membership::Poll() {
  constexpr int kWaitMillis = 50;
  for (PollRound round(group_.spec.engine->pool()); round.has_room() && !consumer_.rebalance();) {
    const KafkaMessage message = consumer_.Poll(round.is_empty() ? kWaitMillis : 0);
    if (message == nullptr) break;
    round.Add(*message);
    if (message->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET && message->rkt != exchange_.get() &&
        group_.first().ResetOffset())
      throw consumer_.Failure("messages were deleted before they were read");  // See SkipDeleted.
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR && IsKafkaFault(*message)) {
      is_in_doubt_ = true;
    } else if (message->rkt == exchange_.get()) {
      if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) record_.received_bytes.Add(message->len);
      if (merger_) merger_->Take(*message);
    } else if (reducer_ && reducer_->Take(*message)) {
      consumer_.Pause({rd_kafka_topic_name(message->rkt), message->partition});
    }
  }
  if (reducer_) reducer_->Flush();
  if (merger_) merger_->Flush();
}

void Membership::Rebalance() {
  const GroupConsumer::Rebalance rebalance = consumer_.rebalance().value();
  if (rebalance.gives) return TakeUp(rebalance.partitions);
  if (rd_kafka_assignment_lost(consumer_.get()) != 0)
    throw consumer_.Failure("the group has gone on without this daemon");
  if (reducer_ || merger_) Commit();
  if (reducer_) reducer_->ResumeAll(consumer_);
  if (merger_) merger_->ResumeAll(consumer_);
  DropStages();
  Show("its group to give it partitions");
  consumer_.Assign(std::nullopt);
}

void Membership::TakeUp(const std::vector<TopicPartition>& partitions) {
  counts_ = consumer_.CountPartitions(group_.topics);
  const GroupOffsets committed = AwaitCommitted(partitions);
  std::vector<TopicPartition> inputs;
  std::map<int32_t, Merger::Start> ranges;
  Offsets offsets;
  for (const TopicPartition& partition : partitions) {
    if (partition.topic != group_.exchange_topic) {
      inputs.push_back(partition);
      continue;
    }
    Merger::Start& start = ranges[partition.number];
    if (const auto kept = committed.find(partition); kept != committed.end())
      start = {kept->second.offset, group_.ReadNote(kept->second.note).time};
    offsets[partition] = start.offset;
  }
  NoteFirstCounts(committed);
  PartitionPlaces places = PlacesOf(inputs, committed);
  SkipDeleted(places);
  const StageContext context{group_, *writer_, retry_};
  if (!inputs.empty())
    offsets.merge(reducer_.emplace(context, SpecOf(record_.reduced, !group_.spec.exchange)).Add(places));
  if (!ranges.empty()) merger_.emplace(context, SpecOf(record_.merged, true), ranges);
  {
    const std::lock_guard lock(record_.mutex);
    if (reducer_) record_.stages.push_back(&reducer_->stage());
    if (merger_) record_.stages.push_back(&merger_->stage());
  }
  // One that has ended is still this daemon's, or its leaving would not be noticed.
  for (const auto& [partition, place] : places) offsets.emplace(partition, RD_KAFKA_OFFSET_END);
  consumer_.Assign(offsets);
  share_ = DescribeShare(inputs, ranges.size(), group_.ranges());
  committed_at_ = {};  // So that where it starts is agreed on at once.
  retry_.Succeeded();
}

PartitionPlaces Membership::PlacesOf(const std::vector<TopicPartition>& inputs,
                                     const GroupOffsets& committed) const {
  PartitionPlaces places;
  std::vector<std::vector<TopicPartition>> fresh(group_.tables.streams.size());
  for (const TopicPartition& partition : inputs) {
    if (const auto kept = committed.find(partition); kept != committed.end()) {
      const OffsetNote note = group_.ReadNote(kept->second.note);
      places[partition] = {kept->second.offset, note.time == kEndOfTime ? kBeforeTime : note.time, note.end};
    } else {
      fresh[group_.stream_of_topic.at(std::ranges::find(group_.topics, partition.topic) -
                                      group_.topics.begin())]
          .push_back(partition);
    }
  }
  for (size_t stream = 0; stream < fresh.size(); ++stream) {
    if (fresh[stream].empty()) continue;
    const KafkaTable& table = *group_.tables.streams[stream];
    KafkaClient own(RD_KAFKA_CONSUMER, table.ConsumerProperties(0));  // In the table's group, if it has one.
    const OffsetRule start =
        KafkaPlace::Parse(group_.spec.inputs[group_.spec.streams[stream]].start).start.value();
    table.CountPartitions(own);
    const auto added = std::ranges::partition(fresh[stream], [&](const TopicPartition& partition) {
      return partition.number < first_counts_.at(partition.topic);
    });
    places.merge(table.Locate(own, start, {fresh[stream].begin(), added.begin()}));
    places.merge(table.Locate(own, {OffsetRule::Mode::kEarliest}, added));
  }
  return places;
}

// The consumer cannot be left to do this, since it would do the same for the exchange.
void Membership::SkipDeleted(PartitionPlaces& places) const {
  const std::optional<int64_t> reset = group_.first().ResetOffset();
  if (!reset) return;
  std::vector<TopicPartition> partitions;
  for (const auto& [partition, place] : places) partitions.push_back(partition);
  const Offsets firsts = consumer_.OffsetsAt(partitions, RD_KAFKA_OFFSET_BEGINNING);
  const Offsets ends = consumer_.OffsetsAt(partitions, RD_KAFKA_OFFSET_END);
  for (auto& [partition, place] : places) {
    if (place.next < firsts.at(partition) || place.next > ends.at(partition))
      place.next = (reset == RD_KAFKA_OFFSET_END ? ends : firsts).at(partition);
  }
}

GroupOffsets Membership::AwaitCommitted(const std::vector<TopicPartition>& partitions) {
  if (!writer_) {
    // First, since it ends whatever transaction this daemon had open before a restart.
    writer_.emplace(Layered({}, group_.first().properties,
                            {{"transaction.timeout.ms", std::to_string(transaction_timeout_.count())}}),
                    group_.spec.name + "-" + group_.spec.identity, retry_);
  }
  const Instant deadline = Clock::System().Now() + 2 * transaction_timeout_;
  while (true) {
    try {
      return consumer_.Committed(partitions);
    } catch (const Outage&) {
      retry_.CheckStop();
      consumer_.CountPartitions(group_.topics);
      if (Clock::System().Now() >= deadline) throw;
      Show("the last transaction of a daemon that has gone to time out");
    }
  }
}

engine::JobSpec Membership::SpecOf(const std::shared_ptr<JobCounters>& counters, bool gives_results) {
  const StageContext context{group_, *writer_, retry_};
  engine::JobSpec spec{.samples = group_.spec.samples, .counters = counters};
  spec.sink = !gives_results     ? MakeExchangeSink(context, record_.sent_bytes)
              : sink_ != nullptr ? BorrowSink(*sink_)
                                 : MakeTargetSink(context);
  return spec;
}

void Membership::DropStages() {
  {
    const std::lock_guard lock(record_.mutex);
    if (!record_.stages.empty()) record_.last_analysis = Analyse(record_.stages);
    for (const Stage* stage : std::exchange(record_.stages, {}))
      record_.rejected_by_earlier_stages += stage->rejected_rows();
  }
  reducer_.reset();
  merger_.reset();
  share_.clear();
}

bool Membership::IsCommitDue() const {
  constexpr size_t kShareOfLimit = 16;
  const auto elapsed = Clock::System().Now() - committed_at_;
  // Mergers hold all that a transaction has sent until they come to its report.
  const uint64_t sent_bytes = record_.sent_bytes.value() - sent_bytes_at_commit_;
  if (reducer_ && reducer_->has_news() &&
      reducer_->stage().state_bytes() + sent_bytes > group_.spec.engine->pool().limit_bytes() / kShareOfLimit)
    return true;
  if (reducer_ && group_.spec.exchange &&
      elapsed >= std::max<std::chrono::nanoseconds>(kReportInterval, group_.spec.commit_interval))
    return true;
  return elapsed >= group_.spec.commit_interval &&
         ((reducer_ && reducer_->has_news()) || (merger_ && merger_->has_news()));
}

void Membership::Commit() {
  GroupOffsets offsets;
  engine::PartitionReport report;
  if (reducer_) reducer_->Settle(first_counts_, offsets, report);
  if (reducer_ && group_.spec.exchange) {
    for (const std::string& topic : group_.topics) report.partition_counts.push_back(counts_.at(topic));
    const std::string bytes = group_.Write(report);
    for (const TopicPartition& range : group_.ExchangePartitions())
      writer_->Produce(range.topic, range.number, {bytes}, retry_.stop());
    record_.sent_bytes.Add(bytes.size() * group_.ranges());
  }
  if (merger_) merger_->Settle(offsets);
  writer_->Commit(offsets, KafkaGroupMetadata(rd_kafka_consumer_group_metadata(consumer_.get())).get());
  if (retry_.is_failing() && reducer_) reducer_->RestartIdleClocks();
  retry_.Succeeded();
  committed_at_ = Clock::System().Now();
  sent_bytes_at_commit_ = record_.sent_bytes.value();

  if (!merger_ || committed_at_ - trimmed_at_ < kTrimInterval) return;
  trimmed_at_ = committed_at_;
  Offsets spent;
  for (const auto& [partition, kept] : offsets) {
    if (partition.topic == group_.exchange_topic) spent[partition] = kept.offset;
  }
  consumer_.Trim(spent);
}

bool Membership::HasJobFinished() {
  const bool is_bounded = std::ranges::all_of(
      group_.tables.streams, [](const KafkaTablePtr& table) { return table->end.has_value(); });
  const Instant now = Clock::System().Now();
  if (!is_bounded || (reducer_ && !reducer_->has_ended()) || (merger_ && !merger_->has_ended()) ||
      now - looked_for_end_at_ < 200ms)
    return false;
  looked_for_end_at_ = now;
  const std::vector<TopicPartition> last =
      group_.spec.exchange ? group_.ExchangePartitions() : PartitionsOf(counts_);
  const GroupOffsets committed = AwaitCommitted(last);
  return committed.size() == last.size() && std::ranges::all_of(committed, [&](const auto& entry) {
           return group_.ReadNote(entry.second.note).time == kEndOfTime;
         });
}

void Membership::Show(std::string wait) {
  const std::lock_guard lock(record_.mutex);
  record_.wait = std::move(wait);
}

}  // namespace penstock::ingress
