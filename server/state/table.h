#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "dsl/ast.h"
#include "engine/base/counters.h"
#include "engine/data/time_zone.h"
#include "engine/runtime/engine.h"
#include "engine/runtime/feed.h"
#include "ingress/connectors/connector.h"
#include "ingress/connectors/remote/intake.h"
#include "ingress/transports/fed_table.h"
#include "planner/catalog.h"
#include "server/state/startup.h"
#include "server/store/data_folder.h"

namespace penstock::server {

// What a table is defined in. It lasts for the call only.
struct TableSetting {
  // From the SET keys of the session that creates it.
  const TimeZone& zone;
  std::optional<std::chrono::milliseconds> idle_timeout;  // Unless it names one.

  ingress::FileRoot files;
  engine::Engine& engine;
  // Null if it is not to outlast the process. Otherwise its log, if it has one, goes in `folder`.
  const DataFolder* store = nullptr;
  std::filesystem::path folder;
  ingress::SettledOptions settled;  // What Table::Settle gave when the table was created.
  ingress::TableContext context;    // But for what its statement says.
};

// A table with its way in and out. Immutable, and shared between threads.
struct Table {
  // Reads the files that the table's meaning depends on, such as protobuf's descriptors. Throws Error.
  static ingress::SettledOptions Settle(const dsl::CreateTable& statement, const ingress::FileRoot& files);
  // Starts nothing, and touches no file but the log that it had before a restart. Throws Error for a mistake
  // in the columns or the options, or if that log cannot be read.
  static std::shared_ptr<const Table> Define(const dsl::CreateTable& statement, const TableSetting& setting);

  const std::string& name() const { return definition->name; }
  // What a feed of a job's own takes from that job. See FeedConfig.
  struct Reader {
    std::string job;
    bool batch = false;  // Then no row is late.
    bool reports_losses = true;
  };
  engine::FeedConfig ConfigFor(const Reader& reader) const;
  // For one more job to read: the feed that producers fill, or else a new one.
  std::shared_ptr<engine::Feed> OpenFeed(engine::Engine& engine, const Reader& reader,
                                         const engine::FeedPosition& from) const;
  std::shared_ptr<storage::TableLog> log() const { return fed ? fed->log : nullptr; }

  planner::TablePtr definition;
  ingress::ConnectorPtr connector;
  std::shared_ptr<TableCounters> counters;
  ingress::FedTablePtr fed;                 // Null unless producers or an intake feed it, for all its jobs.
  std::unique_ptr<ingress::Intake> intake;  // Whoever puts the table to use starts that.
  engine::LossStream* losses = nullptr;     // If it is one of the sys tables.
  std::optional<std::chrono::milliseconds> max_jump;
  std::optional<std::chrono::milliseconds> quiet_timeout;
  Startup startup;  // Of its jobs, unless a hint says otherwise.
};
using TablePtr = std::shared_ptr<const Table>;

// Of the latest large jump in its event time, if it has had one.
std::optional<std::string> DescribeJump(const Table& table);

}  // namespace penstock::server
