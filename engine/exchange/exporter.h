#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "engine/operators/window_operator.h"

namespace penstock::engine {

// How partial states are dealt to those who merge them.
enum class Spread : uint8_t {
  kByKey,
  kByWindow,  // For tumbling windows whose results combine keys, or have none.
  kNone,      // All go to the first range.
};

struct ExportSpec {
  uint64_t query = 0;
  size_t ranges = 1;  // At most kPartitionCount.
  Spread spread = Spread::kNone;
  // If it is given: while this is true, a marker makes the operators give up all their state. No rows may be
  // under way meanwhile.
  std::shared_ptr<const std::atomic<bool>> gives_all;
};

// Stands in for an operator whose results are worked out elsewhere. It keeps that one's state, and gives it
// up a slice at a time, as rows of one column: see partial.h. Steps may go on passing rows to the operator
// itself.
class Exporter final : public Operator {
 public:
  static constexpr Slot kPartialSlot = kFirstColumnSlot;

  // `index` is the operator's in its plan.
  Exporter(std::unique_ptr<WindowOperator> kept, size_t index, ExportSpec spec)
      : kept_(std::move(kept)), index_(index), spec_(std::move(spec)) {}

  void Open(size_t workers) override { kept_->Open(workers); }
  void Close() override { kept_->Close(); }
  void Consume(size_t port, WindowRange windows, const KeyedRows& rows, Task& task) override {
    kept_->Consume(port, windows, rows, task);
  }
  std::vector<CursorPtr> Advance(EventTime watermark) override;
  bool IsEager() const override { return spec_.gives_all != nullptr && *spec_.gives_all; }
  EventTime ClosingWatermark(size_t port, EventTime time) const override {
    return kept_->ClosingWatermark(port, time);
  }
  EventTime NextOutputFrom(EventTime time) const override { return kept_->NextOutputFrom(time); }
  std::optional<EventTime> AwaitedWatermark() override { return kept_->AwaitedWatermark(); }
  std::optional<Awaited> NextOutput(bool cursors_are_done) override {
    return kept_->NextOutput(cursors_are_done);
  }
  void Snapshot(Share share, Workspace& workspace, const StateWriter& write) override {
    kept_->Snapshot(share, workspace, write);
  }
  void Restore(std::string_view bundle, Workspace& workspace) override { kept_->Restore(bundle, workspace); }
  void ExplainConsume(size_t port, std::vector<PlanLine>& lines) const override {
    kept_->ExplainConsume(port, lines);
  }
  void ExplainAdvance(std::vector<PlanLine>& lines) const override;

 private:
  class ShareCursor;

  void AddCursors(size_t port, std::vector<ClosedShard> slice, std::vector<CursorPtr>& cursors) const;

  const std::unique_ptr<WindowOperator> kept_;
  const size_t index_;
  const ExportSpec spec_;
};

}  // namespace penstock::engine
