// What is found on machines that we do not have, from copies of what their kernels show.

#include <linux/perf_event.h>

#include <fstream>
#include <map>
#include <string>

#include "memory/hbm_pool.h"
#include "memory/topology.h"
#include "memory/traffic_counters.h"
#include "tests/support/catch.h"
#include "tests/support/scratch_folder.h"

namespace penstock::memory {
namespace {

namespace fs = std::filesystem;
constexpr size_t kGiB = size_t{1} << 30;

struct FileTree {
  void Write(const fs::path& file, const std::string& text) const {
    fs::create_directories((root / file).parent_path());
    std::ofstream(root / file) << text;
  }
  void AddPmu(const std::string& name, uint32_t type, const std::string& cpus,
              const std::map<std::string, std::string>& events = {}) const {
    const fs::path folder = "devices/" + name;
    Write(folder / "type", std::to_string(type) + "\n");
    Write(folder / "cpumask", cpus + "\n");
    Write(folder / "format/event", "config:0-7\n");
    Write(folder / "format/umask", "config:8-15\n");
    for (const auto& [event, terms] : events) {
      Write(folder / "events" / event, terms + "\n");
      Write(folder / "events" / (event + ".scale"), "6.103515625e-5");
      Write(folder / "events" / (event + ".unit"), "MiB");
    }
    fs::create_directories(root / "bus/event_source/devices");
    fs::create_directory_symlink(root / folder, root / "bus/event_source/devices" / name);
  }

  const ScratchFolder scratch;
  const fs::path root = scratch.path();
};

using Events = std::vector<PerfEvent>;

TEST_CASE("a Xeon's controllers name their events, and count on each socket") {
  const FileTree sysfs;
  sysfs.AddPmu("uncore_imc_0", 12, "0,28",
               {{"cas_count_read", "event=0x04,umask=0x03"},
                {"cas_count_write", "event=0x04,umask=0x0c"},
                {"clockticks", "event=0x00,umask=0x00"}});
  sysfs.AddPmu("uncore_imc_free_running_0", 13, "0,28", {{"data_reads", "event=0xff,umask=0x20"}});
  sysfs.AddPmu("uncore_cha_0", 14, "0,28");
  CHECK(FindControllerEvents(Tier::kDram, sysfs.root) ==
        Events{{12, 0x0304, 0, 64}, {12, 0x0304, 28, 64}, {12, 0x0c04, 0, 64}, {12, 0x0c04, 28, 64}});
  CHECK(FindControllerEvents(Tier::kHbm, sysfs.root).empty());

  SECTION("with HBM") {
    sysfs.AddPmu("uncore_hbm_31", 40, "0");
    CHECK(FindControllerEvents(Tier::kHbm, sysfs.root) == Events{{40, 0xcf05, 0, 32}, {40, 0xf005, 0, 32}});
  }
  SECTION("whose fields lie in several places") {
    sysfs.Write("devices/uncore_imc_0/format/umask", "config:8-9,32-55");
    CHECK(FindControllerEvents(Tier::kDram, sysfs.root).back().config == 0x3'0000'0004);
  }
  SECTION("of which one cannot be made out") {
    const auto [file, text] =
        GENERATE(table<const char*, const char*>({{"type", ""},
                                                  {"cpumask", "\n"},
                                                  {"format/umask", "config1:0-7"},
                                                  {"format/umask", "config:60-67"},
                                                  {"events/cas_count_read", "event=0x104"},
                                                  {"events/cas_count_read", ""}}));
    sysfs.Write(fs::path("devices/uncore_imc_0") / file, text);
    CHECK(FindControllerEvents(Tier::kDram, sysfs.root).empty());
  }
}

TEST_CASE("Knights Landing's controllers name no events, and have codes of their own") {
  const FileTree sysfs;
  for (uint32_t i = 0; i < 6; ++i) sysfs.AddPmu("uncore_imc_" + std::to_string(i), 10 + i, "0");
  CHECK(FindControllerEvents(Tier::kDram, sysfs.root).empty());
  for (uint32_t i = 0; i < 2; ++i) sysfs.AddPmu("uncore_imc_uclk_" + std::to_string(i), 20 + i, "0");
  for (uint32_t i = 0; i < 8; ++i) {
    sysfs.AddPmu("uncore_edc_eclk_" + std::to_string(i), 30 + i, "0");
    sysfs.AddPmu("uncore_edc_uclk_" + std::to_string(i), 40 + i, "0");
  }
  Events dram;
  Events hbm;
  for (uint32_t i = 0; i < 6; ++i)
    dram.insert(dram.end(), {{10 + i, 0x0103, 0, 64}, {10 + i, 0x0203, 0, 64}});
  for (uint32_t i = 0; i < 8; ++i) hbm.insert(hbm.end(), {{30 + i, 0x0101, 0, 64}, {30 + i, 0x0102, 0, 64}});
  CHECK(FindControllerEvents(Tier::kDram, sysfs.root) == dram);
  CHECK(FindControllerEvents(Tier::kHbm, sysfs.root) == hbm);
}

TEST_CASE("a controller's counter is read through perf_event_open") {
  // The kernel's own clock stands in for one, and counts nanoseconds.
  const FileTree sysfs;
  sysfs.AddPmu("uncore_imc", PERF_TYPE_SOFTWARE, std::to_string(AllowedCpus().front()),
               {{"data_reads", "event=0x00"}});
  const TouchedBytes touched;
  const auto counter = OpenTrafficCounter(Tier::kDram, HbmBackend::kNone, touched, sysfs.root);
  if (counter->source() == TrafficSource::kEstimated) {
    WARN("skipped: this process may not open system-wide counters");
    return;
  }
  CHECK(NameOf(counter->source()) == "imc");
  const uint64_t bytes = counter->TakeBytes();
  CHECK(bytes > 0);
  CHECK(bytes % 64 == 0);
}

TEST_CASE("without counters that open it is resctrl, and without that an estimate") {
  const FileTree sysfs;
  sysfs.AddPmu("uncore_imc_0", 0x7fffffff, "0", {{"cas_count_read", "event=0x04,umask=0x03"}});
  TouchedBytes touched;
  const auto open = [&](Tier tier, HbmBackend hbm) {
    return OpenTrafficCounter(tier, hbm, touched, sysfs.root);
  };
  const auto estimate = open(Tier::kDram, HbmBackend::kNone);
  touched.Add(Tier::kDram, 300);
  touched.Add(Tier::kHbm, 5);
  CHECK(NameOf(estimate->source()) == "estimated");
  CHECK(estimate->TakeBytes() == 300);
  CHECK(estimate->TakeBytes() == 0);

  const fs::path first = "fs/resctrl/mon_data/mon_L3_00/mbm_total_bytes";
  const fs::path second = "fs/resctrl/batch/mon_data/mon_L3_01/mbm_total_bytes";
  sysfs.Write(first, "Error\n");
  CHECK(open(Tier::kDram, HbmBackend::kNone)->source() == TrafficSource::kEstimated);
  sysfs.Write(first, "1000\n");
  sysfs.Write(second, "50\n");
  const auto resctrl = open(Tier::kDram, HbmBackend::kEmulated);
  CHECK(NameOf(resctrl->source()) == "resctrl");
  sysfs.Write(first, "Unavailable\n");
  sysfs.Write(second, "70\n");
  CHECK(resctrl->TakeBytes() == 20);
  sysfs.Write(first, "1500\n");
  sysfs.Write(second, "0\n");
  CHECK(resctrl->TakeBytes() == 500);
  CHECK(open(Tier::kDram, HbmBackend::kMemkind)->source() == TrafficSource::kEstimated);
  CHECK(open(Tier::kHbm, HbmBackend::kEmulated)->source() == TrafficSource::kEstimated);
}

TEST_CASE("the tightest cgroup limit above the process is the memory that it may use") {
  const FileTree machine;
  const size_t physical = UsableMemoryBytes(machine.root);
  machine.Write("proc/self/cgroup", "0::/a/b\n");
  machine.Write("sys/fs/cgroup/a/b/memory.max", "max\n");
  CHECK(UsableMemoryBytes(machine.root) == physical);
  machine.Write("sys/fs/cgroup/a/memory.max", "2097152\n");
  CHECK(UsableMemoryBytes(machine.root) == 2097152);
  machine.Write("proc/self/cgroup", "5:cpu:/x\n4:memory:/c\n");
  machine.Write("sys/fs/cgroup/memory/c/memory.limit_in_bytes", "1048576\n");
  CHECK(UsableMemoryBytes(machine.root) == 1048576);
}

// Node N has CPUs 2N and 2N + 1. The CPU-less nodes follow, and Knights Landing's are not in that order.
Topology Clustered(const std::vector<int>& cluster_of_far_node, size_t far_bandwidth, bool cpu_has_hbm) {
  const auto clusters = static_cast<int>(cluster_of_far_node.size());
  Topology topology{.cpu_has_hbm = cpu_has_hbm};
  for (int n = 0; n < clusters; ++n) {
    NumaNode& node = topology.nodes.emplace_back(
        NumaNode{n, {2 * n, 2 * n + 1}, 24 * kGiB, far_bandwidth == 0 ? 0U : 80'000U});
    for (int to = 0; to < clusters; ++to) node.distances.push_back(to == n ? 10 : 21);
    for (const int cluster : cluster_of_far_node) node.distances.push_back(cluster == n ? 31 : 41);
  }
  for (int n = 0; n < clusters; ++n)
    topology.nodes.push_back({clusters + n, {}, 4 * kGiB, far_bandwidth, std::vector<int>(2 * clusters, 41)});
  return topology;
}

TEST_CASE("HBM is the nodes without CPUs that are faster than DRAM, or that a Xeon Phi has") {
  using Nodes = std::vector<size_t>;
  CHECK(Clustered({0}, 0, true).HbmNodes() == Nodes{1});
  CHECK(Clustered({0, 1}, 160'000, false).HbmNodes() == Nodes{2, 3});
  CHECK(Clustered({0, 1}, 30'000, true).HbmNodes().empty());
  Topology unknown = Clustered({0, 1}, 0, false);
  CHECK(unknown.HbmNodes().empty());
  unknown.declared_hbm = {3};
  CHECK(unknown.HbmNodes() == Nodes{3});
  unknown.nodes[3].free_bytes = 0;
  CHECK(unknown.HbmNodes().empty());
}

class NotedPages final : public PageSource {
 public:
  NotedPages(int node, int& last_node, const bool& full) : node_(node), last_node_(last_node), full_(full) {}
  std::byte* Map(size_t bytes) override {
    last_node_ = node_;
    return full_ ? nullptr : real_->Map(bytes);
  }
  void Unmap(std::byte* pages, size_t bytes) override { real_->Unmap(pages, bytes); }

 private:
  int node_;
  int& last_node_;
  const bool& full_;
  std::unique_ptr<PageSource> real_ = DramPages();
};

TEST_CASE("each CPU of a clustered machine gets its own HBM node, and never another's") {
  const Topology snc4 = Clustered({0, 2, 3, 1}, 0, true);
  int node = -1;
  bool full = false;
  const auto open = [&](const std::vector<int>& cpus, std::optional<size_t> capacity) {
    return HbmPool(snc4, cpus, capacity, HbmBackend::kNuma,
                   [&](int id) { return std::make_unique<NotedPages>(id, node, full); });
  };
  const std::vector<int> all = {0, 1, 2, 3, 4, 5, 6, 7};
  CHECK(open(all, {}).capacity_bytes() == 14 * kGiB);
  CHECK(open({2, 3}, {}).node_ids() == std::vector{7});
  CHECK_THROWS_WITH(open({2, 3}, 5 * kGiB), Catch::Matchers::Contains("4096 MiB"));

  HbmPool hbm = open(all, 8 * kHugePageBytes);
  std::vector<HbmPool::Allocation> held;
  for (const auto& [cpu, expected] : {std::pair{1, 4}, {2, 7}, {5, 5}, {6, 6}}) {
    held.push_back(hbm.Allocate(kHugePageBytes, false, cpu));
    CHECK(node == expected);
    CHECK(hbm.pressure() == 1);
    CHECK(hbm.Allocate(1, false, cpu).home == nullptr);
  }

  // Another process has taken the rest of the node, which is not asked again for a while.
  full = true;
  CHECK(hbm.Allocate(1, true, 0).home == nullptr);
  full = false;
  CHECK(hbm.Allocate(1, true, 0).home == nullptr);
  hbm.Trim();
  REQUIRE(held.emplace_back(hbm.Allocate(1, true, 0)).home != nullptr);
  for (const auto& [home, block] : held) home->Free(block);
}

TEST_CASE("this machine's topology is plausible") {
  const std::vector<int> cpus = AllowedCpus();
  CHECK(PhysicalCoreCount(cpus) >= 1);
  CHECK(PhysicalCoreCount(cpus) <= cpus.size());
  CHECK(UsableMemoryBytes() >= size_t{64} << 20);
}

}  // namespace
}  // namespace penstock::memory
