#include "ingress/connectors/connector.h"

#include <algorithm>

#include "engine/base/value_text.h"
#include "ingress/connectors/blackhole/blackhole.h"
#include "ingress/connectors/datagen/datagen.h"
#include "ingress/connectors/descriptor_writer.h"
#include "ingress/connectors/filesystem/filesystem.h"
#include "ingress/connectors/filesystem/location.h"
#include "ingress/connectors/kafka/kafka.h"
#include "ingress/connectors/mqtt/mqtt.h"
#include "ingress/connectors/penstock/penstock.h"
#include "ingress/connectors/print/print.h"
#include "ingress/connectors/producers/producers.h"
#include "ingress/connectors/rabbitmq/rabbitmq.h"
#include "ingress/connectors/zeromq/zeromq.h"

namespace penstock::ingress {
namespace {

struct ConnectorEntry {
  std::string_view name;
  ConnectorPtr (*make)(const ConnectorSpec&);  // Null if it was left out of this build.
  bool has_metadata = false;
  std::string_view library;
  std::string (*unalias)(const std::string& key) = nullptr;  // If some of its options have two spellings.
};

constexpr ConnectorEntry kConnectors[] = {
    {"blackhole", MakeBlackholeConnector},
    {"datagen", MakeDatagenConnector},
    {"filesystem", MakeFilesystemConnector},
    {"kafka", PENSTOCK_KAFKA ? MakeKafkaConnector : nullptr, true, "librdkafka", UnaliasKafkaKey},
    {"mqtt", PENSTOCK_MQTT ? MakeMqttConnector : nullptr, true, "libmosquitto"},
    {"penstock", MakePenstockConnector},
    {"print", MakePrintConnector},
    {"rabbitmq", PENSTOCK_RABBITMQ ? MakeRabbitmqConnector : nullptr, true, "rabbitmq-c"},
    {"zeromq", PENSTOCK_ZEROMQ ? MakeZeromqConnector : nullptr, true, "libzmq"},
};

const ConnectorEntry& ChosenConnector(Options& options) {
  static constexpr ConnectorEntry kProducers{"", MakeProducersConnector};
  const std::optional<std::string> name = options.String("connector");
  if (!name) return kProducers;
  std::string hint;
  for (const ConnectorEntry& entry : kConnectors) {
    if (entry.make != nullptr)
      hint += (hint.empty() ? "the connectors are " : ", ") + std::string(entry.name);
    if (!EqualsIgnoringCase(entry.name, *name)) continue;
    if (entry.make != nullptr) return entry;
    options.Refuse("connector", "this program was built without the connector " + Quoted(entry.name),
                   "install the headers of " + std::string(entry.library) +
                       " and build it again, as docs/install.md says");
  }
  options.Refuse("connector", "there is no connector " + Quoted(*name),
                 hint + "; a table with no 'connector' is fed by producers, over ZeroMQ, RDMA or HTTP");
}

}  // namespace

Options WithoutAliases(const Options& options) {
  std::vector<Option> all = options.all();
  for (const ConnectorEntry& entry : kConnectors) {
    const auto names_it = [&](const Option& option) {
      return option.key == "connector" && EqualsIgnoringCase(option.value, entry.name);
    };
    if (entry.unalias == nullptr || std::ranges::none_of(all, names_it)) continue;
    for (Option& option : all) option.key = entry.unalias(option.key);
  }
  return Options(std::move(all));
}

SettledOptions SettleOptions(Options options, const FileRoot& root) {
  return SettleFormatOptions(options,
                             [&](const std::string& path) { return Location(path, root).ReadWhole(); });
}

ConnectorPtr MakeConnector(const Schema& stored_columns, bool has_event_time, Options& options,
                           const FileRoot& root, const TableContext& context) {
  const ConnectorEntry& entry = ChosenConnector(options);
  if (!entry.has_metadata && !context.metadata.empty()) {
    throw Error("a METADATA column is not supported in this table",
                "the kafka, mqtt, rabbitmq and zeromq connectors have them",
                context.metadata.front().position);
  }
  return entry.make({stored_columns, has_event_time, options, root, context});
}

std::unique_ptr<engine::Sink> MakeDescriptorSink(int descriptor, std::string name, FormatPtr format) {
  std::unique_ptr<Outlet> outlet = MakeDescriptorOutlet(descriptor, std::move(name), format->Preamble());
  return MakeThreadSink(EncoderOf(std::move(format)), std::move(outlet));
}

}  // namespace penstock::ingress
