#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "engine/pipeline/operator.h"
#include "engine/primitives/record_key.h"

namespace penstock::engine {

// A hash table with a record for each key, which starts with the key's own fields. It is probed a batch
// at a time, with one cache miss a row and no branch on what is found. While it is small, it is
// placed as a KPA is. One thread changes it; any number may Find. Allocating throws
// memory::OutOfMemory, after which it can only be destroyed.
class KeyTable {
 public:
  // A roomy table is mostly empty while it is small and memory plentiful, which keeps its keys at home.
  enum class Spacing : uint8_t { kRoomy, kTight };

  // `key` must outlive it. `record_bytes` includes the key's.
  KeyTable(const RecordKey& key, size_t record_bytes, const memory::Allocator& allocator,
           Spacing spacing = Spacing::kRoomy);

  // For when it next grows.
  void Retag(std::optional<memory::Impact> impact) { allocator_.impact = impact; }

  // Sets records[i] to row i's. A new one is zero but for its key. They stay in place until the next call.
  void FindOrAdd(const KeyedRows& rows, std::byte** records);
  // For the keys of at most kBatchRows records that start as the table's do.
  void FindOrAdd(std::span<const Pair> pairs, std::byte** records);
  // With null for a key that is not there.
  void Find(const KeyedRows& rows, std::byte** records) const;

  // Lists the next records from `position`, which starts at 0. Returns how many: 0 at the end.
  size_t List(size_t& position, std::span<Pair> out) const;

  size_t size() const { return size_; }
  size_t bytes() const { return slot_count_ * slot_bytes_ + texts_.used_bytes(); }
  // For long strings in the records.
  TextArena& texts() { return texts_; }

 private:
  struct Slots;

  void Allocate(size_t slot_count);
  void Grow();
  bool IsRoomy() const { return spacing_ == Spacing::kRoomy && allocator_.HasPlenty(); }
  void CountProbes(size_t rows) const;
  bool TryFindOrAdd(const KeyedRows& rows, std::byte** records);
  void StoreKeys(const KeyedRows& rows, std::span<const uint32_t> added, std::byte* const* records);

  const RecordKey* key_;
  size_t slot_bytes_;
  Spacing spacing_;
  memory::Allocator allocator_;
  memory::Block block_;
  TextArena texts_;
  size_t slot_count_ = 0;
  size_t size_ = 0;
  size_t size_limit_ = 0;
};

// Judges whether a worker's table for one slice is worth its probes and its memory.
class TableReview {
 public:
  enum class Verdict : uint8_t { kKeep, kFull, kUseless };

  // After each batch.
  Verdict After(size_t rows, const KeyTable& table, const memory::Pool& pool);

 private:
  size_t rows_ = 0;
  size_t next_review_keys_ = size_t{1} << 16;
};

}  // namespace penstock::engine
