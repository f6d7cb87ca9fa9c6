#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "engine/data/windows.h"
#include "engine/state/shard.h"

namespace penstock::engine {

// A shard that no more rows can come to, since the first of its windows has closed. Many tasks may
// seal and read it at once.
struct ClosedShard {
  // Seals it first. `whole` says that the caller wants all of it.
  const std::vector<Run>& Runs(bool whole, Workspace& workspace) const {
    shard->Seal(whole && first_end == windows.last_end, workspace);
    return shard->runs();
  }

  WindowRange windows;  // Those that have yet to read it.
  std::shared_ptr<Shard> shard;
  EventTime first_end;  // Of the first of all its windows.
  // Before it was sealed, which may lessen them.
  size_t record_count;
  size_t run_count;
};

// An operator's state for one input, by slice of time and worker.
class SliceStore {
 public:
  using MakeShard = std::function<std::unique_ptr<Shard>(const memory::Allocator&)>;

  SliceStore(size_t workers, MakeShard make_shard) : make_shard_(std::move(make_shard)), workers_(workers) {}

  // The worker's own shard, which no one else touches until a watermark reaches its first window.
  Shard& ShardFor(WindowRange windows, size_t worker, const memory::Allocator& allocator);

  // The shards of every window that has closed since the last call, in the order of their first windows.
  // Those that also have windows from `next_end` on are kept for later calls. Workers may go on
  // filling the others.
  std::vector<ClosedShard> TakeBefore(EventTime next_end);

  // The same, in place of that, but it keeps none.
  std::vector<ClosedShard> TakeWhole(EventTime next_end);

  // The ends of the first window that has rows, and of the first whose closing will free a shard; or
  // kEndOfTime. Called as TakeBefore is.
  WindowRange EarliestEnds();

  // Seals every shard and gives the share's records, by slice. No worker may be adding rows.
  std::map<WindowRange, std::vector<RunPiece>> Contents(Share share, bool keyed, Workspace& workspace) const;

 private:
  struct alignas(64) Worker {
    std::mutex mutex;  // Taken once a batch, and contended only when a window closes.
    std::map<WindowRange, std::unique_ptr<Shard>> shards;
  };

  MakeShard make_shard_;
  std::vector<Worker> workers_;
  std::vector<ClosedShard> kept_;
};

}  // namespace penstock::engine
