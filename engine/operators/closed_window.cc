#include "engine/operators/closed_window.h"

#include <algorithm>

namespace penstock::engine {

ClosedWindow::ClosedWindow(Shards shards, int64_t slide_ms, EventTime next_end)
    : shards_(std::make_shared<const Shards>(std::move(shards))), slide_ms_(slide_ms), next_end_(next_end) {}

bool ClosedWindow::MoveToNext() {
  EventTime next = kEndOfTime;
  for (size_t port = 0; port < kMostInputs; ++port) {
    const std::vector<ClosedShard>& shards = (*shards_)[port];
    Span& span = spans_[port];
    for (; span.first < span.end && shards[span.first].windows.last_end <= end_; ++span.first)
      span.record_count -= shards[span.first].record_count;
    if (span.first < span.end) {
      next = end_ + slide_ms_;
    } else if (span.end < shards.size()) {
      next = std::min(next, shards[span.end].windows.first_end);
    }
  }
  if (next >= next_end_) return false;
  end_ = next;
  for (size_t port = 0; port < kMostInputs; ++port) {
    const std::vector<ClosedShard>& shards = (*shards_)[port];
    Span& span = spans_[port];
    for (; span.end < shards.size() && shards[span.end].windows.first_end <= end_; ++span.end)
      span.record_count += shards[span.end].record_count;
  }
  return true;
}

std::vector<RunPiece> ClosedWindow::Pieces(size_t port, Share share, Task& task) const {
  std::vector<const ClosedShard*> shards;
  ForEachShard(port, [&](const ClosedShard& shard) { shards.push_back(&shard); });
  std::vector<RunPiece> pieces;
  // Tasks start at different shards, so that they share the sealing rather than queue for it.
  for (size_t i = 0; i < shards.size(); ++i) {
    const ClosedShard& shard = *shards[(i + task.worker) % shards.size()];
    for (const Run& run : shard.Runs(share.count == 1, task.workspace)) {
      if (const RunPiece piece = run.Read(share, task.workspace); piece.size != 0) pieces.push_back(piece);
    }
  }
  return pieces;
}

void ClosedWindow::StartBatch(size_t count, Frame& frame, Task& task) const {
  frame.Reset(nullptr, 0, count);
  Vectorised([ends = frame[Operator::kWindowEndSlot].values<EventTime>(), count, end = end_] {
    std::fill_n(ends, count, end);
  });
  task.window_end = end_;
}

}  // namespace penstock::engine
