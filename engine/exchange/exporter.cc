#include "engine/exchange/exporter.h"

#include <algorithm>

#include "engine/exchange/partial.h"
#include "engine/state/folding_shard.h"

namespace penstock::engine {

// Sorts one share of a slice, merges what it can, and gives that a partial state at a time.
class Exporter::ShareCursor final : public Cursor {
 public:
  using Slice = std::shared_ptr<const std::vector<ClosedShard>>;

  ShareCursor(const WindowOperator& kept, size_t port, Slice slice, Share share, const PartialHeader& header)
      : kept_(kept), port_(port), slice_(std::move(slice)), share_(share), header_(header) {}

  bool Next(Frame& frame, Task& task) override {
    const RecordShape& shape = kept_.shape(port_);
    if (!groups_) groups_ = Gather(shape, task.workspace);
    RunBuilder run(shape, task.workspace.allocator);
    Fill(shape, run);
    if (run.size() == 0) return false;
    const RunPiece records = run.All();
    SaveRecords({static_cast<uint32_t>(port_), slice_->front().windows}, shape, {&records, 1},
                [&](const std::string& saved) {
                  header_.run_bytes = static_cast<uint32_t>(saved.size());
                  partial_.assign(reinterpret_cast<const char*>(&header_), sizeof(header_)).append(saved);
                });
    frame.Reset(nullptr, 0, 1);
    frame[kPartialSlot].values<Text>()[0] = Text(partial_);
    return true;
  }

 private:
  Groups Gather(const RecordShape& shape, Workspace& workspace) const {
    std::vector<RunPiece> pieces;
    for (const ClosedShard& shard : *slice_) {
      for (const Run& run : shard.Runs(false, workspace)) {
        if (const RunPiece piece = run.Read(share_, workspace); piece.size != 0) pieces.push_back(piece);
      }
    }
    return GatherPieces(pieces, shape, shape.sorts_runs, workspace);
  }

  void Fill(const RecordShape& shape, RunBuilder& run) {
    // About what a broker likes a message to be.
    constexpr size_t kPartialBytes = size_t{256} << 10;
    constexpr size_t kRecordsPerStepWithTexts = 16;
    const bool has_texts = std::ranges::count(shape.layout->fields, Encoding::kText, &Field::encoding) != 0;
    const std::vector<const FoldingReducer*>* mergers = kept_.mergers();
    const size_t end = mergers != nullptr ? groups_->size() : groups_->kpa.size();
    while (next_ < end && run.size() < kMostSavedRecords &&
           run.size() * (shape.stride() + sizeof(uint64_t)) + run.texts().used_bytes() < kPartialBytes) {
      const size_t count = std::min(end - next_, has_texts ? kRecordsPerStepWithTexts : kBatchRows);
      if (mergers != nullptr) {
        AppendMergedGroups(*groups_, next_, count, shape, *mergers, run);
      } else {
        run.AppendCopies(groups_->kpa.pairs().subspan(next_, count));
      }
      next_ += count;
    }
  }

  const WindowOperator& kept_;
  const size_t port_;
  const Slice slice_;
  const Share share_;
  PartialHeader header_;
  std::optional<Groups> groups_;
  size_t next_ = 0;  // A group if they are merged, and else a record.
  std::string partial_;
};

std::vector<CursorPtr> Exporter::Advance(EventTime watermark) {
  std::vector<CursorPtr> cursors;
  for (size_t port = 0; port < kept_->port_count(); ++port) {
    const std::vector<ClosedShard> shards = kept_->TakeSlices(port, IsEager() ? kEndOfTime : watermark);
    for (auto first = shards.begin(), end = first; first != shards.end(); first = end) {
      while (end != shards.end() && end->windows == first->windows) ++end;
      AddCursors(port, {first, end}, cursors);
    }
  }
  return cursors;
}

void Exporter::AddCursors(size_t port, std::vector<ClosedShard> slice,
                          std::vector<CursorPtr>& cursors) const {
  const Windows& windows = kept_->windows();
  const auto [first_end, last_end] = slice.front().windows;
  const EventTime local_time =
      windows.cumulative || kept_->has_window(port) ? first_end - 1 : last_end - windows.size_ms;
  PartialHeader header{
      .operator_index = static_cast<uint16_t>(index_),
      .query = spec_.query,
      .time = std::clamp(windows.WatermarkFor(local_time + 1), kEarliestTimestamp, kLatestTimestamp),
      .spent_at = windows.WatermarkFor(last_end)};
  const auto ranges = static_cast<int64_t>(spec_.ranges);
  if (spec_.spread == Spread::kByWindow)
    header.range =
        static_cast<uint32_t>((FloorDivide(last_end, windows.slide_ms) % ranges + ranges) % ranges);

  size_t records = 0;
  for (const ClosedShard& shard : slice) records += shard.record_count;
  // Shares never straddle ranges, since there are as many for each.
  const size_t key_ranges = spec_.spread == Spread::kByKey ? spec_.ranges : 1;
  const size_t per_range =
      kept_->shape(port).keyed() ? std::max<size_t>(SharesFor(records) / key_ranges, 1) : 1;
  const auto shared = std::make_shared<const std::vector<ClosedShard>>(std::move(slice));
  for (Share share{0, key_ranges * per_range}; share.index < share.count; ++share.index) {
    if (spec_.spread == Spread::kByKey) header.range = static_cast<uint32_t>(share.index / per_range);
    cursors.push_back(std::make_unique<ShareCursor>(*kept_, port, shared, share, header));
  }
}

void Exporter::ExplainAdvance(std::vector<PlanLine>& lines) const {
  for (size_t port = 0; port < kept_->port_count(); ++port) kept_->shape(port).ExplainGather(lines);
  if (kept_->mergers() == nullptr) return lines.push_back({"Materialize", "sorted runs of each slice"});
  lines.push_back({kept_->shape(0).keyed() ? "KeyedReduce" : "UnkeyedReduce",
                   kept_->shape(0).keyed() ? "to one partial state for each slice and key"
                                           : "to one partial state for each slice"});
}

}  // namespace penstock::engine
