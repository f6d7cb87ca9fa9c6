#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/pipeline/operator.h"
#include "engine/state/saved_run.h"
#include "engine/state/waiting_store.h"

namespace penstock::engine {

// What the operators without fixed windows share. Rows wait until the watermark reaches their release
// time, the first column after the key, and then go through their partition's carry-over in the order of
// key, release time and ties. A subclass says what it carries over and what it makes of those rows.
class OrderedOperator : public Operator {
 public:
  void Open(size_t workers) final;
  void Close() final;
  void Consume(size_t port, WindowRange windows, const KeyedRows& rows, Task& task) override;
  std::vector<CursorPtr> Advance(EventTime watermark) final;
  bool CarriesOver() const final { return true; }
  EventTime ClosingWatermark(size_t port, EventTime time) const final;
  EventTime NextOutputFrom(EventTime time) const final { return FloorDivide(time, 1000) * 1000 + 999; }
  std::optional<EventTime> AwaitedWatermark() final;
  std::optional<Awaited> NextOutput(bool cursors_are_done) override;
  void Snapshot(Share share, Workspace& workspace, const StateWriter& write) final;
  void Restore(std::string_view bundle, Workspace& workspace) final;
  void ExplainConsume(size_t port, std::vector<PlanLine>& lines) const final;

 protected:
  struct Input {
    // Keeps the first `column_count` columns, and the reductions' states for each row.
    Input(const KeyedSchema& schema, size_t column_count, const std::vector<ColumnOrder>& ties,
          const std::vector<Reduction>& reductions = {});

    // Of a record: the column after the key, or so many later.
    EventTime TimeOf(const std::byte* record, size_t later = 0) const {
      return LoadUnaligned<EventTime>(record + shape.values[later].offset);
    }

    RecordShape shape;
    std::vector<OrderKey> order;
    Reducers reducers;
  };

  // One task's part of what a watermark releases.
  struct Turn {
    std::shared_ptr<const std::vector<WaitingStore::Released>> rows;  // By port.
    EventTime from;                                                   // The watermark before.
    EventTime through;
    Share share;
  };

  // What is carried over, on all partitions.
  struct Carried {
    size_t keys = 0;
    EventTime due = kEndOfTime;  // The least watermark that calls for a turn even with no rows.
  };

  // `reach_ms` is how far beyond a row's time the watermark must go to complete what it takes part in.
  OrderedOperator(std::vector<Input> inputs, int64_t reach_ms)
      : inputs_(std::move(inputs)), reach_ms_(reach_ms) {}
  static std::vector<Input> One(Input input);
  static std::vector<Input> Two(Input first, Input second);

  virtual CursorPtr CursorFor(Turn turn) = 0;
  virtual Carried Survey() const { return {}; }
  virtual void ClearCarryOver() = 0;
  // `save` takes records in any number of stores, numbered from 0. They come back in the same order.
  using SaveRecordsOf = std::function<void(uint32_t store, const RecordShape&, const RunBuilder&)>;
  virtual void SaveCarryOver(size_t partition, EventTime watermark, Workspace& workspace,
                             const SaveRecordsOf& save) const = 0;
  virtual void RestoreCarryOver(uint32_t store, SavedRun& saved, Workspace& workspace) = 0;

  const Input& input(size_t port) const { return inputs_[port]; }
  // The turn's rows of one input, by key and in order. The records stay valid while the turn is.
  Groups Gather(const Turn& turn, size_t port, Task& task) const;
  // See Task.
  EventTime withheld_through() const { return withheld_through_.load(std::memory_order_relaxed); }

  // What Gather does, with `order` for the release time.
  void ExplainGather(const std::string& order, std::vector<PlanLine>& lines) const;
  static PlanLine NeverFreed(const std::string& what) {
    return {"Unbounded", "state that no watermark frees: " + what};
  }

 private:
  const std::vector<Input> inputs_;
  const int64_t reach_ms_;
  std::deque<WaitingStore> stores_;
  EventTime watermark_ = kBeforeTime;
  EventTime carried_due_ = kEndOfTime;  // As of the last Advance, since cursors may be running.
  std::atomic<EventTime> withheld_through_ = kBeforeTime;
  Meter release_meter_;
  Meter order_meter_;
};

}  // namespace penstock::engine
