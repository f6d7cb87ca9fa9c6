#include "engine/pipeline/steps.h"

#include <algorithm>
#include <numeric>

#include "engine/base/utf8.h"
#include "engine/base/value_text.h"
#include "engine/data/fields.h"
#include "engine/expression/cast.h"
#include "engine/pipeline/arrival.h"
#include "engine/primitives/grouping.h"
#include "engine/runtime/connector.h"

namespace penstock::engine {
namespace {

// The bytes that the row came as are gone by now, so this is its first values.
std::string RecordText(const Bundle& bundle, size_t row) {
  constexpr size_t kMostCharacters = 200;
  std::string text;
  for (const Field& field : bundle.layout().fields) {
    if (text.size() >= kMostCharacters) break;
    Vector value(field.type.lane());
    LoadField(field, bundle.record(row), bundle.layout().stride, 1, value);
    text += (field.offset == 0 ? "" : ",") + ValueText(ValueAt(value, 0), field.type);
  }
  return std::string(CodePointPrefix(text, kMostCharacters));
}

Rejection Describe(const RowErrors::Entry& error, const Frame& frame, const Task& task) {
  Rejection rejection{.cause = error.cause + ", in " + error.expression};
  if (task.arrival != nullptr) {
    rejection.source = task.arrival->origin->source;
    rejection.line = task.arrival->LineOf(frame.RecordOf(error.row));
    rejection.text = RecordText(*task.arrival->bundle, frame.RecordOf(error.row));
  } else if (task.window_end != kBeforeTime) {
    rejection.source = "the window that ends at " + TimestampText(task.window_end);
  }
  return rejection;
}

void SkipOrFail(Frame& frame, Task& task) {
  std::vector<uint32_t> good_rows;
  for (uint32_t row = 0; row < frame.size(); ++row) {
    if (!frame.errors().Has(row)) good_rows.push_back(row);
  }
  const std::vector<RowErrors::Entry> errors = frame.errors().Take();
  if (task.skipped_rows == nullptr) {
    throw Error(Describe(errors.front(), frame, task).ToString(),
                "'errors' = 'skip' on the table counts such rows and goes on");
  }
  std::vector<Rejection> examples;
  for (size_t i = 0; i < std::min(errors.size(), Decoded::kMostRejections); ++i) {
    examples.push_back(Describe(errors[i], frame, task));
  }
  task.skipped_rows->Add(errors.size(), examples);
  task.counters.skipped_rows.Add(errors.size());
  std::vector<Slot> every_slot(frame.slots().size());
  std::iota(every_slot.begin(), every_slot.end(), 0);
  frame.Keep(good_rows, every_slot);
}

bool AllEqual(std::span<const EventTime> times) {
  uint64_t differences = 0;
  for (const EventTime time : times) differences |= static_cast<uint64_t>(time ^ times[0]);
  return differences == 0;
}

}  // namespace

void ComputeStep::Run(Batch batch) const {
  Frame& frame = batch.frame();
  RunProgram(program, frame);
  if (!frame.errors().empty()) SkipOrFail(frame, batch.task());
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

void SinkStep::Run(Batch batch) const {
  Task& task = batch.task();
  task.sink.Encode(batch.frame().ColumnsOf(columns), batch.frame().size(), task.output);
  task.output_rows += batch.frame().size();
  // Only joins with several static tables, or enormous strings, make this much of one batch.
  constexpr size_t kAlwaysAllowedBytes = size_t{64} << 20;
  if (task.output.size() > std::max(kAlwaysAllowedBytes, task.workspace.allocator.pool->limit_bytes() / 16)) {
    throw Error("out of memory: a few input rows give over " + std::to_string(task.output.size() >> 20) +
                    " MiB of results",
                "raise memory.limit, or join on a key");
  }
}

void SinkStep::Explain(std::vector<PlanLine>& lines) const { lines.push_back({"Materialize", text}); }

void StateStep::Run(Batch batch) const {
  Frame& frame = batch.frame();
  Task& task = batch.task();
  if (!window_end) {
    Deliver(frame, kEndOfTime, task);
    return;
  }
  const EventTime* ends = frame[*window_end].values<EventTime>();
  const bool one_window = AllEqual({ends, frame.size()});
  const EventTime earliest_end = one_window ? ends[0] : *std::min_element(ends, ends + frame.size());
  const EventTime table_watermark = task.arrival != nullptr ? task.arrival->exit_watermark : kBeforeTime;
  if (earliest_end - 1 <= std::max({task.closed_through, task.withheld_through, table_watermark})) {
    DropLateRows(frame, task);
    if (frame.size() == 0) return;
  }
  if (one_window) {
    Deliver(frame, ends[0], task);
  } else {
    PartitionByWindow(batch);
  }
}

void StateStep::DropLateRows(Frame& frame, Task& task) const {
  if (task.arrival != nullptr && task.row_watermarks.empty()) {
    task.row_watermarks = task.arrival->RowWatermarks(*task.workspace.allocator.pool);
  }
  const EventTime* ends = frame[*window_end].values<EventTime>();
  uint32_t kept[kBatchRows];
  size_t kept_count = 0;
  size_t late_count = 0;
  for (uint32_t i = 0; i < frame.size(); ++i) {
    const EventTime watermark =
        task.arrival != nullptr ? task.row_watermarks[frame.RecordOf(i)] : kBeforeTime;
    const bool late = ends[i] - 1 <= std::max(watermark, task.closed_through);
    late_count += late;
    kept[kept_count] = i;
    kept_count += !late && ends[i] - 1 > task.withheld_through;
  }
  task.counters.late_rows.Add(late_count);
  task.counters.withheld_rows.Add(frame.size() - kept_count - late_count);
  frame.Keep({kept, kept_count}, live);
}

void StateStep::PartitionByWindow(Batch batch) const {
  const Frame& frame = batch.frame();
  const EventTime* ends = frame[*window_end].values<EventTime>();
  // Each window's end stands in for its row as the record.
  Pair pairs[kBatchRows];
  for (size_t i = 0; i < frame.size(); ++i) {
    pairs[i] = {static_cast<uint64_t>(ends[i]), reinterpret_cast<const std::byte*>(ends + i)};
  }
  Sort({pairs, frame.size()}, batch.task().workspace);
  uint32_t rows[kBatchRows];
  for (size_t first = 0, end = 0; first < frame.size(); first = end) {
    for (end = first; end < frame.size() && pairs[end].key == pairs[first].key; ++end) {
      rows[end] = static_cast<uint32_t>(reinterpret_cast<const EventTime*>(pairs[end].record) - ends);
    }
    batch.spare_frame().Gather(frame, {rows + first, end - first}, live);
    Deliver(batch.spare_frame(), ends[rows[first]], batch.task());
  }
}

void StateStep::Deliver(Frame& frame, EventTime slice_end, Task& task) const {
  target->Consume(port, slice_end, {frame.ColumnsOf(columns), {frame[key].values<uint64_t>(), frame.size()}},
                  task);
}

void StateStep::Explain(std::vector<PlanLine>& lines) const {
  if (window_end) lines.push_back({"Partition", "by window: " + window_text});
  target->ExplainConsume(port, lines);
}

}  // namespace penstock::engine
