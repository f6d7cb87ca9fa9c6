#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "engine/base/disk.h"
#include "server/state/table.h"

namespace penstock::server {

enum class Severity : uint8_t { kInfo, kWarning };

using LogLine = std::function<void(Severity, const std::string&)>;

// Logs what has gone wrong with the disk or with the rows of tables since it last looked. Used by one thread.
class TroubleLog {
 public:
  explicit TroubleLog(LogLine log) : log_(std::move(log)) {}

  void LookAtDisk(const Disk& disk);
  // It keeps those that have had trouble alive until the next call.
  void LookAtTables(const std::vector<TablePtr>& tables);

 private:
  struct LoggedCounts {
    uint64_t rejected = 0;
    uint64_t jumps = 0;
  };

  const LogLine log_;
  std::map<TablePtr, LoggedCounts> counts_logged_;
  bool trouble_logged_ = false;
};

}  // namespace penstock::server
