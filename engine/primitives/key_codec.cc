#include "engine/primitives/key_codec.h"

// Most keys are so short that a call would cost as much as their hash.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>

#include "engine/kernels/vectorised.h"

namespace penstock::engine {
namespace {

constexpr int kKeyBits = 64;

int BitsOf(Type type) {
  switch (type.lane()) {
    case Lane::kBool:
      return 1;
    case Lane::kReal:
      return kKeyBits;
    case Lane::kInt: {
      const IntRange range = RangeOf(type);
      const int bits = kKeyBits - std::countl_zero(static_cast<uint64_t>(range.greatest) -
                                                   static_cast<uint64_t>(range.least));
      // A window's bounds can lie a window's length outside the range of timestamps. Decode needs
      // room for the sign as well.
      return type.IsTimestamp() || type.id == TypeId::kDate ? bits + 2 : bits;
    }
    default:
      return kKeyBits + 1;
  }
}

uint64_t Fold(uint64_t so_far, uint64_t word) {
  const UInt128 product = UInt128{so_far ^ word} * 0xa076'1d64'78bd'642f;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

uint64_t Word(uint8_t value) { return value; }
uint64_t Word(int64_t value) { return static_cast<uint64_t>(value); }
uint64_t Word(double value) { return std::bit_cast<uint64_t>(CanonicalReal(value)); }
uint64_t Word(Int128 value) {
  return Fold(0, static_cast<uint64_t>(value >> 64)) ^ static_cast<uint64_t>(value);
}
uint64_t Word(const Text& value) {
  if (!value.is_inline()) return XXH3_64bits(value.view().data(), value.size());
  const auto words = std::bit_cast<std::array<uint64_t, 2>>(value);
  return Fold(0, words[0]) ^ words[1];
}

// Replaces each key with combine(key, the row's word, whether it is NULL).
template <typename Combine>
void Accumulate(const Vector& column, size_t count, uint64_t* keys, Combine combine) {
  WithLane(column.lane(), [&]<typename T>(T) {
    const T* values = column.values<T>();
    const uint8_t* nulls = column.nulls();
    if (column.may_have_nulls()) {
      for (size_t i = 0; i < count; ++i) keys[i] = combine(keys[i], Word(values[i]), nulls[i] != 0);
    } else {
#pragma GCC unroll 4
      for (size_t i = 0; i < count; ++i) keys[i] = combine(keys[i], Word(values[i]), false);
    }
  });
}

// Of an odd number, modulo 2^64. Each of Newton's steps doubles the bits that are right.
consteval uint64_t Inverse(uint64_t odd) {
  uint64_t inverse = odd;
  for (int step = 0; step < 5; ++step) inverse *= 2 - odd * inverse;
  return inverse;
}

}  // namespace

KeyCodec::KeyCodec(std::vector<Part> parts) : parts_(std::move(parts)) {
  int bits = 0;
  for (const Part& part : parts_) bits += BitsOf(part.type) + (part.nullable ? 1 : 0);
  if (bits <= kKeyBits) return;
  method_ =
      parts_.size() == 1 && BitsOf(parts_[0].type) == kKeyBits ? Method::kPackedButNull : Method::kHashed;
}

void KeyCodec::Encode(Columns columns, size_t count, uint64_t* keys) const {
  if (!hashed() && parts_.size() == 1 && BitsOf(parts_[0].type) == kKeyBits) {
    Accumulate(*columns[0], count, keys,
               [](uint64_t, uint64_t word, bool null) { return Mix(null ? kNullStandIn : word); });
    return;
  }
  std::fill_n(keys, count, hashed() ? kFirstFactor : 0);
  for (size_t c = 0; c < parts_.size(); ++c) {
    if (hashed()) {
      Accumulate(*columns[c], count, keys, [](uint64_t key, uint64_t word, bool null) {
        return Fold(key, null ? kNullStandIn : word) | 1;
      });
    } else {
      const int bits = BitsOf(parts_[c].type);
      const uint64_t null_bit = uint64_t{1} << bits;
      // In two steps, since one column may take all 64 bits with its flag.
      const int flag_bits = parts_[c].nullable ? 1 : 0;
      Accumulate(*columns[c], count, keys, [=](uint64_t key, uint64_t word, bool null) {
        return key << bits << flag_bits | (null ? null_bit : word & (null_bit - 1));
      });
    }
  }
  if (hashed()) return;
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i) keys[i] = Mix(keys[i]);
}

// A real number's key has lost the sign of a zero.
bool KeyCodec::reversible() const {
  return !hashed() &&
         std::none_of(parts_.begin(), parts_.end(), [](const Part& part) { return part.type.IsReal(); });
}

uint64_t KeyCodec::Unmix(uint64_t key) {
  key *= Inverse(kSecondFactor);
  return (key ^ key >> 32) * Inverse(kFirstFactor);
}

void KeyCodec::Decode(std::span<const Pair> pairs, std::span<Vector> out) const {
  int place = 0;
  for (size_t c = parts_.size(); c-- > 0;) {
    const int bits = BitsOf(parts_[c].type);
    out[c].ClearNulls();
    if (out[c].lane() == Lane::kBool) {
      uint8_t* values = out[c].values<uint8_t>();
      for (size_t i = 0; i < pairs.size(); ++i) values[i] = Unmix(pairs[i].key) >> place & 1;
    } else {
      int64_t* values = out[c].values<int64_t>();
      const int above = kKeyBits - place - bits;
      const int below = kKeyBits - bits;
      for (size_t i = 0; i < pairs.size(); ++i)
        values[i] = static_cast<int64_t>(Unmix(pairs[i].key) << above) >> below;
    }
    place += bits;
    if (!parts_[c].nullable || !exact()) continue;
    uint8_t* nulls = out[c].OverwriteNulls();
    uint8_t any_null = 0;
    for (size_t i = 0; i < pairs.size(); ++i) any_null |= nulls[i] = Unmix(pairs[i].key) >> place & 1;
    if (any_null == 0) out[c].ClearNulls();
    ++place;
  }
}

bool KeyCodec::Covers(const KeyCodec& other) const {
  return std::equal(parts_.begin(), parts_.end(), other.parts_.begin(), other.parts_.end(),
                    [](const Part& ours, const Part& theirs) {
                      return ours.type == theirs.type && (ours.nullable || !theirs.nullable);
                    });
}

bool KeyCodec::AnyAmbiguous(std::span<const uint64_t> keys) const {
  if (method_ != Method::kPackedButNull) return hashed();
  return Vectorised([=] {
    uint64_t found = 0;
    for (const uint64_t key : keys) found |= key == Mix(kNullStandIn) ? 1 : 0;
    return found != 0;
  });
}

}  // namespace penstock::engine
