#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "memory/page_heap.h"
#include "memory/thread_slot.h"

namespace penstock::memory {

// Blocks of one tier, in size classes. A small block comes from a slab of its class, and a larger one is
// an extent of the page heap. Each thread keeps a few that it has freed, and takes those first, under a
// lock that only Trim and a full tier contend for. Thread-safe. Every block must be freed before it is
// destroyed.
class SlabAllocator {
 public:
  struct Slab;
  struct Allocation {
    std::byte* data = nullptr;
    size_t bytes = 0;
    Slab* slab = nullptr;            // Of a small block.
    PageHeap::Page* page = nullptr;  // Of a larger one.
  };

  // Never holds more than the limit's capacity.
  SlabAllocator(std::unique_ptr<PageSource> pages, PageHeap::Limit limit);
  ~SlabAllocator();

  // What a request for `bytes` takes.
  static size_t RoundUp(size_t bytes);

  // Uninitialised and aligned to a cache line at least. `data` is null if the tier is full.
  Allocation Allocate(size_t bytes);
  void Free(const Allocation& allocation);
  // Empties the threads' caches, and returns to the system the pages that have lain unused since the
  // call before.
  void Trim();
  void ReturnSpares(size_t bytes) { heap_.ReturnSpares(bytes); }

  size_t capacity_bytes() const { return heap_.capacity_bytes(); }
  size_t used_bytes() const { return used_bytes_.load(std::memory_order_relaxed); }
  size_t mapped_bytes() const { return heap_.mapped_bytes(); }
  // The capacity, or what it has mapped if the system will give no more.
  size_t available_bytes() const { return heap_.refused() ? mapped_bytes() : capacity_bytes(); }

 private:
  // Small blocks are powers of two. Runs of state are large, and would waste up to half of one, so those
  // have a class for each number of blocks to a page.
  static constexpr size_t kSmallestBlockBytes = 256;
  static constexpr size_t kLargestSmallBlockBytes = PageHeap::kUnitBytes / 2;
  static constexpr size_t kSlabBytes = 2 * PageHeap::kUnitBytes;
  static constexpr size_t kLargestBlockBytes = kHugePageBytes / 2;
  static constexpr size_t kSmallClassCount = std::countr_zero(PageHeap::kUnitBytes / kSmallestBlockBytes);

  struct alignas(64) SmallClass {
    std::mutex mutex;
    std::list<Slab> with_room;
    std::list<Slab> full;
  };
  struct alignas(64) Cache {
    static constexpr size_t kMostBlocks = 16;

    std::mutex mutex;
    std::vector<Allocation> blocks;  // The last was freed most recently.
    std::atomic<size_t> bytes = 0;   // So that an empty one is seen without the lock.
  };

  Allocation TakeCached(size_t block_bytes);
  bool EmptyCaches();
  Allocation Carve(size_t block_bytes);
  void Release(const Allocation& allocation);
  Allocation CarveSmall(size_t block_bytes);
  void ReleaseSmall(const Allocation& allocation);

  PageHeap heap_;
  const size_t cache_limit_bytes_;
  std::atomic<size_t> used_bytes_ = 0;
  std::array<SmallClass, kSmallClassCount> small_classes_;
  std::array<Cache, kThreadSlotCount> caches_;
};

}  // namespace penstock::memory
