#include "engine/operators/slice_store.h"

#include <algorithm>

namespace penstock::engine {
namespace {

Kpa Concatenate(std::span<const std::span<const Pair>> pieces, Workspace& workspace) {
  size_t size = 0;
  for (const auto& piece : pieces) size += piece.size();
  Kpa all(size, workspace.allocator);
  auto out = all.pairs().begin();
  for (const auto& piece : pieces) out = std::copy(piece.begin(), piece.end(), out);
  return all;
}

// The records are about to be read in the order of their keys, which is no order at all. Asking for
// them now, while they are still neighbours, brings them in at the speed of a sequential read.
void PrefetchRecords(std::span<const Pair> piece, size_t stride) {
  constexpr size_t kCacheLineBytes = 64;
  for (size_t at = 0; at < piece.size() * stride; at += kCacheLineBytes)
    __builtin_prefetch(piece[0].record + at, 0, 2);
}

}  // namespace

void ClosedSlice::Add(std::unique_ptr<Shard> shard) {
  record_count_ += shard->record_count();
  run_count_ += shard->run_count();
  shards_.push_back(std::move(shard));
}

// Tasks start at different shards, so that they share the work rather than queue for it.
void ClosedSlice::Seal(bool read_whole, Task& task) const {
  for (size_t i = 0; i < shards_.size(); ++i) {
    shards_[(i + task.worker) % shards_.size()]->SealClosed(task.workspace, read_whole);
  }
}

Groups ClosedSlice::Gather(Share share, Task& task) const {
  Seal(share.count == 1, task);
  const size_t first_partition = share.index * kPartitionCount / share.count;
  const size_t end_partition = first_partition + kPartitionCount / share.count;
  std::vector<std::span<const Pair>> pieces;
  pieces.reserve(run_count_);
  for (const auto& shard : shards_) {
    for (const Run& run : shard->runs()) {
      std::span<const Pair> piece = run.kpa.pairs();
      if (share.count > 1) {
        piece = piece.first((*run.partitions)[end_partition]).subspan((*run.partitions)[first_partition]);
        PrefetchRecords(piece, shape_->layout->stride);
      }
      if (!piece.empty()) pieces.push_back(piece);
    }
  }
  Workspace& workspace = task.workspace;
  const bool merge = shape_->keyed() && shape_->sorts_runs;
  Kpa sorted = merge ? Merge(pieces, workspace) : Concatenate(pieces, workspace);
  if (shape_->keyed() && !merge) Sort(sorted.pairs(), workspace);
  workspace.allocator.Touched(sorted.tier(), 2 * sorted.pairs().size_bytes());
  workspace.allocator.Touched(memory::Tier::kDram, sorted.size() * shape_->layout->stride);
  return FindGroups(std::move(sorted), shape_->key, workspace);
}

Groups ClosedSlice::GatherRun(size_t index, Task& task) const {
  Seal(true, task);
  auto shard = shards_.begin();
  for (; index >= (*shard)->runs().size(); ++shard) index -= (*shard)->runs().size();
  const std::span<const Pair> run = (*shard)->runs()[index].kpa.pairs();
  task.workspace.allocator.Touched(memory::Tier::kDram, run.size() * shape_->layout->stride);
  return {Concatenate({&run, 1}, task.workspace), {0, static_cast<uint32_t>(run.size())}};
}

Shard& SliceStore::ShardFor(EventTime slice_end, Task& task) {
  Worker& worker = workers_[task.worker];
  const std::lock_guard lock(worker.mutex);
  auto found = worker.shards.find(slice_end);
  if (found == worker.shards.end()) {
    found = worker.shards.emplace(slice_end, std::make_unique<Shard>(shape_, task.workspace.allocator)).first;
  }
  return *found->second;
}

std::map<EventTime, ClosedSlice> SliceStore::TakeThrough(EventTime watermark) {
  std::map<EventTime, ClosedSlice> closed;
  for (Worker& worker : workers_) {
    const std::lock_guard lock(worker.mutex);
    while (!worker.shards.empty() && worker.shards.begin()->first - 1 <= watermark) {
      auto node = worker.shards.extract(worker.shards.begin());
      closed.try_emplace(node.key(), shape_).first->second.Add(std::move(node.mapped()));
    }
  }
  return closed;
}

}  // namespace penstock::engine
