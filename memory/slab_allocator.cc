#include "memory/slab_allocator.h"

#include <algorithm>

// Lets AddressSanitizer see into the slabs. The macros expand to nothing in other builds.
#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#endif

namespace penstock::memory {

struct SlabAllocator::Slab {
  std::byte* page = nullptr;
  size_t untouched_offset = 0;
  size_t blocks_in_use = 0;
  std::vector<std::byte*> freed;
  std::list<Slab>::iterator self;
};

SlabAllocator::SlabAllocator(std::unique_ptr<PageSource> pages, size_t capacity_bytes)
    : pages_(std::move(pages)), capacity_bytes_(capacity_bytes) {}

SlabAllocator::~SlabAllocator() {
  for (const SizeClass& size_class : classes_) {
    for (const Slab& slab : size_class.with_room) Unmap(slab.page, kHugePageBytes);
  }
  for (const auto& [bytes, spare] : spare_) Unmap(spare.data, bytes);
}

size_t SlabAllocator::RoundUp(size_t bytes) {
  if (bytes <= kLargestSmallBlockBytes) return std::bit_ceil(std::max(bytes, kSmallestBlockBytes));
  constexpr size_t kUnits = kHugePageBytes / kSmallestBlockBytes;
  const size_t units = (bytes + kSmallestBlockBytes - 1) / kSmallestBlockBytes;
  if (bytes <= kLargestBlockBytes) return kUnits / (kUnits / units) * kSmallestBlockBytes;
  return (bytes + kHugePageBytes - 1) / kHugePageBytes * kHugePageBytes;
}

SlabAllocator::Allocation SlabAllocator::Allocate(size_t bytes) {
  const size_t rounded = RoundUp(bytes);
  const Allocation allocation =
      rounded <= kLargestBlockBytes ? AllocateFromSlab(rounded) : Allocation{TakePages(rounded), rounded};
  if (allocation.data == nullptr) return {};
  used_bytes_.fetch_add(rounded, std::memory_order_relaxed);
  ASAN_UNPOISON_MEMORY_REGION(allocation.data, bytes);
  return allocation;
}

void SlabAllocator::Free(const Allocation& allocation) {
  ASAN_POISON_MEMORY_REGION(allocation.data, allocation.bytes);
  used_bytes_.fetch_sub(allocation.bytes, std::memory_order_relaxed);
  if (allocation.slab != nullptr) {
    FreeToSlab(allocation);
  } else {
    KeepPages(allocation.data, allocation.bytes);
  }
}

void SlabAllocator::Trim() {
  const std::lock_guard lock(spare_mutex_);
  for (auto it = spare_.begin(); it != spare_.end();) {
    if (it->second.stale) {
      Unmap(it->second.data, it->first);
      it = spare_.erase(it);
    } else {
      (it++)->second.stale = true;
    }
  }
}

SlabAllocator::SizeClass& SlabAllocator::ClassOf(size_t block_bytes) {
  if (block_bytes > kLargestSmallBlockBytes) return classes_[kSmallClassCount + kHugePageBytes / block_bytes];
  return classes_[std::countr_zero(block_bytes / kSmallestBlockBytes)];
}

SlabAllocator::Allocation SlabAllocator::AllocateFromSlab(size_t block_bytes) {
  SizeClass& size_class = ClassOf(block_bytes);
  const std::lock_guard lock(size_class.mutex);
  if (size_class.with_room.empty()) {
    std::byte* page = TakePages(kHugePageBytes);
    if (page == nullptr) return {};
    size_class.with_room.push_front({.page = page});
    size_class.with_room.front().self = size_class.with_room.begin();
  }
  Slab& slab = size_class.with_room.front();
  std::byte* data = slab.page + slab.untouched_offset;
  if (slab.freed.empty()) {
    slab.untouched_offset += block_bytes;
  } else {
    data = slab.freed.back();
    slab.freed.pop_back();
  }
  if (++slab.blocks_in_use == kHugePageBytes / block_bytes) {
    size_class.full.splice(size_class.full.begin(), size_class.with_room, slab.self);
  }
  return {data, block_bytes, &slab};
}

void SlabAllocator::FreeToSlab(const Allocation& allocation) {
  SizeClass& size_class = ClassOf(allocation.bytes);
  Slab& slab = *allocation.slab;
  const std::lock_guard lock(size_class.mutex);
  if (slab.blocks_in_use-- == kHugePageBytes / allocation.bytes) {
    size_class.with_room.splice(size_class.with_room.begin(), size_class.full, slab.self);
  }
  if (slab.blocks_in_use > 0) {
    slab.freed.push_back(allocation.data);
    return;
  }
  KeepPages(slab.page, kHugePageBytes);
  size_class.with_room.erase(slab.self);
}

std::byte* SlabAllocator::TakePages(size_t bytes) {
  const std::lock_guard lock(spare_mutex_);
  // The last of its size was freed most recently, so it is the likeliest to be in cache.
  if (const auto [first, end] = spare_.equal_range(bytes); first != end) {
    std::byte* data = std::prev(end)->second.data;
    spare_.erase(std::prev(end));
    return data;
  }
  while (mapped_bytes() + bytes > capacity_bytes_) {
    if (spare_.empty()) return nullptr;
    Unmap(spare_.begin()->second.data, spare_.begin()->first);
    spare_.erase(spare_.begin());
  }
  std::byte* data = pages_->Map(bytes);
  if (data == nullptr) return nullptr;
  mapped_bytes_.fetch_add(bytes, std::memory_order_relaxed);
  ASAN_POISON_MEMORY_REGION(data, bytes);
  return data;
}

void SlabAllocator::KeepPages(std::byte* data, size_t bytes) {
  const std::lock_guard lock(spare_mutex_);
  spare_.emplace(bytes, SparePages{data, false});
}

void SlabAllocator::Unmap(std::byte* data, size_t bytes) {
  ASAN_UNPOISON_MEMORY_REGION(data, bytes);
  pages_->Unmap(data, bytes);
  mapped_bytes_.fetch_sub(bytes, std::memory_order_relaxed);
}

}  // namespace penstock::memory
