#include "memory/dram_pool.h"

#include <algorithm>

namespace penstock::memory {

DramPool::DramPool(const NodeMap& nodes, size_t capacity_bytes) : nodes_(nodes) {
  for (size_t node = 0; node < nodes.size(); ++node) {
    allocators_.push_back(std::make_unique<SlabAllocator>(
        nodes.size() == 1 ? DramPages() : DramPages(nodes[node].id),
        PageHeap::Limit{capacity_bytes, PageHeap::Gaps::kReturned, [this] { return mapped_bytes(); }}));
  }
}

DramPool::Allocation DramPool::Allocate(size_t bytes, int node) {
  const std::vector<size_t>& by_distance =
      nodes_.ByDistanceFrom(std::max(node == kAnyNode ? nodes_.OfThisThread() : node, 0));
  // Pages that a job has left behind on another node must not keep it from having near ones.
  for (const size_t other : std::span(by_distance).subspan(1)) {
    const size_t wanted = mapped_bytes() + std::max(SlabAllocator::RoundUp(bytes), kHugePageBytes);
    const size_t capacity = allocators_[other]->capacity_bytes();
    if (wanted <= capacity) break;
    allocators_[other]->ReturnSpares(wanted - capacity);
  }
  for (const size_t near : by_distance) {
    SlabAllocator* const home = allocators_[near].get();
    if (const SlabAllocator::Allocation block = home->Allocate(bytes); block.data != nullptr)
      return {home, block, nodes_.size() == 1 ? kAnyNode : static_cast<int>(near)};
  }
  return {};
}

void DramPool::Trim() {
  for (const auto& allocator : allocators_) allocator->Trim();
}

size_t DramPool::mapped_bytes() const {
  size_t bytes = 0;
  for (const auto& allocator : allocators_) bytes += allocator->mapped_bytes();
  return bytes;
}

}  // namespace penstock::memory
