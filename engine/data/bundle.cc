#include "engine/data/bundle.h"

#include <algorithm>

namespace penstock::engine {

void BundleBuilder::Reserve(size_t count) {
  if (count <= capacity_) return;
  const size_t stride = std::max<size_t>(layout_->stride, 1);
  const size_t bytes = memory::SlabAllocator::RoundUp(count * stride);
  memory::Block grown = allocator_.Records(bytes);
  if (size_ != 0) std::memcpy(grown.data(), block_.data(), size_ * layout_->stride);
  block_ = std::move(grown);
  capacity_ = bytes / stride;
}

BundleRef BundleBuilder::Finish() {
  struct Storage {
    memory::Block records;
    TextArena texts;
  };
  auto storage =
      std::make_shared<Storage>(Storage{std::move(block_), std::exchange(texts_, TextArena(allocator_))});
  capacity_ = 0;
  const std::byte* records = storage->records.data();
  return std::make_shared<Bundle>(layout_, records, std::exchange(size_, 0), std::move(storage));
}

}  // namespace penstock::engine
