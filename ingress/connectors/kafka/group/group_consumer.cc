#include "ingress/connectors/kafka/group/group_consumer.h"

#include <algorithm>
#include <array>

#include "engine/runtime/engine.h"

namespace penstock::ingress {
namespace {

using KafkaEvent = std::unique_ptr<rd_kafka_event_t, DestroyWith<rd_kafka_event_destroy>>;

KafkaProperties GroupProperties(const Group& group) {
  KafkaProperties defaults = {{"heartbeat.interval.ms", "1000"}, {"session.timeout.ms", "10000"}};
  if (const std::chrono::milliseconds interval = group.first().discovery_interval; interval.count() != 0) {
    defaults["topic.metadata.refresh.interval.ms"] =
        std::to_string(std::min<std::chrono::milliseconds>(interval, std::chrono::hours(1)).count());
  }
  return Layered(defaults, group.first().ConsumerProperties(group.spec.engine->pool().limit_bytes()),
                 {{"auto.offset.reset", "error"},
                  {"group.id", group.spec.name},
                  {"isolation.level", "read_committed"},
                  {"partition.assignment.strategy", "roundrobin"}});
}

}  // namespace

GroupConsumer::GroupConsumer(const Group& group)
    : KafkaClient(
          RD_KAFKA_CONSUMER, GroupProperties(group),
          [](rd_kafka_conf_t* conf) {
            rd_kafka_conf_set_rebalance_cb(conf, [](rd_kafka_t*, rd_kafka_resp_err_t kind,
                                                    rd_kafka_topic_partition_list_t* partitions,
                                                    void* client) {
              static_cast<GroupConsumer*>(static_cast<KafkaClient*>(client))->OnRebalance(kind, *partitions);
            });
          }),
      group_(group) {}

GroupConsumer::~GroupConsumer() {
  is_leaving_ = true;
  if (rebalance_) rd_kafka_assign(get(), nullptr);
  if (has_joined_) rd_kafka_consumer_close(get());
  trims_.reset();
  Destroy();
}

void GroupConsumer::CreateExchange() {
  const std::string& name = group_.exchange_topic;
  const auto ranges = static_cast<int>(group_.ranges());
  if (CountPartitions([&](const std::string& topic) { return topic == name; }).empty()) {
    std::array<char, 256> problem{};
    const std::unique_ptr<rd_kafka_NewTopic_t, DestroyWith<rd_kafka_NewTopic_destroy>> topic(
        rd_kafka_NewTopic_new(name.c_str(), ranges, -1, problem.data(), problem.size()));
    // Only the mergers know what is spent, and they delete that.
    for (const auto& [key, value] :
         {std::pair("cleanup.policy", "delete"), std::pair("retention.ms", "-1"),
          std::pair("retention.bytes", "-1"), std::pair("segment.bytes", "134217728"),
          std::pair("max.message.bytes", "67108864")})
      rd_kafka_NewTopic_set_config(topic.get(), key, value);
    const Queue replies(rd_kafka_queue_new(get()));
    rd_kafka_NewTopic_t* topics = topic.get();
    rd_kafka_CreateTopics(get(), &topics, 1, nullptr, replies.get());
    const KafkaEvent reply(rd_kafka_queue_poll(replies.get(), kPatienceMillis));
    Check(reply == nullptr ? RD_KAFKA_RESP_ERR__TIMED_OUT : rd_kafka_event_error(reply.get()));
    size_t count = 0;
    const rd_kafka_resp_err_t code = rd_kafka_topic_result_error(
        *rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(reply.get()), &count));
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR && code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
      throw Failure("topic " + Quoted(name) + " cannot be created: " + rd_kafka_err2str(code));
  }
  if (const int32_t found = CountPartitions(std::vector{name}).at(name); found != ranges) {
    throw Error("topic " + Quoted(name) + " has " + std::to_string(found) + " partitions, and the job has " +
                    std::to_string(ranges) + " ranges",
                "SET 'scale-out.ranges' as on the other daemons, or choose another 'scale-out.group'");
  }
}

bool GroupConsumer::IsExchangeUsed() const {
  const std::vector<TopicPartition> ranges = group_.ExchangePartitions();
  const auto is_past_start = [](const auto& entry) { return entry.second > 0; };
  if (std::ranges::none_of(OffsetsAt(ranges, RD_KAFKA_OFFSET_END), is_past_start)) return false;
  if (std::ranges::any_of(OffsetsAt(ranges, RD_KAFKA_OFFSET_BEGINNING), is_past_start)) return true;
  // Aborted transactions take offsets too. Each that was committed has a report for every range.
  KafkaClient reader(RD_KAFKA_CONSUMER, GroupProperties(group_));
  Check(rd_kafka_assign(reader.get(), PartitionList(Offsets{{ranges.front(), 0}}).get()));
  const KafkaMessage first = reader.Poll(kPatienceMillis);
  const rd_kafka_resp_err_t code = first != nullptr ? first->err : RD_KAFKA_RESP_ERR__TIMED_OUT;
  if (code != RD_KAFKA_RESP_ERR__PARTITION_EOF) Check(code);
  return code == RD_KAFKA_RESP_ERR_NO_ERROR;
}

void GroupConsumer::Join() {
  PartitionList topics;
  for (const std::string& topic : group_.topics) topics.Add({topic, RD_KAFKA_PARTITION_UA});
  if (group_.spec.exchange) topics.Add({group_.exchange_topic, RD_KAFKA_PARTITION_UA});
  Check(rd_kafka_subscribe(get(), topics.get()));
  has_joined_ = true;
}

// The work that it takes may throw, so that is left until the library has returned.
void GroupConsumer::OnRebalance(rd_kafka_resp_err_t kind, const rd_kafka_topic_partition_list_t& partitions) {
  if (is_leaving_) {
    rd_kafka_assign(get(), nullptr);
    return;
  }
  rebalance_ = Rebalance{kind == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS};
  for (const rd_kafka_topic_partition_t& item : std::span(partitions.elems, partitions.cnt))
    rebalance_->partitions.push_back({item.topic, item.partition});
  rd_kafka_yield(get());
}

void GroupConsumer::Assign(const std::optional<Offsets>& offsets) {
  rebalance_.reset();
  Check(rd_kafka_assign(get(), offsets ? PartitionList(*offsets).get() : nullptr));
}

void GroupConsumer::Pause(const TopicPartition& partition) const {
  rd_kafka_pause_partitions(get(), PartitionList(Offsets{{partition, 0}}).get());
}

void GroupConsumer::Trim(const Offsets& offsets) const {
  for (KafkaEvent earlier; earlier.reset(rd_kafka_queue_poll(trims_.get(), 0)), earlier != nullptr;) {
  }
  const std::unique_ptr<rd_kafka_DeleteRecords_t, DestroyWith<rd_kafka_DeleteRecords_destroy>> request(
      rd_kafka_DeleteRecords_new(PartitionList(offsets).get()));
  rd_kafka_DeleteRecords_t* requests = request.get();
  rd_kafka_DeleteRecords(get(), &requests, 1, nullptr, trims_.get());
}

}  // namespace penstock::ingress
