#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "memory/slab_allocator.h"
#include "memory/tier.h"
#include "memory/topology.h"

namespace penstock::memory {

// The high-bandwidth tier: for each node, a pool, and a reserve that only urgent KPAs draw on. A thread
// gets the node nearest to it or nothing, since its own DRAM is faster than another socket's HBM.
// Thread-safe. Every block must be freed before it is destroyed.
class HbmPool {
 public:
  struct Allocation {
    SlabAllocator* home = nullptr;  // To which it is freed. Null if there was no room.
    SlabAllocator::Allocation block;
  };
  using NodeSource = std::function<std::unique_ptr<PageSource>(int node)>;

  // With no HBM at all.
  HbmPool() = default;
  static HbmPool Emulated(size_t capacity_bytes);
  // Of the nodes that are nearest to one of `cpus`, of which there may be none. They share
  // `capacity_bytes`, which by default is most of what they have free. Throws std::runtime_error if it
  // is more than that.
  HbmPool(const Topology& topology, std::span<const int> cpus, std::optional<size_t> capacity_bytes,
          HbmBackend backend, const NodeSource& pages_of);

  // For a thread on `cpu`.
  Allocation Allocate(size_t bytes, bool urgent, int cpu);
  void Trim();

  HbmBackend backend() const { return backend_; }
  std::vector<int> node_ids() const;  // Empty if it is emulated.
  size_t capacity_bytes() const;
  size_t used_bytes() const;
  size_t mapped_bytes() const;
  // From 0 to 1: how full the fullest node is, its reserve aside.
  double pressure() const;

 private:
  struct Node {
    int id;
    std::unique_ptr<SlabAllocator> shared;
    std::unique_ptr<SlabAllocator> reserve;
  };

  void AddNode(int id, size_t capacity_bytes, const NodeSource& pages_of);
  size_t Total(size_t (SlabAllocator::*bytes)() const) const;

  HbmBackend backend_ = HbmBackend::kNone;
  std::vector<Node> nodes_;
  std::vector<size_t> node_of_cpu_;  // Positions in `nodes_`.
};

}  // namespace penstock::memory
