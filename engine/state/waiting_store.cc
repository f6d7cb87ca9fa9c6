#include "engine/state/waiting_store.h"

#include <algorithm>

#include "engine/data/fields.h"
#include "engine/primitives/maintenance.h"
#include "engine/state/shard.h"

namespace penstock::engine {

// About one run of rows, in the order of time within each partition, so that those which a watermark
// releases are found without a look at the rest.
class WaitingStore::WaitingRows final : public Shard {
 public:
  using Shard::Shard;

  void AddWithStates(const KeyedRows& rows, const Reducers& reducers, Workspace& workspace) {
    RunBuilder& open = RoomFor(rows.size(), workspace);
    std::byte* first = open.Append(rows, EveryRow(rows.size()));
    for (const auto& reducer : reducers)
      reducer->Start(rows.columns, rows.size(), first, shape().stride(), open.texts());
    Include(RangeOf({rows.columns[shape().key_count()]->values<EventTime>(), rows.size()}));
  }

  void Include(IntRange more) {
    times = {std::min(times.least, more.least), std::max(times.greatest, more.greatest)};
  }

  // Appends the share's rows from after `from` through `through`.
  void Find(Share share, EventTime from, EventTime through, Workspace& workspace,
            std::vector<RunPiece>& pieces) {
    Seal(false, workspace);
    const size_t stride = shape().stride();
    const size_t offset = shape().values[0].offset;
    const auto add = [&](const Run& run, const RunPiece& piece) {
      const auto count_through = [&](EventTime time) {
        size_t low = 0;
        for (size_t high = piece.size; low < high;) {
          const size_t middle = (low + high) / 2;
          const bool reached = LoadUnaligned<EventTime>(piece.records + middle * stride + offset) <= time;
          (reached ? low : high) = middle + (reached ? 1 : 0);
        }
        return low;
      };
      const size_t first = count_through(from);
      const size_t end = count_through(through);
      if (end <= first) return;
      pieces.push_back(piece.Slice(first, end - first, stride));
      run.CountRead(end - first, workspace);
    };
    for (const Run& run : runs()) {
      if (!shape().keyed() && share.index == 0) add(run, run.All());
      for (size_t p = share.first_partition(); shape().keyed() && p < share.end_partition(); ++p)
        add(run, run.Piece({p, kPartitionCount}));
    }
  }

  IntRange times = {kEndOfTime, kBeforeTime};

 private:
  Run Arrange(RunBuilder& open, Workspace& workspace) override {
    const RunPiece all = open.All();
    Kpa by_time = ExtractPieces({&all, 1}, shape(), workspace);
    KeySwap(by_time.pairs(), shape().values[0], false);
    Sort(by_time.pairs(), workspace);
    for (Pair& pair : by_time.pairs())
      pair.key = all.keys == nullptr ? 0 : all.keys[(pair.record - all.records) / shape().stride()];
    Kpa partitioned(all.size, workspace.allocator);
    Partition(by_time.pairs(), partitioned.pairs());
    RunBuilder arranged(shape(), workspace.allocator);
    arranged.Reserve(all.size);
    arranged.AppendCopies(partitioned.pairs());
    open.Clear();
    return shape().keyed() ? arranged.FinishPartitioned() : arranged.Finish();
  }
};

std::vector<RunPiece> WaitingStore::Released::Pieces(Share share, size_t worker, Workspace& workspace) const {
  std::vector<RunPiece> pieces;
  // Tasks start at different shards, so that they share the sealing rather than queue for it.
  for (size_t i = 0; i < due.size(); ++i) {
    const auto& [rows, from] = due[(i + worker) % due.size()];
    rows->Find(share, from, through, workspace, pieces);
  }
  return pieces;
}

WaitingStore::WaitingRows& WaitingStore::OpenShard(Worker& worker, const memory::Allocator& allocator) const {
  if (worker.waiting.empty() || worker.waiting.back()->record_count() + kBatchRows > Shard::kRunRows)
    worker.waiting.push_back(std::make_shared<WaitingRows>(shape_, allocator));
  return *worker.waiting.back();
}

void WaitingStore::Add(const KeyedRows& rows, const Reducers& reducers, size_t worker, Workspace& workspace) {
  const std::lock_guard lock(workers_[worker].mutex);
  OpenShard(workers_[worker], workspace.allocator).AddWithStates(rows, reducers, workspace);
}

void WaitingStore::AddCopies(std::span<const Pair> records, Workspace& workspace) {
  WaitingRows& shard = OpenShard(workers_[0], workspace.allocator);
  shard.AddCopies(records, workspace);
  for (const Pair& row : records) {
    const auto time = LoadUnaligned<EventTime>(row.record + shape_.values[0].offset);
    shard.Include({time, time});
  }
}

WaitingStore::Released WaitingStore::Release(EventTime watermark) {
  for (Worker& worker : workers_) {
    const std::lock_guard lock(worker.mutex);
    std::erase_if(worker.waiting, [&](const auto& shard) {
      if (shard->times.least <= watermark) due_.push_back({shard});
      return shard->times.least <= watermark;
    });
  }
  Released released{due_, watermark};
  for (Due& due : due_) {
    released.record_count += due.rows->record_count();
    due.released_through = watermark;
  }
  std::erase_if(due_, [&](const Due& due) { return due.rows->times.greatest <= watermark; });
  return released;
}

WaitingStore::Released WaitingStore::Contents() const {
  Released all{due_, kEndOfTime};
  for (const Worker& worker : workers_) {
    for (const auto& shard : worker.waiting) all.due.push_back({shard});
  }
  return all;
}

EventTime WaitingStore::AwaitedWatermark() {
  EventTime time = kEndOfTime;
  for (const Due& due : due_) time = std::min(time, due.rows->times.greatest);
  for (Worker& worker : workers_) {
    const std::lock_guard lock(worker.mutex);
    for (const auto& shard : worker.waiting) {
      if (shard->times.greatest != kBeforeTime) time = std::min(time, shard->times.greatest);
    }
  }
  return time;
}

}  // namespace penstock::engine
