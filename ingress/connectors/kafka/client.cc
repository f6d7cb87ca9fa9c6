#include "ingress/connectors/kafka/client.h"

#include <re2/re2.h>

#include <array>
#include <utility>

#include "engine/base/value_text.h"

namespace penstock::ingress {

std::vector<TopicPartition> PartitionsOf(const PartitionCounts& topics) {
  std::vector<TopicPartition> partitions;
  for (const auto& [topic, count] : topics) {
    for (int32_t number = 0; number < count; ++number) partitions.push_back({topic, number});
  }
  return partitions;
}

PartitionList::PartitionList(const Offsets& offsets) {
  for (const auto& [partition, offset] : offsets) Add(partition, offset);
}

PartitionList::PartitionList(const GroupOffsets& offsets) {
  for (const auto& [partition, kept] : offsets) {
    rd_kafka_topic_partition_t& item = Add(partition, kept.offset);
    item.metadata_size = kept.note.size();
    item.metadata = rd_kafka_mem_malloc(nullptr, kept.note.size() + 1);  // The list frees it.
    kept.note.copy(static_cast<char*>(item.metadata), kept.note.size());
  }
}

rd_kafka_topic_partition_t& PartitionList::Add(const TopicPartition& partition, int64_t offset) {
  rd_kafka_topic_partition_t& item =
      *rd_kafka_topic_partition_list_add(get(), partition.topic.c_str(), partition.number);
  item.offset = offset;
  return item;
}

KafkaClient::KafkaClient(rd_kafka_type_t type, const KafkaProperties& properties,
                         void (*configure)(rd_kafka_conf_t*))
    : servers_(properties.at("bootstrap.servers")) {
  std::unique_ptr<rd_kafka_conf_t, DestroyWith<rd_kafka_conf_destroy>> conf(rd_kafka_conf_new());
  std::array<char, 512> problem{};
  const KafkaProperties defaults = {{"client.id", "penstock"},
                                    {"reconnect.backoff.max.ms", "5000"},
                                    {"socket.keepalive.enable", "true"},
                                    {"socket.nagle.disable", "true"}};
  for (const auto& [name, value] : Layered(defaults, properties, {})) {
    if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), problem.data(), problem.size()) !=
        RD_KAFKA_CONF_OK)
      throw Failure(problem.data());
  }
  rd_kafka_conf_set_opaque(conf.get(), this);
  if (!properties.contains("debug")) rd_kafka_conf_set_log_cb(conf.get(), nullptr);
  rd_kafka_conf_set_error_cb(conf.get(), [](rd_kafka_t*, int code, const char* reason, void* opaque) {
    KafkaClient& client = *static_cast<KafkaClient*>(opaque);
    const std::lock_guard lock(client.mutex_);
    ++client.faults_;
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN && !client.fault_.empty()) return;
    // Without what would make each repeat of it look new.
    client.fault_ = reason;
    RE2::GlobalReplace(&client.fault_, R"(^\S*: | \(after \d+ms.*)", "");
  });
  if (configure != nullptr) configure(conf.get());
  handle_ = rd_kafka_new(type, conf.get(), problem.data(), problem.size());
  if (handle_ == nullptr) throw Failure(problem.data());
  std::ignore = conf.release();  // The handle has it.
}

void KafkaClient::Destroy() {
  if (handle_ != nullptr)
    rd_kafka_destroy_flags(std::exchange(handle_, nullptr), RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

KafkaTopic KafkaClient::Topic(const std::string& name) const {
  KafkaTopic topic(rd_kafka_topic_new(handle_, name.c_str(), nullptr));
  if (topic == nullptr) throw Failure(rd_kafka_err2str(rd_kafka_last_error()));
  return topic;
}

KafkaMessage KafkaClient::Poll(int wait_millis) {
  KafkaMessage message(rd_kafka_consumer_poll(handle_, 0));
  if (message == nullptr && wait_millis != 0) {
    WakeFetchers();
    message.reset(rd_kafka_consumer_poll(handle_, wait_millis));
  }
  if (message == nullptr || message->err != RD_KAFKA_RESP_ERR_NO_ERROR) return message;
  ++polled_.messages;
  polled_.bytes += message->len;
  if (const decltype(polled_.last) from{message->rkt, message->partition};
      std::exchange(polled_.last, from) != from)
    polled_.partitions.insert({rd_kafka_topic_name(message->rkt), message->partition});
  return message;
}

// A thread of librdkafka's that finds the queue full sleeps for up to a second, unless it has a request to
// send.
void KafkaClient::WakeFetchers() {
  if (polled_.messages == 0) return;
  const Polled polled = std::exchange(polled_, {});
  const auto setting = [&](const char* name) {
    std::array<char, 32> text{};
    size_t size = text.size();
    rd_kafka_conf_get(rd_kafka_conf(handle_), name, text.data(), &size);
    return static_cast<size_t>(ParseInteger(text.data()).value_or(0));
  };
  if (polled.messages >= setting("queued.min.messages") ||
      polled.bytes >= setting("queued.max.messages.kbytes") * 1000)
    OffsetsAt(std::vector(polled.partitions.begin(), polled.partitions.end()), RD_KAFKA_OFFSET_END);
}

bool KafkaClient::TakeFault() {
  rd_kafka_poll(handle_, 0);
  const std::lock_guard lock(mutex_);
  return std::exchange(faults_taken_, faults_) != faults_;
}

Outage KafkaClient::Failure(const std::string& cause) const {
  if (handle_ != nullptr) rd_kafka_poll(handle_, 0);
  const std::lock_guard lock(mutex_);
  return Outage("cannot use Kafka at " + servers_ + ": " + (fault_.empty() ? cause : fault_));
}

void KafkaClient::Check(rd_kafka_resp_err_t code) const {
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) throw Failure(rd_kafka_err2str(code));
}

PartitionCounts KafkaClient::CountPartitions(const std::vector<std::string>& topics) {
  PartitionCounts counts;
  for (const std::string& topic : topics)
    AddCounts(Topic(topic).get(), [](const auto&) { return true; }, counts);
  return counts;
}

PartitionCounts KafkaClient::CountPartitions(const std::function<bool(const std::string&)>& is_wanted) {
  PartitionCounts counts;
  AddCounts(nullptr, is_wanted, counts);
  return counts;
}

void KafkaClient::AddCounts(rd_kafka_topic_t* only, const std::function<bool(const std::string&)>& is_wanted,
                            PartitionCounts& counts) {
  // The library waits out its time even for a broker that refuses connections, so it gets a little at first.
  constexpr int kFirstPatienceMillis = 375;
  const rd_kafka_metadata_t* answer = nullptr;
  for (int millis = kFirstPatienceMillis;; millis *= 2) {
    const rd_kafka_resp_err_t code = rd_kafka_metadata(handle_, only == nullptr, only, &answer, millis);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) break;
    if (TakeFault() || millis >= kPatienceMillis) Check(code);
  }
  const std::unique_ptr<const rd_kafka_metadata_t, DestroyWith<rd_kafka_metadata_destroy>> owner(answer);
  TakeFault();
  {
    const std::lock_guard lock(mutex_);
    fault_.clear();
  }
  for (const rd_kafka_metadata_topic_t& topic : std::span(answer->topics, answer->topic_cnt)) {
    if (!is_wanted(topic.topic)) continue;
    if (topic.err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
      throw Failure("it has no topic " + Quoted(topic.topic));
    if (topic.err != RD_KAFKA_RESP_ERR_NO_ERROR)
      throw Failure("topic " + Quoted(topic.topic) + ": " + rd_kafka_err2str(topic.err));
    for (const rd_kafka_metadata_partition_t& partition : std::span(topic.partitions, topic.partition_cnt)) {
      if (partition.leader < 0)
        throw Failure(TopicPartition{topic.topic, partition.id}.ToString() + " has no leader");
    }
    counts[topic.topic] = topic.partition_cnt;
  }
}

Offsets KafkaClient::OffsetsAt(std::span<const TopicPartition> partitions, int64_t time) const {
  if (partitions.empty()) return {};
  PartitionList list;
  for (const TopicPartition& partition : partitions) list.Add(partition, time);
  Check(rd_kafka_offsets_for_times(handle_, list.get(), kPatienceMillis));
  Offsets offsets;
  std::vector<TopicPartition> all_earlier;
  for (const rd_kafka_topic_partition_t& item : list.items()) {
    Check(item.err);
    if (item.offset < 0 && time < 0) throw Failure("it has given no offset");
    if (item.offset < 0) all_earlier.push_back({item.topic, item.partition});
    if (item.offset >= 0) offsets[{item.topic, item.partition}] = item.offset;
  }
  offsets.merge(OffsetsAt(all_earlier, RD_KAFKA_OFFSET_END));
  return offsets;
}

GroupOffsets KafkaClient::Committed(std::span<const TopicPartition> partitions) const {
  if (partitions.empty()) return {};
  PartitionList list;
  for (const TopicPartition& partition : partitions) list.Add(partition);
  Check(rd_kafka_committed(handle_, list.get(), kPatienceMillis));
  GroupOffsets offsets;
  for (const rd_kafka_topic_partition_t& item : list.items()) {
    Check(item.err);
    const auto* note = static_cast<const char*>(item.metadata);
    if (item.offset >= 0)
      offsets[{item.topic, item.partition}] = {item.offset, {note, note + item.metadata_size}};
  }
  return offsets;
}

}  // namespace penstock::ingress
