#include "engine/kernels/scalar_merge.h"

#include <algorithm>
#include <utility>

namespace penstock::engine::kernels {
namespace {

// When one input is this many times the other, branches on keys are predictable enough to win.
constexpr size_t kLopsidedRatio = 16;

void MergeLopsided(const Pair* few, const Pair* few_end, const Pair* many, const Pair* many_end, Pair* out) {
  for (; few != few_end; ++few) {
    const Pair next = *few;
    while (many != many_end && many->key < next.key) *out++ = *many++;
    *out++ = next;
  }
  std::copy(many, many_end, out);
}

}  // namespace

void ScalarMerge(const Pair* left, size_t left_count, const Pair* right, size_t right_count, Pair* out) {
  const Pair* left_end = left + left_count;
  const Pair* right_end = right + right_count;
  if (std::max(left_count, right_count) < kLopsidedRatio * std::min(left_count, right_count)) {
    // Each step waits for the one before it, so working from both ends doubles the speed. Ties go
    // to opposite inputs at the two ends, which therefore never take the same pair.
    Pair* out_end = out + left_count + right_count;
    while (left != left_end && right != right_end) {
      const bool right_is_first = right->key < left->key;
      const bool left_is_last = right_end[-1].key < left_end[-1].key;
      *out++ = *(right_is_first ? right : left);
      *--out_end = (left_is_last ? left_end : right_end)[-1];
      left += !right_is_first;
      right += right_is_first;
      left_end -= left_is_last;
      right_end -= !left_is_last;
    }
  }
  if (left_end - left > right_end - right) {
    std::swap(left, right);
    std::swap(left_end, right_end);
  }
  MergeLopsided(left, left_end, right, right_end, out);
}

}  // namespace penstock::engine::kernels
