#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include "engine/base/counters.h"
#include "memory/tier.h"

namespace penstock::engine {

// What one primitive of a running plan has done, for EXPLAIN ANALYZE. Any thread may read it.
class Meter {
 public:
  struct Reading {
    uint64_t rows = 0;                // That have reached it.
    std::chrono::nanoseconds time{};  // Of all workers, without that of the primitives that it calls.
    std::array<uint64_t, memory::kTierCount> kpa_bytes{};  // That it has allocated, by Tier.

    void AddCost(const Reading& other);
  };

  Reading Read() const;

 private:
  friend class Metering;
  // Plans are otherwise immutable while they run.
  mutable Counter rows_;
  mutable Counter ticks_;
  mutable std::array<Counter, memory::kTierCount> kpa_bytes_;
};

// While one lives, its thread's time and KPAs are charged to the meter that was last switched to. The meters
// hear of that when it ends, so that workers share no cache line meanwhile, and must outlive it. On a thread
// that has none, the static methods do nothing. Call them once a batch, never once a row.
class Metering {
 public:
  Metering();
  Metering(const Metering&) = delete;
  ~Metering();

  // Returns the meter that was being charged. Either may be null.
  static const Meter* SwitchTo(const Meter* meter, size_t rows = 0);
  // Both are for the meter that is being charged.
  static void CountRows(size_t rows);
  static void CountKpa(memory::Tier tier, size_t bytes);

 private:
  struct Tally {
    const Meter* meter = nullptr;
    uint64_t rows = 0;
    uint64_t ticks = 0;
    std::array<uint64_t, memory::kTierCount> kpa_bytes{};
  };

  void Flush();

  std::array<Tally, 16> tallies_;
  size_t used_ = 1;  // The first is for what no meter is charged with.
  Tally* charged_ = tallies_.data();
  uint64_t since_ticks_ = 0;
};

// Charges a meter for as long as it lives, and then the one before.
class Metered {
 public:
  explicit Metered(const Meter& meter, size_t rows = 0) : before_(Metering::SwitchTo(&meter, rows)) {}
  Metered(const Metered&) = delete;
  ~Metered() { Metering::SwitchTo(before_); }

 private:
  const Meter* const before_;
};

}  // namespace penstock::engine
