#include "engine/primitives/grouping.h"

#include <algorithm>
#include <numeric>

namespace penstock::engine {
namespace {

size_t PartitionOf(const Pair& pair) { return pair.key >> (64 - kPartitionBits); }

size_t TotalSize(std::span<const std::span<const Pair>> runs) {
  size_t size = 0;
  for (const auto& run : runs) size += run.size();
  return size;
}

// Depth first, so that the small merges work in cache. Returns where the merged runs are: at `out`,
// unless there is only one, which is left in place. `spare` is as long as `out`.
std::span<const Pair> MergeTree(std::span<const std::span<const Pair>> runs, Pair* out, Pair* spare,
                                const Kernels& kernels) {
  if (runs.size() == 1) return runs[0];
  const auto left = MergeTree(runs.first(runs.size() / 2), spare, out, kernels);
  const auto right =
      MergeTree(runs.subspan(runs.size() / 2), spare + left.size(), out + left.size(), kernels);
  kernels.merge(left.data(), left.size(), right.data(), right.size(), out);
  return {out, left.size() + right.size()};
}

}  // namespace

size_t Select(const Vector& condition, size_t count, uint32_t* rows) {
  const uint8_t* values = condition.values<uint8_t>();
  const uint8_t* nulls = condition.nulls();
  size_t selected = 0;
  for (size_t i = 0; i < count; ++i) {
    rows[selected] = static_cast<uint32_t>(i);
    selected += values[i] & (nulls[i] ^ 1);
  }
  return selected;
}

void Sort(std::span<Pair> pairs, Workspace& workspace) {
  if (pairs.size() > 1) workspace.kernels->sort(pairs.data(), workspace.Scratch(pairs.size()), pairs.size());
}

Kpa Merge(std::span<const std::span<const Pair>> runs, Workspace& workspace) {
  Kpa merged(TotalSize(runs), workspace.allocator);
  if (merged.size() == 0) return merged;
  if (runs.size() == 1) {
    std::copy(runs[0].begin(), runs[0].end(), merged.pairs().begin());
  } else {
    MergeTree(runs, merged.pairs().data(), workspace.Scratch(merged.size()), *workspace.kernels);
  }
  return merged;
}

PartitionOffsets Partition(std::span<const Pair> pairs, std::span<Pair> out) {
  PartitionOffsets offsets{};
  for (const Pair& pair : pairs) ++offsets[PartitionOf(pair) + 1];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  PartitionOffsets next = offsets;
  for (const Pair& pair : pairs) out[next[PartitionOf(pair)]++] = pair;
  return offsets;
}

}  // namespace penstock::engine
