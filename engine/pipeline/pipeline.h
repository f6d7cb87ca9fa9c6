#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/pipeline/operator.h"
#include "engine/pipeline/stage.h"
#include "engine/pipeline/task.h"

namespace penstock::engine {

class Batch;

// One stage of a pipeline. Immutable while it runs, so all workers share it.
class Step {
 public:
  virtual ~Step() = default;
  // Works on batch.frame(), and calls batch.Forward for each batch that it passes on.
  virtual void Run(Batch batch) const = 0;
  // The most rows that it passes on for one that it gets.
  virtual size_t FanOut(Task& /*task*/) const { return 1; }
  virtual void Explain(std::vector<PlanLine>& lines) const = 0;

  // It is being charged when Run is called, but no longer once that has passed rows on.
  Meter meter;
};

struct Port {
  size_t operator_index;
  size_t port;
};

// What a pipeline's rows are stamped with, and its operator advances by. See Task::stamp.
enum class Pace : uint8_t {
  kEventTime,
  kClock,    // Processing time, which then is the watermark for all that follows.
  kArrival,  // A count of the bundles. The operator has no other input, and the watermark passes through it.
};

// Steps that share one loop over a batch, from an input or an operator to an operator or the sink.
struct Pipeline {
  // At most one is set. With neither, it gets a single row that has no columns.
  std::optional<size_t> from_input;
  std::optional<size_t> from_operator;
  std::optional<Port> to;  // Empty for the sink.
  // Operators that the steps read, and that must have all their input first.
  std::vector<size_t> waits_for;
  Pace pace = Pace::kEventTime;

  std::vector<SlotSpec> slots;
  std::vector<std::unique_ptr<Step>> steps;
  StagePtr stage;  // Its job gives it that before it runs.
};

// A tree of pipelines and operators. Each pipeline comes after those that it depends on, and the branches
// of a union end in the same place. It holds the operators' state, and so serves one job.
struct Plan {
  std::vector<std::string> inputs;  // The tables' names.
  std::vector<std::unique_ptr<Operator>> operators;
  std::vector<Pipeline> pipelines;
  // How far the event time of its target may lie behind the watermark of its results, if it follows that.
  std::optional<int64_t> result_lag_ms;

  // Made by the steps and operators themselves, so that it shows what runs.
  std::vector<std::string> Explain() const;

  struct AnalysedLine {
    std::string text;
    std::optional<uint64_t> rows;  // That have reached it. Empty if it is a remark.
    // Empty if it shares a loop with the line before, which then has the cost of both.
    std::optional<Meter::Reading> cost;
  };
  // The same lines, with what they have done so far; a pipeline's own has its totals. `decoding` is the time
  // that each input has taken, which gets a line too. Any thread may call it.
  std::vector<AnalysedLine> Analyse(std::span<const std::chrono::nanoseconds> decoding) const;
};

// A task hands over its output, and perhaps waits for the sink, once it has this much.
inline constexpr size_t kOutputChunkBytes = size_t{256} << 10;

// One worker's vectors for one pipeline, made when first needed. Borrows the pipeline.
class alignas(64) Frames {
 public:
  // `source` is the operator that its rows come from, if any.
  Frames(const Pipeline& pipeline, const Operator* source, memory::Allocator allocator)
      : pipeline_(pipeline), source_(source), allocator_(allocator), frames_(pipeline.steps.size() + 1) {}

  // Runs the pipeline on the cursor's next batch. False if there was none.
  bool RunBatch(Cursor& cursor, Task& task);

 private:
  // Nothing is known yet of how wide the results are.
  static constexpr size_t kFirstRowsForSink = 8;

  friend class Batch;
  Frame& at(size_t index);

  const Pipeline& pipeline_;
  const Operator* source_;
  memory::Allocator allocator_;
  std::vector<std::unique_ptr<Frame>> frames_;  // The one that all steps share, then a spare for each.
  size_t most_batch_rows_ = pipeline_.to ? kBatchRows : kFirstRowsForSink;
};

// A step's view of the rows that have reached it.
class Batch {
 public:
  Frame& frame() const { return frames_->at(0); }
  // For this step alone, to set rows aside in.
  Frame& spare_frame() const { return frames_->at(step_ + 1); }
  Task& task() const { return *task_; }
  // Runs the later steps on the frame's rows, if there are any. They may change every slot.
  void Forward() const;

 private:
  friend class Frames;
  Batch(Frames& frames, Task& task, size_t step) : frames_(&frames), task_(&task), step_(step) {}

  Frames* frames_;
  Task* task_;
  size_t step_;
};

}  // namespace penstock::engine
