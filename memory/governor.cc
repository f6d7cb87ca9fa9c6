#include "memory/governor.h"

#include <fmt/core.h>
#include <pthread.h>

#include <cerrno>
#include <cmath>
#include <condition_variable>
#include <numeric>
#include <system_error>
#include <utility>

namespace penstock::memory {
namespace {

using namespace std::chrono_literals;

constexpr auto kBusyPeriod = 10ms;
constexpr auto kIdlePeriod = 100ms;
constexpr auto kIdleAfter = 500ms;
// Bundles come in bursts, so that the traffic of one sample alone is mostly noise.
constexpr auto kSmoothingTime = 50ms;

constexpr const char* kTraceHeader =
    "seconds,k_low,k_high,zone,hbm_backend,hbm_used_bytes,hbm_capacity_bytes,hbm_pressure,"
    "dram_bandwidth_source,dram_bytes_per_second,dram_limit_bytes_per_second,hbm_bandwidth_source,"
    "hbm_bytes_per_second,output_delay_seconds,target_delay_seconds,dram_workers,ingress_paused,"
    "dram_used_bytes,hbm_kpa_allocations,dram_kpa_allocations,hbm_spills\n";

constexpr auto kDramIndex = static_cast<size_t>(Tier::kDram);
constexpr auto kHbmIndex = static_cast<size_t>(Tier::kHbm);

double InSeconds(std::chrono::nanoseconds time) { return std::chrono::duration<double>(time).count(); }

std::string TraceFailure(const std::filesystem::path& path) {
  return fmt::format("cannot write memory.trace \"{}\": {}", path.string(),
                     std::generic_category().message(errno));
}

}  // namespace

Governor::Counters Governor::BestCounters(Pool& pool) {
  return {OpenTrafficCounter(Tier::kDram, pool.hbm().backend(), pool.touched()),
          OpenTrafficCounter(Tier::kHbm, pool.hbm().backend(), pool.touched())};
}

Governor::Governor(const GovernorConfig& config, Pool& pool, Governed& engine, Counters counters, Warn warn,
                   Instant now)
    : config_(config),
      pool_(pool),
      engine_(engine),
      counters_(std::move(counters)),
      warn_(std::move(warn)),
      started_at_(now),
      control_{config.pinned_knob.value_or(Knob{}), {engine.worker_count()}},
      sampled_at_(now),
      busy_at_(now),
      tended_at_(now),
      stats_{.dram_limit_bytes_per_second = config.dram_limit_bytes_per_second,
             .sources = {counters_[kDramIndex]->source(), counters_[kHbmIndex]->source()},
             .dram_workers = engine.worker_count()} {
  for (const auto& counter : counters_) counter->TakeBytes();
  pool_.SetKnob(control_.knob);
  if (!config.trace) return;
  if (std::error_code ignored; std::filesystem::is_fifo(*config.trace, ignored))
    throw std::runtime_error("memory.trace must not be a pipe, whose reader could stall the knob");
  trace_.open(*config.trace);
  if (!(trace_ << kTraceHeader << std::flush)) throw std::runtime_error(TraceFailure(*config.trace));
}

void Governor::Run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "governor");
  std::mutex mutex;
  std::condition_variable_any sleep;
  std::unique_lock lock(mutex);
  // Once more after the stop, so that the trace of even a brief run tells how it ended.
  for (Instant due = sampled_at_ + kBusyPeriod; !stop.stop_requested();) {
    sleep.wait_until(lock, stop, due, [] { return false; });
    due = Sample(std::chrono::steady_clock::now());
  }
  engine_.Apply({engine_.worker_count()});
}

Governor::Instant Governor::Sample(Instant now) {
  if (now <= sampled_at_) return sampled_at_ + kBusyPeriod;
  if (control_.throttle.ingress_paused) {
    const std::lock_guard lock(stats_mutex_);
    stats_.ingress_paused += now - sampled_at_;
  }
  MeasureTraffic(now);
  MeasureDelay(now);
  sampled_at_ = now;
  const Demand demand = {pool_.hbm().pressure(),
                         smoothed_rates_[kDramIndex] / config_.dram_limit_bytes_per_second.value_or(INFINITY),
                         InSeconds(delay_) / InSeconds(engine_.target_delay())};
  Control control = Steer(control_, demand, engine_.worker_count());
  control.knob = config_.pinned_knob.value_or(control.knob);

  const uint64_t touched = pool_.touched().total(Tier::kDram) + pool_.touched().total(Tier::kHbm);
  const bool moving = control.knob != control_.knob || control.throttle != control_.throttle ||
                      control.hbm_crest != control_.hbm_crest;
  if (std::exchange(touched_bytes_, touched) != touched || moving) busy_at_ = now;
  Adopt(control);
  if (trace_.is_open()) WriteTrace(now, demand);
  if (now - tended_at_ >= 1s) TendEachSecond(now);

  if (pool_.hbm().backend() == HbmBackend::kNone && !trace_.is_open()) return tended_at_ + 1s;
  // On a fixed beat, so that waking late does not stretch every period.
  const std::chrono::nanoseconds period = now - busy_at_ < kIdleAfter ? kBusyPeriod : kIdlePeriod;
  return now + period - (now - started_at_) % kBusyPeriod;
}

void Governor::MeasureTraffic(Instant now) {
  const double seconds = InSeconds(now - sampled_at_);
  const double weight = -std::expm1(-seconds / InSeconds(kSmoothingTime));
  for (size_t tier = 0; tier < kTierCount; ++tier) {
    const uint64_t bytes = counters_[tier]->TakeBytes();
    bytes_since_tended_[tier] += bytes;
    smoothed_rates_[tier] += weight * (static_cast<double>(bytes) / seconds - smoothed_rates_[tier]);
  }
}

// A delay is known only when a window closes, and one job's must not hide another's, so the worst stands
// for a while.
void Governor::MeasureDelay(Instant now) {
  const std::chrono::nanoseconds delay = engine_.TakeOutputDelay();
  if (delay < delay_ && now - delay_seen_at_ < std::max<std::chrono::nanoseconds>(engine_.target_delay(), 1s))
    return;
  delay_ = delay;
  delay_seen_at_ = now;
}

void Governor::Adopt(const Control& control) {
  pool_.SetKnob(control.knob);
  if (control.throttle != control_.throttle) engine_.Apply(control.throttle);
  control_ = control;
  const std::lock_guard lock(stats_mutex_);
  stats_.dram_workers = control.throttle.dram_workers;
}

void Governor::WriteTrace(Instant now, const Demand& demand) {
  const PoolStats pool = pool_.Stats();
  const auto allocations = [&](size_t tier) {
    return std::accumulate(pool.kpa_allocations[tier].begin(), pool.kpa_allocations[tier].end(), uint64_t{0});
  };
  trace_ << fmt::format(
      "{:.3f},{},{},{},{},{},{},{:.4f},{},{:.0f},{:.0f},{},{:.0f},{:.6f},{},{},{:d},{},{},{},{}\n",
      InSeconds(now - started_at_), control_.knob.low, control_.knob.high, NameOf(ZoneOf(demand)),
      NameOf(pool.hbm_backend), pool.hbm_used_bytes, pool.hbm_capacity_bytes, demand.hbm_capacity,
      NameOf(counters_[kDramIndex]->source()), smoothed_rates_[kDramIndex],
      config_.dram_limit_bytes_per_second.value_or(0), NameOf(counters_[kHbmIndex]->source()),
      smoothed_rates_[kHbmIndex], InSeconds(delay_), InSeconds(engine_.target_delay()),
      control_.throttle.dram_workers, control_.throttle.ingress_paused, pool.dram_used_bytes,
      allocations(kHbmIndex), allocations(kDramIndex), pool.hbm_spills);
  // A line at a time, so that whoever follows the file never meets half of one.
  if (trace_.flush()) return;
  warn_(TraceFailure(*config_.trace) + "; the trace ends here");
  trace_.close();
}

void Governor::TendEachSecond(Instant now) {
  const double seconds = InSeconds(now - std::exchange(tended_at_, now));
  pool_.Trim();
  const std::lock_guard lock(stats_mutex_);
  for (size_t tier = 0; tier < kTierCount; ++tier)
    stats_.bytes_per_second[tier] =
        static_cast<double>(std::exchange(bytes_since_tended_[tier], 0)) / seconds;
}

GovernorStats Governor::Stats() const {
  const std::lock_guard lock(stats_mutex_);
  return stats_;
}

}  // namespace penstock::memory
