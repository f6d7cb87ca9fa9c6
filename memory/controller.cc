#include "memory/controller.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace penstock::memory {
namespace {

constexpr double kKnobSteps = 20;  // Of 0.05 each.
constexpr double kDelayHeadroom = 0.1;

constexpr double kExhaustedShare = 0.9;
// The diagonal is this wide on each side, and levels off where bandwidth is plentiful.
constexpr double kDiagonalHalfWidth = 0.05;
constexpr double kLeastWantedHbmShare = 0.7;

// A turn of the knob shows only as KPAs are replaced, so a step at every sample would overshoot and swing
// from end to end. Steps are earned instead, by the distance from the diagonal and by its growth.
constexpr double kStepsPerDistance = 0.5;
constexpr double kStepsPerGrowth = 20;
// Closing a window empties HBM for a moment. The knob goes by the crests, forgetting them at this pace.
constexpr double kCrestDecay = 0.003;

// Only input can close the windows that fill HBM, and the bandwidth may be another process's.
constexpr int kLongestPauseSamples = 9;
constexpr size_t kWorkerSteps = 16;

// How much more of HBM is in use than would balance the bandwidth. Negative if less is.
double HbmExcess(double hbm, double dram) {
  const double least = std::clamp(dram - kDiagonalHalfWidth, kLeastWantedHbmShare, kExhaustedShare);
  const double most =
      std::clamp(dram + kDiagonalHalfWidth, kLeastWantedHbmShare + kDiagonalHalfWidth, kExhaustedShare);
  return hbm - std::clamp(hbm, least, most);
}

double Stepped(double chance, int direction) {
  return std::clamp(std::round(chance * kKnobSteps) + direction, 0.0, kKnobSteps) / kKnobSteps;
}

Knob Turned(Knob knob, int direction, const Demand& demand) {
  if (const double low = Stepped(knob.low, direction); low != knob.low) return {low, knob.high};
  if (demand.output_delay <= 1 - kDelayHeadroom) knob.high = Stepped(knob.high, direction);
  return knob;
}

void SteerKnob(Control& control, const Demand& demand, bool exhausted) {
  control.hbm_crest = std::max(demand.hbm_capacity, control.hbm_crest - kCrestDecay);
  const double excess = HbmExcess(control.hbm_crest, demand.dram_bandwidth);
  const double growth = excess - std::exchange(control.hbm_excess, excess);
  if (exhausted) return;
  double& owed = control.steps_owed;
  owed += kStepsPerDistance * excess + kStepsPerGrowth * growth;
  if (excess <= 0) owed = std::min(owed, 0.0);
  if (std::abs(owed) < 1) return;
  const int direction = owed > 0 ? -1 : +1;
  const Knob turned = Turned(control.knob, direction, demand);
  owed = turned == control.knob ? 0 : owed + direction;
  control.knob = turned;
}

void SteerThrottle(Control& control, bool exhausted, size_t workers) {
  const size_t step = (workers + kWorkerSteps - 1) / kWorkerSteps;
  size_t& dram_workers = control.throttle.dram_workers;
  dram_workers = exhausted ? std::max(dram_workers, step + 1) - step : std::min(dram_workers + step, workers);
  control.throttle.ingress_paused = exhausted && control.paused_samples < kLongestPauseSamples;
  control.paused_samples = control.throttle.ingress_paused ? control.paused_samples + 1 : 0;
}

}  // namespace

Zone ZoneOf(const Demand& demand) {
  if (std::min(demand.hbm_capacity, demand.dram_bandwidth) >= kExhaustedShare) return Zone::kExhausted;
  const double excess = HbmExcess(demand.hbm_capacity, demand.dram_bandwidth);
  if (excess >= 0) return excess > 0 ? Zone::kHbmScarce : Zone::kBalanced;
  return demand.dram_bandwidth > kLeastWantedHbmShare ? Zone::kBandwidthScarce : Zone::kAmple;
}

std::string_view NameOf(Zone zone) {
  return std::array{"balanced", "hbm_scarce", "bandwidth_scarce", "exhausted",
                    "ample"}[static_cast<size_t>(zone)];
}

Control Steer(Control control, const Demand& demand, size_t workers) {
  const bool exhausted = ZoneOf(demand) == Zone::kExhausted;
  SteerKnob(control, demand, exhausted);
  SteerThrottle(control, exhausted, workers);
  return control;
}

}  // namespace penstock::memory
