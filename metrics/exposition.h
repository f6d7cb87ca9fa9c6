#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/counters.h"
#include "engine/runtime/job.h"
#include "memory/governor.h"
#include "memory/pool.h"

// The metrics of docs/metrics.md. Snapshots are plain values, and any thread may take or print one.
namespace penstock::metrics {

struct TableSnapshot {
  // `connector` is as 'connector' spells it, and empty for a table that takes producers.
  static TableSnapshot Of(std::string name, std::string connector, const TableCounters& counters);

  std::string name;
  std::string connector;
  std::array<uint64_t, kTransportCount> ingress_rows{};  // By Transport.
  uint64_t rejected_rows = 0;
  uint64_t unread_rows = 0;
  uint64_t backpressure_nanoseconds = 0;
  EventTime watermark = kBeforeTime;
  std::optional<uint64_t> log_bytes;
  // If its connector has a far end.
  std::optional<bool> is_reached;
  uint64_t retries = 0;
};

struct JobSnapshot {
  static JobSnapshot Of(std::string name, engine::JobState state, const JobCounters& counters,
                        size_t state_bytes);

  std::string name;
  engine::JobState state = engine::JobState::kRunning;
  uint64_t skipped_rows = 0;
  uint64_t late_rows = 0;
  uint64_t withheld_rows = 0;
  uint64_t output_rows = 0;
  size_t state_bytes = 0;
  std::array<uint64_t, DelayHistogram::kUpperBoundSeconds.size() + 1> delay_buckets{};  // Not cumulative.
  uint64_t delay_sum_nanoseconds = 0;
  // If it holds rows for a watermark: where that is, and how long it has been there.
  EventTime watermark = kBeforeTime;
  std::chrono::nanoseconds waited{};
  std::optional<std::array<uint64_t, 2>> exchanged_bytes;  // Sent and received, if daemons share it.
};

struct Snapshot {
  memory::PoolStats memory{};
  memory::GovernorStats governor;
  PlacementStats placement;
  uint64_t refused_messages = 0;
  RdmaStats rdma;
  uint64_t serial_nanoseconds = 0;
  std::chrono::nanoseconds target_delay{};
  bool disk_stalled = false;
  std::vector<TableSnapshot> tables;  // No two with one name.
  std::vector<JobSnapshot> jobs;      // Likewise.
};

inline constexpr std::string_view kContentType = "text/plain; version=0.0.4; charset=utf-8";

// The body of GET /metrics, in Prometheus's text format.
std::string Exposition(const Snapshot& snapshot);

}  // namespace penstock::metrics
