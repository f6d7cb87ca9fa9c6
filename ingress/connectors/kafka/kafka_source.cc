#include "ingress/connectors/kafka/kafka_source.h"

#include <utility>

#include "engine/runtime/engine.h"
#include "ingress/connectors/kafka/partition_reader.h"
#include "ingress/connectors/source_thread.h"

namespace penstock::ingress {
namespace {

// The latest checkpoint's place, on its way to the source's thread.
class UncommittedPlace {
 public:
  void Put(const std::string& place) {
    const std::lock_guard lock(mutex_);
    place_ = place;
  }
  std::string Take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(place_, {});
  }

 private:
  std::mutex mutex_;
  std::string place_;
};

class TopicFollower {
 public:
  TopicFollower(const KafkaTable& table, KafkaPlace from, UncommittedPlace& uncommitted, Pump& pump)
      : table_(table),
        from_(std::move(from)),
        uncommitted_(uncommitted),
        pump_(pump),
        retry_(table.health, pump.stop()),
        reader_(table, pump.config(), pump.engine(),
                [&pump](engine::Delivery delivery, size_t bytes) { pump.Push(std::move(delivery), bytes); }) {
  }

  void Run() {
    // This holds the watermark until the partitions are known.
    if (from_.start) pump_.Push({.joins = true}, 1);
    unassigned_ = reader_.Add(from_.partitions);
    while (from_.start || !reader_.has_ended()) {
      retry_.CheckStop();
      try {
        if (client_ == nullptr || from_.start) retry_.AwaitDue();
        if (client_ == nullptr) Connect();
        if (client_->TakeFault()) is_in_doubt_ = true;
        if (retry_.is_due() && (is_in_doubt_ || Clock::System().Now() >= discovery_at_)) Discover();
        Poll();
        if (!is_in_doubt_) reader_.CheckIdle(*client_);
        Commit();
        reader_.PauseThoseAhead(*client_, false);
      } catch (const Outage& outage) {
        retry_.Failed(outage.what());
        is_in_doubt_ = true;
      }
    }
  }

 private:
  void Connect() {
    client_ = std::make_unique<KafkaClient>(RD_KAFKA_CONSUMER,
                                            table_.ConsumerProperties(pump_.engine().pool().limit_bytes()));
  }

  // It also shows whether all is well with the cluster.
  void Discover() {
    std::vector<TopicPartition> fresh = PartitionsOf(table_.CountPartitions(*client_));
    std::erase_if(fresh, [&](const TopicPartition& partition) { return reader_.Has(partition); });
    PartitionPlaces places;
    const bool discovers = !table_.end && table_.discovery_interval.count() != 0;
    if (from_.start) {
      places = table_.Locate(*client_, *from_.start, fresh);
    } else if (discovers) {
      for (const TopicPartition& partition : fresh) places[partition] = {};
    }
    unassigned_.merge(reader_.Add(places));
    if (std::exchange(from_.start, std::nullopt)) pump_.Push({.goodbye = true}, 1);
    discovery_at_ = discovers ? Clock::System().Now() + table_.discovery_interval : Instant::max();
    if (retry_.is_failing()) reader_.RestartIdleClocks();
    retry_.Succeeded();
    is_in_doubt_ = false;
  }

  // Until there is no more for now, or it is time to look around.
  void Poll() {
    constexpr int kWaitMillis = 100;
    if (!unassigned_.empty()) Assign(rd_kafka_incremental_assign, std::exchange(unassigned_, {}));
    for (PollRound round(pump_.engine().pool()); round.has_room();) {
      const KafkaMessage message = client_->Poll(round.is_empty() ? kWaitMillis : 0);
      if (message == nullptr) break;
      round.Add(*message);
      if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR && IsKafkaFault(*message)) {
        is_in_doubt_ = true;
      } else if (reader_.Take(*message)) {
        Assign(rd_kafka_incremental_unassign, {{{rd_kafka_topic_name(message->rkt), message->partition}, 0}});
      }
    }
    reader_.Flush();
  }

  void Assign(decltype(rd_kafka_incremental_assign) change, const Offsets& offsets) const {
    const std::unique_ptr<rd_kafka_error_t, DestroyWith<rd_kafka_error_destroy>> error(
        change(client_->get(), PartitionList(offsets).get()));
    if (error != nullptr)
      throw Error(std::string("cannot choose Kafka's partitions: ") + rd_kafka_error_string(error.get()));
  }

  // For those who watch the group's lag. A job never reads it back, so a commit that fails is simply left.
  void Commit() const {
    const std::string packed = uncommitted_.Take();
    if (packed.empty() || !table_.commits_offsets) return;
    Offsets offsets;
    for (const auto& [partition, place] : KafkaPlace::Parse(packed).partitions) {
      if (place.next >= 0) offsets[partition] = place.next;
    }
    if (!offsets.empty()) rd_kafka_commit(client_->get(), PartitionList(offsets).get(), /*async=*/1);
  }

  const KafkaTable& table_;
  KafkaPlace from_;
  UncommittedPlace& uncommitted_;
  Pump& pump_;
  Retry retry_;
  PartitionReader reader_;
  std::unique_ptr<KafkaClient> client_;
  Offsets unassigned_;
  bool is_in_doubt_ = true;
  Instant discovery_at_;
};

class KafkaSource final : public engine::Source {
 public:
  KafkaSource(KafkaTablePtr table, KafkaPlace from)
      : thread_(MakeThreadSource([this, table = std::move(table), from = std::move(from)](Pump& pump) {
          TopicFollower(*table, from, uncommitted_, pump).Run();
        })) {}

  void Start(std::shared_ptr<engine::Feed> feed) override { thread_->Start(std::move(feed)); }
  void Stop() override { thread_->Stop(); }
  void NoteCheckpoint(const std::string& position) override { uncommitted_.Put(position); }

 private:
  UncommittedPlace uncommitted_;
  const std::unique_ptr<engine::Source> thread_;
};

}  // namespace

std::unique_ptr<engine::Source> MakeKafkaSource(KafkaTablePtr table, KafkaPlace from) {
  return std::make_unique<KafkaSource>(std::move(table), std::move(from));
}

KafkaPlace PinKafkaStart(const KafkaTable& table, const KafkaPlace& place) {
  KafkaClient client(RD_KAFKA_CONSUMER, table.ConsumerProperties(0));
  return {.partitions =
              table.Locate(client, place.start.value(), PartitionsOf(table.CountPartitions(client)))};
}

}  // namespace penstock::ingress
