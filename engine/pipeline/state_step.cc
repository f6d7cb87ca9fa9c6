#include "engine/pipeline/state_step.h"

#include <algorithm>

#include "engine/data/fields.h"
#include "engine/pipeline/arrival.h"
#include "engine/pipeline/steps.h"

namespace penstock::engine {

EventTime StateStep::WithheldThrough(const Task& task) const {
  return withholds ? windows.ClosedBy(task.withheld_through) : kBeforeTime;
}

WindowRange StateStep::WindowsOf(EventTime value) const {
  if (timing == Timing::kTimeInWindows) return windows.Holding(value);
  // As far as lateness goes, a row's own time is a window of one millisecond.
  const EventTime end = timing == Timing::kRowTime ? value + 1 : value;
  return {end, end};
}

// The first greater value whose rows the operator has to get apart.
EventTime StateStep::SliceEnd(EventTime value) const {
  if (timing == Timing::kRowTime) return kEndOfTime;
  return timing == Timing::kTimeInWindows ? windows.SliceEnd(value) : value + 1;
}

void StateStep::Run(Batch batch) const {
  Frame& frame = batch.frame();
  Task& task = batch.task();
  if (timing == Timing::kNone || timing == Timing::kNeverLate) return Deliver(frame, {}, task);
  const EventTime table_watermark = task.follows_table ? task.arrival->exit_watermark : kBeforeTime;
  const EventTime refused_through =
      std::max(windows.ClosedBy(std::max(task.closed_through, table_watermark)), WithheldThrough(task));
  if (is_table_time && task.arrival->greatest_time < SliceEnd(task.arrival->least_time)) {
    const WindowRange range = WindowsOf(task.arrival->least_time);
    if (range.first_end - 1 > refused_through) return Deliver(frame, range, task);
  }

  Compute(load_time, frame, task);
  if (frame.size() == 0) return;
  IntRange times = RangeOf({frame[time].values<EventTime>(), frame.size()});
  if (released || WindowsOf(times.least).first_end - 1 <= refused_through) {
    DropLateRows(batch);
    if (frame.size() == 0) return;
    times = RangeOf({frame[time].values<EventTime>(), frame.size()});
  }
  if (times.greatest < SliceEnd(times.least)) {
    Deliver(frame, WindowsOf(times.least), task);
  } else {
    PartitionBySlice(batch, times);
  }
}

// A row of HOP may have missed only its first windows. It is delivered here, to a slice of the others.
void StateStep::DropLateRows(Batch batch) const {
  using Missed = LateRows::Row::Missed;
  Frame& frame = batch.frame();
  Task& task = batch.task();
  task.FindRowWatermarks();
  const EventTime* times = frame[time].values<EventTime>();
  uint32_t kept[kBatchRows];
  size_t kept_count = 0;
  uint32_t narrowed[kBatchRows];
  size_t narrowed_count = 0;
  WindowRange narrowed_range;
  size_t withheld_count = 0;
  const EventTime withheld = WithheldThrough(task);
  for (uint32_t i = 0; i < frame.size(); ++i) {
    const EventTime watermark = task.WatermarkBefore(frame, i, released);
    const EventTime closed = windows.ClosedBy(watermark);
    const EventTime refused = std::max(closed, withheld);
    // No window ends before its rows' time, which spares most rows a division.
    WindowRange range = times[i] - 1 > refused ? WindowRange{} : WindowsOf(times[i]);
    if (range.empty()) continue;
    if (range.first_end - 1 > refused) {
      kept[kept_count++] = i;
      continue;
    }
    const bool is_new = task.arrival == nullptr ||
                        std::exchange(task.last_refused_record, frame.RecordOf(i)) != frame.RecordOf(i);
    if (is_new && range.first_end - 1 > closed) {
      ++withheld_count;
    } else if (is_new && timing == Timing::kRowTime) {
      task.late_rows.Note({frame.RecordOf(i), watermark, times[i], Missed::kTime});
    } else if (is_new) {
      task.late_rows.Note({frame.RecordOf(i), watermark, range.first_end,
                           range.last_end - 1 > refused ? Missed::kSomeWindows : Missed::kWindow});
    }
    if (range.last_end - 1 <= refused) continue;
    range.first_end = windows.FirstEndAfter(refused + 1);
    if (range != narrowed_range)
      DeliverSome(batch, {narrowed, std::exchange(narrowed_count, 0)}, narrowed_range);
    narrowed_range = range;
    narrowed[narrowed_count++] = i;
  }
  DeliverSome(batch, {narrowed, narrowed_count}, narrowed_range);
  task.counters.withheld_rows.Add(withheld_count);
  frame.Keep({kept, kept_count}, live);
}

void StateStep::PartitionBySlice(Batch batch, IntRange bounds) const {
  const size_t count = batch.frame().size();
  const EventTime* times = batch.frame()[time].values<EventTime>();
  uint32_t rows[kBatchRows];
  // Rows that are a little out of order meet two slices at a time.
  if (const EventTime middle = SliceEnd(bounds.least);
      timing == Timing::kTimeInWindows && bounds.greatest < SliceEnd(middle)) {
    uint32_t later[kBatchRows];
    size_t earlier_count = 0;
    for (uint32_t i = 0; i < count; ++i) {
      rows[earlier_count] = later[i - earlier_count] = i;
      earlier_count += times[i] < middle;
    }
    DeliverSome(batch, {rows, earlier_count}, WindowsOf(bounds.least));
    DeliverSome(batch, {later, count - earlier_count}, WindowsOf(middle));
    return;
  }
  // Each time stands in for its row as the record.
  Pair pairs[kBatchRows];
  for (size_t i = 0; i < count; ++i) {
    pairs[i] = {static_cast<uint64_t>(times[i] - bounds.least),
                reinterpret_cast<const std::byte*>(times + i)};
  }
  Sort({pairs, count}, batch.task().workspace);
  for (size_t i = 0; i < count; ++i)
    rows[i] = static_cast<uint32_t>(reinterpret_cast<const EventTime*>(pairs[i].record) - times);
  for (size_t first = 0, end = 0; first < count; first = end) {
    const EventTime slice_end = SliceEnd(times[rows[first]]);
    for (end = first; end < count && times[rows[end]] < slice_end;) ++end;
    DeliverSome(batch, {rows + first, end - first}, WindowsOf(times[rows[first]]));
  }
}

void StateStep::DeliverSome(Batch batch, std::span<const uint32_t> rows, WindowRange range) const {
  if (rows.empty()) return;
  batch.spare_frame().Gather(batch.frame(), rows, live);
  Deliver(batch.spare_frame(), range, batch.task());
  Metering::SwitchTo(&meter);
}

void StateStep::Deliver(Frame& frame, WindowRange range, Task& task) const {
  if (range.empty()) return;
  // State lasts until its own window closes, however pressing the task that adds to it. A static table's
  // lasts for ever, so it stays out of HBM.
  std::optional<memory::Impact> impact;
  if (timing != Timing::kNone) impact = task.horizon.ImpactOf(windows.WatermarkFor(range.first_end));
  std::swap(impact, task.workspace.allocator.impact);
  Metering::SwitchTo(&target->consume_meters[port], frame.size());
  target->Consume(port, range,
                  {frame.ColumnsOf(columns), {frame[key].values<uint64_t>(), frame.size()}, &frame}, task);
  task.workspace.allocator.impact = impact;
}

void StateStep::Explain(std::vector<PlanLine>& lines) const {
  if (!text.empty()) lines.push_back({timing == Timing::kRowTime ? "Select" : "Partition", text});
  const size_t first = lines.size();
  target->ExplainConsume(port, lines);
  for (PlanLine& line : std::span(lines).subspan(first))
    line.meter = line.meter != nullptr ? line.meter : &target->consume_meters[port];
}

}  // namespace penstock::engine
