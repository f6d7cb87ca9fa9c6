#include "server/state/table.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "dsl/spelling.h"
#include "engine/exchange/partial.h"
#include "ingress/connectors/basic_connector.h"
#include "ingress/formats/partial_states.h"
#include "planner/planner.h"
#include "server/results/suggestion.h"

namespace penstock::server {
namespace {

constexpr const char* kIdleTimeoutOption = "scan.watermark.idle-timeout";

Options OptionsOf(const dsl::CreateTable& statement) {
  std::vector<Option> options;
  options.reserve(statement.options.size());
  for (const auto& [key, value] : statement.options) {
    options.push_back(
        {key.text, value.text, planner::PositionOf(key.position), planner::PositionOf(value.position)});
  }
  return ingress::WithoutAliases(Options(std::move(options)));
}

Error UnknownOption(const Option& unknown, const Options& options) {
  // There are too many of a client library's to list.
  constexpr std::string_view kProperties = "properties.";
  std::string known;
  for (const std::string& key : options.known_keys()) {
    if (!key.starts_with(kProperties)) known += (known.empty() ? "" : ", ") + key;
  }
  return Error(
      "this table takes no option " + Quoted(unknown.key),
      Suggestion(unknown.key, options.known_keys(),
                 unknown.key.starts_with(kProperties) && options.Knows("properties.bootstrap.servers")
                     ? "the properties are those of librdkafka"
                     : "its options are " + known),
      unknown.key_position);
}

ingress::ConnectorPtr ConnectorOf(const planner::Table& table, Options& options,
                                  const TableSetting& setting) {
  ingress::TableContext context = setting.context;
  context.name = table.name;
  const Schema columns(table.stored.begin(),
                       table.stored.end() - static_cast<ptrdiff_t>(table.metadata.size()));
  for (const auto& [key, is_virtual, position] : table.metadata)
    context.metadata.push_back(
        {table.stored[columns.size() + context.metadata.size()], key, is_virtual, position});
  const auto& idle_timeout = setting.idle_timeout;
  const bool is_defaulted =
      idle_timeout && std::ranges::count(options.all(), kIdleTimeoutOption, &Option::key) == 0;
  if (is_defaulted) {
    options.SetDefault(kIdleTimeoutOption, std::to_string(idle_timeout->count()));
    options.String(kIdleTimeoutOption);  // A connector that has no use for it does not ask.
  }
  try {
    return ingress::MakeConnector(columns, table.watermark.has_value(), options, setting.files, context);
  } catch (const ingress::MissingOption&) {
    for (const Option& option : options.all()) {
      if (!options.Knows(option.key) && dsl::Nearest(option.key, options.known_keys()))
        throw UnknownOption(option, options);
    }
    throw;
  }
}

// Nothing if the table is to have no log.
std::optional<storage::LogConfig> ReadLogConfig(Options& options) {
  const bool durable = options.Choice("durability", {"log", "none"}) != 1;
  const std::optional<std::chrono::milliseconds> retention = options.Duration("retention");
  const bool retains = retention && retention->count() != 0;
  if (retains && !durable)
    options.Refuse("retention", "'retention' keeps the table's log, and 'durability' = 'none' writes none",
                   "remove one of them");
  if (!durable) return std::nullopt;
  return storage::LogConfig{.retention = retains ? retention : std::nullopt};
}

}  // namespace

ingress::SettledOptions Table::Settle(const dsl::CreateTable& statement, const ingress::FileRoot& files) {
  return ingress::SettleOptions(OptionsOf(statement), files);
}

TablePtr Table::Define(const dsl::CreateTable& statement, const TableSetting& setting) {
  planner::Table definition = planner::BindTable(statement, setting.zone);
  Options options = ingress::WithSettled(OptionsOf(statement), setting.settled);
  auto table = std::make_shared<Table>();
  table->connector = ConnectorOf(definition, options, setting);
  const ingress::FormatPtr producer_format = table->connector->producer_format();
  std::optional<storage::LogConfig> log_config;
  if (producer_format) {
    log_config = ReadLogConfig(options);
    table->startup = ReadStartup(options, {}, log_config && log_config->retention);
  }
  const auto read_time_option = [&](const std::string& key) {
    const std::optional<std::chrono::milliseconds> duration = options.Duration(key);
    if (duration && !definition.watermark) options.Refuse(key, "'" + key + "' needs a WATERMARK");
    return duration == std::chrono::milliseconds(0) ? std::nullopt : duration;
  };
  table->max_jump = read_time_option("watermark.max-jump");
  table->quiet_timeout = read_time_option("watermark.follow-clock-after");
  if (const Option* unknown = options.FirstUnknown()) throw UnknownOption(*unknown, options);

  definition.layout = table->connector->layout();
  definition.bounded = table->connector->bounded();
  table->definition = std::make_shared<planner::Table>(std::move(definition));
  table->counters = std::make_shared<TableCounters>();
  if (!producer_format) return table;

  std::shared_ptr<storage::TableLog> log;
  if (log_config && setting.store != nullptr) {
    log_config->folder = setting.folder;
    log_config->segment_bytes = setting.store->config().segment_bytes;
    log = storage::TableLog::Open(setting.store->log_writer(), *log_config);
  }
  engine::FeedConfig config = table->ConfigFor({});
  config.journal = log;
  const bool is_partial = table->connector->has_partial_states();
  table->fed = std::make_shared<ingress::FedTable>(ingress::FedTable{
      table->name(), is_partial ? engine::PartialColumns() : table->definition->stored,
      is_partial ? ingress::PartialStatesOptions() : ingress::FormatOptions(options), producer_format,
      engine::Feed::Create(setting.engine, std::move(config),
                           log ? log->recovered().feed : engine::FeedState()),
      log});
  table->intake = table->connector->MakeIntake(table->fed, setting.store != nullptr
                                                               ? setting.folder.filename().string()
                                                               : std::to_string(Definition::NewId()));
  return table;
}

engine::FeedConfig Table::ConfigFor(const Reader& reader) const {
  engine::FeedConfig config = connector->feed_config();
  config.table = name();
  if (config.event_time == nullptr) config.event_time = planner::CompileEventTime(*definition);
  config.counters = counters;
  config.max_jump = max_jump;
  config.quiet_timeout = quiet_timeout;
  config.job = reader.job;
  config.watermark_waits_for_end = reader.batch;
  config.reports_losses = reader.reports_losses;
  return config;
}

std::shared_ptr<engine::Feed> Table::OpenFeed(engine::Engine& engine, const Reader& reader,
                                              const engine::FeedPosition& from) const {
  return fed ? fed->feed : engine::Feed::Create(engine, ConfigFor(reader), {from});
}

std::optional<std::string> DescribeJump(const Table& table) {
  const std::vector<Rejection> jumps = table.counters->jumps.Latest();
  if (jumps.empty()) return std::nullopt;
  return jumps.back().ToString() + ", so rows of table " + Quoted(table.name()) +
         " that follow it may be late; 'watermark.max-jump' rejects such a row";
}

}  // namespace penstock::server
