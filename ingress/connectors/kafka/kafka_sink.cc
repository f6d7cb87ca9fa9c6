#include "ingress/connectors/kafka/kafka_sink.h"

#include <utility>

#include "ingress/connectors/kafka/writer.h"
#include "ingress/connectors/remote/spool.h"

namespace penstock::ingress {
namespace {

// Each transaction also commits the number of its last parcel, as the offset of a group that is named by the
// transactional id. So the next to have that id can tell whether a commit that was cut off took effect.
class KafkaCourier final : public Courier {
 public:
  KafkaCourier(KafkaTablePtr table, const std::optional<std::string>& transactional_id, Retry& retry)
      : table_(std::move(table)),
        retry_(retry),
        mark_{table_->topics.front(), 0},
        writer_(table_->properties, transactional_id, retry) {
    writer_.CountPartitions(table_->topics);  // A broker may create the topic now.
    if (!transactional_id) return;
    const KafkaClient reader(
        RD_KAFKA_CONSUMER, Layered({}, table_->properties,
                                   {{"group.id", *transactional_id}, {"isolation.level", "read_committed"}}));
    for (const auto& [partition, kept] : reader.Committed({&mark_, 1}))
      delivered_ = static_cast<uint64_t>(kept.offset);
    group_.reset(rd_kafka_consumer_group_metadata_new(transactional_id->c_str()));
  }

  uint64_t delivered() const override { return delivered_; }

  void Send(const Parcel& parcel) override {
    // Well below what the library queues, so that it is Flush that waits and says why.
    constexpr size_t kMostUnflushed = 50'000;
    for (const OutgoingMessage& message : OutgoingMessages(parcel.bytes)) {
      writer_.Produce(mark_.topic, table_->sink_partition, message, retry_.stop());
      if (++produced_ % kMostUnflushed == 0) writer_.Flush();
    }
    last_sent_ = parcel.number;
  }

  void Confirm() override {
    if (group_ == nullptr) return writer_.Flush();
    if (last_sent_ != 0)
      writer_.Commit({{mark_, {static_cast<int64_t>(std::exchange(last_sent_, 0))}}}, group_.get());
  }

  void Tend() override {
    if (writer_.TakeFault()) writer_.CountPartitions(table_->topics);
  }

 private:
  const KafkaTablePtr table_;
  Retry& retry_;
  const TopicPartition mark_;
  KafkaWriter writer_;
  KafkaGroupMetadata group_;  // Null without transactions.
  uint64_t delivered_ = 0;
  uint64_t last_sent_ = 0;
  size_t produced_ = 0;
};

}  // namespace

std::unique_ptr<engine::Sink> MakeKafkaSink(const KafkaTablePtr& table, Disk* disk, const SinkStart& start) {
  constexpr std::chrono::milliseconds kCheckpointInterval{500};
  // A job that cannot go on from a checkpoint never writes a result again, so it needs no transactions.
  std::optional<std::string> id;
  if (table->is_exactly_once && start.spool)
    id = table->transactional_id_prefix + "-" + start.spool->stem().string();
  Route route{[table, id](Retry& retry) { return std::make_unique<KafkaCourier>(table, id, retry); },
              table->health};
  return MakeThreadSink(table->encoder,
                        id ? MakeSpooledOutlet(std::move(route), *disk, start, kCheckpointInterval)
                           : MakeDirectOutlet(std::move(route)));
}

}  // namespace penstock::ingress
