#include "memory/node_map.h"

#include <numaif.h>
#include <sched.h>

#include <algorithm>
#include <iterator>
#include <numeric>

namespace penstock::memory {

NodeMap::NodeMap(const Topology& topology, std::span<const int> cpus) {
  std::vector<size_t> positions;
  std::vector<int> strays(cpus.begin(), cpus.end());
  for (size_t position = 0; position < topology.nodes.size(); ++position) {
    const NumaNode& found = topology.nodes[position];
    const auto is_its = [&](int cpu) { return std::ranges::count(found.cpus, cpu) != 0; };
    Node node{found.id};
    std::ranges::copy_if(cpus, std::back_inserter(node.cpus), is_its);
    std::erase_if(strays, is_its);
    if (node.cpus.empty()) continue;
    nodes_.push_back(std::move(node));
    positions.push_back(position);
  }
  for (size_t from = 0; from < nodes_.size(); ++from) {
    for (const size_t to : positions)
      nodes_[from].distances.push_back(topology.nodes[positions[from]].distances[to]);
  }
  if (nodes_.empty()) nodes_.push_back({.distances = {10}});
  nodes_[0].cpus.insert(nodes_[0].cpus.end(), strays.begin(), strays.end());

  for (size_t from = 0; from < nodes_.size(); ++from) {
    std::vector<size_t>& order = by_distance_.emplace_back(nodes_.size());
    std::iota(order.begin(), order.end(), 0);
    // Nodes that are as far take turns at being first.
    std::ranges::rotate(order, order.begin() + static_cast<ptrdiff_t>(from));
    std::stable_sort(order.begin() + 1, order.end(), [&](size_t a, size_t b) {
      return nodes_[from].distances[a] < nodes_[from].distances[b];
    });
    for (const int cpu : nodes_[from].cpus) {
      node_of_cpu_.resize(std::max<size_t>(node_of_cpu_.size(), cpu + 1), kAnyNode);
      node_of_cpu_[cpu] = static_cast<int>(from);
    }
  }
}

int NodeMap::OfThisThread() const {
  if (size() == 1) return kAnyNode;
  const auto cpu = static_cast<size_t>(sched_getcpu());
  return cpu < node_of_cpu_.size() ? node_of_cpu_[cpu] : kAnyNode;
}

int NodeMap::OfBytes(std::string_view bytes) const {
  // Fetching this many from afar costs about what asking does.
  constexpr size_t kLeastBytes = 4096;
  int id = 0;
  if (size() == 1 || bytes.size() < kLeastBytes ||
      get_mempolicy(&id, nullptr, 0, const_cast<char*>(bytes.data()), MPOL_F_NODE | MPOL_F_ADDR) != 0)
    return kAnyNode;
  const auto found = std::ranges::find(nodes_, id, &Node::id);
  return found == nodes_.end() ? kAnyNode : static_cast<int>(found - nodes_.begin());
}

}  // namespace penstock::memory
