#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <vector>

// What the machine offers this process. Each call asks the kernel again; any thread may call.
namespace penstock::memory {

// The CPUs that the process may run on.
std::vector<int> AllowedCpus();
// How many physical cores `cpus` span: hyper-threads of one core count once.
size_t PhysicalCoreCount(std::span<const int> cpus);
// Physical memory, or the cgroup's limit if that is lower.
size_t UsableMemoryBytes(const std::filesystem::path& root = "/");

struct NumaNode {
  int id = 0;
  std::vector<int> cpus;
  size_t free_bytes = 0;
  size_t read_bandwidth = 0;   // In MB/s, from its nearest CPUs, as the firmware says. 0 if it does not.
  std::vector<int> distances;  // To each of Topology::nodes.
};

struct Topology {
  // Without the memory that the process may not use.
  static Topology OfThisMachine();

  // Positions in `nodes` of those that are high-bandwidth memory.
  std::vector<size_t> HbmNodes() const;

  std::vector<NumaNode> nodes;  // Empty where the kernel has no NUMA support.
  // A Xeon Phi or a Xeon Max, whose firmware may not tell of its HBM.
  bool cpu_has_hbm = false;
  std::vector<int> declared_hbm;  // The ids in MEMKIND_HBW_NODES, which overrule what is found.
};

// 0 if the kernel does not say.
size_t FreeBytesOfNode(int node);

}  // namespace penstock::memory
