#include "ingress/connectors/producers/producers.h"

#include "ingress/connectors/penstock/daemon_sink.h"
#include "ingress/formats/json_rows.h"
#include "ingress/transports/local_carrier.h"

namespace penstock::ingress {
namespace {

class ProducersConnector final : public BasicConnector {
 public:
  ProducersConnector(const ConnectorSpec& spec, const FormatPtr& format)
      : BasicConnector("", format->layout()),
        config_(ReadProducersConfig(spec.options)),
        table_{.name = spec.context.name, .disk = spec.root.disk},
        format_(WithJsonRows(format, spec.columns)) {
    table_.ChooseFormat(format, spec.columns);
    if (LocalCarrier* local = spec.context.local) table_.link = [local] { return local->Connect(); };
  }

  engine::FeedConfig feed_config() const override { return config_; }
  FormatPtr producer_format() const override { return format_; }
  bool takes_producers() const override { return true; }

  void CheckSource() const override {}
  void CheckSink(bool overwrite) const override {
    if (overwrite) throw Error("a table with no 'connector' has nothing to overwrite", "use INSERT INTO");
    if (!table_.link) {
      throw Error(
          "table " + Quoted(table_.name) + " has no 'connector', so only the jobs of a daemon can write it",
          "give the table a connector such as 'filesystem' or 'print', or chain queries with a view");
    }
    CheckRowsShareMessages(*table_.format);
  }
  std::unique_ptr<engine::Source> MakeSource(const std::string& /*from*/) const override { return nullptr; }
  std::unique_ptr<engine::Sink> MakeSink(const SinkStart& start) const override {
    CheckSink(start.overwrite);
    return MakeDaemonSink(table_, start);
  }

 private:
  const engine::FeedConfig config_;
  DaemonTable table_;
  const FormatPtr format_;
};

}  // namespace

ConnectorPtr MakeProducersConnector(const ConnectorSpec& spec) {
  return std::make_shared<ProducersConnector>(spec,
                                              MakeFormat(spec.columns, spec.options, spec.has_event_time));
}

engine::FeedConfig ReadProducersConfig(Options& options) {
  constexpr int64_t kMostExpectedProducers = 1'000'000;
  engine::FeedConfig config = ReadStreamConfig(options);
  config.expected_producers =
      static_cast<size_t>(options.Integer("producers.expected", 0, kMostExpectedProducers).value_or(0));
  return config;
}

void CheckRowsShareMessages(const Format& format) {
  if (format.row_bounds() != RowBounds::kMessage) return;
  throw Error("a job sends many rows in one message, so they need their lengths",
              "remove 'protobuf.framing'");
}

}  // namespace penstock::ingress
