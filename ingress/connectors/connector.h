#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "engine/base/disk.h"
#include "engine/base/options.h"
#include "engine/runtime/connector.h"
#include "engine/runtime/feed.h"
#include "ingress/formats/format.h"

namespace penstock::ingress {

// Where a table's paths lead.
struct FileRoot {
  std::filesystem::path folder;  // Relative paths start here.
  bool confined = false;         // No path may leave the folder, by "..", by being absolute or by a link.
  // If set, sinks write through it, wait for room on it, and keep a ledger.
  Disk* disk = nullptr;
  bool checks_at_once = true;  // Or else a path that leaves is refused only when it is used.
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
  // Null unless producers feed the table, in this format.
  virtual FormatPtr producer_format() const = 0;
  // The file or folder that it reads and writes, if any, so that two jobs need not write one file.
  virtual std::optional<std::filesystem::path> path() const = 0;

  // Refuse what MakeSource and MakeSink would, as far as can be told without changing anything.
  virtual void CheckSource() const = 0;
  virtual void CheckSink(bool overwrite) const = 0;
  // Null for a table that producers feed. It goes on `from` an earlier one's FeedPosition::source.
  virtual std::unique_ptr<engine::Source> MakeSource(const std::string& from) const = 0;
  // Whether it could, as things are now, with nothing lost.
  virtual bool CanResumeSource() const = 0;
  virtual std::unique_ptr<engine::Sink> MakeSink(const SinkStart& start) const = 0;
};
using ConnectorPtr = std::shared_ptr<const Connector>;

// SettleFormatOptions, with the files that lie under `root`.
SettledOptions SettleOptions(Options options, const FileRoot& root);

// Reads every option that the connector and its format know, and touches no file. The caller
// refuses the options that are left. `has_event_time` is whether the table declares a watermark.
ConnectorPtr MakeConnector(const Schema& stored_columns, bool has_event_time, Options& options,
                           const FileRoot& root);

// Writes the format's preamble and then rows to an open descriptor, which it leaves open, from a
// thread of its own. `name` is for errors.
std::unique_ptr<engine::Sink> MakeDescriptorSink(int descriptor, std::string name, FormatPtr format);

}  // namespace penstock::ingress
