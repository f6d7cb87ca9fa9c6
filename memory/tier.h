#pragma once

#include <cstddef>
#include <cstdint>

namespace penstock::memory {

enum class Tier : uint8_t { kDram, kHbm };
inline constexpr size_t kTierCount = 2;

// How soon a piece of work holds up output. It orders the scheduler's queues and steers a KPA's tier.
enum class Impact : uint8_t { kUrgent, kHigh, kLow };
inline constexpr size_t kImpactCount = 3;

// The chance that a KPA of each impact goes to HBM. Urgent ones always try it.
struct Knob {
  double low = 1;
  double high = 1;
};

}  // namespace penstock::memory
