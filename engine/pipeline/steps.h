#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/pipeline/pipeline.h"
#include "engine/primitives/key_codec.h"

// The steps that keep no state. The planner fills in their fields; names and texts are for EXPLAIN.
namespace penstock::engine {

// Loads fields and computes expressions. A row that fails is skipped or fails the job, as the task says.
struct ComputeStep final : Step {
  Program program;
  std::vector<std::string> results;

  void Run(Batch batch) const override;
  void Explain(std::vector<PlanLine>& lines) const override;
};

// A step that drops, repeats or reorders rows, and so moves the slots that later steps read.
struct ReshapingStep : Step {
  std::vector<Slot> live;
};

struct SelectStep final : ReshapingStep {
  Slot condition = 0;
  std::string text;

  void Run(Batch batch) const override;
  void Explain(std::vector<PlanLine>& lines) const override;
};

// Gives the rows a resident key: Extract the first time, and KeySwap if they had another.
struct KeyStep final : Step {
  KeyCodec codec;
  std::vector<Slot> columns;
  Slot key = 0;
  std::string name;
  std::optional<std::string> replaced_name;

  void Run(Batch batch) const override;
  void Explain(std::vector<PlanLine>& lines) const override;
};

// Numbers the rows by their place in their table's input, for breaking ties.
struct OrdinalStep final : Step {
  Slot ordinal = 0;

  void Run(Batch batch) const override;
  void Explain(std::vector<PlanLine>& /*lines*/) const override {}
};

// Ends a pipeline by encoding its rows for the sink.
struct SinkStep final : Step {
  std::vector<Slot> columns;
  std::string text;

  void Run(Batch batch) const override;
  void Explain(std::vector<PlanLine>& lines) const override;
};

// Ends a pipeline in an operator. With a window, it drops the late rows and partitions the rest.
struct StateStep final : Step {
  Operator* target = nullptr;
  size_t port = 0;
  std::vector<Slot> columns;
  Slot key = 0;
  std::optional<Slot> window_end;
  std::vector<Slot> live;  // All of the above, each once.
  std::string window_text;

  void Run(Batch batch) const override;
  void Explain(std::vector<PlanLine>& lines) const override;

 private:
  void DropLateRows(Frame& frame, Task& task) const;
  void PartitionByWindow(Batch batch) const;
  void Deliver(Frame& frame, EventTime slice_end, Task& task) const;
};

}  // namespace penstock::engine
