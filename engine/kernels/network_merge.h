#pragma once

#include <cstddef>

#include "engine/kernels/kernels.h"
#include "engine/kernels/scalar_merge.h"

namespace penstock::engine::kernels {

enum class Half : bool { kLower, kUpper };

// Kernels::merge for one vector instruction set.
//
// Target provides (see targets.h for what may be called here):
//   kMergePairs                          the pairs in a block
//   MergeHalf<kHalf>(left, right, out)   writes one half of the merge of two sorted blocks, and
//                                        returns how many of its pairs came from `left`
//
// The other half is read again by the next step, which is cheaper than sorting and keeping it.
template <typename Target>
void NetworkMerge(const Pair* left, size_t left_count, const Pair* right, size_t right_count, Pair* out) {
  constexpr ptrdiff_t kBlock = Target::kMergePairs;
  const Pair* left_end = left + left_count;
  const Pair* right_end = right + right_count;
  Pair* out_end = out + left_count + right_count;

  const auto both_hold = [&](ptrdiff_t pairs) {
    return left_end - left >= pairs && right_end - right >= pairs;
  };
  const auto take_first = [&] {
    const ptrdiff_t from_left = Target::template MergeHalf<Half::kLower>(left, right, out);
    left += from_left;
    right += kBlock - from_left;
    out += kBlock;
  };
  const auto take_last = [&] {
    out_end -= kBlock;
    const ptrdiff_t from_left =
        Target::template MergeHalf<Half::kUpper>(left_end - kBlock, right_end - kBlock, out_end);
    left_end -= from_left;
    right_end -= kBlock - from_left;
  };

  // Each step waits for the one before it, so working from both ends keeps the core busier.
  while (both_hold(2 * kBlock)) {
    take_first();
    take_last();
  }
  while (both_hold(kBlock)) take_first();
  ScalarMerge(left, left_end - left, right, right_end - right, out);
}

}  // namespace penstock::engine::kernels
