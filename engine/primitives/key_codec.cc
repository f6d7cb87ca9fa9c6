#include "engine/primitives/key_codec.h"

#include <xxhash.h>

#include <algorithm>
#include <array>

#include "engine/primitives/record_value.h"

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
      // A window's bounds can lie a window's length outside the range of timestamps.
      return type.IsTimestamp() ? bits + 2 : bits;
    }
    default:
      return kKeyBits + 1;
  }
}

uint64_t Fold(uint64_t a, uint64_t b) {
  const UInt128 product = UInt128{a ^ 0xa076'1d64'78bd'642f} * (b ^ 0xe703'7ed1'a0b4'28db);
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64) ^ a ^ std::rotl(b, 29);
}

uint64_t Word(uint8_t value) { return value; }
uint64_t Word(int64_t value) { return static_cast<uint64_t>(value); }
uint64_t Word(double value) { return std::bit_cast<uint64_t>(CanonicalReal(value)); }
uint64_t Word(Int128 value) { return Fold(static_cast<uint64_t>(value), static_cast<uint64_t>(value >> 64)); }
uint64_t Word(const Text& value) {
  if (!value.is_inline()) return XXH3_64bits(value.view().data(), value.size());
  const auto words = std::bit_cast<std::array<uint64_t, 2>>(value);
  return Fold(words[0], words[1]);
}

// Replaces each key with combine(key, the row's word, whether it is NULL).
template <typename Combine>
void Accumulate(const Vector& column, size_t count, uint64_t* keys, Combine combine) {
  WithLane(column.lane(), [&]<typename T>(T) {
    const T* values = column.values<T>();
    const uint8_t* nulls = column.nulls();
    for (size_t i = 0; i < count; ++i) keys[i] = combine(keys[i], Word(values[i]), nulls[i] != 0);
  });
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
  std::fill_n(keys, count, 0);
  for (size_t c = 0; c < parts_.size(); ++c) {
    const int bits = BitsOf(parts_[c].type);
    if (method_ == Method::kHashed) {
      Accumulate(*columns[c], count, keys, [](uint64_t key, uint64_t word, bool null) {
        return Fold(key, null ? kNullStandIn : word);
      });
    } else if (bits == kKeyBits) {
      Accumulate(*columns[c], count, keys,
                 [](uint64_t, uint64_t word, bool null) { return null ? kNullStandIn : word; });
    } else {
      const uint64_t null_bit = uint64_t{1} << bits;
      // In two steps, since one column may take all 64 bits with its flag.
      const int flag_bits = parts_[c].nullable ? 1 : 0;
      Accumulate(*columns[c], count, keys, [=](uint64_t key, uint64_t word, bool null) {
        return key << bits << flag_bits | (null ? null_bit : word & (null_bit - 1));
      });
    }
  }
  for (size_t i = 0; i < count; ++i) keys[i] = Mix(keys[i]);
}

bool KeyCodec::Covers(const KeyCodec& other) const {
  return std::equal(parts_.begin(), parts_.end(), other.parts_.begin(), other.parts_.end(),
                    [](const Part& ours, const Part& theirs) {
                      return ours.type == theirs.type && (ours.nullable || !theirs.nullable);
                    });
}

bool KeyCodec::AnyAmbiguous(std::span<const uint64_t> keys) const {
  if (method_ != Method::kPackedButNull) return hashed();
  return std::find(keys.begin(), keys.end(), Mix(kNullStandIn)) != keys.end();
}

void MarkOtherKeys(std::span<const Field> fields, Columns columns, std::span<const Pair> records,
                   uint8_t* differs) {
  for (size_t c = 0; c < fields.size(); ++c) {
    const Field field = fields[c];
    WithReader(field, [&]<typename T>(T, auto read) {
      const T* values = columns[c]->values<T>();
      const uint8_t* nulls = columns[c]->nulls();
      for (size_t i = 0; i < records.size(); ++i) {
        const bool null = field.IsNull(records[i].record);
        if (null != (nulls[i] != 0) || (!null && !SameKey(values[i], read(records[i].record))))
          differs[i] = 1;
      }
    });
  }
}

}  // namespace penstock::engine
