#include "memory/topology.h"

#include <numa.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <set>
#include <string>

namespace penstock::memory {
namespace {

// A limit on any ancestor of our cgroup binds us too. "max", or no file, is no limit.
size_t TightestLimit(const std::filesystem::path& mount, std::filesystem::path group, const char* file,
                     size_t limit) {
  while (true) {
    size_t value = 0;
    if (std::ifstream(mount / group.relative_path() / file) >> value) limit = std::min(limit, value);
    if (!group.has_relative_path()) return limit;
    group = group.parent_path();
  }
}

using Bitmask = std::unique_ptr<bitmask, decltype(&numa_bitmask_free)>;

std::vector<int> Members(const Bitmask& mask) {
  std::vector<int> members;
  for (unsigned bit = 0; mask != nullptr && bit < mask->size; ++bit) {
    if (numa_bitmask_isbitset(mask.get(), bit) != 0) members.push_back(static_cast<int>(bit));
  }
  return members;
}

// The class access1 is from CPUs alone. Older kernels have only access0, which accelerators count in.
size_t ReadBandwidthOf(int node) {
  const std::string folder = "/sys/devices/system/node/node" + std::to_string(node);
  size_t bandwidth = 0;
  if (!(std::ifstream(folder + "/access1/initiators/read_bandwidth") >> bandwidth))
    std::ifstream(folder + "/access0/initiators/read_bandwidth") >> bandwidth;
  return bandwidth;
}

bool CpuHasHbm() {
#if defined(__x86_64__)
  constexpr int kKnightsLanding = 87;
  constexpr int kKnightsMill = 133;
  std::ifstream info("/proc/cpuinfo");
  int family = 0;
  int model = 0;
  for (std::string line; std::getline(info, line) && !line.empty();) {
    const char* value = line.c_str() + line.find(':') + 1;
    if (line.starts_with("cpu family")) family = std::atoi(value);
    if (line.starts_with("model\t")) model = std::atoi(value);
    if (line.starts_with("model name") && line.find("Xeon(R) CPU Max") != std::string::npos) return true;
  }
  return family == 6 && (model == kKnightsLanding || model == kKnightsMill);
#else
  return false;
#endif
}

}  // namespace

std::vector<int> AllowedCpus() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return {0};
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  }
  return cpus;
}

size_t PhysicalCoreCount(std::span<const int> cpus) {
  std::set<std::string> cores;
  for (const int cpu : cpus) {
    std::string siblings = std::to_string(cpu);
    std::ifstream("/sys/devices/system/cpu/cpu" + siblings + "/topology/thread_siblings_list") >> siblings;
    cores.insert(siblings);
  }
  return cores.size();
}

size_t UsableMemoryBytes(const std::filesystem::path& root) {
  size_t usable = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<size_t>(sysconf(_SC_PAGESIZE));
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::string group = line.substr(line.find(':', line.find(':') + 1) + 1);
    if (line.starts_with("0::")) {
      usable = TightestLimit(root / "sys/fs/cgroup", group, "memory.max", usable);
    } else if (line.find(":memory:") != std::string::npos) {
      usable = TightestLimit(root / "sys/fs/cgroup/memory", group, "memory.limit_in_bytes", usable);
    }
  }
  return usable;
}

size_t FreeBytesOfNode(int node) {
  long long free_bytes = 0;
  return numa_node_size64(node, &free_bytes) > 0 ? static_cast<size_t>(free_bytes) : 0;
}

Topology Topology::OfThisMachine() {
  Topology topology;
  if (numa_available() < 0) return topology;
  topology.cpu_has_hbm = CpuHasHbm();
  if (const char* declared = std::getenv("MEMKIND_HBW_NODES"); declared != nullptr && *declared != 0)
    topology.declared_hbm = Members({numa_parse_nodestring_all(declared), numa_bitmask_free});
  for (int id = 0; id <= numa_max_node(); ++id) {
    const Bitmask cpus(numa_allocate_cpumask(), numa_bitmask_free);
    if (numa_bitmask_isbitset(numa_nodes_ptr, id) == 0 || numa_node_to_cpus(id, cpus.get()) != 0) continue;
    const bool allowed = numa_bitmask_isbitset(numa_all_nodes_ptr, id) != 0;
    topology.nodes.push_back({id, Members(cpus), allowed ? FreeBytesOfNode(id) : 0, ReadBandwidthOf(id)});
  }
  for (NumaNode& from : topology.nodes) {
    for (const NumaNode& to : topology.nodes) from.distances.push_back(numa_distance(from.id, to.id));
  }
  return topology;
}

// Persistent and CXL memory have no CPUs either, but they are slower than DRAM.
std::vector<size_t> Topology::HbmNodes() const {
  size_t dram_bandwidth = 0;
  for (const NumaNode& node : nodes) {
    if (!node.cpus.empty()) dram_bandwidth = std::max(dram_bandwidth, node.read_bandwidth);
  }
  const auto is_hbm = [&](const NumaNode& node) {
    if (!declared_hbm.empty()) return std::ranges::count(declared_hbm, node.id) != 0;
    if (!node.cpus.empty()) return false;
    return node.read_bandwidth != 0 && dram_bandwidth != 0 ? node.read_bandwidth > dram_bandwidth
                                                           : cpu_has_hbm;
  };
  std::vector<size_t> found;
  for (size_t n = 0; n < nodes.size(); ++n) {
    if (nodes[n].free_bytes != 0 && is_hbm(nodes[n])) found.push_back(n);
  }
  return found;
}

}  // namespace penstock::memory
