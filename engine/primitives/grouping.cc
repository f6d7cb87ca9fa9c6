#include "engine/primitives/grouping.h"

#include <algorithm>
#include <numeric>

#include "engine/kernels/vectorised.h"
#include "engine/primitives/record_value.h"

namespace penstock::engine {
namespace {

// For each set of eight rows, as bits, the numbers of those in it.
constexpr auto kRowsOfMask = [] {
  std::array<std::array<uint32_t, 8>, 256> rows{};
  for (uint32_t mask = 0; mask < rows.size(); ++mask) {
    for (uint32_t row = 0, count = 0; row < 8; ++row) {
      if ((mask >> row & 1) != 0) rows[mask][count++] = row;
    }
  }
  return rows;
}();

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

// `flags_at(T(), row)` gives a byte of 0 or 1 for each of the rows from there that a T has room for.
template <typename FlagsAt>
size_t ListFlagged(size_t count, uint32_t* rows, FlagsAt flags_at) {
  return Vectorised([=] {
    using EightRows = uint32_t __attribute__((vector_size(32), aligned(4), may_alias));
    size_t selected = 0;
    uint32_t i = 0;
    for (; i + 8 <= count; i += 8) {
      const uint64_t flags = flags_at(uint64_t(), i);
      // One product moves the low bit of each byte to the top byte, and the other adds them up there.
      const auto& chosen = kRowsOfMask[flags * 0x0102'0408'1020'4080 >> 56];
      *reinterpret_cast<EightRows*>(rows + selected) = *reinterpret_cast<const EightRows*>(chosen.data()) + i;
      selected += flags * 0x0101'0101'0101'0101 >> 56;
    }
    for (; i < count; ++i) {
      rows[selected] = i;
      selected += flags_at(uint8_t(), i);
    }
    return selected;
  });
}

}  // namespace

size_t Select(const Vector& condition, size_t count, uint32_t* rows) {
  const auto* values = reinterpret_cast<const std::byte*>(condition.values<uint8_t>());
  const auto* nulls = reinterpret_cast<const std::byte*>(condition.nulls());
  return ListFlagged(count, rows, [=]<typename T>(T, size_t row) -> T {
    return LoadUnaligned<T>(values + row) & ~LoadUnaligned<T>(nulls + row);
  });
}

size_t Select(std::span<const uint8_t> flags, uint32_t* rows) {
  return ListFlagged(flags.size(), rows, [bytes = std::as_bytes(flags).data()]<typename T>(T, size_t row) {
    return LoadUnaligned<T>(bytes + row);
  });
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
  for (const Pair& pair : pairs) ++offsets[PartitionOf(pair.key) + 1];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  PartitionOffsets next = offsets;
  for (const Pair& pair : pairs) out[next[PartitionOf(pair.key)]++] = pair;
  return offsets;
}

PartitionOffsets Partition(std::span<const uint64_t> keys, const std::byte* records, size_t stride,
                           uint64_t* keys_out, std::byte* records_out) {
  PartitionOffsets offsets{};
  const size_t count = keys.size();
  PENSTOCK_CHECK(count <= kMostPartitionedRecords);
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i) ++offsets[PartitionOf(keys[i]) + 1];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  // Only small numbers are scattered, in cache. The copies, which go to memory that is not, are then
  // written in sequence.
  uint16_t rows[kMostPartitionedRecords];
  PartitionOffsets next = offsets;
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i) rows[next[PartitionOf(keys[i])]++] = static_cast<uint16_t>(i);
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i) keys_out[i] = keys[rows[i]];
  WithCopier(stride, [=, &rows](auto copy) {
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i) copy(records + rows[i] * stride, records_out + i * stride);
  });
  return offsets;
}

}  // namespace penstock::engine
