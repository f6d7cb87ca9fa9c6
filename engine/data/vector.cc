#include "engine/data/vector.h"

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

void Vector::CopyFrom(const Vector& from, size_t count) {
  std::memcpy(values<uint8_t>(), from.values<uint8_t>(), count * WidthOf(lane_));
  may_have_nulls_ = from.may_have_nulls_;
  if (may_have_nulls_) std::memcpy(flags(), from.flags(), count);
}

}  // namespace penstock::engine
