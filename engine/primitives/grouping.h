#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "engine/data/vector.h"
#include "engine/primitives/kpa.h"

// The paper's grouping primitives but Join. They read and write in sequence, and look into no record.
namespace penstock::engine {

// Select: lists, in order, those of `count` rows whose condition is TRUE, and returns how many.
size_t Select(const Vector& condition, size_t count, uint32_t* rows);
// The same for flags, each 0 or 1.
size_t Select(std::span<const uint8_t> flags, uint32_t* rows);

// Sort: by resident key. Equal keys end up in any order.
void Sort(std::span<Pair> pairs, Workspace& workspace);

// Merge: any number of sorted runs into one. It is not linked to their bundles.
Kpa Merge(std::span<const std::span<const Pair>> runs, Workspace& workspace);

// A partition is a range of resident keys: those with the same top bits.
inline constexpr int kPartitionBits = 8;
inline constexpr size_t kPartitionCount = size_t{1} << kPartitionBits;
inline size_t PartitionOf(uint64_t key) { return key >> (64 - kPartitionBits); }
// Partition p of an array starts at offsets[p] and ends at offsets[p + 1].
using PartitionOffsets = std::array<uint32_t, kPartitionCount + 1>;

// One of `count` ranges of the partitions, which are equal if that is a power of two: what one task works on.
struct Share {
  size_t index = 0;
  size_t count = 1;

  size_t first_partition() const { return index * kPartitionCount / count; }
  size_t end_partition() const { return (index + 1) * kPartitionCount / count; }
};

// Partition: copies `pairs` to `out`, partition after partition, each in its old order.
PartitionOffsets Partition(std::span<const Pair> pairs, std::span<Pair> out);
// The same fused with Materialize, for up to so many keys whose records are consecutive: it copies both.
inline constexpr size_t kMostPartitionedRecords = size_t{1} << 15;
PartitionOffsets Partition(std::span<const uint64_t> keys, const std::byte* records, size_t stride,
                           uint64_t* keys_out, std::byte* records_out);

}  // namespace penstock::engine
