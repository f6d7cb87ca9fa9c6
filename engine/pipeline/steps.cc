#include "engine/pipeline/steps.h"

#include <algorithm>
#include <numeric>

#include "engine/base/value_text.h"
#include "engine/data/fields.h"
#include "engine/pipeline/arrival.h"
#include "engine/primitives/grouping.h"
#include "engine/runtime/connector.h"

namespace penstock::engine {
namespace {

Rejection Describe(const RowErrors::Entry& error, const Frame& frame, const Task& task) {
  const std::string cause = error.cause + ", in " + error.expression;
  if (task.arrival != nullptr) return task.arrival->Describe(frame.RecordOf(error.row), cause);
  if (task.window_end == kBeforeTime) return {.cause = cause};
  return {.source = "the window that ends at " + TimestampText(task.window_end), .cause = cause};
}

void SkipOrFail(Frame& frame, Task& task) {
  std::vector<uint32_t> good_rows;
  for (uint32_t row = 0; row < frame.size(); ++row) {
    if (!frame.errors().Has(row)) good_rows.push_back(row);
  }
  const std::vector<RowErrors::Entry> errors = frame.errors().Take();
  if (!task.skips_rows) {
    throw Error(Describe(errors.front(), frame, task).ToString(),
                "'errors' = 'skip' on the table counts such rows and goes on");
  }
  for (size_t i = 0; i < errors.size() && Decoded::HasRoom(task.skipped); ++i)
    task.skipped.push_back(Describe(errors[i], frame, task));
  task.skipped_count += errors.size();
  std::vector<Slot> every_slot(frame.slots().size());
  std::iota(every_slot.begin(), every_slot.end(), 0);
  frame.Keep(good_rows, every_slot);
}

// Passes on a copy of a row for each number that list(input, row, add) adds, with that in the slot `out`.
template <typename List>
void Repeat(Batch batch, const ReshapingStep& step, Slot out, const List& list) {
  const std::span<const Slot> live = step.live;
  Frame& frame = batch.frame();
  // There may be several batches of output, so the input has to be kept apart.
  Frame& input = batch.spare_frame();
  input.Gather(frame, EveryRow(frame.size()), live);
  uint32_t rows[kBatchRows];
  int64_t numbers[kBatchRows];
  size_t count = 0;
  const auto emit = [&] {
    frame.Gather(input, {rows, count}, live);
    frame[out].ClearNulls();
    std::copy_n(numbers, std::exchange(count, 0), frame[out].values<int64_t>());
    batch.Forward();
    Metering::SwitchTo(&step.meter);
  };
  for (uint32_t row = 0; row < input.size(); ++row) {
    list(input, row, [&](int64_t number) {
      if (count == kBatchRows) emit();
      rows[count] = row;
      numbers[count++] = number;
    });
  }
  emit();
}

}  // namespace

void Compute(const Program& program, Frame& frame, Task& task) {
  RunProgram(program, frame);
  if (!frame.errors().empty()) SkipOrFail(frame, task);
}

void ComputeStep::Run(Batch batch) const {
  Compute(program, batch.frame(), batch.task());
  batch.Forward();
}

void ComputeStep::Explain(std::vector<PlanLine>& lines) const {
  for (const std::string& result : results) lines.push_back({"Map", result});
}

void SelectStep::Run(Batch batch) const {
  Frame& frame = batch.frame();
  uint32_t rows[kBatchRows];
  frame.Keep({rows, Select(frame[condition], frame.size(), rows)}, live);
  batch.Forward();
}

void SelectStep::Explain(std::vector<PlanLine>& lines) const { lines.push_back({"Select", text}); }

void KeyStep::Run(Batch batch) const {
  Frame& frame = batch.frame();
  codec.Encode(frame.ColumnsOf(columns), frame.size(), frame[key].values<uint64_t>());
  batch.Forward();
}

void KeyStep::Explain(std::vector<PlanLine>& lines) const {
  const std::string resident = "resident key: " + name + (codec.hashed() ? " (hashed)" : "");
  if (replaced_name) {
    lines.push_back({"KeySwap", resident + ", in place of " + *replaced_name});
  } else {
    lines.push_back({"Extract", resident});
  }
}

void OrdinalStep::Run(Batch batch) const {
  Frame& frame = batch.frame();
  const uint64_t rows_before = batch.task().arrival->rows_before;
  uint64_t* ordinals = frame[ordinal].values<uint64_t>();
  for (size_t i = 0; i < frame.size(); ++i) ordinals[i] = rows_before + frame.RecordOf(i);
  batch.Forward();
}

void StampStep::Run(Batch batch) const {
  std::fill_n(batch.frame()[stamp].values<EventTime>(), batch.frame().size(), batch.task().stamp);
  batch.Forward();
}

void ReleaseTimeStep::Run(Batch batch) const {
  Frame& frame = batch.frame();
  Task& task = batch.task();
  task.FindRowWatermarks();
  const EventTime* times = time ? frame[*time].values<EventTime>() : nullptr;
  EventTime* out = frame[release_time].values<EventTime>();
  for (size_t i = 0; i < frame.size(); ++i)
    out[i] = std::max(task.WatermarkBefore(frame, i, released), times != nullptr ? times[i] : kBeforeTime) +
             past_ms;
  batch.Forward();
}

void SinkStep::Run(Batch batch) const {
  Task& task = batch.task();
  task.sink.Encode(batch.frame().ColumnsOf(columns), batch.frame().size(), task.output);
  task.output_rows += batch.frame().size();
  if (task.latest_output) task.latest_output->Add(batch.frame().ColumnsOf(columns), batch.frame().size());
  // Only joins with several static tables, or enormous strings, make this much of one batch.
  constexpr size_t kAlwaysAllowedBytes = size_t{64} << 20;
  if (task.output.size() > std::max(kAlwaysAllowedBytes, task.workspace.allocator.pool->limit_bytes() / 16)) {
    throw Error("out of memory: a few input rows give over " + std::to_string(task.output.size() >> 20) +
                    " MiB of results",
                "raise memory.limit, or join on a key");
  }
}

void SinkStep::Explain(std::vector<PlanLine>& lines) const { lines.push_back({"Materialize", text}); }

void RepeatStep::Run(Batch batch) const {
  Repeat(batch, *this, window_end, [&](const Frame& input, uint32_t row, const auto& add) {
    const WindowRange range = windows.Holding(input[time].values<EventTime>()[row]);
    for (EventTime end = range.first_end; end <= range.last_end; end += windows.slide_ms) add(end);
  });
}

void ExpandStep::Run(Batch batch) const {
  Repeat(batch, *this, number, [&](const Frame& input, uint32_t row, const auto& add) {
    const int64_t copies = input[count].IsNull(row) ? 0 : input[count].values<int64_t>()[row];
    for (int64_t copy = 1; copy <= copies; ++copy) add(copy);
  });
}

}  // namespace penstock::engine
