#pragma once

#include <cstddef>
#include <mutex>
#include <vector>

#include "engine/state/run.h"

namespace penstock::engine {

// What one worker holds of one slice of one input: finished runs, and one that is being filled. This
// class keeps a record for each row, and subclasses keep fewer. That worker alone adds to it, and
// then any number of tasks may seal and read it. Allocating throws memory::OutOfMemory.
class Shard {
 public:
  // Few enough that a run is partitioned in cache, and enough that each partition's share of it is
  // read in sequence.
  static constexpr size_t kRunRows = kMostPartitionedRecords;

  // The shape must outlive it.
  Shard(const RecordShape& shape, const memory::Allocator& allocator)
      : shape_(shape),
        bookkeeping_(allocator.pool->Charge(kBookkeepingBytes, allocator.account)),
        open_(shape, allocator) {}
  virtual ~Shard() = default;

  virtual void Add(const KeyedRows& rows, Workspace& workspace);
  // Of this shape, from saved state.
  void AddCopies(std::span<const Pair> records, Workspace& workspace);

  // Puts all that it holds in `runs`. With `read_whole`, no task will ever want just a share.
  void Seal(bool read_whole, Workspace& workspace);
  const std::vector<Run>& runs() const { return runs_; }

  // Neither may be called while it is being sealed.
  virtual size_t record_count() const { return sealed_records_ + open_.size(); }
  size_t run_count() const { return runs_.size() + (open_.size() != 0 ? 1 : 0); }

 protected:
  // The open run, after finishing it if it has no room for `count` more records.
  RunBuilder& RoomFor(size_t count, Workspace& workspace);
  // Before it is sealed: moves to the open run whatever else the subclass holds.
  virtual void Drain(Workspace& /*workspace*/) {}
  // Makes a run of the open one, partitioned if it has a key, and empties that.
  virtual Run Arrange(RunBuilder& open, Workspace& workspace);
  // After a run has been finished, and before more rows come.
  virtual void OnRunFinished(Workspace& /*workspace*/) {}
  void ReplaceRuns(Run run);

  const RecordShape& shape() const { return shape_; }

 private:
  // About what a shard takes on the heap, here and while it is closed. With a row or two in each of many
  // windows, that is most of the state.
  static constexpr size_t kBookkeepingBytes = 1024;

  void FinishRun(bool read_whole, Workspace& workspace);

  const RecordShape& shape_;
  memory::Block bookkeeping_;
  RunBuilder open_;
  std::vector<Run> runs_;
  size_t sealed_records_ = 0;
  std::mutex sealing_mutex_;
};

}  // namespace penstock::engine
