#include "memory/page_source.h"

#include <numaif.h>
#include <sys/mman.h>

#include <climits>
#include <cstdint>
#include <vector>

#include "memory/topology.h"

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
class MemkindPages final : public PageSource {
 public:
  std::byte* Map(size_t bytes) override {
    void* pages = nullptr;
    if (memkind_posix_memalign(MEMKIND_HBW, &pages, kHugePageBytes, bytes) != 0) return nullptr;
    madvise(pages, bytes, MADV_HUGEPAGE);
    return static_cast<std::byte*>(pages);
  }
  void Unmap(std::byte* pages, size_t bytes) override {
    // memkind would keep them resident, where no budget counts them.
    madvise(pages, bytes, MADV_DONTNEED);
    memkind_free(MEMKIND_HBW, pages);
  }
};
#endif

// Puts another source's pages on one node. memkind chooses a node for a whole arena, which threads of
// several nodes may share, so its pages come this way too.
class NodePages final : public PageSource {
 public:
  NodePages(std::unique_ptr<PageSource> source, int node)
      : source_(std::move(source)), node_(node), mask_(node / kBitsPerWord + 1) {
    mask_.back() = 1UL << (node % kBitsPerWord);
  }

  // Touching a page that is strictly bound to a full node kills the process. The pool's capacity rules
  // that out only until another process takes HBM, so look first, and let the kernel spill if it must.
  std::byte* Map(size_t bytes) override {
    if (FreeBytesOfNode(node_) < bytes + kHugePageBytes) return nullptr;
    std::byte* pages = source_->Map(bytes);
    if (pages == nullptr) return nullptr;
    if (mbind(pages, bytes, MPOL_PREFERRED, mask_.data(), mask_.size() * kBitsPerWord + 1, MPOL_MF_MOVE) == 0)
      return pages;
    source_->Unmap(pages, bytes);
    return nullptr;
  }
  void Unmap(std::byte* pages, size_t bytes) override { source_->Unmap(pages, bytes); }

 private:
  static constexpr int kBitsPerWord = sizeof(unsigned long) * CHAR_BIT;

  const std::unique_ptr<PageSource> source_;
  const int node_;
  std::vector<unsigned long> mask_;
};

}  // namespace

std::unique_ptr<PageSource> DramPages() { return std::make_unique<AnonymousPages>(); }

HbmBackend BestHbmBackend() {
#ifdef PENSTOCK_HAVE_MEMKIND
  if (memkind_check_available(MEMKIND_HBW) == 0) return HbmBackend::kMemkind;
#endif
  return HbmBackend::kNuma;
}

std::unique_ptr<PageSource> HbmPages([[maybe_unused]] HbmBackend backend, int node) {
#ifdef PENSTOCK_HAVE_MEMKIND
  if (backend == HbmBackend::kMemkind)
    return std::make_unique<NodePages>(std::make_unique<MemkindPages>(), node);
#endif
  return std::make_unique<NodePages>(DramPages(), node);
}

}  // namespace penstock::memory
