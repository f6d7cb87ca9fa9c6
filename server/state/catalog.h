#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <shared_mutex>
#include <string>
#include <vector>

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

// What a table takes from the SET keys of the session that creates it.
struct TableDefaults {
  const TimeZone* zone = &TimeZone::Utc();
  std::optional<std::chrono::milliseconds> idle_timeout;  // Unless it names one.
};

// What a table is defined in. It lasts for the call only.
struct TableSetting {
  TableDefaults defaults;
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

// Tables and views by name. Thread-safe, and its lock is held only to touch the map, so a transport's
// lookup never waits for a script. A copy shares the tables and views themselves.
class Catalog {
 public:
  // At most one is set; neither, if nothing has the name.
  struct Entry {
    TablePtr table;
    planner::ViewPtr view;
    std::shared_ptr<const std::string> definition;  // The CREATE statement of either, to be shown.
    DefinitionPtr origin;

    explicit operator bool() const { return table || view; }
  };

  static constexpr size_t kMostEntries = 10'000;

  Catalog() = default;
  Catalog(const Catalog& other) : entries_(other.Entries()) {}

  Entry Find(const std::string& name) const;
  // Throws Error, offering the nearest name, if there is no such table.
  TablePtr GetTable(const std::string& name) const;
  // The same, and also if producers do not feed it.
  ingress::FedTablePtr GetFedTable(const std::string& name) const;

  // A view that reads `table`, or null.
  planner::ViewPtr FindViewOf(const planner::TablePtr& table) const;

  std::map<std::string, Entry> Entries() const;
  std::vector<TablePtr> Tables() const;
  std::vector<ingress::FedTablePtr> FedTables() const;
  size_t size() const;

  // An empty entry removes the name.
  void Put(const std::string& name, Entry entry);

 private:
  mutable std::shared_mutex mutex_;
  std::map<std::string, Entry> entries_;
};

// `did you mean "..."?`, or `otherwise` if no candidate is near.
std::string Suggestion(std::string_view word, const std::vector<std::string>& candidates,
                       std::string otherwise = {});

}  // namespace penstock::server
