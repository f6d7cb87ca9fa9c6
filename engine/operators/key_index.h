#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>

#include "memory/pool.h"

namespace penstock::engine {

// A hash table from resident keys to numbers. The keys are mixed already, so their top bits are the
// hash. It is small and hot, so it is placed as a KPA is. One thread changes it; any number may Find.
class KeyIndex {
 public:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  // Makes room for `count` more keys. Throws memory::OutOfMemory, and is then as it was.
  void Reserve(size_t count, const memory::Allocator& allocator) {
    if (2 * (size_ + count) <= capacity_ && capacity_ != 0) return;
    KeyIndex grown;
    grown.capacity_ = std::bit_ceil(2 * (size_ + count) + 2);
    grown.shift_ = std::countl_zero(grown.capacity_) + 1;
    grown.block_ = allocator.Pairs(grown.capacity_ * sizeof(Entry));
    std::memset(grown.block_.data(), 0xff, grown.capacity_ * sizeof(Entry));
    for (const Entry& entry : std::span(entries(), capacity_)) {
      if (entry.value != kAbsent) grown.FindOrAdd(entry.key, entry.value);
    }
    *this = std::move(grown);
  }

  void Prefetch(uint64_t key) const { __builtin_prefetch(entries() + (key >> shift_)); }
  uint32_t Find(uint64_t key) const { return Probe(key).value; }
  // The key's number, which is `value` if it is new. There must be room.
  uint32_t FindOrAdd(uint64_t key, uint32_t value) {
    Entry& entry = Probe(key);
    if (entry.value == kAbsent) {
      entry = {key, value};
      ++size_;
    }
    return entry.value;
  }

 private:
  struct Entry {
    uint64_t key;
    uint32_t value;
  };

  Entry* entries() const { return reinterpret_cast<Entry*>(block_.data()); }
  Entry& Probe(uint64_t key) const {
    Entry* const table = entries();
    size_t at = key >> shift_;
    while (table[at].key != key && table[at].value != kAbsent) at = (at + 1) & (capacity_ - 1);
    return table[at];
  }

  memory::Block block_;
  size_t capacity_ = 0;
  size_t size_ = 0;
  int shift_ = 0;
};

}  // namespace penstock::engine
