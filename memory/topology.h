#pragma once

#include <cstddef>
#include <span>
#include <vector>

// What the machine offers this process. Each call asks the kernel again; any thread may call.
namespace penstock::memory {

// The CPUs that the process may run on.
std::vector<int> AllowedCpus();
// How many physical cores `cpus` span: hyper-threads of one core count once.
size_t PhysicalCoreCount(std::span<const int> cpus);
// The NUMA node of `cpu`, or 0 where the kernel has no NUMA support.
int NodeOfCpu(int cpu);
// Physical memory, or the cgroup's limit if that is lower.
size_t UsableMemoryBytes();

}  // namespace penstock::memory
