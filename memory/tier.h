#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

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

  bool operator==(const Knob&) const = default;
};

enum class HbmBackend : uint8_t { kNone, kEmulated, kMemkind, kNuma };

inline std::string_view NameOf(HbmBackend backend) {
  return std::array{"none", "emulated", "memkind", "numa"}[static_cast<size_t>(backend)];
}

}  // namespace penstock::memory
