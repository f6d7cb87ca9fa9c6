#include "ingress/connectors/filesystem/filesystem.h"

#include <climits>

#include "ingress/connectors/filesystem/file_ends.h"

namespace penstock::ingress {
namespace {

namespace fs = std::filesystem;

Location ReadLocation(Options& options, const FileRoot& root) {
  const std::optional<std::string> text = options.String("path");
  if (!text) options.Refuse("connector", "the filesystem connector needs a 'path'");
  try {
    return {*text, root};
  } catch (const Error& error) {
    options.Refuse("path", error.what(), error.hint());
  }
}

// Flink's options that would change what is read or written. They are not asked for, so that none
// is ever offered as the nearest name.
void RefuseUnsupportedOptions(const Options& options) {
  for (const Option& option : options.all()) {
    for (const std::string_view prefix :
         {"source.monitor-interval", "source.path.regex-pattern", "auto-compaction", "compaction.",
          "partition.", "sink.partition-commit."}) {
      if (!option.key.starts_with(prefix)) continue;
      throw Error("the option '" + option.key + "' is not supported yet", {}, option.key_position);
    }
  }
}

class FilesystemConnector final : public BasicConnector {
 public:
  FilesystemConnector(const ConnectorSpec& spec, FormatPtr format)
      : BasicConnector("filesystem", format->layout()),
        format_(std::move(format)),
        location_(ReadLocation(spec.options, spec.root)),
        errors_(ReadErrorPolicy(spec.options, engine::ErrorPolicy::kFail, IgnoresParseErrors(spec.options))) {
    Options& options = spec.options;
    RefuseUnsupportedOptions(options);
    if (format_->row_bounds() == RowBounds::kMessage) {
      options.Refuse("protobuf.framing", "in a file, nothing but their lengths can tell messages apart",
                     "remove 'protobuf.framing', and write each message after its length as a varint");
    }
    rolling_.file_bytes = options.Size("sink.rolling-policy.file-size").value_or(rolling_.file_bytes);
    rolling_.interval = options.Duration("sink.rolling-policy.rollover-interval").value_or(rolling_.interval);
    // These change no row: a file is never idle, and rolling is checked at every write.
    options.Duration("scan.watermark.idle-timeout");
    options.Duration("sink.rolling-policy.check-interval");
    options.Integer("sink.parallelism", 1, INT_MAX);
  }

  bool bounded() const override { return true; }
  engine::FeedConfig feed_config() const override { return {.errors = errors_}; }

  std::optional<fs::path> path() const override {
    // Any number of jobs may share a terminal or /dev/null.
    if (location_.StandardStream() || location_.type() == fs::file_type::character) return std::nullopt;
    return location_.Resolve();
  }

  void CheckSource() const override {
    if (location_.StandardStream()) return;
    // A pipe such as /dev/fd/63 resolves to no path that could be checked.
    if (location_.type() != fs::file_type::fifo) CheckAccess(location_.Resolve(), R_OK);
  }

  void CheckSink(bool /*overwrite*/) const override {
    const fs::file_type type = location_.type();
    if (location_.StandardStream() || type == fs::file_type::fifo) return;
    fs::path existing = location_.Resolve();
    std::error_code unknown;
    bool must_be_folder = location_.IsFolder();
    for (; fs::status(existing, unknown).type() == fs::file_type::not_found; must_be_folder = true) {
      existing = existing.parent_path();
    }
    if (must_be_folder && !fs::is_directory(existing, unknown)) throw location_.CannotOpen(ENOTDIR);
    CheckAccess(existing, W_OK);
  }

  std::unique_ptr<engine::Source> MakeSource(const std::string& from) const override {
    CheckSource();
    return location_.IsFolder() ? MakeFolderSource(location_, format_, from)
                                : MakeFileSource(location_, format_, from);
  }
  bool CanResumeSource() const override {
    return location_.type() == fs::file_type::regular || location_.type() == fs::file_type::directory;
  }

  std::unique_ptr<engine::Sink> MakeSink(const SinkStart& start) const override {
    return MakeThreadSink(EncoderOf(format_), location_.IsFolder()
                                                  ? MakeFolderOutlet(location_, *format_, rolling_, start)
                                                  : MakeFileOutlet(location_, *format_, start));
  }

 private:
  void CheckAccess(const fs::path& path, int mode) const {
    if (::access(path.c_str(), mode) != 0) throw location_.CannotOpen(errno);
  }

  const FormatPtr format_;
  const Location location_;
  const engine::ErrorPolicy errors_;
  RollingPolicy rolling_;
};

}  // namespace

ConnectorPtr MakeFilesystemConnector(const ConnectorSpec& spec) {
  return std::make_shared<FilesystemConnector>(spec,
                                               MakeFormat(spec.columns, spec.options, spec.has_event_time));
}

}  // namespace penstock::ingress
