#include "engine/operators/ordered_operator.h"

#include <algorithm>

namespace penstock::engine {

OrderedOperator::Input::Input(const KeyedSchema& schema, size_t column_count,
                              const std::vector<ColumnOrder>& ties, const std::vector<Reduction>& reductions)
    : shape(schema, column_count, Grouping::kAuto), order{{shape.values[0]}} {
  for (const ColumnOrder& tie : ties)
    order.push_back({shape.FieldOf(tie.column), tie.descending, tie.nulls_first});
  for (const Reduction& reduction : reductions) reducers.push_back(Reducer::Create(reduction, *shape.layout));
}

std::vector<OrderedOperator::Input> OrderedOperator::One(Input input) {
  std::vector<Input> inputs;
  inputs.push_back(std::move(input));
  return inputs;
}

std::vector<OrderedOperator::Input> OrderedOperator::Two(Input first, Input second) {
  std::vector<Input> inputs = One(std::move(first));
  inputs.push_back(std::move(second));
  return inputs;
}

void OrderedOperator::Open(size_t workers) {
  for (const Input& input : inputs_) stores_.emplace_back(input.shape, workers);
}

void OrderedOperator::Close() {
  stores_.clear();
  ClearCarryOver();
}

void OrderedOperator::Consume(size_t port, WindowRange /*windows*/, const KeyedRows& rows, Task& task) {
  if (task.withheld_through != kBeforeTime)
    withheld_through_.store(task.withheld_through, std::memory_order_relaxed);
  stores_[port].Add(rows, inputs_[port].reducers, task.worker, task.workspace);
}

std::vector<CursorPtr> OrderedOperator::Advance(EventTime watermark) {
  const auto released = std::make_shared<std::vector<WaitingStore::Released>>();
  size_t records = 0;
  for (WaitingStore& store : stores_)
    records += released->emplace_back(store.Release(IsEager() ? kEndOfTime : watermark)).record_count;
  const EventTime from = std::exchange(watermark_, watermark);
  const Carried carried = Survey();
  carried_due_ = carried.due > watermark ? carried.due : kEndOfTime;
  // Usually few of the keys are due, but at the end all are.
  if (carried.due <= watermark && carried.keys != 0)
    records += watermark == kEndOfTime ? carried.keys : carried.keys / 16 + 1;
  if (records == 0) return {};
  std::vector<CursorPtr> cursors(inputs_[0].shape.keyed() ? SharesFor(records) : 1);
  for (size_t i = 0; i < cursors.size(); ++i)
    cursors[i] = CursorFor({released, from, watermark, {i, cursors.size()}});
  return cursors;
}

Groups OrderedOperator::Gather(const Turn& turn, size_t port, Task& task) const {
  const Meter* const caller = Metering::SwitchTo(IsEager() ? &results_meter : &release_meter_);
  const std::vector<RunPiece> pieces = (*turn.rows)[port].Pieces(turn.share, task.worker, task.workspace);
  Groups groups = GatherPieces(pieces, inputs_[port].shape, false, task.workspace);
  if (!IsEager()) Metering::SwitchTo(&order_meter_, groups.kpa.size());
  for (size_t g = 0; g < groups.size(); ++g) {
    const uint64_t key = groups.first(g).key;
    Refine(groups[g], inputs_[port].order, task.workspace);
    for (Pair& pair : groups[g]) pair.key = key;
  }
  Metering::SwitchTo(caller, IsEager() ? 0 : groups.kpa.size());
  return groups;
}

EventTime OrderedOperator::ClosingWatermark(size_t /*port*/, EventTime time) const {
  return time == kBeforeTime || time == kEndOfTime ? time : time + reach_ms_;
}

std::optional<EventTime> OrderedOperator::AwaitedWatermark() {
  if (IsEager()) return std::nullopt;
  EventTime time = carried_due_;
  for (WaitingStore& store : stores_) time = std::min(time, store.AwaitedWatermark());
  return time == kEndOfTime ? std::nullopt : std::optional(std::max(time, kEarliestTimestamp));
}

std::optional<Operator::Awaited> OrderedOperator::NextOutput(bool cursors_are_done) {
  if (cursors_are_done) carried_due_ = Survey().due;
  const std::optional<EventTime> watermark = AwaitedWatermark();
  return watermark ? std::optional(Awaited{*watermark}) : std::nullopt;
}

void OrderedOperator::Snapshot(Share share, Workspace& workspace, const StateWriter& write) {
  const auto ports = static_cast<uint32_t>(stores_.size());
  for (uint32_t port = 0; port < ports; ++port)
    SaveRecords({port}, inputs_[port].shape, stores_[port].Contents().Pieces(share, 0, workspace), write);
  for (size_t partition = share.first_partition(); partition < share.end_partition(); ++partition) {
    SaveCarryOver(partition, watermark_, workspace,
                  [&](uint32_t store, const RecordShape& shape, const RunBuilder& records) {
                    const RunPiece all = records.All();
                    SaveRecords({ports + store}, shape, {&all, 1}, write);
                  });
  }
}

void OrderedOperator::Restore(std::string_view bundle, Workspace& workspace) {
  SavedRun saved(bundle);
  const uint32_t store = saved.place().store;
  if (store >= stores_.size())
    return RestoreCarryOver(static_cast<uint32_t>(store - stores_.size()), saved, workspace);
  stores_[store].AddCopies(saved.Read(inputs_[store].shape), workspace);
}

void OrderedOperator::ExplainConsume(size_t port, std::vector<PlanLine>& lines) const {
  const RecordShape& shape = inputs_[port].shape;
  const std::string states = inputs_[port].reducers.empty() ? "" : " and partial states";
  lines.push_back(
      {"Materialize", shape.column_names + states + " [fused with Extract]", &shape.meters->append});
  if (!IsEager()) lines.push_back({"Sort", "each run, by time", &shape.meters->arrange});
  if (shape.keyed()) lines.push_back({"Partition", "each run, by " + shape.key_name, &shape.meters->arrange});
}

void OrderedOperator::ExplainGather(const std::string& order, std::vector<PlanLine>& lines) const {
  if (!IsEager()) lines.push_back({"Select", "the rows that the watermark has reached", &release_meter_});
  for (const Input& input : inputs_) input.shape.ExplainGather(lines);
  if (IsEager()) return;
  lines.push_back({"KeySwap", "resident key: " + order, &order_meter_});
  lines.push_back({"Sort", inputs_[0].shape.keyed() ? "the rows of each key, by time" : "the rows, by time",
                   &order_meter_});
}

}  // namespace penstock::engine
