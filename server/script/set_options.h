#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include "dsl/ast.h"
#include "engine/data/time_zone.h"

// The keys of SET and RESET, which are Flink's. Pure functions.
namespace penstock::server {

// Every value has passed CheckSetOption.
using SetOptions = std::map<std::string, std::string>;

// Names the jobs that follow. One gets a suffix if an earlier one of the session has left the name taken.
inline constexpr const char* kPipelineName = "pipeline.name";
inline constexpr const char* kSourceIdleTimeout = "table.exec.source.idle-timeout";
inline constexpr const char* kStateTtl = "table.exec.state.ttl";

// Gives a notice if the option means nothing here. Throws Error if it is unknown, if its value is
// malformed, or if ignoring it could change results.
std::optional<std::string> CheckSetOption(const dsl::Option& option);
// Throws Error if it is unknown.
void CheckResetKey(const dsl::Name& key);

// Whether 'table.dml-sync' asks that an INSERT return only when its job has ended.
bool WaitsForInserts(const SetOptions& options);
// Whether 'execution.runtime-mode' is 'batch'.
bool IsBatchMode(const SetOptions& options);
// The zone of 'table.local-time-zone'. UTC unless it is set, whatever the machine's.
const TimeZone& LocalTimeZone(const SetOptions& options);
std::optional<std::chrono::milliseconds> SourceIdleTimeout(const SetOptions& options);
// Whether 'table.exec.state.ttl' asks that state be forgotten after a time.
bool ExpiresState(const SetOptions& options);

// The scale-out.* keys.
struct ScaleOut {
  std::string group;
  size_t ranges = 12;  // Which 2, 3, 4 and 6 daemons share evenly.
  std::chrono::milliseconds commit_interval{500};
};
// Empty unless a group is named.
std::optional<ScaleOut> ScaleOutOf(const SetOptions& options);

}  // namespace penstock::server
