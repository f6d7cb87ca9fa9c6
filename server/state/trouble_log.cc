#include "server/state/trouble_log.h"

#include <fmt/core.h>

#include <optional>

namespace penstock::server {

void TroubleLog::LookAtDisk(const Disk& disk) {
  const std::optional<std::string> trouble = disk.trouble();
  if (std::exchange(trouble_logged_, trouble.has_value()) == trouble.has_value()) return;
  if (!trouble) return log_(Severity::kInfo, "the disk takes writes again");
  log_(Severity::kWarning, *trouble + "; what depends on that waits, unacknowledged, and it is tried again");
}

void TroubleLog::LookAtTables(const std::vector<TablePtr>& tables) {
  std::map<TablePtr, LoggedCounts> counts;
  for (const TablePtr& table : tables) {
    const RejectionLog& rejected = table->counters->rejected;
    const RejectionLog& jumps = table->counters->jumps;
    const LoggedCounts now{rejected.count(), jumps.count()};
    if (now.rejected == 0 && now.jumps == 0) continue;
    counts[table] = now;
    const LoggedCounts& before = counts_logged_[table];
    if (const uint64_t fresh = now.rejected - before.rejected; fresh != 0) {
      const std::vector<Rejection> latest = rejected.Latest();
      log_(Severity::kWarning,
           fmt::format("table {} rejected {} {}{}", Quoted(table->name()), fresh, fresh == 1 ? "row" : "rows",
                       latest.empty() ? "" : "; the latest: " + latest.back().ToString()));
    }
    if (now.jumps != before.jumps)
      log_(Severity::kWarning, DescribeJump(*table).value_or("the event time jumped"));
  }
  counts_logged_ = std::move(counts);
}

}  // namespace penstock::server
