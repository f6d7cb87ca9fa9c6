#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "memory/page_source.h"

namespace penstock::memory {

// Owns some of a tier's huge pages, and cuts them into extents. Extents of all sizes share a page, so
// that even a pool of a few pages can be filled. An emptied page serves any size next, so a steady load
// makes no system call. Thread-safe, with one lock. Every extent must be freed before it is destroyed.
class PageHeap {
 public:
  static constexpr size_t kUnitsPerPage = 64;
  static constexpr size_t kUnitBytes = kHugePageBytes / kUnitsPerPage;

  struct Page;
  struct Extent {
    std::byte* data = nullptr;
    Page* page = nullptr;  // Null for whole pages.
  };

  // What becomes of the gaps between extents once the capacity is reached. Returning them to the system
  // makes room for any size, and costs those pages their hugeness.
  enum class Gaps : uint8_t { kKept, kReturned };

  struct Limit {
    size_t capacity_bytes = 0;
    Gaps gaps = Gaps::kKept;
    // If several heaps share the capacity: what they have mapped, this one too.
    std::function<size_t()> mapped_by_all;
  };

  PageHeap(std::unique_ptr<PageSource> source, Limit limit);
  ~PageHeap();

  // `bytes` is whole units, or else whole pages. `data` is null if there is no room.
  Extent Allocate(size_t bytes);
  void Free(Extent extent, size_t bytes);
  // Returns to the system the pages that have lain unused since the call before.
  void Trim();
  // Returns so many bytes of those that lie unused now, or all of them.
  void ReturnSpares(size_t bytes);

  size_t capacity_bytes() const { return limit_.capacity_bytes; }
  size_t mapped_bytes() const { return mapped_bytes_.load(std::memory_order_relaxed); }
  // The source has refused pages since the last Trim, and is not asked again until the next.
  bool refused() const { return refused_.load(std::memory_order_relaxed); }

 private:
  struct SparePages {
    std::byte* data;
    int age = 0;  // In calls of Trim.
  };

  bool MakeRoom(size_t bytes);
  void ReturnGaps(Page& page);
  void Refile(Page& page);
  std::byte* TakePages(size_t bytes);
  void Unmap(std::byte* data, size_t bytes);

  const std::unique_ptr<PageSource> source_;
  const Limit limit_;
  std::atomic<size_t> mapped_bytes_ = 0;  // Less the gaps that were returned.
  std::atomic<bool> refused_ = false;
  std::mutex mutex_;
  std::array<std::list<Page>, kUnitsPerPage + 1> by_longest_gap_;
  std::multimap<size_t, SparePages> spare_;  // By size.
};

}  // namespace penstock::memory
