#include <cmath>
#include <random>

#include "planner/placement/search.h"
#include "tests/support/catch.h"
#include "tests/support/paper_placements.h"

namespace penstock::planner::placement::testing {
namespace {

bool IsAbout(double value, double expected) { return std::abs(value - expected) <= 1e-7 * expected; }

// Two nodes of two workers. A source of 1,000 rows a second gives its consumer three rows for each.
struct Pair {
  double Throughput(const Shares& shares) const { return ThroughputOf(machine, graph, shares); }

  Machine machine{{{2, 2, kUnlimited, {{}, {1e-6}}}, {2, 2, kUnlimited, {{2e-6}, {}}}}};
  Graph graph{{{.seconds_per_row = 1e-4, .memory_bytes = 50, .source_rows_per_second = 1000},
               {.seconds_per_row = 1e-4, .row_bytes = 100, .memory_bytes = 10, .inputs = {{0, 3}}}}};
};

TEST_CASE("the model's throughput is that of its tightest limit") {
  Pair pair;
  SECTION("a share has one worker") { CHECK(IsAbout(pair.Throughput({{1, 0}, {1, 0}}), 1 / 0.3)); }
  SECTION("a node has its workers") { CHECK(IsAbout(pair.Throughput({{1, 0}, {2, 0}}), 2 / 0.4)); }
  SECTION("fetching takes time, by the direction") {
    CHECK(IsAbout(pair.Throughput({{1, 0}, {0, 1}}), 1 / (0.3 + 0.6)));
    CHECK(IsAbout(pair.Throughput({{0, 1}, {1, 0}}), 1 / (0.3 + 0.3)));
    CHECK(IsAbout(pair.Throughput({{1, 1}, {1, 0}}), 1 / (0.3 + 0.15)));
  }
  SECTION("local bandwidth") {
    pair.machine.nodes[0].bytes_per_second = 40'000;
    CHECK(IsAbout(pair.Throughput({{1, 0}, {1, 0}}), 0.5));
  }
  SECTION("a link") {
    pair.machine.nodes[1].from[0].bytes_per_second = 30'000;
    CHECK(IsAbout(pair.Throughput({{1, 0}, {1, 1}}), 0.2));
  }
  SECTION("the input") {
    pair.graph.offered = 2;
    CHECK(pair.Throughput({{1, 0}, {1, 0}}) == 2);
  }
}

TEST_CASE("a light graph takes one node: where its input arrives, or else where it was") {
  Pair pair;
  pair.graph.offered = 1;
  CHECK(Search(pair.machine, pair.graph, {false, true}).shares == Shares{{0, 1}, {0, 1}});
  CHECK(Search(pair.machine, pair.graph, {true, false}).shares == Shares{{1, 0}, {1, 0}});
  pair.graph.stages[0].arriving_bytes = {0, 8};
  CHECK(Search(pair.machine, pair.graph, {true, false}).shares == Shares{{0, 1}, {0, 1}});
}

// Tries every number of every stage's shares on every node.
Score BruteForce(const Machine& machine, const Graph& graph) {
  Shares shares(graph.stages.size(), std::vector<size_t>(machine.nodes.size()));
  const auto advance = [&] {
    for (std::vector<size_t>& counts : shares) {
      for (size_t node = 0; node < counts.size(); ++node) {
        if (++counts[node] <= machine.nodes[node].workers) return true;
        counts[node] = 0;
      }
    }
    return false;
  };
  const std::vector<size_t> none(machine.nodes.size());
  Score best;
  while (advance()) {
    if (std::ranges::count(shares, none) != 0) continue;
    if (const Score score = Load(machine, graph, shares).score(); score.Beats(best)) best = score;
  }
  return best;
}

TEST_CASE("on small graphs the search equals brute force") {
  const unsigned seed = GENERATE(range(0U, 120U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  const auto between = [&](double least, double most) {
    return std::uniform_real_distribution(least, most)(random);
  };
  const size_t nodes = 2 + seed % 3;
  const bool is_even = random() % 2 == 0;  // So that nodes have twins.
  Machine machine;
  for (size_t to = 0; to < nodes; ++to) {
    const size_t workers = nodes == 4 ? 1 : is_even ? 2 : 1 + random() % (5 - nodes);
    machine.nodes.push_back({workers, static_cast<double>(workers), is_even ? 8 : between(2, 10)});
    for (size_t from = 0; from < nodes; ++from) {
      const Machine::Link link =
          is_even ? Machine::Link{0.3, 2} : Machine::Link{between(0.05, 1), between(0.3, 4)};
      machine.nodes.back().from.push_back(from == to ? Machine::Link() : link);
    }
  }
  Graph graph{.offered = random() % 2 == 0 ? kUnlimited : between(0.2, 1.5)};
  for (size_t stage = 0; stage < (nodes == 2 && machine.workers() <= 4 ? 4U : 3U); ++stage) {
    Graph::Stage added{between(0.1, 1.5), between(0.1, 2), between(0, 4)};
    for (size_t producer = 0; producer < stage; ++producer) {
      if (random() % 3 != 0) added.inputs.push_back({producer, between(0.1, 2)});
    }
    if (added.inputs.empty()) added.source_rows_per_second = 1;
    for (size_t node = 0; node < nodes && added.inputs.empty() && seed % 4 == 0; ++node)
      added.arriving_bytes.push_back(between(0, 1));
    graph.stages.push_back(added);
  }

  const Score found = Load(machine, graph, Search(machine, graph).shares).score();
  const Score best = BruteForce(machine, graph);
  CHECK(IsAbout(found.throughput, best.throughput));
  CHECK(IsAbout(found.fetch_seconds, best.fetch_seconds));
}

TEST_CASE("on the paper's servers no other strategy models a higher throughput") {
  for (const auto& [server, machine] : PaperServers()) {
    for (const auto& [application, graph] : PaperApplications()) {
      CAPTURE(server, application);
      const Load found(machine, graph, Search(machine, graph).shares);
      const double throughput = found.score().throughput * (1 + 1e-9);
      CHECK(throughput >= RoundRobin(machine, graph, found.replicas()));
      CHECK(throughput >= FirstFit(machine, graph, found.replicas()));
      CHECK(throughput >= BestRandomPlan(machine, graph, found.replicas()));
    }
  }
}

}  // namespace
}  // namespace penstock::planner::placement::testing
