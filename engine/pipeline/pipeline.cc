#include "engine/pipeline/pipeline.h"

#include <algorithm>

namespace penstock::engine {

Frame& Frames::at(size_t index) {
  if (frames_[index] == nullptr) frames_[index] = std::make_unique<Frame>(pipeline_.slots, allocator_);
  return *frames_[index];
}

bool Frames::RunBatch(Cursor& cursor, Task& task) {
  // A task can pause only between batches, so steps that multiply rows get smaller ones, and so do wide
  // results.
  constexpr size_t kMostResultsPerBatch = 32 * kBatchRows;
  size_t rows = kMostResultsPerBatch;
  for (const auto& step : pipeline_.steps) rows /= step->FanOut(task);
  task.batch_rows = std::clamp<size_t>(rows, 1, most_batch_rows_);
  if (source_ != nullptr) Metering::SwitchTo(&source_->results_meter);
  if (!cursor.Next(at(0), task)) return false;
  Metering::SwitchTo(&pipeline_.steps.front()->meter, at(0).size());
  const size_t output_before = task.output.size();
  pipeline_.steps.front()->Run(Batch(*this, task, 0));
  const size_t rows_per_chunk =
      task.batch_rows * kOutputChunkBytes / (task.output.size() - output_before + 1);
  most_batch_rows_ = std::clamp<size_t>(rows_per_chunk, 1, std::min(2 * task.batch_rows, kBatchRows));
  return true;
}

void Batch::Forward() const {
  if (frame().size() == 0) return;
  const Step& next = *frames_->pipeline_.steps[step_ + 1];
  Metering::SwitchTo(&next.meter, frame().size());
  next.Run(Batch(*frames_, *task_, step_ + 1));
}

}  // namespace penstock::engine
