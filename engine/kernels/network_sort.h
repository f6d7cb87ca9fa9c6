#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "engine/kernels/bitonic_network.h"
#include "engine/kernels/kernels.h"
#include "engine/kernels/radix_sort.h"

namespace penstock::engine::kernels {

// Kernels::sort for one instruction set: RadixSort, with a bitonic network for its leaves.
//
// The network sorts tags, since a vector holds four times as many tags as pairs and orders them
// with a bare minimum and maximum. Each pair then moves once, to where its tag ended up.
//
// Target provides what BitonicNetwork needs, and (see targets.h for what may be called here):
//   kMaxLeafPairs, kBucketPairs, FindRange       as in SortSteps
//   MakeTags(pairs, first, least, shift, tags)   writes, in order, the kTagBatch tags of the
//                                                pairs from pairs[first] on
template <typename Target>
class NetworkSort {
 public:
  static void Sort(Pair* pairs, Pair* scratch, size_t count) {
    static constexpr SortSteps kSteps = {.max_leaf_pairs = Target::kMaxLeafPairs,
                                         .bucket_pairs = Target::kBucketPairs,
                                         .find_range = Target::FindRange,
                                         .sort_by_prefix = SortByPrefix<kMinRows>};
    RadixSort(kSteps, pairs, scratch, count);
  }

 private:
  static constexpr size_t kLanes = Target::kTagLanes;
  static constexpr size_t kMinRows = (kMinLeafPairs + kLanes - 1) / kLanes;
  static constexpr uint32_t kIndexMask = (1U << kIndexBits) - 1;
  static_assert(Target::kMaxLeafPairs - 1 <= kIndexMask);
  static_assert(Target::kTagBatch <= kMinLeafPairs);

  // Picks the smallest network that holds `count` tags.
  template <size_t kRows>
  static bool SortByPrefix(const Pair* pairs, size_t count, uint64_t least, int shift, Pair* out) {
    constexpr size_t kTags = kRows * kLanes;
    if constexpr (kTags < Target::kMaxLeafPairs) {
      if (count > kTags) return SortByPrefix<kRows * 2>(pairs, count, least, shift, out);
    }
    // Padding of all ones sorts strictly last: only a full leaf has a tag with that index.
    alignas(typename Target::Tags) uint32_t tags[kTags];
#pragma GCC unroll 32
    for (size_t row = 0; row < kRows; ++row) std::memset(tags + row * kLanes, 0xff, sizeof(uint32_t[kLanes]));
    // The last batch overlaps the one before it rather than read past the end.
    const size_t last = count - Target::kTagBatch;
    for (size_t i = 0; i < last; i += Target::kTagBatch) Target::MakeTags(pairs, i, least, shift, tags + i);
    Target::MakeTags(pairs, last, least, shift, tags + last);
    SortTags<kRows>(tags);
    return Gather<kRows>(pairs, tags, count, out);
  }

  template <size_t kRows>
  [[gnu::flatten, gnu::noinline]] static void SortTags(uint32_t* tags) {
    typename Target::Tags rows[kRows];
#pragma GCC unroll 32
    for (size_t row = 0; row < kRows; ++row) std::memcpy(&rows[row], tags + row * kLanes, sizeof(rows[row]));
    BitonicNetwork<Target, kRows>::Sort(rows);
#pragma GCC unroll 32
    for (size_t row = 0; row < kRows; ++row) std::memcpy(tags + row * kLanes, &rows[row], sizeof(rows[row]));
  }

  // Copies pairs to `out` in the order of their tags. Returns whether their keys ascend.
  template <size_t kRows>
  static bool Gather(const Pair* pairs, const uint32_t* tags, size_t count, Pair* out) {
    uint64_t previous = 0;
    size_t descents = 0;
    const auto append = [&](uint32_t tag) {
      const Pair& pair = pairs[tag & kIndexMask];
      descents += pair.key < previous;
      previous = pair.key;
      *out++ = pair;
    };
    const size_t full_lanes = count / kRows;
    for (size_t lane = 0; lane < full_lanes; ++lane) {
#pragma GCC unroll 8
      for (size_t row = 0; row < kRows; ++row) append(tags[row * kLanes + lane]);
    }
    for (size_t row = 0; row < count % kRows; ++row) append(tags[row * kLanes + full_lanes]);
    return descents == 0;
  }
};

}  // namespace penstock::engine::kernels
