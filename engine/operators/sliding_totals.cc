#include "engine/operators/sliding_totals.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace penstock::engine {
namespace {

using Combination = FoldingReducer::Combination;

template <typename Visit>
void ForEachPiece(const ClosedShard& slice, Share share, Task& task, Visit visit) {
  for (const Run& run : slice.Runs(false, task.workspace)) visit(run.Read(share, task.workspace));
}

}  // namespace

void SlidingTotals::MoveTo(const ClosedWindow& window, Task& task) {
  next_key_ = 0;
  if (window.end() > back_lasts_to_) Rebuild(window, task);
  PopExpired(window.end());
  window.ForEachShard(0, [&](const ClosedShard& slice) {
    if (slice.first_end != window.end()) return;
    if (share_.index == 0) Metering::CountRows(slice.record_count);
    Add(slice, false, task);
  });
}

void SlidingTotals::Clear() {
  table_.reset();
  for (memory::Block* block : {&keys_, &back_states_, &nodes_, &node_states_, &results_}) *block = {};
  key_count_ = key_capacity_ = 0;
  front_.clear();
  back_lasts_to_ = needed_to_ = kBeforeTime;
}

// Puts every slice of earlier windows on the front stack.
void SlidingTotals::Rebuild(const ClosedWindow& window, Task& task) {
  Clear();
  std::vector<const ClosedShard*> slices;
  size_t records = 1;
  window.ForEachShard(0, [&](const ClosedShard& slice) {
    if (slice.first_end == window.end()) return;
    slices.push_back(&slice);
    ForEachPiece(slice, share_, task, [&](const RunPiece& piece) { records += piece.size; });
  });
  std::ranges::stable_sort(slices, std::greater(),
                           [](const ClosedShard* slice) { return slice->windows.last_end; });

  // It outlasts the urgent task that starts it.
  const memory::Allocator allocator = task.workspace.allocator.Tagged(memory::Impact::kHigh);
  table_.emplace(shape_.key, shape_.key.bytes() + sizeof(uint32_t), allocator);
  results_ = allocator.Records(kBatchRows * stride_);
  nodes_ = allocator.Records(records * sizeof(Node));
  node_states_ = allocator.Records(records * stride_);
  std::memset(StateIn(node_states_, kNoNode), 0, stride_);
  node_count_ = 1;
  back_lasts_to_ = kEndOfTime;
  for (const ClosedShard* slice : slices) {
    front_.push_back({slice->windows.last_end, node_count_});
    Add(*slice, true, task);
  }
}

void SlidingTotals::PopExpired(EventTime end) {
  for (; !front_.empty() && front_.back().last_end < end; front_.pop_back()) {
    while (node_count_ > front_.back().first_node) {
      const Node node = nodes()[--node_count_];
      keys()[node.key].top = node.below;
    }
  }
}

void SlidingTotals::Add(const ClosedShard& slice, bool to_front, Task& task) {
  const EventTime last_end = slice.windows.last_end;
  needed_to_ = std::max(needed_to_, last_end);
  if (!to_front) back_lasts_to_ = std::min(back_lasts_to_, last_end);
  ForEachPiece(slice, share_, task, [&](const RunPiece& piece) {
    task.workspace.allocator.Touched(memory::Tier::kDram, piece.size * stride_);
    for (size_t first = 0; first < piece.size; first += kBatchRows) {
      Pair records[kBatchRows];
      const size_t count = std::min(kBatchRows, piece.size - first);
      for (size_t i = 0; i < count; ++i)
        records[i] = {piece.keys[first + i], piece.records + (first + i) * shape_.stride()};
      AddBatch({records, count}, last_end, to_front, task.workspace.allocator);
    }
  });
}

void SlidingTotals::AddBatch(std::span<const Pair> records, EventTime last_end, bool to_front,
                             const memory::Allocator& allocator) {
  ReserveKeys(key_count_ + records.size(), allocator);
  std::byte* found[kBatchRows];
  table_->FindOrAdd(records, found);
  Combination merges[kBatchRows];
  const size_t number_offset = shape_.key.bytes();
  for (size_t i = 0; i < records.size(); ++i) {
    auto number = LoadUnaligned<uint32_t>(found[i] + number_offset);
    if (number == 0) {
      number = static_cast<uint32_t>(++key_count_);
      StoreUnaligned(found[i] + number_offset, number);
      keys()[number - 1] = {{}, kBeforeTime, kNoNode};
    }
    Key& key = keys()[number - 1];
    if (last_end > key.last_end) key = {records[i], last_end, key.top};
    if (to_front) {
      merges[i] = {StateIn(node_states_, node_count_), records[i].record, StateIn(node_states_, key.top)};
      nodes()[node_count_] = {number - 1, key.top};
      key.top = node_count_++;
    } else {
      std::byte* const total = StateIn(back_states_, number - 1);
      merges[i] = {total, total, records[i].record};
    }
  }
  for (const FoldingReducer* reducer : reducers_) reducer->Combine({merges, records.size()});
}

void SlidingTotals::ReserveKeys(size_t count, const memory::Allocator& allocator) {
  if (count <= key_capacity_) return;
  key_capacity_ = std::bit_ceil(count);
  const auto grow = [&](memory::Block& block, size_t bytes_each) {
    memory::Block larger = allocator.Records(key_capacity_ * bytes_each);
    std::byte* const rest = std::copy_n(block.data(), key_count_ * bytes_each, larger.data());
    std::fill_n(rest, (key_capacity_ - key_count_) * bytes_each, std::byte{0});
    block = std::move(larger);
  };
  grow(keys_, sizeof(Key));
  grow(back_states_, stride_);
}

bool SlidingTotals::Next(const ClosedWindow& window, Frame& frame, Task& task) {
  Pair pairs[kBatchRows];
  Combination merges[kBatchRows];
  const EventTime end = window.end();
  size_t count = 0;
  for (; next_key_ < key_count_ && count < task.batch_rows; ++next_key_) {
    const Key& key = keys()[next_key_];
    pairs[count] = key.pair;
    merges[count] = {StateIn(results_, count), StateIn(node_states_, key.top),
                     StateIn(back_states_, next_key_)};
    count += key.last_end >= end ? 1 : 0;
  }
  if (count == 0) {
    if (needed_to_ <= end) Clear();
    return false;
  }
  window.StartBatch(count, frame, task);
  const std::span<Vector> out = shape_.Load({pairs, count}, frame);
  for (size_t r = 0; r < reducers_.size(); ++r) {
    reducers_[r]->Combine({merges, count});
    reducers_[r]->Results(results_.data(), stride_, count, out[r]);
  }
  return true;
}

}  // namespace penstock::engine
