#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include "memory/tier.h"

namespace penstock::memory {

// Estimates each tier's bandwidth from the bytes that primitives say they touched. It cannot tell
// a cache hit from a miss. Any thread may call Count and bytes_per_second; one calls Sample.
class BandwidthMeter {
 public:
  void Count(Tier tier, size_t bytes);
  // Makes the rate since the sample before the one reported.
  void Sample(std::chrono::steady_clock::time_point now);
  double bytes_per_second(Tier tier) const;

 private:
  static constexpr size_t kShardCount = 64;  // So that workers do not share a cache line.
  struct alignas(64) Shard {
    std::array<std::atomic<uint64_t>, kTierCount> bytes{};
  };

  std::array<Shard, kShardCount> shards_{};
  std::array<std::atomic<double>, kTierCount> rates_{};
  std::chrono::steady_clock::time_point sampled_at_ = std::chrono::steady_clock::now();
};

// Copies buffers larger than the caches on `threads` threads at once, for a fraction of a second,
// and returns the bytes read and written a second.
double MeasureDramBandwidth(size_t threads);

}  // namespace penstock::memory
