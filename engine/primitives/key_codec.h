#pragma once

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "engine/data/layout.h"
#include "engine/data/vector.h"
#include "engine/kernels/kernels.h"

namespace penstock::engine {

// As keys, 0.0 and -0.0 are one value, and so are all NaNs.
inline double CanonicalReal(double value) {
  return std::isnan(value) ? std::numeric_limits<double>::quiet_NaN() : value + 0.0;
}

// Bits that order as the doubles do, with -0.0 below 0.0 and NaN above everything.
inline uint64_t OrderedBits(double value) {
  if (std::isnan(value)) return UINT64_MAX;
  const auto bits = std::bit_cast<uint64_t>(value);
  return bits >> 63 ? ~bits : bits | uint64_t{1} << 63;
}

template <typename T>
bool SameKey(const T& a, const T& b) {
  if constexpr (std::is_same_v<T, double>) {
    return a == b || (std::isnan(a) && std::isnan(b));
  } else {
    return a == b;
  }
}

// Turns any list of key columns into one 64-bit resident key. Columns that fit are packed exactly,
// and others hashed. Either way the bits are then mixed one-to-one, so that a key's top bits spread
// any data evenly over partitions. Equal values always get equal keys, NULLs included. Immutable.
class KeyCodec {
 public:
  struct Part {
    Type type;
    bool nullable;
    bool operator==(const Part&) const = default;
  };
  // The one BIGINT that shares its key with NULL.
  static constexpr int64_t kNullStandIn = 0x7ff8'dead'4e55'4c4c;

  KeyCodec() = default;
  explicit KeyCodec(std::vector<Part> parts);

  void Encode(Columns columns, size_t count, uint64_t* keys) const;

  // Whether records that differ may share `key`, so that they have to be compared.
  bool IsAmbiguous(uint64_t key) const {
    return method_ == Method::kHashed || (method_ == Method::kPackedButNull && key == Mix(kNullStandIn));
  }
  bool AnyAmbiguous(std::span<const uint64_t> keys) const;

  // Whether this can encode whatever `other` can.
  bool Covers(const KeyCodec& other) const;
  bool hashed() const { return method_ == Method::kHashed; }
  size_t column_count() const { return parts_.size(); }
  bool operator==(const KeyCodec&) const = default;

 private:
  enum class Method : uint8_t {
    kPacked,
    kPackedButNull,  // One nullable 64-bit column, which leaves no bit for NULL.
    kHashed,
  };

  static constexpr uint64_t Mix(uint64_t bits) {
    bits *= 0x9e37'79b9'7f4a'7c15;
    return (bits ^ bits >> 32) * 0xd6e8'feb8'6659'fd93;
  }

  std::vector<Part> parts_;
  Method method_ = Method::kPacked;
};

// A key, and where records keep its columns.
struct RecordKey {
  KeyCodec codec;
  std::vector<Field> fields;
};

// Sets differs[i] if row i of `columns` is not the key in records[i]; else leaves it alone.
void MarkOtherKeys(std::span<const Field> fields, Columns columns, std::span<const Pair> records,
                   uint8_t* differs);

}  // namespace penstock::engine
