#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "memory/page_source.h"

namespace penstock::memory {

// Carves one tier's huge pages into blocks. A slab is one huge page of equal blocks; a larger
// request gets whole pages. Emptied pages serve any size next, so a steady load makes no system
// call. Thread-safe, with a lock per size class. Every block must be freed before it is destroyed.
class SlabAllocator {
 public:
  struct Slab;
  struct Allocation {
    std::byte* data = nullptr;
    size_t bytes = 0;
    Slab* slab = nullptr;  // Null for whole pages.
  };

  // Never maps more than `capacity_bytes`.
  SlabAllocator(std::unique_ptr<PageSource> pages, size_t capacity_bytes);
  ~SlabAllocator();

  // What a request for `bytes` takes.
  static size_t RoundUp(size_t bytes);

  // Uninitialised and aligned to a cache line at least. `data` is null if the tier is full.
  Allocation Allocate(size_t bytes);
  void Free(const Allocation& allocation);
  // Returns to the system the pages that have lain unused since the call before.
  void Trim();

  size_t capacity_bytes() const { return capacity_bytes_; }
  size_t used_bytes() const { return used_bytes_.load(std::memory_order_relaxed); }
  size_t mapped_bytes() const { return mapped_bytes_.load(std::memory_order_relaxed); }

 private:
  static constexpr size_t kSmallestBlockBytes = 256;
  static constexpr size_t kLargestBlockBytes = kHugePageBytes / 2;
  // Small blocks are powers of two. Runs of state are large, and would waste up to half of one, so above
  // this size there is a class for each number of blocks to a page.
  static constexpr size_t kMostLargeBlocksPerPage = 16;
  static constexpr size_t kLargestSmallBlockBytes = kHugePageBytes / kMostLargeBlocksPerPage;
  static constexpr size_t kSmallClassCount =
      std::countr_zero(kLargestSmallBlockBytes / kSmallestBlockBytes) + 1;
  static constexpr size_t kClassCount = kSmallClassCount + kMostLargeBlocksPerPage;

  struct alignas(64) SizeClass {
    std::mutex mutex;
    std::list<Slab> with_room;
    std::list<Slab> full;
  };
  struct SparePages {
    std::byte* data;
    bool stale;
  };

  SizeClass& ClassOf(size_t block_bytes);
  Allocation AllocateFromSlab(size_t block_bytes);
  void FreeToSlab(const Allocation& allocation);
  std::byte* TakePages(size_t bytes);
  void KeepPages(std::byte* data, size_t bytes);
  void Unmap(std::byte* data, size_t bytes);

  const std::unique_ptr<PageSource> pages_;
  const size_t capacity_bytes_;
  std::atomic<size_t> used_bytes_ = 0;
  std::atomic<size_t> mapped_bytes_ = 0;
  std::array<SizeClass, kClassCount> classes_;
  std::mutex spare_mutex_;
  std::multimap<size_t, SparePages> spare_;
};

}  // namespace penstock::memory
