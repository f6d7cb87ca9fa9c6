#pragma once

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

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
  // Whether a key gives back its columns, but for telling NULL from kNullStandIn.
  bool reversible() const;
  // If it does: the columns of at most kBatchRows pairs.
  void Decode(std::span<const Pair> pairs, std::span<Vector> out) const;

  // Whether records that differ may share `key`, so that they have to be compared. Never for 0.
  bool IsAmbiguous(uint64_t key) const {
    return method_ == Method::kHashed || (method_ == Method::kPackedButNull && key == Mix(kNullStandIn));
  }
  bool AnyAmbiguous(std::span<const uint64_t> keys) const;

  // Whether this can encode whatever `other` can.
  bool Covers(const KeyCodec& other) const;
  bool hashed() const { return method_ == Method::kHashed; }
  bool exact() const { return method_ == Method::kPacked; }
  const std::vector<Part>& parts() const { return parts_; }
  size_t column_count() const { return parts_.size(); }
  bool operator==(const KeyCodec&) const = default;

 private:
  enum class Method : uint8_t {
    kPacked,
    kPackedButNull,  // One nullable 64-bit column, which leaves no bit for NULL.
    kHashed,
  };

  // Saved state holds keys, so these can never change.
  static constexpr uint64_t kFirstFactor = 0x9e37'79b9'7f4a'7c15;
  static constexpr uint64_t kSecondFactor = 0xd6e8'feb8'6659'fd93;
  static constexpr uint64_t Mix(uint64_t bits) {
    bits *= kFirstFactor;
    return (bits ^ bits >> 32) * kSecondFactor;
  }
  static uint64_t Unmix(uint64_t key);

  std::vector<Part> parts_;
  Method method_ = Method::kPacked;
};

}  // namespace penstock::engine
