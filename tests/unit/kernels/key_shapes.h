#pragma once

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <random>
#include <string_view>
#include <vector>

#include "engine/kernels/kernels.h"

// Distributions of keys, for the kernels' tests and benchmarks.
namespace penstock::engine::key_shapes {

using Random = std::mt19937_64;

inline constexpr uint64_t kSignBit = uint64_t{1} << 63;

inline uint64_t Mix(uint64_t value) {
  value = (value ^ value >> 31) * 0x9e3779b97f4a7c15;
  return (value ^ value >> 29) * 0xbf58476d1ce4e5b9;
}

inline uint64_t OrderedBits(double value) {
  const auto bits = std::bit_cast<uint64_t>(value);
  return (bits & kSignBit) != 0 ? ~bits : bits | kSignBit;
}

inline double Fraction(Random& random) { return static_cast<double>(random() >> 11) * 0x1p-53; }

// A rank below a million, with a chance of about 1 / rank.
inline uint64_t ZipfRank(Random& random) { return static_cast<uint64_t>(std::pow(1e6, Fraction(random))); }

struct Shape {
  std::string_view name;
  uint64_t (*key)(Random& random, size_t index, size_t count);
};

// What the engine sorts.
inline constexpr Shape kRandom = {"random", [](Random& random, size_t, size_t) { return random(); }};
inline constexpr Shape kHundredCopies = {"hundred_copies", [](Random& random, size_t, size_t count) {
                                           return uint64_t{0xa5} << 56 |
                                                  Mix(random() % (count / 100 + 1)) >> 8;
                                         }};
inline constexpr Shape kFewKeys = {"few_keys",
                                   [](Random& random, size_t, size_t) { return Mix(random() % 5); }};
inline constexpr Shape kZipf = {"zipf", [](Random& random, size_t, size_t) { return ZipfRank(random); }};
inline constexpr Shape kMixedZipf = {"mixed_zipf",
                                     [](Random& random, size_t, size_t) { return Mix(ZipfRank(random)); }};
inline constexpr Shape kSmallIntegers = {
    "small_integers", [](Random& random, size_t, size_t) { return (random() % 2001 - 1000) ^ kSignBit; }};
inline constexpr Shape kDoubles = {
    "doubles", [](Random& random, size_t, size_t) { return OrderedBits(Fraction(random) * 1000 - 200); }};

// What might break a kernel.
inline constexpr Shape kAllZero = {"all_zero", [](Random&, size_t, size_t) { return uint64_t{0}; }};
inline constexpr Shape kAllOnes = {"all_ones", [](Random&, size_t, size_t) { return UINT64_MAX; }};
inline constexpr Shape kExtremes = {"extremes",
                                    [](Random& random, size_t, size_t) { return random() % 4 - 2; }};
inline constexpr Shape kAscending = {"ascending",
                                     [](Random&, size_t index, size_t) -> uint64_t { return index; }};
inline constexpr Shape kDescending = {"descending",
                                      [](Random&, size_t index, size_t) -> uint64_t { return ~index; }};
// The range depends on about one key, which may be anywhere.
inline constexpr Shape kOutlier = {"outlier", [](Random& random, size_t, size_t count) {
                                     return random() % count == 0 ? random() : kSignBit;
                                   }};
// Every pass splits off only a few keys, which makes for the deepest recursion.
inline constexpr Shape kEveryMagnitude = {"every_magnitude", [](Random& random, size_t, size_t) {
                                            const uint64_t shift = random() % 64;
                                            return random() >> shift;
                                          }};
// Prefixes tie, and so do the prefixes within each tie.
inline constexpr Shape kNestedClusters = {
    "nested_clusters", [](Random& random, size_t, size_t) { return random() & 0x8000'0008'0000'010f; }};

// Each pair gets a different record, counting from `records`.
inline std::vector<Pair> MakePairs(const Shape& shape, size_t count, Random& random,
                                   const std::byte* records) {
  std::vector<Pair> pairs(count);
  for (size_t i = 0; i < count; ++i) pairs[i] = {shape.key(random, i, count), records + i};
  return pairs;
}

}  // namespace penstock::engine::key_shapes
