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

class AnonymousPages : public PageSource {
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

// Touching a page that is strictly bound to a full node kills the process, so the kernel is left free to
// spill.
bool Prefer(int node, std::byte* pages, size_t bytes, unsigned flags) {
  constexpr int kBitsPerWord = sizeof(unsigned long) * CHAR_BIT;
  std::vector<unsigned long> mask(node / kBitsPerWord + 1);
  mask.back() = 1UL << (node % kBitsPerWord);
  return mbind(pages, bytes, MPOL_PREFERRED, mask.data(), mask.size() * kBitsPerWord + 1, flags) == 0;
}

// Where a container forbids asking, a page still lands beside the thread that first writes it.
class NodeDramPages final : public AnonymousPages {
 public:
  explicit NodeDramPages(int node) : node_(node) {}

  std::byte* Map(size_t bytes) override {
    std::byte* pages = AnonymousPages::Map(bytes);
    if (pages != nullptr) Prefer(node_, pages, bytes, 0);
    return pages;
  }

 private:
  const int node_;
};

// Puts another source's pages on one node, or gives none. memkind chooses a node for a whole arena, which
// threads of several nodes may share, so its pages come this way too.
class NodePages final : public PageSource {
 public:
  NodePages(std::unique_ptr<PageSource> source, int node) : source_(std::move(source)), node_(node) {}

  // The pool's capacity leaves room only until another process takes HBM, so look first.
  std::byte* Map(size_t bytes) override {
    if (FreeBytesOfNode(node_) < bytes + kHugePageBytes) return nullptr;
    std::byte* pages = source_->Map(bytes);
    if (pages == nullptr || Prefer(node_, pages, bytes, MPOL_MF_MOVE)) return pages;
    source_->Unmap(pages, bytes);
    return nullptr;
  }
  void Unmap(std::byte* pages, size_t bytes) override { source_->Unmap(pages, bytes); }

 private:
  const std::unique_ptr<PageSource> source_;
  const int node_;
};

}  // namespace

std::unique_ptr<PageSource> DramPages() { return std::make_unique<AnonymousPages>(); }

std::unique_ptr<PageSource> DramPages(int node) {
  int policy = MPOL_DEFAULT;
  get_mempolicy(&policy, nullptr, 0, nullptr, 0);
  return policy == MPOL_DEFAULT ? std::make_unique<NodeDramPages>(node) : DramPages();
}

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
