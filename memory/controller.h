#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "memory/tier.h"

// The paper's demand balance knob, as a pure function: it reads no clock and keeps nothing.
namespace penstock::memory {

// One sample, each part as a share of its limit.
struct Demand {
  double hbm_capacity = 0;
  double dram_bandwidth = 0;
  double output_delay = 0;
};

// Of the paper's Figure 6, in the order of its numbers. kExhausted is the top corner of the first.
enum class Zone : uint8_t {
  kBalanced,
  kHbmScarce,
  kBandwidthScarce,
  kExhausted,
  kAmple,  // Neither is short, so nothing is gained by sparing HBM.
};
Zone ZoneOf(const Demand& demand);
std::string_view NameOf(Zone zone);

// What the engine is to hold back.
struct Throttle {
  size_t dram_workers;  // The others run only urgent tasks, whose KPAs are in HBM.
  bool ingress_paused = false;

  bool operator==(const Throttle&) const = default;
};

struct Control {
  Knob knob;
  Throttle throttle;

  // What it remembers of earlier samples.
  double hbm_crest = 0;
  double hbm_excess = 0;
  double steps_owed = 0;   // Downwards.
  int paused_samples = 0;  // In a row.
};

// What follows `control` after one more sample, in an engine of so many `workers`.
Control Steer(Control control, const Demand& demand, size_t workers);

}  // namespace penstock::memory
