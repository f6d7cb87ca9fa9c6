#pragma once

#include <atomic>
#include <cstddef>

namespace penstock::memory {

inline constexpr size_t kThreadSlotCount = 128;

// The calling thread's place in an array that spares threads sharing a cache line or a lock. Threads
// take the places in turn, so two may share one.
inline size_t ThreadSlot() {
  static std::atomic<size_t> next = 0;
  thread_local const size_t slot = next++ % kThreadSlotCount;
  return slot;
}

}  // namespace penstock::memory
