#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>

#include "ingress/connectors/filesystem/file_reader.h"
#include "ingress/connectors/filesystem/location.h"
#include "ingress/connectors/filesystem/path_pattern.h"
#include "ingress/connectors/sink_thread.h"

// Reading and writing, behind the filesystem connector. Each opens its path at once where that
// cannot block, so that a failure is an Error at submission.
namespace penstock::ingress {

std::unique_ptr<engine::Source> MakeFileSource(const Location& location, FormatPtr format,
                                               const std::string& from, PieceLimits limits = {});

std::unique_ptr<engine::Source> MakeFolderSource(const Location& location, const PathPattern& pattern,
                                                 FormatPtr format, const std::string& from);

struct FollowPolicy {
  std::chrono::milliseconds interval;                     // Between looks.
  std::optional<std::chrono::milliseconds> idle_timeout;  // If the table names one. Zero is never.
};

// Of a file or a folder, which need not exist yet. It never ends.
std::unique_ptr<engine::Source> MakeFollowingSource(const Location& location, const PathPattern& pattern,
                                                    FormatPtr format, const FollowPolicy& policy,
                                                    const std::string& from);

std::unique_ptr<Outlet> MakeFileOutlet(const Location& location, const Format& format,
                                       const SinkStart& start);

// When a folder's part file gives way to the next. It is checked when there are rows to write.
struct RollingPolicy {
  uint64_t file_bytes = uint64_t{128} << 20;
  std::chrono::milliseconds interval = std::chrono::minutes(30);
  std::chrono::milliseconds inactivity = std::chrono::minutes(30);
};

std::unique_ptr<Outlet> MakeFolderOutlet(const Location& location, FormatPtr format, RollingPolicy policy,
                                         const SinkStart& start);

}  // namespace penstock::ingress
