#pragma once

#include <chrono>

namespace penstock {

using Instant = std::chrono::steady_clock::time_point;

// The time that idleness and delays are measured by; tests substitute their own. Thread-safe.
class Clock {
 public:
  virtual ~Clock() = default;
  virtual Instant Now() const { return std::chrono::steady_clock::now(); }

  static const Clock& System() {
    static const Clock system;
    return system;
  }
};

}  // namespace penstock
