#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

#include "engine/state/slice_store.h"

namespace penstock::engine {

// One of the windows that a watermark has closed, and a way to go on to the next. Cheap to copy, and
// any thread may use its own copy. Their shards go when the last copy does.
class ClosedWindow {
 public:
  static constexpr size_t kMostInputs = 2;
  using Shards = std::array<std::vector<ClosedShard>, kMostInputs>;  // From SliceStore::TakeBefore.

  // Before the first window. There is one every `slide_ms`, up to but without `next_end`.
  ClosedWindow(Shards shards, int64_t slide_ms, EventTime next_end);

  // Skips those that are empty. False after the last.
  bool MoveToNext();

  EventTime end() const { return end_; }
  // At least as many as there are.
  size_t record_count(size_t port) const { return spans_[port].record_count; }
  size_t record_count() const { return record_count(0) + record_count(1); }

  template <typename Visit>
  void ForEachShard(size_t port, Visit visit) const {
    for (size_t i = spans_[port].first; i < spans_[port].end; ++i) {
      if (const ClosedShard& shard = (*shards_)[port][i]; shard.windows.last_end >= end_) visit(shard);
    }
  }
  // The share's records, which stay the window's.
  std::vector<RunPiece> Pieces(size_t port, Share share, Task& task) const;
  // Resets the frame to `count` results of this window.
  void StartBatch(size_t count, Frame& frame, Task& task) const;

 private:
  // Of an input's shards: the window has none outside these.
  struct Span {
    size_t first = 0;
    size_t end = 0;
    size_t record_count = 0;
  };

  std::shared_ptr<const Shards> shards_;
  int64_t slide_ms_;
  EventTime next_end_;
  EventTime end_ = kBeforeTime;
  std::array<Span, kMostInputs> spans_;
};

}  // namespace penstock::engine
