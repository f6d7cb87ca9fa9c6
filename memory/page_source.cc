#include "memory/page_source.h"

#include <sys/mman.h>

#include <cstdint>

#ifdef PENSTOCK_HAVE_MEMKIND
#include <memkind.h>
#endif

namespace penstock::memory {
namespace {

class AnonymousPages final : public PageSource {
 public:
  std::byte* Map(size_t bytes) override {
    // mmap aligns to small pages only, so map one huge page more and cut off both ends.
    void* mapped =
        mmap(nullptr, bytes + kHugePageBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return nullptr;
    const size_t head = -reinterpret_cast<uintptr_t>(mapped) % kHugePageBytes;
    std::byte* pages = static_cast<std::byte*>(mapped) + head;
    if (head != 0) munmap(mapped, head);
    munmap(pages + bytes, kHugePageBytes - head);
    madvise(pages, bytes, MADV_HUGEPAGE);
    return pages;
  }
  void Unmap(std::byte* pages, size_t bytes) override { munmap(pages, bytes); }
};

#ifdef PENSTOCK_HAVE_MEMKIND
// memkind hands out more than the node holds and the kernel kills whoever touches it, so the pool
// above this must keep to the capacity.
class MemkindPages final : public PageSource {
 public:
  std::byte* Map(size_t bytes) override {
    void* pages = nullptr;
    if (memkind_posix_memalign(MEMKIND_HBW, &pages, kHugePageBytes, bytes) != 0) return nullptr;
    madvise(pages, bytes, MADV_HUGEPAGE);
    return static_cast<std::byte*>(pages);
  }
  void Unmap(std::byte* pages, size_t /*bytes*/) override { memkind_free(MEMKIND_HBW, pages); }
};
#endif

}  // namespace

std::unique_ptr<PageSource> DramPages() { return std::make_unique<AnonymousPages>(); }

HbmDevice FindHbm() {
#ifdef PENSTOCK_HAVE_MEMKIND
  if (memkind_check_available(MEMKIND_HBW) == 0) {
    const ssize_t capacity = memkind_get_capacity(MEMKIND_HBW);
    if (capacity > 0) return {std::make_unique<MemkindPages>(), static_cast<size_t>(capacity)};
  }
#endif
  return {};
}

}  // namespace penstock::memory
