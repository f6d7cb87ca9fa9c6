#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "engine/base/clock.h"
#include "engine/base/counters.h"
#include "engine/kernels/kernels.h"
#include "engine/pipeline/stage.h"
#include "memory/governor.h"
#include "memory/pool.h"

namespace penstock::engine {

class LossStream;
class Scheduler;

enum class Grouping : uint8_t { kAuto, kSort };

// The engine.* settings. What is left empty is detected.
struct EngineConfig {
  std::optional<size_t> threads;
  size_t bundle_rows = 65536;
  Grouping grouping = Grouping::kAuto;
  std::optional<Simd> simd;
  std::chrono::milliseconds target_delay{1000};
};

// The workers, and what every feed and job of a process shares. Thread-safe. Destroy every job and
// stop pushing to every feed first: the destructor runs the tasks that are left, and joins.
class Engine final : public memory::Governed {
 public:
  // Its workers run on the CPUs of the pool's nodes. Throws Error, naming the setting, for a CPU or an
  // instruction set that is not there.
  Engine(EngineConfig config, memory::Pool& pool, const Clock& clock = Clock::System());
  ~Engine() override;

  // With `threads` and `simd` filled in.
  const EngineConfig& config() const { return config_; }
  const Kernels& kernels() const { return KernelsFor(*config_.simd); }
  memory::Pool& pool() const { return pool_; }
  const Clock& clock() const { return clock_; }
  Scheduler& scheduler() const { return *scheduler_; }
  Stages& stages() { return stages_; }
  LossStream& late_rows() const { return *late_rows_; }
  LossStream& rejected_rows() const { return *rejected_rows_; }
  // The time spent on the strands of all feeds and jobs, which more workers cannot shorten.
  Counter& serial_nanoseconds() { return serial_nanoseconds_; }

  // How many bytes of input one table should have on their way through its jobs at once: enough
  // to keep every worker busy, and a small part of memory.limit. Each of the `stages` in which rows wait has
  // that many.
  size_t in_flight_bytes(size_t stages = 1) const;

  void ObserveOutputDelay(std::chrono::nanoseconds delay);

  size_t worker_count() const override { return *config_.threads; }
  std::chrono::nanoseconds target_delay() const override { return config_.target_delay; }
  std::chrono::nanoseconds TakeOutputDelay() override { return longest_output_delay_.exchange({}); }
  void Apply(memory::Throttle throttle) override;

 private:
  const EngineConfig config_;
  memory::Pool& pool_;
  const Clock& clock_;
  Counter serial_nanoseconds_;
  std::atomic<std::chrono::nanoseconds> longest_output_delay_{};
  Stages stages_;
  const std::unique_ptr<LossStream> late_rows_;
  const std::unique_ptr<LossStream> rejected_rows_;
  std::unique_ptr<Scheduler> scheduler_;
};

}  // namespace penstock::engine
