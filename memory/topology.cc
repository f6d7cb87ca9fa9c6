#include "memory/topology.h"

#include <numa.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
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

int NodeOfCpu(int cpu) { return numa_available() < 0 ? 0 : std::max(0, numa_node_of_cpu(cpu)); }

size_t UsableMemoryBytes() {
  size_t usable = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<size_t>(sysconf(_SC_PAGESIZE));
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::string group = line.substr(line.find(':', line.find(':') + 1) + 1);
    if (line.starts_with("0::")) {
      usable = TightestLimit("/sys/fs/cgroup", group, "memory.max", usable);
    } else if (line.find(":memory:") != std::string::npos) {
      usable = TightestLimit("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes", usable);
    }
  }
  return usable;
}

}  // namespace penstock::memory
