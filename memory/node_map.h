#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "memory/topology.h"

namespace penstock::memory {

// Stands for a node where it is not known, or there is only one.
inline constexpr int kAnyNode = -1;

// The NUMA nodes that have the workers' CPUs, numbered from 0. Immutable.
class NodeMap {
 public:
  struct Node {
    int id = 0;                  // The kernel's.
    std::vector<int> cpus;       // Of the workers'.
    std::vector<int> distances;  // To each of these, where 10 is to itself.
  };

  // There is always one at least. CPUs that `topology` does not have count with the first.
  NodeMap(const Topology& topology, std::span<const int> cpus);

  size_t size() const { return nodes_.size(); }
  const Node& operator[](size_t node) const { return nodes_[node]; }
  // All of them, from `node` itself to the furthest.
  const std::vector<size_t>& ByDistanceFrom(size_t node) const { return by_distance_[node]; }

  // With one node, these two give kAnyNode at once.
  int OfThisThread() const;
  // Where they start. They must have been written. It asks the kernel, so it leaves a few bytes unknown.
  int OfBytes(std::string_view bytes) const;

 private:
  std::vector<Node> nodes_;
  std::vector<std::vector<size_t>> by_distance_;
  std::vector<int> node_of_cpu_;
};

}  // namespace penstock::memory
