#include "engine/data/vector.h"

#include <algorithm>

#include "engine/kernels/vectorised.h"

namespace penstock::engine {
namespace {

size_t WidthOf(Lane lane) {
  return WithLane(lane, [](auto value) { return sizeof(value); });
}

template <typename T>
void GatherValues(const T* from, std::span<const uint32_t> rows, T* to) {
  const size_t count = rows.size();
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i) to[i] = from[rows[i]];
}

}  // namespace

Vector::Vector(Lane lane)
    : lane_(lane), storage_(std::make_unique<uint8_t[]>(kBatchRows * (1 + WidthOf(lane)))) {}

void Vector::Gather(const Vector& from, std::span<const uint32_t> rows) {
  WithLane(lane_, [&]<typename T>(T) { GatherValues(from.values<T>(), rows, values<T>()); });
  may_have_nulls_ = from.may_have_nulls_;
  if (may_have_nulls_) GatherValues(from.flags(), rows, flags());
}

IntRange RangeOf(std::span<const int64_t> values) {
  return Vectorised([=] {
    // Comparing 64-bit lanes is slow to finish, so several comparisons are kept under way.
    constexpr size_t kLanes = 16;
    int64_t least[kLanes];
    int64_t greatest[kLanes];
    for (size_t lane = 0; lane < kLanes; ++lane) least[lane] = greatest[lane] = values[0];
    const auto take = [&](size_t lane, int64_t value) {
      least[lane] = value < least[lane] ? value : least[lane];
      greatest[lane] = value > greatest[lane] ? value : greatest[lane];
    };
    size_t i = 0;
    for (; i + kLanes <= values.size(); i += kLanes) {
#pragma GCC unroll 1
      for (size_t lane = 0; lane < kLanes; ++lane) take(lane, values[i + lane]);
    }
    for (; i < values.size(); ++i) take(0, values[i]);
    return IntRange{*std::min_element(least, least + kLanes), *std::max_element(greatest, greatest + kLanes)};
  });
}

void Vector::CopyFrom(const Vector& from, size_t count) {
  std::memcpy(values<uint8_t>(), from.values<uint8_t>(), count * WidthOf(lane_));
  may_have_nulls_ = from.may_have_nulls_;
  if (may_have_nulls_) std::memcpy(flags(), from.flags(), count);
}

}  // namespace penstock::engine
