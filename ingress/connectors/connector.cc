#include "ingress/connectors/connector.h"

#include "engine/base/value_text.h"
#include "ingress/connectors/blackhole/blackhole.h"
#include "ingress/connectors/datagen/datagen.h"
#include "ingress/connectors/filesystem/filesystem.h"
#include "ingress/connectors/filesystem/location.h"
#include "ingress/connectors/print/print.h"
#include "ingress/connectors/producers/producers.h"
#include "ingress/connectors/threads.h"

namespace penstock::ingress {
namespace {

struct ConnectorEntry {
  std::string_view name;
  ConnectorPtr (*make)(const ConnectorSpec&);  // Null if it is not supported yet.
};

constexpr ConnectorEntry kConnectors[] = {
    {"blackhole", MakeBlackholeConnector},
    {"datagen", MakeDatagenConnector},
    {"filesystem", MakeFilesystemConnector},
    {"print", MakePrintConnector},
    {"kafka", nullptr},
    {"mqtt", nullptr},
    {"penstock", nullptr},
    {"rabbitmq", nullptr},
    {"zeromq", nullptr},
};

}  // namespace

engine::ErrorPolicy ReadErrorPolicy(Options& options, engine::ErrorPolicy fallback,
                                    std::optional<bool> ignore_parse_errors) {
  std::optional<bool> skip = ignore_parse_errors;
  if (const std::optional<size_t> choice = options.Choice("errors", {"fail", "skip"})) {
    if (skip && *skip != (*choice == 1)) {
      options.Refuse("errors", "'errors' contradicts the format's ignore-parse-errors option",
                     "remove one of them");
    }
    skip = *choice == 1;
  }
  if (!skip) return fallback;
  return *skip ? engine::ErrorPolicy::kSkip : engine::ErrorPolicy::kFail;
}

SettledOptions SettleOptions(Options options, const FileRoot& root) {
  return SettleFormatOptions(options,
                             [&](const std::string& path) { return Location(path, root).ReadWhole(); });
}

ConnectorPtr MakeConnector(const Schema& stored_columns, bool has_event_time, Options& options,
                           const FileRoot& root) {
  const ConnectorSpec spec{stored_columns, has_event_time, options, root};
  const std::optional<std::string> name = options.String("connector");
  if (!name) return MakeProducersConnector(spec);

  std::string problem = "there is no connector " + Quoted(*name);
  std::string hint;
  for (const ConnectorEntry& entry : kConnectors) {
    if (EqualsIgnoringCase(entry.name, *name)) {
      if (entry.make != nullptr) return entry.make(spec);
      problem = "the connector " + Quoted(*name) + " is not supported yet";
    }
    if (entry.make != nullptr)
      hint += (hint.empty() ? "the connectors are " : ", ") + std::string(entry.name);
  }
  options.Refuse("connector", problem,
                 hint + "; a table with no 'connector' is fed by producers, over ZeroMQ or HTTP");
}

std::unique_ptr<engine::Sink> MakeDescriptorSink(int descriptor, std::string name, FormatPtr format) {
  std::unique_ptr<Outlet> outlet = MakeDescriptorOutlet(descriptor, std::move(name), format->Preamble());
  return MakeThreadSink(EncoderOf(std::move(format)), std::move(outlet));
}

}  // namespace penstock::ingress
