#include "ingress/connectors/filesystem/filesystem.h"

#include <algorithm>
#include <array>
#include <climits>

#include "engine/base/value_text.h"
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
         {"auto-compaction", "compaction.", "partition.", "sink.partition-commit."}) {
      if (!option.key.starts_with(prefix)) continue;
      throw Error("the option '" + option.key + "' is not supported yet", {}, option.key_position);
    }
  }
}

PathPattern ReadPathPattern(Options& options, const Location& folder) {
  constexpr std::string_view kKey = "source.path.regex-pattern";
  const std::optional<std::string> pattern = options.String(kKey);
  try {
    return pattern ? PathPattern(*pattern, folder.Absolute()) : PathPattern();
  } catch (const Error& error) {
    options.Refuse(
        kKey, error.what(),
        pattern->starts_with('*') ? "it is no shell pattern: for *.csv, write .*\\.csv" : error.hint());
  }
}

std::optional<std::chrono::milliseconds> ReadInterval(Options& options, const std::string& key) {
  const std::optional<std::chrono::milliseconds> interval = options.Duration(key);
  if (interval && interval->count() == 0) options.Refuse(key, "'" + key + "' must be at least 1 ms");
  return interval;
}

std::optional<FollowPolicy> ReadFollowPolicy(Options& options) {
  const auto interval = ReadInterval(options, "source.monitor-interval");
  const auto idle_timeout = options.Duration("scan.watermark.idle-timeout");
  return interval ? std::optional(FollowPolicy{*interval, idle_timeout}) : std::nullopt;
}

// In Flink's units, where 1m and 1MB are both 1 MiB.
std::optional<uint64_t> ReadPartBytes(Options& options) {
  constexpr std::string_view kKey = "sink.rolling-policy.file-size";
  constexpr std::array<std::array<std::string_view, 4>, 5> kSpellings = {{{"B", "bytes", "b", "b"},
                                                                          {"KiB", "kibibytes", "k", "kb"},
                                                                          {"MiB", "mebibytes", "m", "mb"},
                                                                          {"GiB", "gibibytes", "g", "gb"},
                                                                          {"TiB", "tebibytes", "t", "tb"}}};
  std::optional<std::string> text = options.String(kKey);
  if (!text) return std::nullopt;
  const size_t digits = std::min(text->find_first_not_of("0123456789. "), text->size());
  const std::string unit(Trimmed(std::string_view(*text).substr(digits)));
  for (const auto& names : kSpellings) {
    if (std::ranges::any_of(names, [&](std::string_view name) { return EqualsIgnoringCase(name, unit); }))
      text->replace(digits, std::string::npos, names[0]);
  }
  std::optional<uint64_t> bytes = ParseSize(*text);
  if (!bytes) bytes = options.Size(kKey);  // Which refuses it in the usual words.
  if (bytes == 0U) options.Refuse(kKey, "'sink.rolling-policy.file-size' must be at least 1 byte");
  return bytes;
}

// Nothing unless the table asks for rolling.
std::optional<RollingPolicy> ReadRollingPolicy(Options& options) {
  const std::optional<uint64_t> bytes = ReadPartBytes(options);
  const auto interval = ReadInterval(options, "sink.rolling-policy.rollover-interval");
  const auto inactivity = ReadInterval(options, "sink.rolling-policy.inactivity-interval");
  options.Duration("sink.rolling-policy.check-interval");  // Rolling is checked at every write.
  if (!bytes && !interval && !inactivity) return std::nullopt;
  const RollingPolicy usual;
  return RollingPolicy{bytes.value_or(usual.file_bytes), interval.value_or(usual.interval),
                       inactivity.value_or(usual.inactivity)};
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
    pattern_ = ReadPathPattern(options, location_);
    following_ = ReadFollowPolicy(options);
    rolling_ = ReadRollingPolicy(options);
    options.Integer("sink.parallelism", 1, INT_MAX);
  }

  bool bounded() const override { return !following_; }
  engine::FeedConfig feed_config() const override { return {.errors = errors_}; }

  std::optional<fs::path> path() const override {
    // Any number of jobs may share a terminal or /dev/null.
    if (location_.StandardStream() || location_.type() == fs::file_type::character) return std::nullopt;
    return location_.Resolve();
  }

  void CheckSource() const override {
    if (following_) return CheckFollowed();
    if (location_.StandardStream()) return;
    // A pipe such as /dev/fd/63 resolves to no path that could be checked.
    if (location_.type() != fs::file_type::fifo) CheckAccess(location_.Resolve(), R_OK);
  }

  void CheckSink(bool /*overwrite*/) const override {
    const fs::file_type type = location_.type();
    if (location_.StandardStream() || type == fs::file_type::fifo) return;
    if (rolling_ && type == fs::file_type::regular) {
      throw Error(Quoted(location_.text()) + " is a file, and only a folder's part files can roll",
                  "name a folder, or remove the 'sink.rolling-policy' options");
    }
    fs::path existing = location_.Resolve();
    std::error_code unknown;
    bool must_be_folder = WritesParts();
    for (; fs::status(existing, unknown).type() == fs::file_type::not_found; must_be_folder = true) {
      existing = existing.parent_path();
    }
    if (must_be_folder && !fs::is_directory(existing, unknown)) throw location_.CannotOpen(ENOTDIR);
    CheckAccess(existing, W_OK);
  }

  std::unique_ptr<engine::Source> MakeSource(const std::string& from) const override {
    if (following_) return MakeFollowingSource(location_, pattern_, format_, *following_, from);
    CheckSource();
    return location_.IsFolder() ? MakeFolderSource(location_, pattern_, format_, from)
                                : MakeFileSource(location_, format_, from);
  }
  bool CanResumeSource() const override {
    return following_ || location_.type() == fs::file_type::regular ||
           location_.type() == fs::file_type::directory;
  }

  std::unique_ptr<engine::Sink> MakeSink(const SinkStart& start) const override {
    return MakeThreadSink(
        EncoderOf(format_),
        WritesParts() ? MakeFolderOutlet(location_, format_, rolling_.value_or(RollingPolicy()), start)
                      : MakeFileOutlet(location_, *format_, start));
  }

 private:
  bool WritesParts() const {
    return location_.IsFolder() || (rolling_ && location_.type() == fs::file_type::not_found);
  }

  void CheckFollowed() const {
    using enum fs::file_type;
    const fs::file_type type = location_.type();
    if (type == not_found) return;
    if (location_.StandardStream() || type == fifo || type == character || type == block ||
        type == fs::file_type::socket) {
      throw Error(
          Quoted(location_.text()) + " is neither a regular file nor a folder, so it cannot be followed",
          "remove 'source.monitor-interval': rows from a pipe are passed on as they come");
    }
    CheckAccess(location_.Resolve(), R_OK);
  }

  void CheckAccess(const fs::path& path, int mode) const {
    if (::access(path.c_str(), mode) != 0) throw location_.CannotOpen(errno);
  }

  const FormatPtr format_;
  const Location location_;
  const engine::ErrorPolicy errors_;
  PathPattern pattern_;
  std::optional<FollowPolicy> following_;
  std::optional<RollingPolicy> rolling_;
};

}  // namespace

ConnectorPtr MakeFilesystemConnector(const ConnectorSpec& spec) {
  return std::make_shared<FilesystemConnector>(spec,
                                               MakeFormat(spec.columns, spec.options, spec.has_event_time));
}

}  // namespace penstock::ingress
