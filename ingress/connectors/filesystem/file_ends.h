#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include "ingress/connectors/filesystem/file_reader.h"
#include "ingress/connectors/filesystem/location.h"
#include "ingress/connectors/threads.h"

// Reading and writing, behind the filesystem connector. Each opens its path at once where that
// cannot block, so that a failure is an Error at submission.
namespace penstock::ingress {

std::unique_ptr<engine::Source> MakeFileSource(const Location& location, FormatPtr format,
                                               const std::string& from, PieceLimits limits = {});

std::unique_ptr<engine::Source> MakeFolderSource(const Location& location, FormatPtr format,
                                                 const std::string& from);

std::unique_ptr<Outlet> MakeFileOutlet(const Location& location, const Format& format,
                                       const SinkStart& start);

// When a folder's part file gives way to the next. It is checked before each write.
struct RollingPolicy {
  uint64_t file_bytes = uint64_t{128} << 20;
  std::chrono::milliseconds interval = std::chrono::minutes(30);
};

std::unique_ptr<Outlet> MakeFolderOutlet(const Location& location, const Format& format, RollingPolicy policy,
                                         const SinkStart& start);

}  // namespace penstock::ingress
