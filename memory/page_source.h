#pragma once

#include <cstddef>
#include <memory>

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

struct HbmDevice {
  std::unique_ptr<PageSource> pages;  // Null if there is no HBM, or no memkind in this build.
  size_t capacity_bytes = 0;
};
HbmDevice FindHbm();

}  // namespace penstock::memory
