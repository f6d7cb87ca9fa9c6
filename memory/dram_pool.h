#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "memory/node_map.h"
#include "memory/slab_allocator.h"

namespace penstock::memory {

// The ordinary tier: an allocator for each node, so that a freed page is used again only where it is near.
// They share one capacity. Thread-safe. It borrows the map, and every block must be freed before it is
// destroyed.
class DramPool {
 public:
  struct Allocation {
    SlabAllocator* home = nullptr;  // To which it is freed. Null if there was no room.
    SlabAllocator::Allocation block;
    int node = kAnyNode;
  };

  DramPool(const NodeMap& nodes, size_t capacity_bytes);
  DramPool(const DramPool&) = delete;

  // On `node`, or for kAnyNode on the caller's. Failing that, on the nearest that has room in its pages.
  Allocation Allocate(size_t bytes, int node);
  void Trim();
  size_t mapped_bytes() const;

 private:
  const NodeMap& nodes_;
  std::vector<std::unique_ptr<SlabAllocator>> allocators_;
};

}  // namespace penstock::memory
