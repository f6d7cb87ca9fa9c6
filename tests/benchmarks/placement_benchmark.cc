// How long the placement search takes on BriskStream's servers, and by what factor its plan leads the other
// strategies. The time is measured, and the rest is modelled.

#include <benchmark/benchmark.h>

#include "planner/placement/search.h"
#include "tests/support/paper_placements.h"

namespace {

using namespace penstock::planner::placement;

void TimeSearch(benchmark::State& state, const Machine& machine, const Graph& graph) {
  Placement found;
  for ([[maybe_unused]] auto round : state) found = Search(machine, graph);
  const std::vector<size_t> replicas = Load(machine, graph, found.shares).replicas();
  const double throughput = found.score.throughput;
  state.counters["modelled_rows_per_second"] = throughput;
  state.counters["over_round_robin"] = throughput / testing::RoundRobin(machine, graph, replicas);
  state.counters["over_first_fit"] = throughput / testing::FirstFit(machine, graph, replicas);
  state.counters["over_random"] = throughput / testing::BestRandomPlan(machine, graph, replicas);
}

}  // namespace

int main(int argc, char** argv) {
  for (const auto& [server, machine] : testing::PaperServers()) {
    for (const auto& [application, graph] : testing::PaperApplications()) {
      const std::string name = std::string("Search/").append(server).append("/").append(application);
      benchmark::RegisterBenchmark(name.c_str(), TimeSearch, machine, graph)->Unit(benchmark::kMillisecond);
    }
  }
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
