#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "engine/data/bundle.h"
#include "engine/kernels/kernels.h"
#include "engine/primitives/meter.h"
#include "engine/primitives/reads.h"
#include "memory/pool.h"

namespace penstock::engine {

// For whatever may go to HBM: pairs, keys or a small table.
inline memory::Block AllocatePairs(size_t bytes, const memory::Allocator& allocator) {
  memory::Block block = allocator.Pairs(bytes);
  Metering::CountKpa(block.tier(), bytes);
  return block;
}

// A key/pointer array: the resident keys of some records, each with a pointer to its record.
// Grouping moves these pairs and leaves the records in DRAM, which is why the scarce fast tier can
// hold the working set. Keeps alive the bundles that it is linked to. Changed by one task at a
// time. Allocating throws memory::OutOfMemory and leaves it as it was.
class Kpa {
 public:
  Kpa() = default;
  // Of `size` uninitialised pairs, in the tier that the allocator's impact chooses.
  Kpa(size_t size, const memory::Allocator& allocator) { Resize(size, allocator); }
  Kpa(Kpa&& other) noexcept { *this = std::move(other); }
  Kpa& operator=(Kpa&& other) noexcept {
    block_ = std::move(other.block_);
    bundles_ = std::move(other.bundles_);
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, 0);
    return *this;
  }

  // Both keep the pairs that are there.
  void Reserve(size_t capacity, const memory::Allocator& allocator) {
    if (capacity <= capacity_) return;
    const size_t bytes = memory::SlabAllocator::RoundUp(capacity * sizeof(Pair));
    memory::Block grown = AllocatePairs(bytes, allocator);
    if (size_ != 0) std::memcpy(grown.data(), block_.data(), size_ * sizeof(Pair));
    block_ = std::move(grown);
    capacity_ = bytes / sizeof(Pair);
  }
  void Resize(size_t size, const memory::Allocator& allocator) {
    Reserve(size, allocator);
    size_ = size;
  }

  void Link(BundleRef bundle) { bundles_.push_back(std::move(bundle)); }
  // In place of its own.
  void TakeLinks(Kpa& other) { bundles_ = std::move(other.bundles_); }

  size_t size() const { return size_; }
  memory::Tier tier() const { return block_.tier(); }
  std::span<Pair> pairs() { return {reinterpret_cast<Pair*>(block_.data()), size_}; }
  std::span<const Pair> pairs() const { return {reinterpret_cast<const Pair*>(block_.data()), size_}; }

 private:
  memory::Block block_;
  size_t size_ = 0;
  size_t capacity_ = 0;
  std::vector<BundleRef> bundles_;
};

// What a task lends to the primitives that it calls.
struct Workspace {
  memory::Allocator allocator;
  const Kernels* kernels;
  Kpa scratch;
  Reads* reads = nullptr;  // Null unless they are counted.

  Pair* Scratch(size_t pairs) {
    if (pairs > scratch.size()) scratch = Kpa(pairs, allocator);
    return scratch.pairs().data();
  }
};

}  // namespace penstock::engine
