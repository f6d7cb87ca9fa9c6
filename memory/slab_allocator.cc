#include "memory/slab_allocator.h"

#include <algorithm>

#include "memory/poison.h"

namespace penstock::memory {

struct SlabAllocator::Slab {
  PageHeap::Extent extent;
  size_t untouched_offset = 0;
  size_t blocks_in_use = 0;
  std::vector<std::byte*> freed;
  std::list<Slab>::iterator self;
};

SlabAllocator::SlabAllocator(std::unique_ptr<PageSource> pages, PageHeap::Limit limit)
    : heap_(std::move(pages), std::move(limit)),
      cache_limit_bytes_(std::min(capacity_bytes() / kThreadSlotCount, 2 * kHugePageBytes)) {}

SlabAllocator::~SlabAllocator() { EmptyCaches(); }

size_t SlabAllocator::RoundUp(size_t bytes) {
  if (bytes <= kLargestSmallBlockBytes) return std::bit_ceil(std::max(bytes, kSmallestBlockBytes));
  if (bytes > kLargestBlockBytes) return (bytes + kHugePageBytes - 1) / kHugePageBytes * kHugePageBytes;
  const size_t units = (bytes + PageHeap::kUnitBytes - 1) / PageHeap::kUnitBytes;
  return PageHeap::kUnitsPerPage / (PageHeap::kUnitsPerPage / units) * PageHeap::kUnitBytes;
}

SlabAllocator::Allocation SlabAllocator::Allocate(size_t bytes) {
  const size_t rounded = RoundUp(bytes);
  Allocation allocation = TakeCached(rounded);
  if (allocation.data == nullptr) allocation = Carve(rounded);
  if (allocation.data == nullptr && EmptyCaches()) allocation = Carve(rounded);
  if (allocation.data == nullptr) return {};
  used_bytes_.fetch_add(rounded, std::memory_order_relaxed);
  ASAN_UNPOISON_MEMORY_REGION(allocation.data, bytes);
  return allocation;
}

void SlabAllocator::Free(const Allocation& allocation) {
  ASAN_POISON_MEMORY_REGION(allocation.data, allocation.bytes);
  used_bytes_.fetch_sub(allocation.bytes, std::memory_order_relaxed);
  if (allocation.bytes > std::min(cache_limit_bytes_, kLargestBlockBytes)) return Release(allocation);
  Cache& cache = caches_[ThreadSlot()];
  const std::lock_guard lock(cache.mutex);
  size_t bytes = cache.bytes.load(std::memory_order_relaxed) + allocation.bytes;
  while (cache.blocks.size() == Cache::kMostBlocks || bytes > cache_limit_bytes_) {
    bytes -= cache.blocks.front().bytes;
    Release(cache.blocks.front());
    cache.blocks.erase(cache.blocks.begin());
  }
  cache.blocks.push_back(allocation);
  cache.bytes.store(bytes, std::memory_order_relaxed);
}

void SlabAllocator::Trim() {
  EmptyCaches();
  heap_.Trim();
}

SlabAllocator::Allocation SlabAllocator::TakeCached(size_t block_bytes) {
  Cache& cache = caches_[ThreadSlot()];
  const std::lock_guard lock(cache.mutex);
  const auto found = std::find_if(cache.blocks.rbegin(), cache.blocks.rend(),
                                  [&](const Allocation& block) { return block.bytes == block_bytes; });
  if (found == cache.blocks.rend()) return {};
  const Allocation allocation = *found;
  cache.blocks.erase(std::prev(found.base()));
  cache.bytes.store(cache.bytes.load(std::memory_order_relaxed) - block_bytes, std::memory_order_relaxed);
  return allocation;
}

bool SlabAllocator::EmptyCaches() {
  bool any = false;
  for (Cache& cache : caches_) {
    if (cache.bytes.load(std::memory_order_relaxed) == 0) continue;
    const std::lock_guard lock(cache.mutex);
    for (const Allocation& block : cache.blocks) Release(block);
    cache.blocks.clear();
    cache.bytes.store(0, std::memory_order_relaxed);
    any = true;
  }
  return any;
}

SlabAllocator::Allocation SlabAllocator::Carve(size_t block_bytes) {
  if (block_bytes <= kLargestSmallBlockBytes) return CarveSmall(block_bytes);
  const PageHeap::Extent extent = heap_.Allocate(block_bytes);
  return {.data = extent.data, .bytes = block_bytes, .page = extent.page};
}

void SlabAllocator::Release(const Allocation& allocation) {
  if (allocation.slab != nullptr) return ReleaseSmall(allocation);
  heap_.Free({allocation.data, allocation.page}, allocation.bytes);
}

SlabAllocator::Allocation SlabAllocator::CarveSmall(size_t block_bytes) {
  SmallClass& size_class = small_classes_[std::countr_zero(block_bytes / kSmallestBlockBytes)];
  const std::lock_guard lock(size_class.mutex);
  if (size_class.with_room.empty()) {
    const PageHeap::Extent extent = heap_.Allocate(kSlabBytes);
    if (extent.data == nullptr) return {};
    size_class.with_room.push_front({.extent = extent});
    size_class.with_room.front().self = size_class.with_room.begin();
  }
  Slab& slab = size_class.with_room.front();
  std::byte* data = slab.extent.data + slab.untouched_offset;
  if (slab.freed.empty()) {
    slab.untouched_offset += block_bytes;
  } else {
    data = slab.freed.back();
    slab.freed.pop_back();
  }
  if (++slab.blocks_in_use == kSlabBytes / block_bytes) {
    size_class.full.splice(size_class.full.begin(), size_class.with_room, slab.self);
  }
  return {data, block_bytes, &slab};
}

void SlabAllocator::ReleaseSmall(const Allocation& allocation) {
  SmallClass& size_class = small_classes_[std::countr_zero(allocation.bytes / kSmallestBlockBytes)];
  Slab& slab = *allocation.slab;
  const std::lock_guard lock(size_class.mutex);
  if (slab.blocks_in_use-- == kSlabBytes / allocation.bytes) {
    size_class.with_room.splice(size_class.with_room.begin(), size_class.full, slab.self);
  }
  if (slab.blocks_in_use > 0) {
    slab.freed.push_back(allocation.data);
    return;
  }
  heap_.Free(slab.extent, kSlabBytes);
  size_class.with_room.erase(slab.self);
}

}  // namespace penstock::memory
