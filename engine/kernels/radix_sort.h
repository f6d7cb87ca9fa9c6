#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/kernels/kernels.h"

namespace penstock::engine::kernels {

struct KeyRange {
  uint64_t least;
  uint64_t greatest;
};

// A leaf is a run of pairs short enough for a sorting network. The network moves 32-bit tags in
// place of pairs: a prefix of the key above the pair's index in the leaf.
inline constexpr int kIndexBits = 8;
inline constexpr int kPrefixBits = 32 - kIndexBits;
inline constexpr size_t kMinLeafPairs = 8;

// The steps of Sort that depend on the instruction set. Both require count >= kMinLeafPairs.
struct SortSteps {
  size_t max_leaf_pairs;
  // The mean bucket that radix passes aim for. Neighbouring buckets share a leaf when they fit.
  size_t bucket_pairs;
  KeyRange (*find_range)(const Pair* pairs, size_t count);
  // Copies a leaf to `out` in order of (key - least) >> shift, which must fit in kPrefixBits.
  // Returns whether that is also the order of the whole keys.
  bool (*sort_by_prefix)(const Pair* pairs, size_t count, uint64_t least, int shift, Pair* out);
};

// Kernels::sort for every instruction set: most-significant-digit radix passes cut the input into
// leaves, and `steps` sorts those. Takes linear time and under 128 KiB of stack for any keys.
void RadixSort(const SortSteps& steps, Pair* pairs, Pair* scratch, size_t count);

}  // namespace penstock::engine::kernels
