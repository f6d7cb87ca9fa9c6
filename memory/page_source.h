#pragma once

#include <cstddef>
#include <memory>

#include "memory/tier.h"

namespace penstock::memory {

inline constexpr size_t kHugePageBytes = size_t{2} << 20;

// Where a tier's pages come from: the seam between the pools and the hardware. Thread-safe.
class PageSource {
 public:
  virtual ~PageSource() = default;
  // `bytes` is a multiple of kHugePageBytes, and so is the address. Null if the system has none.
  virtual std::byte* Map(size_t bytes) = 0;
  virtual void Unmap(std::byte* pages, size_t bytes) = 0;
};

// Ordinary memory, on transparent huge pages where the kernel offers them.
std::unique_ptr<PageSource> DramPages();
// The same, on one NUMA node while that has room. A policy that the process was started with, as by
// `numactl --interleave`, overrules this.
std::unique_ptr<PageSource> DramPages(int node);

// memkind if this build has it and it too finds HBM, and otherwise libnuma.
HbmBackend BestHbmBackend();
// The pages of one NUMA node. Map gives null once the node has too few left.
std::unique_ptr<PageSource> HbmPages(HbmBackend backend, int node);

}  // namespace penstock::memory
