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
  if (!cursor.Next(at(0), task)) return false;
  const size_t output_before = task.output.size();
  pipeline_.steps.front()->Run(Batch(*this, task, 0));
  const size_t rows_per_chunk =
      task.batch_rows * kOutputChunkBytes / (task.output.size() - output_before + 1);
  most_batch_rows_ = std::clamp<size_t>(rows_per_chunk, 1, std::min(2 * task.batch_rows, kBatchRows));
  return true;
}

void Batch::Forward() const {
  if (frame().size() != 0) frames_->pipeline_.steps[step_ + 1]->Run(Batch(*frames_, *task_, step_ + 1));
}

std::vector<std::string> Plan::Explain() const {
  constexpr size_t kPrimitiveWidth = 15;
  const auto state = [](size_t operator_index) { return "state " + std::to_string(operator_index + 1); };
  std::vector<std::string> text;
  for (size_t p = 0; p < pipelines.size(); ++p) {
    const Pipeline& pipeline = pipelines[p];
    text.push_back("Pipeline " + std::to_string(p + 1) + ": " +
                   (pipeline.from_input      ? "table " + inputs[*pipeline.from_input]
                    : pipeline.from_operator ? state(*pipeline.from_operator)
                                             : "one row") +
                   " -> " + (pipeline.to ? state(pipeline.to->operator_index) : "sink"));
    std::vector<PlanLine> lines;
    if (pipeline.from_operator) operators[*pipeline.from_operator]->ExplainAdvance(lines);
    for (const auto& step : pipeline.steps) step->Explain(lines);
    for (PlanLine& line : lines) {
      line.primitive.resize(std::max(line.primitive.size() + 1, kPrimitiveWidth), ' ');
      text.push_back("  " + line.primitive + line.detail);
    }
  }
  return text;
}

}  // namespace penstock::engine
