#include "ingress/connectors/kafka/kafka.h"

#include <algorithm>
#include <set>
#include <utility>

#include "ingress/connectors/kafka/group/member.h"
#include "ingress/connectors/kafka/kafka_sink.h"
#include "ingress/connectors/kafka/kafka_source.h"

namespace penstock::ingress {
namespace {

class KafkaConnector final : public BasicConnector {
 public:
  KafkaConnector(KafkaTablePtr table, Disk* disk)
      : BasicConnector("kafka", table->format->layout()), table_(std::move(table)), disk_(disk) {}

  bool bounded() const override { return table_->end.has_value(); }
  engine::FeedConfig feed_config() const override { return {.errors = table_->errors}; }
  std::shared_ptr<const Health> health() const override { return table_->health; }

  void CheckSource() const override {}
  std::string StartOfSource(Options& hints) const override {
    const OffsetRule start = OffsetRule::ReadStart(hints, table_->start);
    for (const std::optional<OffsetRule>& rule : {std::optional(start), table_->end}) {
      if (rule && rule->mode == OffsetRule::Mode::kGroupOffsets && !table_->properties.contains("group.id")) {
        throw Error(
            "a Kafka table that is read by 'group-offsets', which is the default, needs a "
            "'properties.group.id'",
            "or set 'scan.startup.mode' to 'earliest-offset' or 'latest-offset'");
      }
      if (rule && rule->mode == OffsetRule::Mode::kSpecific && table_->topics.size() != 1)
        throw Error("'specific-offsets' needs a table with one topic");
    }
    return KafkaPlace{start}.Packed();
  }
  std::string PinStart(const std::string& start) const override {
    return PinKafkaStart(*table_, KafkaPlace::Parse(start)).Packed();
  }
  std::unique_ptr<engine::Source> MakeSource(const std::string& from) const override {
    return MakeKafkaSource(table_, from.empty() ? KafkaPlace{table_->start} : KafkaPlace::Parse(from));
  }
  bool CanResumeSource() const override { return true; }

  void CheckSink(bool overwrite) const override {
    RefuseOverwrite(overwrite);
    table_->format->CheckWritable();
    if (table_->topics.size() != 1) throw Error("a Kafka table that is written needs one 'topic'");
  }
  std::unique_ptr<engine::Sink> MakeSink(const SinkStart& start) const override {
    return MakeKafkaSink(table_, disk_, start);
  }

  std::vector<std::string> CheckGroup(const GroupSpec& spec) const override {
    const GroupTables tables = TablesOf(spec);
    if (tables.target != nullptr || spec.target->name() == "blackhole") return {};
    return {
        "its table is not in the same Kafka cluster, so each daemon writes its own share of the results, and "
        "some may "
        "be written twice after a daemon or a broker has failed"};
  }

  std::shared_ptr<GroupJob> JoinGroup(GroupSpec spec, std::unique_ptr<engine::Sink> sink) const override {
    GroupTables tables = TablesOf(spec);
    if (tables.target != nullptr) sink.reset();
    return MakeGroupMember(std::move(spec), std::move(tables), std::move(sink));
  }

 private:
  // Null unless it is a table in the same cluster as this.
  KafkaTablePtr Neighbour(const Connector& connector) const {
    const auto* kafka = dynamic_cast<const KafkaConnector*>(&connector);
    const auto servers = [](const KafkaTable& table) { return table.properties.at("bootstrap.servers"); };
    return kafka != nullptr && servers(*kafka->table_) == servers(*table_) ? kafka->table_ : nullptr;
  }

  GroupTables TablesOf(const GroupSpec& spec) const {
    GroupTables tables{.target = Neighbour(*spec.target)};
    std::set<std::string> topics;
    for (const size_t stream : spec.streams) {
      const auto& [connector, feed, start] = spec.inputs[stream];
      const auto refusal = [&](const std::string& reason) {
        return Error("this query cannot be split over daemons: table " + Quoted(feed.table) + " " + reason);
      };
      if (connector->name() != name()) throw NotInKafka(feed.table);
      const KafkaTablePtr& table = tables.streams.emplace_back(Neighbour(*connector));
      if (table == nullptr)
        throw refusal("has other 'properties.bootstrap.servers', and one transaction must cover all");
      if (table->topic_pattern) throw refusal("has a 'topic-pattern', and all must agree on its topics");
      if (feed.quiet_timeout) throw refusal("follows the clock, and each daemon has its own");
      for (const std::string& topic : table->topics) {
        if (!topics.insert(topic).second)
          throw refusal("shares topic " + Quoted(topic) + " with another, and a group reads it once");
      }
    }
    return tables;
  }

  const KafkaTablePtr table_;
  Disk* const disk_;
};

}  // namespace

ConnectorPtr MakeKafkaConnector(const ConnectorSpec& spec) {
  return std::make_shared<KafkaConnector>(std::make_shared<KafkaTable>(spec), spec.root.disk);
}

}  // namespace penstock::ingress
