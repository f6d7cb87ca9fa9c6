#include "memory/controller.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <random>
#include <set>

#include "memory/governor.h"
#include "tests/support/catch.h"

namespace penstock::memory {
namespace {

using namespace std::chrono_literals;

// The paper's machine, in GB and GB/s, under a load whose KPAs each last a second.
struct Plant {
  static constexpr double kHbmCapacity = 16;
  static constexpr double kHbmBandwidth = 375;
  static constexpr double kDramBandwidth = 80;
  static constexpr size_t kWorkers = 64;
  static constexpr size_t kLifeSamples = 100;

  struct Load {
    double low_kpas;  // GB/s of new ones.
    double high_kpas;
    double record_traffic;  // GB/s, always on DRAM.
    double passes;          // Times that a KPA is read or written.
    double output_delay = 0.3;
  };
  struct Means {
    double hbm_share = 0;
    double dram_share = 0;
    double hbm_traffic_share = 0;
    double k_low = 0;
    double k_high = 0;
    double spilled = 0;   // GB/s that found HBM full.
    double admitted = 0;  // Of the input.
    double most_hbm_share = 0;
    double swing = 0;  // Between the least and the greatest sum of the knob's two parts.
  };

  Means Step(const Load& load) {
    const double workers = static_cast<double>(control.throttle.dram_workers) / kWorkers;
    const double admitted = control.throttle.ingress_paused ? 0 : workers;
    used -= cohorts.front();
    cohorts.pop_front();
    const double wanted = admitted * (load.low_kpas * control.knob.low + load.high_kpas * control.knob.high);
    const double placed = std::min(wanted, (kHbmCapacity - used) * kLifeSamples);
    used += cohorts.emplace_back(placed / kLifeSamples);
    const double on_dram = admitted * (load.low_kpas + load.high_kpas) - placed;
    // As the governor smooths it.
    traffic +=
        0.18 * (std::min(admitted * load.record_traffic + on_dram * load.passes, kDramBandwidth) - traffic);
    const Demand demand = {used / kHbmCapacity, traffic / kDramBandwidth, load.output_delay};
    control = Steer(control, demand, kWorkers);
    return {demand.hbm_capacity,
            demand.dram_bandwidth,
            placed * load.passes / kHbmBandwidth,
            control.knob.low,
            control.knob.high,
            wanted - placed,
            admitted};
  }

  // Over ten seconds, after twenty to settle.
  Means Settle(const Load& load) {
    constexpr int kSamples = 1000;
    for (int i = 0; i < 2 * kSamples; ++i) Step(load);
    Means means;
    std::set<double> knobs;
    for (int i = 0; i < kSamples; ++i) {
      const Means now = Step(load);
      for (double Means::* part : {&Means::hbm_share, &Means::dram_share, &Means::hbm_traffic_share,
                                   &Means::k_low, &Means::k_high, &Means::spilled, &Means::admitted})
        means.*part += now.*part / kSamples;
      means.most_hbm_share = std::max(means.most_hbm_share, now.hbm_share);
      knobs.insert(now.k_low + now.k_high);
    }
    means.swing = *knobs.rbegin() - *knobs.begin();
    CHECK(means.hbm_traffic_share < 1);
    return means;
  }

  bool IsAtRest() const { return control.knob == Knob{} && control.throttle == Throttle{kWorkers}; }

  Control control = {.throttle = {kWorkers}};
  std::deque<double> cohorts = std::deque<double>(kLifeSamples);
  double used = 0;
  double traffic = 0;
};

TEST_CASE("closed loop, zone 1: a load that fits leaves the knob at 1") {
  for (const Plant::Load load : {Plant::Load{1, 2, 10, 4}, Plant::Load{5, 6, 55, 4}}) {
    Plant plant;
    const Plant::Means means = plant.Settle(load);
    CHECK(plant.IsAtRest());
    CHECK(means.k_low == Approx(1));
    CHECK(means.spilled == 0);
  }
}

TEST_CASE("closed loop, zone 2: when HBM is short, low KPAs leave it and high ones keep it") {
  const Plant::Means means =
      Plant().Settle({.low_kpas = 12, .high_kpas = 6, .record_traffic = 10, .passes = 3});
  CHECK(means.k_low < 0.7);
  CHECK(means.k_high == Approx(1));
  CHECK(means.swing < 0.06);
  CHECK(means.hbm_share > 0.6);
  CHECK(means.most_hbm_share < 0.95);
  CHECK(means.spilled == 0);
  CHECK(means.admitted == Approx(1));
}

TEST_CASE("closed loop, zone 2: high KPAs leave too, but only while output delay has headroom") {
  Plant::Load load = {.low_kpas = 2, .high_kpas = 24, .record_traffic = 10, .passes = 2};
  const Plant::Means in_time = Plant().Settle(load);
  CHECK(in_time.k_high < 0.7);
  CHECK(in_time.hbm_share > 0.55);
  CHECK(in_time.spilled == 0);
  CHECK(in_time.swing < 0.06);
  load.output_delay = 0.91;
  const Plant::Means late = Plant().Settle(load);
  CHECK(late.k_low == 0);
  CHECK(late.k_high == Approx(1));
}

TEST_CASE("closed loop, zone 3: when bandwidth is the scarcer, KPAs return to HBM until the two balance") {
  Plant plant;
  Plant::Load load = {.low_kpas = 12, .high_kpas = 6, .record_traffic = 10, .passes = 3};
  const Plant::Means before = plant.Settle(load);
  load.record_traffic = 54;
  const Plant::Means after = plant.Settle(load);
  CHECK(after.k_low > before.k_low);
  CHECK(after.hbm_share > before.hbm_share + 0.05);
  CHECK(std::abs(after.hbm_share - after.dram_share) < 0.1);
  CHECK(after.dram_share < 0.9);
  CHECK(after.admitted == Approx(1));
  CHECK(after.swing < 0.06);
}

TEST_CASE("closed loop, top corner: with both exhausted it holds input back, and lets go afterwards") {
  Plant plant;
  const Plant::Means means =
      plant.Settle({.low_kpas = 20, .high_kpas = 20, .record_traffic = 60, .passes = 4});
  CHECK(means.admitted > 0.3);
  CHECK(means.admitted < 0.9);
  CHECK(means.hbm_share > 0.8);
  CHECK(means.dram_share > 0.7);
  CHECK(means.dram_share < 0.9);
  CHECK(means.spilled == 0);
  CHECK(means.swing < 0.25);
  plant.Settle({1, 2, 10, 4});
  CHECK(plant.IsAtRest());
}

TEST_CASE("whatever the samples, the knob moves a step at a time and in the paper's order") {
  std::mt19937 random(4);
  std::uniform_real_distribution<double> share(0, 1.2);
  Control control = {.throttle = {5}};
  Demand demand;
  int high_moves = 0;
  for (int i = 0; i < 20'000; ++i) {
    if (random() % 200 == 0) demand = {std::min(share(random), 1.0), share(random), share(random)};
    const Control next = Steer(control, demand, 5);
    const double low_move = next.knob.low - control.knob.low;
    const double high_move = next.knob.high - control.knob.high;
    const double moved = std::abs(low_move) + std::abs(high_move);
    REQUIRE((moved == 0 || moved == Approx(0.05)));
    if (high_move != 0) {
      ++high_moves;
      REQUIRE(next.knob.low == (high_move > 0 ? 1 : 0));
      REQUIRE(demand.output_delay <= 0.9);
    }
    REQUIRE((next.throttle.dram_workers >= 1 && next.throttle.dram_workers <= 5));
    control = next;
  }
  CHECK(high_moves > 20);
}

TEST_CASE("input is never paused for good, even if another process has all the bandwidth") {
  Control control = {.throttle = {64}};
  int running = 0;
  for (int i = 0; i < 100; ++i) {
    control = Steer(control, {1, 1, 0}, 64);
    running += control.throttle.ingress_paused ? 0 : 1;
  }
  CHECK(running == 10);
  CHECK(control.throttle.dram_workers == 1);
}

struct GovernedRig final : Governed {
  explicit GovernedRig(const GovernorConfig& config, HbmMode mode = HbmMode::kEmulate)
      : pool({.limit_bytes = 64 << 20, .hbm_mode = mode, .hbm_capacity_bytes = 4 << 20}),
        governor(
            config, pool, *this,
            {OpenTrafficCounter(Tier::kDram, HbmBackend::kNone, pool.touched(), "/nonexistent"),
             OpenTrafficCounter(Tier::kHbm, HbmBackend::kNone, pool.touched(), "/nonexistent")},
            [](const std::string& warning) { FAIL(warning); }, now) {}

  size_t worker_count() const override { return 4; }
  std::chrono::nanoseconds target_delay() const override { return 1s; }
  std::chrono::nanoseconds TakeOutputDelay() override { return std::exchange(delay, 0s); }
  void Apply(Throttle given) override { throttle = given; }

  // Returns the number of samples.
  int Pass(std::chrono::milliseconds time, size_t dram_bytes_a_sample) {
    int samples = 0;
    for (const auto end = now + time; due <= end; ++samples) {
      pool.touched().Add(Tier::kDram, dram_bytes_a_sample);
      due = governor.Sample(now = due);
    }
    return samples;
  }

  Governor::Instant now;
  Governor::Instant due = now + 10ms;
  std::chrono::nanoseconds delay{0};
  Throttle throttle = {4};
  Pool pool;
  Governor governor;
};

TEST_CASE("the governor samples every 10 ms under load, and seldom when idle or with no HBM") {
  GovernedRig rig({});
  CHECK(rig.Pass(1s, 1000) == 100);
  CHECK(rig.governor.Stats().bytes_per_second == std::array<double, 2>{100'000, 0});
  rig.Pass(1s, 0);
  CHECK(rig.Pass(1s, 0) == 10);
  CHECK(GovernedRig({}, HbmMode::kOff).Pass(3s, 1000) == 4);
}

TEST_CASE("the governor turns the pool's knob and throttles the engine") {
  GovernedRig rig({.dram_limit_bytes_per_second = 1e6});
  Block kpa = rig.pool.AllocateKpa(2 << 20, Impact::kHigh, nullptr);
  for (int i = 0; i < 6; ++i) {
    rig.delay = 950ms;
    rig.Pass(500ms, 1);
  }
  CHECK(rig.pool.Stats().knob == Knob{0, 1});
  rig.Pass(3s, 1);
  CHECK(rig.pool.Stats().knob == Knob{0, 0});
  rig.Pass(500ms, 20'000);
  CHECK(rig.throttle.dram_workers == 1);
  CHECK(rig.governor.Stats().ingress_paused > 300ms);
  kpa = {};
  rig.Pass(3s, 20'000);
  CHECK(rig.pool.Stats().knob == Knob{1, 1});
  CHECK(rig.throttle == Throttle{4});
}

TEST_CASE("a pinned knob stays") {
  GovernedRig rig({.pinned_knob = Knob{0.33, 1}});
  const Block kpa = rig.pool.AllocateKpa(2 << 20, Impact::kHigh, nullptr);
  rig.Pass(1s, 1);
  CHECK(rig.pool.Stats().knob == Knob{0.33, 1});
}

}  // namespace
}  // namespace penstock::memory
