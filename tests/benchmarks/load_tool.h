#pragma once

#include <malloc.h>

#include <chrono>

// What replay_rows and discard_rows share.
namespace penstock::bench {

// On the clock that Python's time.monotonic reads, so that the processes' times can be compared.
inline double Seconds(std::chrono::steady_clock::time_point time) {
  return std::chrono::duration<double>(time.time_since_epoch()).count();
}

// Otherwise malloc hands large messages back to the kernel, and page faults set the pace.
inline void KeepFreedMemory() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  mallopt(M_TOP_PAD, 64 << 20);
}

}  // namespace penstock::bench
