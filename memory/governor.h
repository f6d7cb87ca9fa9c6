#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "memory/controller.h"
#include "memory/pool.h"
#include "memory/traffic_counters.h"

namespace penstock::memory {

struct GovernorConfig {
  std::optional<double> dram_limit_bytes_per_second;  // With none, DRAM is never taken to be busy.
  std::optional<Knob> pinned_knob;
  std::optional<std::filesystem::path> trace;
};

// The engine, as the governor sees it. It is called on the governor's thread.
class Governed {
 public:
  virtual ~Governed() = default;
  virtual size_t worker_count() const = 0;
  virtual std::chrono::nanoseconds target_delay() const = 0;
  // The longest output delay since the call before, or 0.
  virtual std::chrono::nanoseconds TakeOutputDelay() = 0;
  virtual void Apply(Throttle throttle) = 0;
};

struct GovernorStats {
  std::optional<double> dram_limit_bytes_per_second;
  std::array<TrafficSource, kTierCount> sources{};    // By Tier.
  std::array<double, kTierCount> bytes_per_second{};  // Over the last second or so.
  size_t dram_workers = 0;
  std::chrono::nanoseconds ingress_paused{0};  // In all.
};

// Samples the demand for memory, and carries out what the controller makes of it. It also trims the pool.
// One thread calls Sample or Run, and any may call Stats. The pool and the engine must outlive it.
class Governor {
 public:
  using Instant = std::chrono::steady_clock::time_point;
  using Counters = std::array<std::unique_ptr<TrafficCounter>, kTierCount>;
  using Warn = std::function<void(const std::string&)>;

  static Counters BestCounters(Pool& pool);

  // Throws std::runtime_error if the trace cannot be created. If it fails later, `warn` hears, once.
  Governor(const GovernorConfig& config, Pool& pool, Governed& engine, Counters counters, Warn warn,
           Instant now = std::chrono::steady_clock::now());

  // Returns when the next one is due.
  Instant Sample(Instant now);
  // Samples until it is stopped, and then lifts the throttle.
  void Run(const std::stop_token& stop);

  GovernorStats Stats() const;

 private:
  using Rates = std::array<double, kTierCount>;

  void MeasureTraffic(Instant now);
  void MeasureDelay(Instant now);
  void Adopt(const Control& control);
  void WriteTrace(Instant now, const Demand& demand);
  void TendEachSecond(Instant now);

  const GovernorConfig config_;
  Pool& pool_;
  Governed& engine_;
  const Counters counters_;
  const Warn warn_;
  const Instant started_at_;
  std::ofstream trace_;

  Control control_;
  Instant sampled_at_;
  Rates smoothed_rates_{};
  std::chrono::nanoseconds delay_{0};
  Instant delay_seen_at_;
  uint64_t touched_bytes_ = 0;
  Instant busy_at_;
  Instant tended_at_;
  std::array<uint64_t, kTierCount> bytes_since_tended_{};

  mutable std::mutex stats_mutex_;
  GovernorStats stats_;
};

}  // namespace penstock::memory
