#include "engine/state/key_table.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "engine/kernels/vectorised.h"
#include "engine/primitives/record_value.h"

namespace penstock::engine {
namespace {

// No slot that would fit in a cache line lies across two.
size_t SlotBytes(size_t record_bytes) {
  constexpr size_t kHalfLineBytes = 32;
  const size_t bytes = sizeof(uint64_t) + record_bytes;
  return bytes <= kHalfLineBytes ? std::bit_ceil(bytes)
                                 : (bytes + kHalfLineBytes - 1) / kHalfLineBytes * kHalfLineBytes;
}

constexpr size_t kCachedTableBytes = 256 << 10;

}  // namespace

// A slot is a resident key and then a record, and is known by its record's address. A key that finds
// its home taken goes on to the next slot. A key of 0 marks a vacant one, so the key that really is 0
// has the first slot to itself, which is marked vacant by a key that never looks there.
struct KeyTable::Slots {
  static constexpr uint64_t kFirstIsVacant = UINT64_MAX;

  explicit Slots(const KeyTable& table)
      : first(table.block_.data() + sizeof(uint64_t)),
        end(first + table.slot_count_ * table.slot_bytes_),
        bytes(static_cast<uint32_t>(table.slot_bytes_)),
        mask(static_cast<uint32_t>(table.slot_count_ - 1)) {}

  static uint64_t KeyIn(const std::byte* slot) { return LoadUnaligned<uint64_t>(slot - sizeof(uint64_t)); }
  static void SetKey(std::byte* slot, uint64_t key) { StoreUnaligned(slot - sizeof(uint64_t), key); }
  bool IsTaken(const std::byte* slot) const { return (KeyIn(slot) == 0) == (slot == first); }
  bool IsVacantFor(const std::byte* slot, uint64_t key) const {
    if (slot == first) [[unlikely]] {
      return key == 0 && KeyIn(slot) != 0;
    }
    return KeyIn(slot) == 0;
  }

  // Not by the top bits, or an operator's results, which come in the order of those, would crowd together.
  std::byte* Home(uint64_t key) const {
    return first + uint64_t{static_cast<uint32_t>(key >> 24) & mask} * bytes;
  }
  std::byte* Next(std::byte* slot) const { return slot + bytes == end ? first + bytes : slot + bytes; }

  // Puts each row in its home slot, and lists those whose key is not there.
  size_t Start(std::span<const uint64_t> keys, std::byte** slots, uint32_t* unsettled) const {
    return Vectorised([=, self = *this, size = keys.size()] {
      for (size_t row = 0; row < size; ++row) slots[row] = self.Home(keys[row]);
      // Flags first, so that no store's address has to wait for a probe.
      uint8_t differs[kBatchRows];
      const auto compare = [&](size_t row) { differs[row] = KeyIn(slots[row]) != keys[row]; };
      size_t row = 0;
      if (self.end - self.first > ptrdiff_t{kCachedTableBytes}) {
        constexpr size_t kAhead = 48;
        for (size_t ahead = 0; ahead < std::min(kAhead, size); ++ahead) __builtin_prefetch(slots[ahead]);
#pragma GCC unroll 4
        for (; row + kAhead < size; ++row) {
          __builtin_prefetch(slots[row + kAhead]);
          compare(row);
        }
      }
#pragma GCC unroll 4
      for (; row < size; ++row) compare(row);
      return Select({differs, size}, unsettled);
    });
  }

  // Moves the rows on, a slot in each round, until they find their key or `on_vacant(row)` settles them.
  template <typename OnVacant>
  void Settle(const uint64_t* keys, std::byte** slots, uint32_t* unsettled, size_t count,
              OnVacant on_vacant) const {
    const Slots self = *this;
    while (count != 0) {
      for (const uint32_t row : std::span(unsettled, std::exchange(count, 0))) {
        std::byte* slot = slots[row];
        if (self.IsVacantFor(slot, keys[row])) {
          on_vacant(row);
        } else if (KeyIn(slot) != keys[row]) {  // An earlier row may have brought the key meanwhile.
          __builtin_prefetch(slots[row] = self.Next(slot));
          unsettled[count++] = row;
        }
      }
      for (const uint32_t row : std::span(unsettled, std::exchange(count, 0))) {
        unsettled[count] = row;
        count += KeyIn(slots[row]) != keys[row];
      }
    }
  }

  // Moves on, and lists, the rows that have found another key's record.
  size_t PassCollisions(const RecordKey& key, const KeyedRows& rows, std::byte** slots, bool all_found,
                        uint32_t* unsettled) const {
    if (!key.codec().AnyAmbiguous(rows.keys)) return 0;
    const size_t count = key.FindCollisions(rows.columns, {slots, rows.size()}, all_found, unsettled);
    for (const uint32_t row : std::span(unsettled, count)) slots[row] = Next(slots[row]);
    return count;
  }

  std::byte* first;
  std::byte* end;
  uint32_t bytes;
  uint32_t mask;
};

KeyTable::KeyTable(const RecordKey& key, size_t record_bytes, const memory::Allocator& allocator,
                   Spacing spacing)
    : key_(&key),
      slot_bytes_(SlotBytes(record_bytes)),
      spacing_(spacing),
      allocator_(allocator),
      texts_(allocator) {
  Allocate(16);
}

void KeyTable::Allocate(size_t slot_count) {
  const size_t bytes = slot_count * slot_bytes_;
  block_ =
      bytes <= memory::kMostTableBytesInHbm ? AllocatePairs(bytes, allocator_) : allocator_.Records(bytes);
  std::memset(block_.data(), 0, bytes);
  slot_count_ = slot_count;
  // A table that was tight may be roomy again, and must still hold the keys that it has.
  size_limit_ = std::max(size_, slot_count / (bytes < kCachedTableBytes && IsRoomy() ? 8 : 2));
  Slots::SetKey(Slots(*this).first, Slots::kFirstIsVacant);
}

void KeyTable::Grow() {
  const Slots old(*this);
  const memory::Block old_block = std::move(block_);
  Allocate(slot_count_ * (slot_count_ * slot_bytes_ < 4 * kCachedTableBytes && IsRoomy() ? 4 : 2));
  const Slots grown(*this);
  WithCopier(slot_bytes_, [&](auto copy) {
    for (const std::byte* slot = old.first; slot != old.end; slot += old.bytes) {
      if (!old.IsTaken(slot)) continue;
      const uint64_t key = Slots::KeyIn(slot);
      std::byte* to = grown.Home(key);
      while (!grown.IsVacantFor(to, key)) to = grown.Next(to);
      copy(slot - sizeof(key), to - sizeof(key));
    }
  });
}

void KeyTable::CountProbes(size_t rows) const {
  constexpr size_t kCacheLineBytes = 64;
  if (slot_count_ * slot_bytes_ > kCachedTableBytes)
    allocator_.Touched(block_.tier(), rows * kCacheLineBytes);
}

void KeyTable::FindOrAdd(const KeyedRows& rows, std::byte** records) {
  CountProbes(rows.size());
  while (!TryFindOrAdd(rows, records)) Grow();
}

void KeyTable::FindOrAdd(std::span<const Pair> pairs, std::byte** records) {
  uint64_t keys[kBatchRows];
  for (size_t i = 0; i < pairs.size(); ++i) keys[i] = pairs[i].key;
  std::vector<Vector> vectors;
  std::vector<const Vector*> columns;
  if (key_->bytes() != 0) {
    for (const KeyCodec::Part& part : key_->codec().parts()) vectors.emplace_back(part.type.lane());
    for (const Vector& vector : vectors) columns.push_back(&vector);
    key_->Load(pairs, vectors);
  }
  FindOrAdd({columns, {keys, pairs.size()}}, records);
}

bool KeyTable::TryFindOrAdd(const KeyedRows& rows, std::byte** records) {
  const Slots slots(*this);
  uint32_t unsettled[kBatchRows];
  size_t count = slots.Start(rows.keys, records, unsettled);
  do {
    uint32_t added[kBatchRows];
    size_t added_count = 0;
    const size_t room = size_limit_ - size_;
    bool full = false;
    slots.Settle(rows.keys.data(), records, unsettled, count, [&](uint32_t row) {
      full = added_count == room;
      if (full) return;
      Slots::SetKey(records[row], rows.keys[row]);
      added[added_count++] = row;
    });
    size_ += added_count;
    StoreKeys(rows, {added, added_count}, records);
    if (full) return false;
  } while ((count = slots.PassCollisions(*key_, rows, records, true, unsettled)) != 0);
  return true;
}

void KeyTable::StoreKeys(const KeyedRows& rows, std::span<const uint32_t> added, std::byte* const* records) {
  const size_t bytes = key_->bytes();
  if (added.empty() || bytes == 0) return;
  std::vector<std::byte> fields(added.size() * bytes);
  key_->Store(rows.columns, added, fields.data(), bytes, texts_);
  WithCopier(bytes, [&](auto copy) {
    for (size_t i = 0; i < added.size(); ++i) copy(&fields[i * bytes], records[added[i]]);
  });
}

void KeyTable::Find(const KeyedRows& rows, std::byte** records) const {
  CountProbes(rows.size());
  const Slots slots(*this);
  uint32_t unsettled[kBatchRows];
  size_t count = slots.Start(rows.keys, records, unsettled);
  bool all_found = true;
  do {
    slots.Settle(rows.keys.data(), records, unsettled, count, [&](uint32_t row) {
      records[row] = nullptr;
      all_found = false;
    });
  } while ((count = slots.PassCollisions(*key_, rows, records, all_found, unsettled)) != 0);
}

size_t KeyTable::List(size_t& position, std::span<Pair> out) const {
  const Slots slots(*this);
  size_t count = 0;
  size_t next = position;
  for (; next < slot_count_ && count < out.size(); ++next) {
    const std::byte* slot = slots.first + next * slots.bytes;
    out[count] = {Slots::KeyIn(slot), slot};
    count += slots.IsTaken(slot);
  }
  position = next;
  return count;
}

// A table goes on while a tenth of the rows have met their key before, which is looked at each time
// that it doubles, and until every probe misses the cache.
TableReview::Verdict TableReview::After(size_t rows, const KeyTable& table, const memory::Pool& pool) {
  constexpr size_t kMostBytes = size_t{64} << 20;
  constexpr size_t kShareOfLimit = 32;
  rows_ += rows;
  const bool full = table.bytes() >= std::min(kMostBytes, pool.limit_bytes() / kShareOfLimit);
  if (!full && table.size() < next_review_keys_) return Verdict::kKeep;
  next_review_keys_ *= 2;
  if (rows_ < table.size() + table.size() / 10) return Verdict::kUseless;
  return full ? Verdict::kFull : Verdict::kKeep;
}

}  // namespace penstock::engine
