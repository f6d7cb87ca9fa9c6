#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/base/disk.h"
#include "engine/base/options.h"
#include "engine/runtime/connector.h"
#include "engine/runtime/feed.h"
#include "ingress/formats/format.h"
#include "ingress/transports/fed_table.h"

namespace penstock::ingress {

class GroupJob;
class Health;
class Intake;
class LocalCarrier;
struct GroupSpec;

// Where a table's paths lead.
struct FileRoot {
  std::filesystem::path folder;  // Relative paths start here.
  bool confined = false;         // No path may leave the folder, by "..", by being absolute or by a link.
  // If set, sinks write through it, wait for room on it, and keep a ledger.
  Disk* disk = nullptr;
  bool checks_at_once = true;  // Or else a path that leaves is refused only when it is used.
};

// A column that the connector fills in, and the format knows nothing of.
struct MetadataColumn {
  Column column;
  std::string key;
  bool is_virtual = false;  // INSERT leaves it out.
  Position position;
};

// What some connectors need besides a table's options and the columns of its format.
struct TableContext {
  std::string name;
  std::vector<MetadataColumn> metadata;
  LocalCarrier* local = nullptr;    // Null outside a daemon.
  bool may_listen_anywhere = true;  // Or else on loopback only.
};

// How a sink starts.
struct SinkStart {
  bool overwrite = false;
  // For a job that goes on after a restart: its ledger's mark, and what the sink may hold past that.
  std::optional<std::string> mark;
  enum class Tail : uint8_t {
    kToBeRewritten,  // It goes.
    kPerhapsTorn,    // Only a torn last row goes.
    kForeign,        // The job wrote none of it, so it stays.
  };
  Tail tail = Tail::kToBeRewritten;
  std::function<void(const std::string&)>
      on_notice;  // Called within MakeSink, if at all. Needed with a mark.

  std::string job;  // The first that writes it.
  std::string
      first_stream;  // If its jobs send partial states: the table that stands for them where they are merged.
  bool promises = false;  // Its jobs' watermark is one of the table's event time.
  // If the jobs can go on from a checkpoint: a folder of the sink's own, not yet made, whose name is unique.
  std::optional<std::filesystem::path> spool;
};

// What one table's WITH options say about where its rows come from and go to. Immutable, and
// shared between threads. Every method that can refuse throws Error.
class Connector {
 public:
  virtual ~Connector() = default;

  // As 'connector' spells it; empty for a table that producers feed.
  virtual std::string name() const = 0;
  // Of the bundles that its rows arrive in.
  virtual engine::LayoutPtr layout() const = 0;
  // Whether its rows come to an end.
  virtual bool bounded() const = 0;
  // The error policy, idle timeout and expected producers; the caller fills in the rest.
  virtual engine::FeedConfig feed_config() const = 0;
  // Null unless all jobs share the table's feed, which producers or an intake fill in this format.
  virtual FormatPtr producer_format() const = 0;
  // Whether those are producers, at the daemon's endpoints.
  virtual bool takes_producers() const = 0;
  // Whether what is written to it goes, with its watermark, to jobs of this daemon or another.
  virtual bool feeds_jobs() const = 0;
  // Whether what it sends or takes is not rows, but the partial states of a query over them.
  virtual bool has_partial_states() const = 0;
  // Null if it depends on nothing that can be out of reach.
  virtual std::shared_ptr<const Health> health() const = 0;
  // The file or folder that it reads and writes, if any, so that two jobs need not write one file.
  virtual std::optional<std::filesystem::path> path() const = 0;

  // Refuse what MakeSource and MakeSink would, as far as can be told without changing anything.
  virtual void CheckSource() const = 0;
  virtual void CheckSink(bool overwrite) const = 0;
  // Where a new source is to start, by the table's options and those of a hint, in the terms of `from` below.
  virtual std::string StartOfSource(Options& hints) const = 0;
  // The same place, so named that it no longer depends on when it is used. It may wait for some seconds, and
  // throw Outage.
  virtual std::string PinStart(const std::string& start) const = 0;
  // Null if it has a producer_format. It goes on `from` an earlier one's FeedPosition::source.
  virtual std::unique_ptr<engine::Source> MakeSource(const std::string& from) const = 0;
  // Whether it could, as things are now, with nothing lost.
  virtual bool CanResumeSource() const = 0;
  virtual std::unique_ptr<engine::Sink> MakeSink(const SinkStart& start) const = 0;
  // Null unless it has a producer_format and takes no producers. `identity` is for brokers to know the table
  // by.
  virtual std::unique_ptr<Intake> MakeIntake(FedTablePtr table, const std::string& identity) const = 0;

  // For a job that several daemons share, with this as its first stream. The first returns notices.
  virtual std::vector<std::string> CheckGroup(const GroupSpec& spec) const = 0;
  virtual std::shared_ptr<GroupJob> JoinGroup(GroupSpec spec, std::unique_ptr<engine::Sink> sink) const = 0;
};
using ConnectorPtr = std::shared_ptr<const Connector>;

// First: gives one spelling to the options that have two.
Options WithoutAliases(const Options& options);
// SettleFormatOptions, with the files that lie under `root`.
SettledOptions SettleOptions(Options options, const FileRoot& root);

// Reads every option that the connector and its format know, and touches no file. The caller
// refuses the options that are left. `has_event_time` is whether the table declares a watermark.
ConnectorPtr MakeConnector(const Schema& stored_columns, bool has_event_time, Options& options,
                           const FileRoot& root, const TableContext& context = {});

// Writes the format's preamble and then rows to an open descriptor, which it leaves open, from a
// thread of its own. `name` is for errors.
std::unique_ptr<engine::Sink> MakeDescriptorSink(int descriptor, std::string name, FormatPtr format);

}  // namespace penstock::ingress
