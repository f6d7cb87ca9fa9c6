#include "engine/state/frame_store.h"

#include <algorithm>

#include "engine/data/fields.h"

namespace penstock::engine {

FrameShape::FrameShape(const KeyedSchema& input, FrameExtent frame_extent,
                       const std::vector<Reduction>& reductions)
    : extent(frame_extent), saved(input, input.codec.column_count(), Grouping::kAuto) {
  for (const Reduction& reduction : reductions) reducers.push_back(Reducer::Create(reduction, states));
  folding = AsFolding(reducers).value();
  saved.layout->Add(Type::kTimestamp, false);
  saved.layout->Add(Type::kBoolean, false);
  for (const Field& field : states.fields) saved.layout->Add(field.type, field.nullable());
}

FrameStore::FrameStore(const FrameShape& shape, const memory::Allocator& allocator)
    : shape_(shape),
      state_bytes_(shape.states.stride),
      no_rows_(state_bytes_ + 1),
      table_(shape.saved.key, shape.saved.key.bytes() + sizeof(Queue), allocator, KeyTable::Spacing::kTight),
      arena_(allocator) {}

std::byte* FrameStore::Element(const Queue& queue, uint64_t position) const {
  return queue.back + state_bytes_ + (position & (queue.capacity - 1)) * (state_bytes_ + sizeof(EventTime));
}

EventTime FrameStore::TimeOf(const Queue& queue, uint64_t position) const {
  return LoadUnaligned<EventTime>(Element(queue, position) + state_bytes_);
}

void FrameStore::Combine(std::byte* to, const std::byte* a, const std::byte* b) {
  combinations_.push_back({to, a, b});
  if (combinations_.size() == kBatchRows / 4) RunCombinations();
}

void FrameStore::RunCombinations() {
  for (const FoldingReducer* reducer : shape_.folding) reducer->Combine(combinations_);
  combinations_.clear();
}

// Calls visit(i, queue) with the queue of each of at most kBatchRows keys.
template <typename Visit>
void FrameStore::WithQueues(std::span<const Pair> keys, Visit visit) {
  std::byte* records[kBatchRows];
  table_.FindOrAdd(keys, records);
  for (size_t i = 0; i < keys.size(); ++i) {
    std::byte* at = records[i] + shape_.saved.key.bytes();
    auto queue = LoadUnaligned<Queue>(at);
    if (queue.back == nullptr) Grow(queue);
    visit(i, queue);
    StoreUnaligned(at, queue);
  }
  RunCombinations();
}

void FrameStore::Slide(const Groups& groups, size_t first, size_t end, const Field& time, std::byte* states) {
  for (; first < end; first += kBatchRows) {
    const size_t count = std::min(kBatchRows, end - first);
    Pair keys[kBatchRows];
    for (size_t i = 0; i < count; ++i) keys[i] = groups.first(first + i);
    WithQueues({keys, count}, [&](size_t i, Queue& queue) {
      SlideGroup(queue, groups[first + i], time, states + groups.starts[first + i] * state_bytes_);
    });
  }
}

void FrameStore::SlideGroup(Queue& queue, std::span<const Pair> rows, const Field& time, std::byte* states) {
  const auto [by_time, preceding, shared_by_peers] = shape_.extent;
  const auto time_of = [&](size_t row) { return LoadUnaligned<EventTime>(rows[row].record + time.offset); };
  for (size_t first = 0, end = 0; first < rows.size(); first = end) {
    const EventTime now = time_of(first);
    for (end = first + 1; (by_time || shared_by_peers) && end < rows.size() && time_of(end) == now;) ++end;
    for (size_t row = first; row < end; ++row) {
      while (queue.head < queue.end && (by_time ? now - TimeOf(queue, queue.head)
                                                : static_cast<int64_t>(queue.end - queue.head)) > preceding) {
        Pop(queue);
      }
      if (preceding) Append(queue, states + row * state_bytes_, now);
      Combine(queue.back, queue.back, states + row * state_bytes_);
    }
    const std::byte* front = queue.head < queue.split ? Element(queue, queue.head) : no_rows_.data();
    for (size_t row = first; row < end; ++row) Combine(states + row * state_bytes_, front, queue.back);
  }
}

void FrameStore::Append(Queue& queue, const std::byte* state, EventTime time) {
  if (queue.end - queue.head == queue.capacity) Grow(queue);
  std::byte* element = Element(queue, queue.end++);
  Combine(element, state, no_rows_.data());
  StoreUnaligned(element + state_bytes_, time);
  times_.Include(time);
}

void FrameStore::Pop(Queue& queue) {
  if (queue.head == queue.split) {
    for (uint64_t position = queue.end - 1; position > queue.head + 1; --position)
      Combine(Element(queue, position - 1), Element(queue, position - 1), Element(queue, position));
    Combine(queue.back, no_rows_.data(), no_rows_.data());
    queue.split = queue.end;
  }
  ++queue.head;
}

void FrameStore::Grow(Queue& queue) {
  const size_t element_bytes = state_bytes_ + sizeof(EventTime);
  const Queue old = queue;
  queue.capacity = shape_.extent.preceding ? std::max<uint64_t>(2 * old.capacity, 2) : 0;
  queue.back =
      reinterpret_cast<std::byte*>(arena_.Allocate(1 + state_bytes_ + queue.capacity * element_bytes));
  if (old.back != nullptr) RunCombinations();
  std::memcpy(queue.back, old.back != nullptr ? old.back : no_rows_.data(), state_bytes_);
  for (uint64_t position = queue.head; position < queue.end; ++position)
    std::memcpy(Element(queue, position), Element(old, position), element_bytes);
}

void FrameStore::Export(EventTime watermark, RunBuilder& out) const {
  const auto [by_time, preceding, shared_by_peers] = shape_.extent;
  const size_t key_bytes = shape_.saved.key.bytes();
  std::vector<std::byte> record(shape_.saved.stride());
  Pair keys[kBatchRows];
  size_t position_in_table = 0;
  while (const size_t count = table_.List(position_in_table, keys)) {
    for (const Pair& key : std::span(keys, count)) {
      const auto add = [&](const std::byte* state, EventTime time, bool in_front) {
        std::byte* at = std::copy_n(key.record, key_bytes, record.data());
        StoreUnaligned(at, time);
        StoreUnaligned(at + sizeof(time), in_front);
        std::copy_n(state, state_bytes_, at + sizeof(time) + sizeof(in_front));
        const Pair pair{key.key, record.data()};
        out.AppendCopies({&pair, 1});
      };
      const auto queue = LoadUnaligned<Queue>(key.record + key_bytes);
      if (!preceding) add(queue.back, 0, false);
      for (uint64_t position = queue.head; position < queue.end; ++position) {
        const EventTime time = TimeOf(queue, position);
        if (by_time ? time + *preceding > watermark
                    : static_cast<int64_t>(queue.end - position) <= *preceding)
          add(Element(queue, position), time, position < queue.split);
      }
    }
  }
}

void FrameStore::Import(std::span<const Pair> records) {
  const size_t key_bytes = shape_.saved.key.bytes();
  std::vector<std::byte> states(1 + std::min(kBatchRows, records.size()) * state_bytes_);
  for (size_t first = 0; first < records.size(); first += kBatchRows) {
    const std::span<const Pair> batch = records.subspan(first, std::min(kBatchRows, records.size() - first));
    WithQueues(batch, [&](size_t i, Queue& queue) {
      const std::byte* at = batch[i].record + key_bytes;
      std::byte* state = &states[i * state_bytes_];
      std::copy_n(at + sizeof(EventTime) + sizeof(bool), state_bytes_, state);
      CopyTexts(shape_.states, state, 1, arena_);
      if (shape_.extent.preceding) Append(queue, state, LoadUnaligned<EventTime>(at));
      if (at[sizeof(EventTime)] != std::byte{0}) {
        queue.split = queue.end;
      } else {
        Combine(queue.back, queue.back, state);
      }
    });
  }
}

bool FrameStore::IsDueForRenewal(EventTime watermark) const {
  constexpr size_t kAlwaysKeptBytes = 8 << 10;
  // Keys that keep coming would otherwise hold on to what a burst of others has left.
  constexpr int64_t kLeastLifeMs = 60'000;
  if (bytes() <= kAlwaysKeptBytes) return false;
  if (bytes() > 3 * renewed_bytes_ + kAlwaysKeptBytes) return true;
  return SpentAt() != kEndOfTime && times_.least + 4 * *shape_.extent.preceding + kLeastLifeMs < watermark;
}

EventTime FrameStore::SpentAt() const {
  if (!shape_.extent.by_time || !shape_.extent.preceding || times_.greatest == kBeforeTime) return kEndOfTime;
  return times_.greatest + *shape_.extent.preceding;
}

}  // namespace penstock::engine
