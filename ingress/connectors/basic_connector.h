#pragma once

#include <utility>

#include "ingress/connectors/connector.h"

namespace penstock::ingress {

// What a connector is made from. It lasts for the call only.
struct ConnectorSpec {
  const Schema& columns;
  bool has_event_time;
  Options& options;
  const FileRoot& root;
  const TableContext& context;
};

// Reads 'errors'. `ignore_parse_errors` is a format's own way of saying the same.
engine::ErrorPolicy ReadErrorPolicy(Options& options, engine::ErrorPolicy fallback,
                                    std::optional<bool> ignore_parse_errors = std::nullopt);

// The same, with 'scan.watermark.idle-timeout', for a table that never ends.
engine::FeedConfig ReadStreamConfig(Options& options);

// It may just be misspelt, so whoever knows the options that are left over should look at those.
class MissingOption : public Error {
 public:
  MissingOption(const Options& options, const std::string& what);
};

// The option's value. Throws Error if it has none.
std::string RequiredOption(Options& options, const std::string& key);
// The parts of an option's value between semicolons, trimmed. None if it was not given.
std::vector<std::string> ReadList(Options& options, const std::string& key);
// Where the option's path leads, under the root.
std::optional<std::string> ReadPath(Options& options, const std::string& key, const FileRoot& root);

// Makes the Encoder of a sink that writes `format`.
inline auto EncoderOf(FormatPtr format) {
  return [format = std::move(format)](engine::Columns columns, size_t rows, std::string& out) {
    format->Encode(columns, rows, out);
  };
}

// A connector that can be neither read nor written. Each real one overrides the ends that it has.
class BasicConnector : public Connector {
 public:
  std::string name() const override { return name_; }
  engine::LayoutPtr layout() const override { return layout_; }
  bool bounded() const override { return false; }
  engine::FeedConfig feed_config() const override { return {}; }
  FormatPtr producer_format() const override { return nullptr; }
  bool takes_producers() const override { return false; }
  bool feeds_jobs() const override { return takes_producers(); }
  bool has_partial_states() const override { return false; }
  std::shared_ptr<const Health> health() const override { return nullptr; }
  std::optional<std::filesystem::path> path() const override { return std::nullopt; }

  void CheckSource() const override { throw NoSource(); }
  void CheckSink(bool /*overwrite*/) const override { throw NoSink(); }
  std::string StartOfSource(Options& /*hints*/) const override { return {}; }
  std::string PinStart(const std::string& start) const override { return start; }
  std::unique_ptr<engine::Source> MakeSource(const std::string& /*from*/) const override { throw NoSource(); }
  bool CanResumeSource() const override { return false; }
  std::unique_ptr<engine::Sink> MakeSink(const SinkStart& /*start*/) const override { throw NoSink(); }
  std::unique_ptr<Intake> MakeIntake(FedTablePtr table, const std::string& identity) const override;
  std::vector<std::string> CheckGroup(const GroupSpec& spec) const override;
  std::shared_ptr<GroupJob> JoinGroup(GroupSpec spec, std::unique_ptr<engine::Sink> sink) const override;

 protected:
  BasicConnector(std::string name, engine::LayoutPtr layout)
      : name_(std::move(name)), layout_(std::move(layout)) {}

  void RefuseOverwrite(bool overwrite) const {
    if (overwrite) throw Error("the " + name_ + " connector has nothing to overwrite", "use INSERT INTO");
  }

 private:
  Error NoSource() const {
    return Error("a table of the " + name_ + " connector can only be written, not read");
  }
  Error NoSink() const {
    return Error("a table of the " + name_ + " connector can only be read, not written");
  }

  const std::string name_;
  const engine::LayoutPtr layout_;
};

}  // namespace penstock::ingress
