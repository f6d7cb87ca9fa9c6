#include "engine/state/run.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "engine/base/error.h"
#include "engine/data/fields.h"
#include "engine/primitives/maintenance.h"

namespace penstock::engine {
namespace {

// The start of a piece, after which the hardware follows the stream.
void Prefetch(const void* start, size_t bytes) {
  constexpr size_t kCacheLineBytes = 64;
  constexpr size_t kMostBytes = 2 << 10;
  for (size_t at = 0; at < std::min(bytes, kMostBytes); at += kCacheLineBytes)
    __builtin_prefetch(static_cast<const std::byte*>(start) + at);
}

// Pieces shorter than this are copied together.
constexpr size_t kShortPieceBytes = 16 << 10;

}  // namespace

RunPiece Run::Piece(Share share) const {
  if (share.count == 1) return All();
  const size_t first = (*partitions)[share.first_partition()];
  return All().Slice(first, (*partitions)[share.end_partition()] - first, records->layout().stride);
}

RunPiece Run::Read(Share share, Workspace& workspace) const {
  const RunPiece piece = Piece(share);
  CountRead(piece.size, workspace);
  return piece;
}

void Run::CountRead(size_t record_count, Workspace& workspace) const {
  if (workspace.reads == nullptr) return;
  const size_t record_bytes = records->layout().stride + (keys.data() != nullptr ? sizeof(uint64_t) : 0);
  workspace.reads->Add(node, record_count, record_count * record_bytes);
}

size_t SharesFor(size_t record_count) {
  return std::min(std::bit_ceil((record_count + kRecordsPerTask - 1) / kRecordsPerTask), kPartitionCount);
}

Kpa ExtractPieces(std::span<const RunPiece> pieces, const RecordShape& shape, Workspace& workspace) {
  const size_t stride = shape.stride();
  size_t size = 0;
  for (const RunPiece& piece : pieces) size += piece.size;
  Kpa kpa;
  kpa.Reserve(size, workspace.allocator);
  // The records will be read in the order of their keys, which is no order at all. A partition's pieces
  // lie at about one offset in every run, where they would evict each other from the cache.
  const bool copies = stride != 0 && pieces.size() > 8 && size * stride < pieces.size() * kShortPieceBytes;
  BundleBuilder together(shape.layout, workspace.allocator);
  if (copies) together.Reserve(size);
  for (size_t p = 0; p < pieces.size(); ++p) {
    auto [keys, records, count] = pieces[p];
    if (p + 1 < pieces.size() && keys != nullptr) {
      Prefetch(pieces[p + 1].keys, pieces[p + 1].size * sizeof(uint64_t));
      Prefetch(pieces[p + 1].records, pieces[p + 1].size * stride);
    }
    if (copies && count != 0)
      records = static_cast<std::byte*>(std::memcpy(together.Append(count), records, count * stride));
    if (keys != nullptr) Extract({keys, count}, records, stride, kpa, workspace.allocator);
    static constexpr uint64_t kNoKeys[kBatchRows] = {};
    for (size_t i = 0; keys == nullptr && i < count; i += kBatchRows)
      Extract({kNoKeys, std::min(kBatchRows, count - i)}, records + i * stride, stride, kpa,
              workspace.allocator);
  }
  if (copies) kpa.Link(together.Finish());
  workspace.allocator.Touched(memory::Tier::kDram, size * stride);
  return kpa;
}

Groups GatherPieces(std::span<const RunPiece> pieces, const RecordShape& shape, bool sorted,
                    Workspace& workspace) {
  size_t rows = 0;
  for (const RunPiece& piece : pieces) rows += piece.size;
  Metering::CountRows(rows);
  std::optional<Metered> metered;
  if (shape.keyed()) metered.emplace(shape.meters->gather, rows);
  return GroupPieces(pieces, shape, sorted, workspace);
}

Groups GroupPieces(std::span<const RunPiece> pieces, const RecordShape& shape, bool sorted,
                   Workspace& workspace) {
  Kpa kpa = ExtractPieces(pieces, shape, workspace);
  if (sorted && pieces.size() > 1) {
    std::vector<std::span<const Pair>> runs;
    const Pair* next = kpa.pairs().data();
    for (const RunPiece& piece : pieces)
      runs.emplace_back(std::exchange(next, next + piece.size), piece.size);
    Kpa merged = Merge(runs, workspace);
    merged.TakeLinks(kpa);
    kpa = std::move(merged);
  } else if (!sorted && shape.keyed()) {
    Sort(kpa.pairs(), workspace);
  }
  workspace.allocator.Touched(kpa.tier(), 2 * kpa.pairs().size_bytes());
  return FindGroups(std::move(kpa), shape.key, workspace);
}

void RunBuilder::Reserve(size_t count) {
  if (count <= capacity_) return;
  records_.Reserve(count);
  if (shape_.keyed()) {
    memory::Block grown = AllocatePairs(count * sizeof(uint64_t), allocator_);
    std::copy_n(keys(), size(), reinterpret_cast<uint64_t*>(grown.data()));
    keys_ = std::move(grown);
  }
  capacity_ = count;
}

uint64_t* RunBuilder::MakeRoom(size_t count) {
  if (size() + count > capacity_) Reserve(std::bit_ceil(size() + count));
  allocator_.Touched(memory::Tier::kDram, count * shape_.stride());
  if (!shape_.keyed()) return nullptr;
  allocator_.Touched(keys_.tier(), count * sizeof(uint64_t));
  return keys() + size();
}

std::byte* RunBuilder::Append(const KeyedRows& rows, std::span<const uint32_t> chosen) {
  // There is no going back, since all that callers do next is fill in the records' states.
  Metering::SwitchTo(&shape_.meters->append, chosen.size());
  if (uint64_t* keys = MakeRoom(chosen.size()); keys != nullptr && chosen.size() == rows.size()) {
    std::copy(rows.keys.begin(), rows.keys.end(), keys);
  } else if (keys != nullptr) {
    for (size_t i = 0; i < chosen.size(); ++i) keys[i] = rows.keys[chosen[i]];
  }
  std::byte* first = records_.Append(chosen.size());
  shape_.Store(rows.columns, chosen, first, texts());
  return first;
}

std::byte* RunBuilder::AppendCopies(std::span<const Pair> pairs, bool with_texts) {
  if (uint64_t* keys = MakeRoom(pairs.size())) {
    for (size_t i = 0; i < pairs.size(); ++i) keys[i] = pairs[i].key;
  }
  Materialize(pairs, records_);
  std::byte* first = record(size() - pairs.size());
  if (with_texts) CopyTexts(*shape_.layout, first, pairs.size(), texts());
  return first;
}

Run RunBuilder::Finish() {
  capacity_ = 0;
  const int node = records_.node();
  return {std::move(keys_), records_.Finish(), nullptr, node};
}

Run RunBuilder::FinishPartitioned() {
  if (size() > UINT32_MAX) throw Error("a window has more than 4 billion keys");
  auto partitions = std::make_unique<PartitionOffsets>();
  const uint64_t* const first = keys();
  const uint64_t* start = first;
  for (size_t p = 1; p <= kPartitionCount; ++p) {
    start = std::partition_point(start, first + size(), [&](uint64_t key) { return PartitionOf(key) < p; });
    (*partitions)[p] = static_cast<uint32_t>(start - first);
  }
  Run run = Finish();
  run.partitions = std::move(partitions);
  return run;
}

Run RunBuilder::Partitioned() {
  RunBuilder out(shape_, allocator_);
  out.Reserve(size());
  uint64_t* const keys_out = out.MakeRoom(size());
  auto partitions = std::make_unique<PartitionOffsets>(
      Partition({keys(), size()}, record(0), shape_.stride(), keys_out, out.records_.Append(size())));
  std::swap(out.texts(), texts());
  Clear();
  Run run = out.Finish();
  run.partitions = std::move(partitions);
  return run;
}

void RunBuilder::Clear() {
  records_.Clear();
  texts().Clear();
}

}  // namespace penstock::engine
