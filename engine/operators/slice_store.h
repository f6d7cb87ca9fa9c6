#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "engine/operators/shard.h"
#include "engine/primitives/refine.h"

namespace penstock::engine {

// One of `count` equal ranges of the partitions: what one task closes. `count` is a power of two.
struct Share {
  size_t index = 0;
  size_t count = 1;
};

// Every worker's shard of one slice, once no more rows can come. Many tasks may read it at once.
class ClosedSlice {
 public:
  explicit ClosedSlice(const RecordShape& shape) : shape_(&shape) {}
  void Add(std::unique_ptr<Shard> shard);

  size_t record_count() const { return record_count_; }
  size_t run_count() const { return run_count_; }

  // The share's records, grouped by key. The pairs are the caller's own, and the records stay ours.
  Groups Gather(Share share, Task& task) const;
  // One of the runs of a slice that has no key, as one group.
  Groups GatherRun(size_t index, Task& task) const;

 private:
  void Seal(bool read_whole, Task& task) const;

  const RecordShape* shape_;
  std::vector<std::unique_ptr<Shard>> shards_;
  size_t record_count_ = 0;
  size_t run_count_ = 0;
};

// An operator's state for one input, by slice of time and worker. The shape must outlive it.
class SliceStore {
 public:
  SliceStore(const RecordShape& shape, size_t workers) : shape_(shape), workers_(workers) {}

  // The task's worker's shard, which no one else touches until its slice is taken.
  Shard& ShardFor(EventTime slice_end, Task& task);
  // Removes the slices whose last millisecond is at or before `watermark`. Workers may go on filling others.
  std::map<EventTime, ClosedSlice> TakeThrough(EventTime watermark);

 private:
  struct alignas(64) Worker {
    std::mutex mutex;  // Taken once a batch, and contended only when a slice closes.
    std::map<EventTime, std::unique_ptr<Shard>> shards;
  };

  const RecordShape& shape_;
  std::vector<Worker> workers_;
};

}  // namespace penstock::engine
