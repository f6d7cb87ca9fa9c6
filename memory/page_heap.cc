#include "memory/page_heap.h"

#include <sys/mman.h>

#include <bit>
#include <span>
#include <thread>
#include <utility>

#include "memory/poison.h"

namespace penstock::memory {
namespace {

// The units at which so many free ones start.
uint64_t GapsOf(uint64_t free_units, size_t length) {
  for (size_t i = 1; i < length; ++i) free_units &= free_units >> 1;
  return free_units;
}

size_t LongestGap(uint64_t free_units) {
  size_t length = 0;
  for (; free_units != 0; ++length) free_units &= free_units >> 1;
  return length;
}

uint64_t UnitMask(size_t first, size_t count) { return ((uint64_t{1} << count) - 1) << first; }

}  // namespace

struct PageHeap::Page {
  std::byte* data = nullptr;
  uint64_t free_units = UINT64_MAX;  // A bit for each.
  uint64_t returned_units = 0;       // Of those.
  bool split = false;                // Into small pages, for good.
  size_t longest_gap = kUnitsPerPage;
  std::list<Page>::iterator self;
};

PageHeap::PageHeap(std::unique_ptr<PageSource> source, Limit limit)
    : source_(std::move(source)), limit_(std::move(limit)) {}

PageHeap::~PageHeap() { ReturnSpares(SIZE_MAX); }

PageHeap::Extent PageHeap::Allocate(size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (bytes >= kHugePageBytes) return {TakePages(bytes)};
  // The fullest page that has room, so that the others can empty.
  const size_t units = bytes / kUnitBytes;
  size_t gap = units;
  while (gap < kUnitsPerPage && by_longest_gap_[gap].empty()) ++gap;
  std::list<Page>& pages = by_longest_gap_[gap];
  if (pages.empty()) {
    std::byte* data = TakePages(kHugePageBytes);
    if (data == nullptr) return {};
    pages.push_front({.data = data});
    pages.front().self = pages.begin();
  }
  Page& page = pages.front();
  const size_t first = std::countr_zero(GapsOf(page.free_units, units));
  const uint64_t taken = UnitMask(first, units);
  if ((page.returned_units & taken) != 0 && !MakeRoom(bytes)) return {};
  mapped_bytes_.fetch_add(std::popcount(page.returned_units & taken) * kUnitBytes, std::memory_order_relaxed);
  page.returned_units &= ~taken;
  page.free_units &= ~taken;
  Refile(page);
  return {page.data + first * kUnitBytes, &page};
}

void PageHeap::Free(Extent extent, size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (extent.page == nullptr) {
    spare_.emplace(bytes, SparePages{extent.data});
    return;
  }
  Page& page = *extent.page;
  page.free_units |= UnitMask((extent.data - page.data) / kUnitBytes, bytes / kUnitBytes);
  if (page.free_units != UINT64_MAX) return Refile(page);
  if (page.split) {
    ASAN_UNPOISON_MEMORY_REGION(page.data, kHugePageBytes);
    source_->Unmap(page.data, kHugePageBytes);
    mapped_bytes_.fetch_sub(std::popcount(~page.returned_units) * kUnitBytes, std::memory_order_relaxed);
  } else {
    spare_.emplace(kHugePageBytes, SparePages{page.data});
  }
  by_longest_gap_[page.longest_gap].erase(page.self);
}

void PageHeap::Trim() {
  {
    const std::lock_guard lock(mutex_);
    refused_ = false;
    for (auto& [bytes, spare] : spare_) ++spare.age;
  }
  // A few at a time: gigabytes take a while, and workers must not wait for them all.
  constexpr size_t kBytesPerTurn = 8 * kHugePageBytes;
  for (size_t released = kBytesPerTurn; released >= kBytesPerTurn; std::this_thread::yield()) {
    const std::lock_guard lock(mutex_);
    released = 0;
    for (auto it = spare_.begin(); it != spare_.end() && released < kBytesPerTurn;) {
      if (it->second.age < 2) {
        it = spare_.upper_bound(it->first);  // The rest of its size are younger.
        continue;
      }
      released += it->first;
      Unmap(it->second.data, it->first);
      it = spare_.erase(it);
    }
  }
}

void PageHeap::ReturnSpares(size_t bytes) {
  const std::lock_guard lock(mutex_);
  for (size_t returned = 0; returned < bytes && !spare_.empty(); spare_.erase(spare_.begin())) {
    returned += spare_.begin()->first;
    Unmap(spare_.begin()->second.data, spare_.begin()->first);
  }
}

bool PageHeap::MakeRoom(size_t bytes) {
  const auto fits = [&] {
    return (limit_.mapped_by_all ? limit_.mapped_by_all() : mapped_bytes()) + bytes <= capacity_bytes();
  };
  if (fits()) return true;
  if (limit_.gaps == Gaps::kKept) {
    // A tier that is full is asked all the time, and must not give up pages to no purpose.
    size_t spare_bytes = 0;
    for (const auto& [size, spare] : spare_) spare_bytes += size;
    if (mapped_bytes() - spare_bytes + bytes > capacity_bytes()) return false;
  }
  for (; !fits() && !spare_.empty(); spare_.erase(spare_.begin()))
    Unmap(spare_.begin()->second.data, spare_.begin()->first);
  if (fits()) return true;
  // All at once, so that the next request need not look for more.
  for (std::list<Page>& pages : std::span(by_longest_gap_).subspan(1)) {
    for (Page& page : pages) ReturnGaps(page);
  }
  return fits();
}

void PageHeap::ReturnGaps(Page& page) {
  // Or the kernel would fill them in again.
  if (!std::exchange(page.split, true)) madvise(page.data, kHugePageBytes, MADV_NOHUGEPAGE);
  while (const uint64_t gaps = page.free_units & ~page.returned_units) {
    const size_t first = std::countr_zero(gaps);
    const size_t count = std::countr_one(gaps >> first);
    madvise(page.data + first * kUnitBytes, count * kUnitBytes, MADV_DONTNEED);
    page.returned_units |= UnitMask(first, count);
    mapped_bytes_.fetch_sub(count * kUnitBytes, std::memory_order_relaxed);
  }
}

void PageHeap::Refile(Page& page) {
  std::list<Page>& from = by_longest_gap_[std::exchange(page.longest_gap, LongestGap(page.free_units))];
  std::list<Page>& to = by_longest_gap_[page.longest_gap];
  to.splice(to.begin(), from, page.self);
}

std::byte* PageHeap::TakePages(size_t bytes) {
  // The last of its size was freed most recently, so it is the likeliest to be in cache.
  if (const auto [first, end] = spare_.equal_range(bytes); first != end) {
    std::byte* data = std::prev(end)->second.data;
    spare_.erase(std::prev(end));
    return data;
  }
  if (refused() || !MakeRoom(bytes)) return nullptr;
  std::byte* data = source_->Map(bytes);
  refused_ = data == nullptr && bytes == kHugePageBytes;
  if (data == nullptr) return nullptr;
  mapped_bytes_.fetch_add(bytes, std::memory_order_relaxed);
  ASAN_POISON_MEMORY_REGION(data, bytes);
  return data;
}

void PageHeap::Unmap(std::byte* data, size_t bytes) {
  ASAN_UNPOISON_MEMORY_REGION(data, bytes);
  source_->Unmap(data, bytes);
  mapped_bytes_.fetch_sub(bytes, std::memory_order_relaxed);
}

}  // namespace penstock::memory
