#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "memory/thread_slot.h"
#include "memory/tier.h"

namespace penstock::memory {

// The bytes that primitives say they have touched, which estimate a tier's traffic where no hardware
// counts it. It cannot tell a cache hit from a miss. Thread-safe.
class TouchedBytes {
 public:
  void Add(Tier tier, size_t bytes) {
    shards_[ThreadSlot()].bytes[static_cast<size_t>(tier)].fetch_add(bytes, std::memory_order_relaxed);
  }
  uint64_t total(Tier tier) const;
  // The calling thread's part of that, unless there are so many threads that it shares one.
  uint64_t OfThisThread(Tier tier) const {
    return shards_[ThreadSlot()].bytes[static_cast<size_t>(tier)].load(std::memory_order_relaxed);
  }

 private:
  struct alignas(64) Shard {
    std::array<std::atomic<uint64_t>, kTierCount> bytes{};
  };

  std::array<Shard, kThreadSlotCount> shards_{};
};

// Copies buffers of about `most_bytes` in all, or less if that already dwarfs the caches, on `threads`
// threads at once, for a fraction of a second. Returns the bytes read and written a second.
double MeasureDramBandwidth(size_t threads, size_t most_bytes);

}  // namespace penstock::memory
