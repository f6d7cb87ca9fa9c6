#include "memory/hbm_pool.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <stdexcept>

namespace penstock::memory {
namespace {

constexpr int kNoNode = -1;

// By the position of an HBM node: the CPUs that have none nearer. Nodes that tie take turns.
std::map<size_t, std::vector<int>> NearestCpus(const Topology& topology, std::span<const int> cpus) {
  std::map<size_t, std::vector<int>> nearest;
  const std::vector<size_t> candidates = topology.HbmNodes();
  if (candidates.empty()) return nearest;
  for (const NumaNode& home : topology.nodes) {
    const auto distance = [&](size_t node) { return home.distances[node]; };
    std::vector<size_t> ties = candidates;
    const int least = distance(std::ranges::min(candidates, {}, distance));
    std::erase_if(ties, [&](size_t node) { return distance(node) != least; });
    size_t turn = 0;
    for (const int cpu : home.cpus) {
      if (std::ranges::count(cpus, cpu) != 0) nearest[ties[turn++ % ties.size()]].push_back(cpu);
    }
  }
  return nearest;
}

}  // namespace

HbmPool HbmPool::Emulated(size_t capacity_bytes) {
  HbmPool pool;
  pool.backend_ = HbmBackend::kEmulated;
  pool.AddNode(kNoNode, capacity_bytes, [](int) { return DramPages(); });
  return pool;
}

HbmPool::HbmPool(const Topology& topology, std::span<const int> cpus, std::optional<size_t> capacity_bytes,
                 HbmBackend backend, const NodeSource& pages_of) {
  const std::map<size_t, std::vector<int>> nearest = NearestCpus(topology, cpus);
  if (nearest.empty()) return;
  size_t free_bytes = 0;
  for (const auto& [node, near] : nearest) free_bytes += topology.nodes[node].free_bytes;
  if (capacity_bytes > free_bytes) {
    throw std::runtime_error(
        fmt::format("memory.hbm.capacity is more than the {} MiB of high-bandwidth memory that are free",
                    free_bytes >> 20));
  }
  backend_ = backend;
  // The kernel keeps the last of a node for itself.
  const size_t wanted_pages = capacity_bytes.value_or(free_bytes / 8 * 7) / kHugePageBytes;
  size_t free_so_far = 0;
  size_t pages_so_far = 0;
  for (const auto& [node, near] : nearest) {
    for (const int cpu : near) {
      node_of_cpu_.resize(std::max<size_t>(node_of_cpu_.size(), cpu + 1));
      node_of_cpu_[cpu] = nodes_.size();
    }
    free_so_far += topology.nodes[node].free_bytes;
    const size_t pages = wanted_pages * free_so_far / free_bytes - pages_so_far;
    pages_so_far += pages;
    AddNode(topology.nodes[node].id, pages * kHugePageBytes, pages_of);
  }
}

void HbmPool::AddNode(int id, size_t capacity_bytes, const NodeSource& pages_of) {
  // Urgent KPAs are those of the tasks that are running, each of the size of a cache.
  constexpr size_t kShareForReserve = 16;
  const size_t pages = capacity_bytes / kHugePageBytes;
  const size_t reserved = pages < 2 ? 0 : std::max<size_t>(pages / kShareForReserve, 1);
  const auto allocator_of = [&](size_t count) {
    return std::make_unique<SlabAllocator>(pages_of(id), PageHeap::Limit{count * kHugePageBytes});
  };
  nodes_.push_back({id, allocator_of(pages - reserved), allocator_of(reserved)});
}

HbmPool::Allocation HbmPool::Allocate(size_t bytes, bool urgent, int cpu) {
  if (nodes_.empty()) return {};
  const auto place = static_cast<size_t>(cpu);
  const Node& node = nodes_[place < node_of_cpu_.size() ? node_of_cpu_[place] : 0];
  for (SlabAllocator* home : {urgent ? node.reserve.get() : nullptr, node.shared.get()}) {
    if (home == nullptr || home->used_bytes() + bytes > home->capacity_bytes()) continue;
    if (const auto block = home->Allocate(bytes); block.data != nullptr) return {home, block};
  }
  return {};
}

void HbmPool::Trim() {
  for (const Node& node : nodes_) {
    node.shared->Trim();
    node.reserve->Trim();
  }
}

std::vector<int> HbmPool::node_ids() const {
  std::vector<int> ids;
  for (const Node& node : nodes_) {
    if (node.id != kNoNode) ids.push_back(node.id);
  }
  return ids;
}

size_t HbmPool::Total(size_t (SlabAllocator::*bytes)() const) const {
  size_t total = 0;
  for (const Node& node : nodes_) total += (*node.shared.*bytes)() + (*node.reserve.*bytes)();
  return total;
}

size_t HbmPool::capacity_bytes() const { return Total(&SlabAllocator::capacity_bytes); }
size_t HbmPool::used_bytes() const { return Total(&SlabAllocator::used_bytes); }
size_t HbmPool::mapped_bytes() const { return Total(&SlabAllocator::mapped_bytes); }

double HbmPool::pressure() const {
  double most = 0;
  for (const Node& node : nodes_) {
    const auto available = static_cast<double>(node.shared->available_bytes());
    if (available != 0) most = std::max(most, static_cast<double>(node.shared->used_bytes()) / available);
  }
  return std::min(most, 1.0);
}

}  // namespace penstock::memory
