#include "engine/primitives/maintenance.h"

#include <algorithm>

#include "engine/data/fields.h"
#include "engine/primitives/key_codec.h"
#include "engine/primitives/record_value.h"

namespace penstock::engine {
namespace {

uint64_t OrderedKey(uint8_t value, bool& /*exact*/) { return value; }
uint64_t OrderedKey(int64_t value, bool& /*exact*/) {
  return static_cast<uint64_t>(value) ^ uint64_t { 1 } << 63;
}
uint64_t OrderedKey(double value, bool& /*exact*/) { return OrderedBits(CanonicalReal(value)); }
uint64_t OrderedKey(Int128 value, bool& exact) {
  const Int128 narrow = std::clamp<Int128>(value, INT64_MIN, INT64_MAX);
  exact &= narrow == value;
  return OrderedKey(static_cast<int64_t>(narrow), exact);
}
// Seven bytes, then the length, which puts a string before itself followed by zero bytes.
uint64_t OrderedKey(const Text& value, bool& exact) {
  constexpr size_t kPrefixBytes = 7;
  uint64_t prefix = 0;
  std::memcpy(&prefix, value.view().data(), std::min(value.size(), kPrefixBytes));
  exact &= value.size() <= kPrefixBytes;
  return __builtin_bswap64(prefix) | std::min(value.size(), kPrefixBytes + 1);
}

}  // namespace

void Extract(std::span<const uint64_t> keys, const std::byte* first, size_t stride, Kpa& out,
             const memory::Allocator& allocator) {
  out.Resize(out.size() + keys.size(), allocator);
  const std::span<Pair> pairs = out.pairs().last(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) pairs[i] = {keys[i], first + i * stride};
  allocator.Touched(out.tier(), pairs.size_bytes());
}

void Materialize(std::span<const Pair> pairs, BundleBuilder& out) {
  const size_t stride = out.layout().stride;
  std::byte* const first = out.Append(pairs.size());
  WithCopier(stride, [=](auto copy) {
    for (size_t i = 0; i < pairs.size(); ++i) copy(pairs[i].record, first + i * stride);
  });
}

void Materialize(std::span<const Pair> pairs, std::span<const Field> fields, std::span<Vector> out) {
  for (size_t i = 0; i < fields.size(); ++i) LoadField(fields[i], pairs, out[i]);
}

bool KeySwap(std::span<Pair> pairs, const Field& field, bool descending) {
  const uint64_t flip = descending ? UINT64_MAX : 0;
  return WithReader(field, [&](auto, auto read) {
    bool exact = true;
    for (Pair& pair : pairs) pair.key = OrderedKey(read(pair.record), exact) ^ flip;
    return exact;
  });
}

void OrderedKeys(const Vector& values, size_t count, bool descending, uint64_t* keys) {
  const uint64_t flip = descending ? UINT64_MAX : 0;
  WithLane(values.lane(), [=, &values]<typename T>(T) {
    const T* in = values.values<T>();
    bool exact = true;
    for (size_t i = 0; i < count; ++i) keys[i] = OrderedKey(in[i], exact) ^ flip;
  });
}

}  // namespace penstock::engine
