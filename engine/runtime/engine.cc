#include "engine/runtime/engine.h"

#include <algorithm>
#include <string>

#include "engine/base/error.h"
#include "engine/runtime/loss_stream.h"
#include "engine/runtime/scheduler.h"
#include "memory/topology.h"

namespace penstock::engine {
namespace {

// A burst that its nodes have not worked off in this part of the target delay gets every worker.
constexpr int kDelayPerPatience = 50;

EngineConfig Completed(EngineConfig config, const memory::NodeMap& nodes) {
  const std::vector<int> allowed = memory::AllowedCpus();
  std::vector<int> cpus;
  for (size_t node = 0; node < nodes.size(); ++node)
    cpus.insert(cpus.end(), nodes[node].cpus.begin(), nodes[node].cpus.end());
  for (const int cpu : cpus) {
    if (std::ranges::count(allowed, cpu) == 0)
      throw Error("engine.cpus names CPU " + std::to_string(cpu) + ", on which this process may not run");
  }
  if (!config.threads) config.threads = memory::PhysicalCoreCount(cpus);
  if (*config.threads == 0) throw Error("engine.threads must be at least 1");
  if (config.bundle_rows == 0) throw Error("engine.bundle_rows must be at least 1");
  if (!config.simd) config.simd = BestSimd();
  if (!CpuSupports(*config.simd)) {
    throw Error("engine.simd is " + Quoted(SimdName(*config.simd)) + ", which this CPU does not support",
                "the best that it has is " + Quoted(SimdName(BestSimd())));
  }
  return config;
}

}  // namespace

Engine::Engine(EngineConfig config, memory::Pool& pool, const Clock& clock)
    : config_(Completed(config, pool.nodes())),
      pool_(pool),
      clock_(clock),
      stages_(pool),
      late_rows_(std::make_unique<LossStream>(*this)),
      rejected_rows_(std::make_unique<LossStream>(*this)),
      scheduler_(
          std::make_unique<Scheduler>(*config_.threads, pool.nodes(), *config_.simd,
                                      std::chrono::nanoseconds(config_.target_delay) / kDelayPerPatience)) {}

Engine::~Engine() = default;

size_t Engine::in_flight_bytes(size_t stages) const {
  constexpr size_t kBytesPerWorker = size_t{4} << 20;
  // Decoded rows can be several times the size of their text.
  constexpr size_t kShareOfLimit = 64;
  const size_t bytes =
      std::min(*config_.threads * kBytesPerWorker * stages, pool_.limit_bytes() / kShareOfLimit);
  if (!late_rows_->is_read() && !rejected_rows_->is_read()) return bytes;
  // Every row may then be described, which for a short one takes a hundred times its size.
  constexpr size_t kShareWhenDescribed = 1024;
  return std::min(bytes, pool_.limit_bytes() / kShareWhenDescribed);
}

void Engine::ObserveOutputDelay(std::chrono::nanoseconds delay) {
  std::chrono::nanoseconds longest = longest_output_delay_;
  while (delay > longest && !longest_output_delay_.compare_exchange_weak(longest, delay)) {
  }
}

void Engine::Apply(memory::Throttle throttle) { scheduler_->Throttle(throttle); }

}  // namespace penstock::engine
