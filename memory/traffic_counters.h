#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "memory/bandwidth.h"
#include "memory/tier.h"

// Finds and reads whatever counts a tier's traffic best. `sysfs` is /sys, or a test's copy of it.
namespace penstock::memory {

enum class TrafficSource : uint8_t { kEstimated, kImc, kEdc, kResctrl };
std::string_view NameOf(TrafficSource source);

// Used by one thread at a time.
class TrafficCounter {
 public:
  virtual ~TrafficCounter() = default;
  virtual TrafficSource source() const = 0;
  // Read and written, since the call before. What cannot be read just now counts in a later call.
  virtual uint64_t TakeBytes() = 0;
};

// One counter of a memory controller, as perf_event_open wants it.
struct PerfEvent {
  uint32_t type;
  uint64_t config;
  int cpu;
  double bytes_per_count;

  auto operator<=>(const PerfEvent&) const = default;
};

// The reads and the writes of each of the tier's controllers, on each die. Empty if it knows none.
std::vector<PerfEvent> FindControllerEvents(Tier tier, const std::filesystem::path& sysfs);

// The controllers' counters if the process may open them all, or else resctrl's, or else an estimate
// from `touched`, which must outlive it.
std::unique_ptr<TrafficCounter> OpenTrafficCounter(Tier tier, HbmBackend hbm, const TouchedBytes& touched,
                                                   const std::filesystem::path& sysfs = "/sys");

}  // namespace penstock::memory
