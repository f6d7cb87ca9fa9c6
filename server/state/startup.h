#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "engine/base/options.h"
#include "ingress/storage/table_log.h"

namespace penstock::server {

// Where in a table that producers feed a new job starts: the scan.startup.* options.
struct Startup {
  enum class Mode : uint8_t { kLatest, kEarliest, kTimestamp };

  bool operator==(const Startup&) const = default;

  Mode mode = Mode::kLatest;
  EventTime timestamp = 0;  // An event time, or in a table that has none, a time of arrival.
};

// What `options` make of `otherwise`. Throws Error, also if they ask for history that the table does not
// retain.
Startup ReadStartup(Options& options, Startup otherwise, bool retains);

// Empty for the latest. The caller has pinned the whole log. Throws Error if it cannot be read.
std::optional<engine::FeedPosition> FindStart(const Startup& startup,
                                              const std::shared_ptr<storage::TableLog>& log,
                                              bool has_event_time);

}  // namespace penstock::server
