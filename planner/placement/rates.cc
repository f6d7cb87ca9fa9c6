#include "planner/placement/rates.h"

#include <chrono>
#include <cmath>
#include <utility>

namespace penstock::planner::placement {

void StageRates::Sample(const engine::Stage::Totals& totals, uint64_t produced, double seconds) {
  constexpr double kInputSeconds = 2;
  constexpr double kCostSeconds = 60;
  constexpr double kIdleRowsPerSecond = 1e-3;
  const auto smooth = [&, weight = -std::expm1(-seconds / kInputSeconds)](double& rate, uint64_t more) {
    // A first rate is taken as it is, or a job would be planned for a fraction of its load.
    rate += (is_known() ? weight : 1) * (static_cast<double>(more) / seconds - rate);
  };
  smooth(rows_per_second_, totals.rows - last_.rows);
  if (rows_per_second_ < kIdleRowsPerSecond) rows_per_second_ = 0;
  arriving_per_second_.resize(totals.arrived_bytes.size());
  last_.arrived_bytes.resize(totals.arrived_bytes.size());
  for (size_t node = 0; node < totals.arrived_bytes.size(); ++node)
    smooth(arriving_per_second_[node], totals.arrived_bytes[node] - last_.arrived_bytes[node]);
  last_.arrived_bytes = totals.arrived_bytes;
  if (totals.rows == last_.rows) return;

  const auto add = [kept = std::exp(-seconds / kCostSeconds)](double& sum, auto more) {
    sum = sum * kept + static_cast<double>(more);
  };
  add(rows_, totals.rows - last_.rows);
  add(produced_, produced - std::exchange(last_produced_, produced));
  add(seconds_, std::chrono::duration<double>(totals.time - last_.time).count());
  add(read_bytes_, totals.read_bytes - last_.read_bytes);
  add(touched_bytes_, totals.touched_bytes - last_.touched_bytes);
  last_ = totals;
}

double StageRates::arriving_bytes(size_t node) const {
  return rows_per_second_ > 0 ? arriving_per_second_[node] / rows_per_second_ : 0;
}

}  // namespace penstock::planner::placement
