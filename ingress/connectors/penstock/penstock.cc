#include "ingress/connectors/penstock/penstock.h"

#include <stdexcept>
#include <utility>

#include "engine/base/address.h"
#include "engine/exchange/partial.h"
#include "ingress/connectors/penstock/daemon_sink.h"
#include "ingress/connectors/producers/producers.h"
#include "ingress/formats/partial_states.h"
#include "ingress/protocol/curve_keys.h"
#include "ingress/protocol/wire.h"
#include "ingress/transports/table_description.h"

namespace penstock::ingress {
namespace {

// Producers feed it too, but they are jobs on other daemons.
class PenstockInbox final : public BasicConnector {
 public:
  // Its columns and format are those of the tables that the partial states were made from.
  PenstockInbox(const ConnectorSpec& spec, const Format& rows)
      : BasicConnector("penstock", rows.layout()), config_(ReadProducersConfig(spec.options)) {
    config_.event_time = engine::PartialTime();
  }

  engine::FeedConfig feed_config() const override { return config_; }
  FormatPtr producer_format() const override { return PartialStatesFormat(); }
  bool takes_producers() const override { return true; }
  bool has_partial_states() const override { return true; }

  void CheckSource() const override {}
  void CheckSink(bool /*overwrite*/) const override {
    throw Error("this table takes partial states from other daemons", "one that sends them has a 'url'");
  }
  std::unique_ptr<engine::Source> MakeSource(const std::string& /*from*/) const override { return nullptr; }

 private:
  engine::FeedConfig config_;
};

std::string ReadCurveKey(Options& options, const std::string& key) {
  const std::optional<std::string> text = options.String(key);
  if (text && !protocol::DecodeCurveKey(*text))
    options.Refuse(key, "'" + key + "' is not a key of 40 characters", "penstock keygen makes one");
  return text.value_or("");
}

void CheckDaemonUrl(const std::string& url, const Options& options) try {
  if (!url.starts_with("tcp://") && !url.starts_with("rdma://")) throw Error("it has another scheme");
  Address::Parse(url.substr(url.find("://") + 3));
} catch (const Error&) {
  options.Refuse("url", Quoted(url) + " is no endpoint of a daemon",
                 "write tcp://HOST:PORT for its --zmq, or rdma://HOST:PORT for its --rdma");
}

class PenstockOutbox final : public BasicConnector {
 public:
  PenstockOutbox(const ConnectorSpec& spec, const FormatPtr& rows, const std::string& url,
                 bool has_partial_states)
      : BasicConnector("penstock", rows->layout()), has_partial_states_(has_partial_states) {
    Options& options = spec.options;
    CheckDaemonUrl(url, options);
    const Producer::Credentials credentials{options.String("token").value_or(""),
                                            ReadCurveKey(options, "server-key"),
                                            ReadCurveKey(options, "secret-key")};
    table_.link = [url, credentials] { return producer::Connect(url, credentials); };
    table_.name = options.String("table").value_or(spec.context.name);
    follows_query_ = has_partial_states && !options.String("table");
    table_.fingerprint = has_partial_states
                             ? Fingerprint({{}, engine::PartialColumns(), PartialStatesOptions()})
                             : Fingerprint({{}, spec.columns, FormatOptions(options)});
    table_.producer = options.String("producer");
    table_.needs_reader = true;
    table_.may_spool = options.Choice("sink.delivery-guarantee", {"exactly-once", "at-least-once"}) != 1;
    table_.ChooseFormat(has_partial_states ? PartialStatesFormat() : rows, spec.columns);
    table_.disk = spec.root.disk;
    protocol::CheckNames(table_.name, table_.producer.value_or(""));
    if (table_.producer == "") options.Refuse("producer", "'producer' is empty");
    if (has_partial_states && !table_.may_spool)
      options.Refuse("sink.delivery-guarantee", "a partial state that came twice would make results wrong");
    if (!has_partial_states) CheckRowsShareMessages(*rows);
  }

  bool feeds_jobs() const override { return true; }
  bool has_partial_states() const override { return has_partial_states_; }
  std::shared_ptr<const Health> health() const override { return table_.health; }

  void CheckSource() const override {
    throw Error("a table of the penstock connector that has a 'url' can only be written, not read");
  }
  void CheckSink(bool overwrite) const override { RefuseOverwrite(overwrite); }
  std::unique_ptr<engine::Sink> MakeSink(const SinkStart& start) const override {
    DaemonTable table = table_;
    if (follows_query_) table.name = start.first_stream;
    return MakeDaemonSink(table, start);
  }

 private:
  const bool has_partial_states_;
  bool follows_query_;  // For the name of the table there.
  DaemonTable table_;
};

}  // namespace

ConnectorPtr MakePenstockConnector(const ConnectorSpec& spec) {
  const bool has_partial_states = spec.options.Choice("content", {"rows", "partial-states"}) == 1;
  const FormatPtr rows = MakeFormat(spec.columns, spec.options, spec.has_event_time);
  if (const std::optional<std::string> url = spec.options.String("url"))
    return std::make_shared<PenstockOutbox>(spec, rows, *url, has_partial_states);
  if (has_partial_states) return std::make_shared<PenstockInbox>(spec, *rows);
  throw MissingOption(spec.options,
                      "a 'url' to send rows to; the table that takes them there has no 'connector'");
}

}  // namespace penstock::ingress
