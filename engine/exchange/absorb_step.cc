#include "engine/exchange/absorb_step.h"

#include <algorithm>

#include "engine/base/error.h"
#include "engine/base/value_text.h"
#include "engine/exchange/partial.h"

namespace penstock::engine {

void AbsorbStep::Run(Batch batch) const {
  Frame& frame = batch.frame();
  Task& task = batch.task();
  frame.Load(PartialLayout()->fields[0], frame[kPartialSlot]);
  const std::string& source = task.arrival->origin->source;
  for (size_t row = 0; row < frame.size(); ++row) {
    try {
      Absorb(frame[kPartialSlot].values<Text>()[row].view(), source, task);
    } catch (const Error& error) {
      throw Error("cannot merge the partial states from " + Quoted(source) + ": " + error.what(),
                  "every daemon needs the same query, over tables with the same columns and 'format'");
    }
  }
}

void AbsorbStep::Absorb(std::string_view partial, const std::string& source, Task& task) const {
  const PartialHeader header = PeekPartial(partial).value();
  if (header.query != spec.query) throw Error("they are of another query");
  if (header.operator_index != operator_index) return;
  SavedRun saved(partial.substr(sizeof(header)));
  target->CheckPlace(saved.place());

  const Windows& windows = target->windows();
  WindowRange open = saved.place().windows;
  const auto lose_windows = [&](EventTime watermark) {
    const EventTime closed = windows.ClosedBy(watermark);
    if (open.empty() || open.first_end - 1 > closed) return false;
    open.first_end = closed == kEndOfTime ? closed : windows.FirstEndAfter(closed + 1);
    return true;
  };
  if (header.range < spec.written_through.size()) lose_windows(spec.written_through[header.range]);
  if (lose_windows(task.withheld_through)) task.counters.withheld_rows.Add(saved.record_count());
  if (const EventTime missed_end = open.first_end; lose_windows(task.closed_through)) {
    task.late_rows.Add({.source = source,
                        .cause = "partial states for " + std::to_string(saved.record_count()) +
                                 " keys or rows came after the window that ends at " +
                                 TimestampText(missed_end) + " had closed"},
                       saved.record_count());
  }
  if (!open.empty()) target->Absorb(saved, open, task.worker, task.workspace);
}

void AbsorbStep::Explain(std::vector<PlanLine>& lines) const {
  const RecordShape& shape = target->shape(0);
  lines.push_back({"Exchange", "takes partial states, dropping those of closed windows"});
  if (shape.keyed())
    lines.push_back(
        {shape.sorts_runs ? "Sort" : "Partition", "each run, by " + shape.key_name, &shape.meters->arrange});
}

}  // namespace penstock::engine
