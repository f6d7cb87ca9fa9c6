#include "server/state/startup.h"

#include "ingress/storage/log_reader.h"

namespace penstock::server {

Startup ReadStartup(Options& options, Startup otherwise, bool retains) {
  constexpr std::string_view kMode = "scan.startup.mode";
  constexpr std::string_view kTimestamp = "scan.startup.timestamp-millis";
  const std::optional<size_t> mode = options.Choice(kMode, {"latest-offset", "earliest-offset", "timestamp"});
  const std::optional<int64_t> timestamp = options.Integer(kTimestamp, kEarliestTimestamp, kLatestTimestamp);
  Startup startup{mode ? static_cast<Startup::Mode>(*mode) : otherwise.mode};
  if (startup.mode != Startup::Mode::kLatest && !retains) {
    options.Refuse(kMode, "a job cannot start in the past of a table that has no 'retention'",
                   "create the table WITH ('retention' = '24h')");
  }
  if (startup.mode != Startup::Mode::kTimestamp) {
    if (timestamp)
      options.Refuse(kTimestamp, "'scan.startup.timestamp-millis' needs 'scan.startup.mode' = 'timestamp'");
    return startup;
  }
  if (!timestamp && otherwise.mode != Startup::Mode::kTimestamp)
    options.Refuse(kMode, "'scan.startup.mode' = 'timestamp' needs 'scan.startup.timestamp-millis'");
  startup.timestamp = timestamp.value_or(otherwise.timestamp);
  return startup;
}

std::optional<engine::FeedPosition> FindStart(const Startup& startup,
                                              const std::shared_ptr<storage::TableLog>& log,
                                              bool has_event_time) {
  if (startup.mode == Startup::Mode::kLatest) return std::nullopt;
  return storage::FindStart(log, [&](const storage::SegmentStart& point) {
    constexpr uint64_t kMicrosecondsPerMillisecond = 1000;
    const auto arrival = static_cast<EventTime>(point.stamp / kMicrosecondsPerMillisecond);
    return startup.mode == Startup::Mode::kEarliest ||
           (has_event_time ? point.position.greatest_time : arrival) >= startup.timestamp;
  });
}

}  // namespace penstock::server
