#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "engine/primitives/grouping.h"
#include "engine/primitives/refine.h"
#include "engine/state/record_shape.h"

// State at rest. A run is a KPA whose records lie in the order of its keys, so that its pointers need
// not be stored: the keys are in the tier that a KPA's impact chooses, and the records in DRAM.
// Whatever allocates here throws memory::OutOfMemory.
namespace penstock::engine {

// Consecutive records and their keys. Borrowed.
struct RunPiece {
  const uint64_t* keys;  // Null if the shape has no key.
  const std::byte* records;
  size_t size;

  RunPiece Slice(size_t first, size_t count, size_t stride) const {
    return {keys == nullptr ? nullptr : keys + first, records + first * stride, count};
  }
};

// Immutable, so any thread may read it.
struct Run {
  RunPiece All() const {
    return {reinterpret_cast<const uint64_t*>(keys.data()), records->record(0), records->size()};
  }
  // Requires `partitions`, unless the share is the only one.
  RunPiece Piece(Share share) const;
  // The same, for a task that turns state into results. Both count what it fetches.
  RunPiece Read(Share share, Workspace& workspace) const;
  void CountRead(size_t record_count, Workspace& workspace) const;

  memory::Block keys;
  BundleRef records;
  std::unique_ptr<PartitionOffsets> partitions;  // Null if the records are in the order that they came in.
  int node = memory::kAnyNode;
};

// A task's pairs and their scratch space then fit in a core's own cache.
inline constexpr size_t kRecordsPerTask = size_t{1} << 14;
// How many shares so many records are worth cutting into.
size_t SharesFor(size_t record_count);

// Extracts the pairs of the pieces, one after the other. With many pieces, they may point at copies.
Kpa ExtractPieces(std::span<const RunPiece> pieces, const RecordShape& shape, Workspace& workspace);
// The same, grouped by key. With `sorted`, each piece is in order already, and they are merged.
Groups GroupPieces(std::span<const RunPiece> pieces, const RecordShape& shape, bool sorted,
                   Workspace& workspace);
// The same for an operator's results, as RecordShape::ExplainGather shows it.
Groups GatherPieces(std::span<const RunPiece> pieces, const RecordShape& shape, bool sorted,
                    Workspace& workspace);

// Fills runs, one after another. Used by one thread at a time. The shape must outlive it.
class RunBuilder {
 public:
  RunBuilder(const RecordShape& shape, const memory::Allocator& allocator)
      : shape_(shape), allocator_(allocator), records_(shape.layout, allocator) {}

  // For the keys that it allocates from now on.
  void Retag(std::optional<memory::Impact> impact) { allocator_.impact = impact; }
  void Reserve(size_t count);
  // Adds a record for each of the `chosen` rows, which ascend, with its columns filled in, and returns the
  // first. It stays in place until more are added.
  std::byte* Append(const KeyedRows& rows, std::span<const uint32_t> chosen);
  // Adds copies of records. Without `with_texts`, their long strings are still borrowed.
  std::byte* AppendCopies(std::span<const Pair> pairs, bool with_texts = true);

  size_t size() const { return records_.size(); }
  std::byte* record(size_t row) const { return records_.record(row); }
  TextArena& texts() { return records_.texts(); }
  RunPiece All() const { return {keys(), record(0), size()}; }

  // Each leaves the builder empty. The first two give its memory away, and the others keep it.
  Run Finish();
  // For records that were added in the order of their partitions.
  Run FinishPartitioned();
  Run Partitioned();
  void Clear();

 private:
  uint64_t* keys() const { return reinterpret_cast<uint64_t*>(keys_.data()); }
  uint64_t* MakeRoom(size_t count);

  const RecordShape& shape_;
  memory::Allocator allocator_;
  memory::Block keys_;
  BundleBuilder records_;
  size_t capacity_ = 0;
};

}  // namespace penstock::engine
