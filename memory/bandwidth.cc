#include "memory/bandwidth.h"

#include <algorithm>
#include <barrier>
#include <chrono>
#include <cstring>
#include <thread>
#include <vector>

#include "memory/page_source.h"

namespace penstock::memory {

uint64_t TouchedBytes::total(Tier tier) const {
  uint64_t bytes = 0;
  for (const Shard& shard : shards_)
    bytes += shard.bytes[static_cast<size_t>(tier)].load(std::memory_order_relaxed);
  return bytes;
}

double MeasureDramBandwidth(size_t threads, size_t most_bytes) {
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;
  constexpr size_t kTotalBytes = size_t{256} << 20;
  constexpr size_t kLeastBytesPerThread = size_t{32} << 20;
  constexpr int kRounds = 3;
  const size_t wanted = std::min(std::max(kTotalBytes / threads, kLeastBytesPerThread), most_bytes / threads);
  const size_t bytes = std::max<size_t>(wanted / kHugePageBytes, 1) * kHugePageBytes;

  const auto pages = DramPages();
  std::vector<Clock::time_point> marks;
  marks.reserve(kRounds + 1);
  std::atomic<size_t> copied_per_round = 0;
  std::barrier in_step(static_cast<ptrdiff_t>(threads), [&]() noexcept { marks.push_back(Clock::now()); });
  const auto copy = [&] {
    std::byte* buffer = pages->Map(bytes);
    if (buffer == nullptr) {
      in_step.arrive_and_drop();
      return;
    }
    std::memset(buffer, 1, bytes);
    copied_per_round += bytes;
    in_step.arrive_and_wait();
    for (int round = 0; round < kRounds; ++round) {
      std::memcpy(buffer, buffer + bytes / 2, bytes / 2);
      in_step.arrive_and_wait();
    }
    pages->Unmap(buffer, bytes);
  };
  {
    std::vector<std::jthread> copiers;
    copiers.reserve(threads);
    for (size_t i = 0; i < threads; ++i) copiers.emplace_back(copy);
  }
  double best = 0;
  for (size_t i = 1; i < marks.size(); ++i) {
    best = std::max(best, static_cast<double>(copied_per_round) / Seconds(marks[i] - marks[i - 1]).count());
  }
  return best;
}

}  // namespace penstock::memory
