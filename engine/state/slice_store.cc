#include "engine/state/slice_store.h"

#include <algorithm>

namespace penstock::engine {

Shard& SliceStore::ShardFor(WindowRange windows, size_t worker, const memory::Allocator& allocator) {
  auto& [mutex, shards] = workers_[worker];
  const std::lock_guard lock(mutex);
  auto found = shards.find(windows);
  if (found == shards.end()) found = shards.emplace(windows, make_shard_(allocator)).first;
  return *found->second;
}

std::vector<ClosedShard> SliceStore::TakeWhole(EventTime next_end) {
  std::vector<ClosedShard> closed = std::exchange(kept_, {});
  for (auto& [mutex, shards] : workers_) {
    const std::lock_guard lock(mutex);
    while (!shards.empty() && (shards.begin()->first.first_end < next_end || next_end == kEndOfTime)) {
      auto node = shards.extract(shards.begin());
      const WindowRange windows = node.key();
      const size_t records = node.mapped()->record_count();
      const size_t runs = node.mapped()->run_count();
      closed.push_back({windows, std::move(node.mapped()), windows.first_end, records, runs});
    }
  }
  std::sort(closed.begin(), closed.end(), [](const auto& a, const auto& b) { return a.windows < b.windows; });
  return closed;
}

std::vector<ClosedShard> SliceStore::TakeBefore(EventTime next_end) {
  std::vector<ClosedShard> closed = TakeWhole(next_end);
  for (const ClosedShard& shard : closed) {
    if (shard.windows.last_end >= next_end && next_end != kEndOfTime)
      kept_.emplace_back(shard).windows.first_end = next_end;
  }
  return closed;
}

WindowRange SliceStore::EarliestEnds() {
  WindowRange earliest;
  const auto include = [&](WindowRange windows) {
    earliest = {std::min(earliest.first_end, windows.first_end),
                std::min(earliest.last_end, windows.last_end)};
  };
  for (const ClosedShard& closed : kept_) include(closed.windows);
  for (auto& [mutex, shards] : workers_) {
    const std::lock_guard lock(mutex);
    for (const auto& [windows, shard] : shards) include(windows);
  }
  return earliest;
}

std::map<WindowRange, std::vector<RunPiece>> SliceStore::Contents(Share share, bool keyed,
                                                                  Workspace& workspace) const {
  std::map<WindowRange, std::vector<RunPiece>> contents;
  // Records with no key are all in the first partition.
  if (!keyed && share.index != 0) return contents;
  const auto add = [&](WindowRange windows, Shard& shard) {
    shard.Seal(false, workspace);
    for (const Run& run : shard.runs()) contents[windows].push_back(run.Piece(keyed ? share : Share{}));
  };
  for (const ClosedShard& closed : kept_) add(closed.windows, *closed.shard);
  for (const Worker& worker : workers_) {
    for (const auto& [windows, shard] : worker.shards) add(windows, *shard);
  }
  return contents;
}

}  // namespace penstock::engine
