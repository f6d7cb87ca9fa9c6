#pragma once

#include <algorithm>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "planner/placement/model.h"

// The servers, applications and rival strategies of BriskStream's section 6, for the rate model.
namespace penstock::planner::placement::testing {

template <typename Value>
struct Named {
  std::string name;
  Value value;
};

inline constexpr double kLineBytes = 64;

// Table 2. Each has two trays of four sockets, with one hop within a tray.
inline std::vector<Named<Machine>> PaperServers() {
  const auto server = [](size_t cores, double local_gb, Machine::Link near, Machine::Link far) {
    Machine machine;
    for (size_t to = 0; to < 8; ++to) {
      machine.nodes.push_back({cores, static_cast<double>(cores), local_gb * 1e9});
      for (size_t from = 0; from < 8; ++from)
        machine.nodes.back().from.push_back(from == to ? Machine::Link() : from / 4 == to / 4 ? near : far);
    }
    return machine;
  };
  const auto link = [](double ns, double gb) { return Machine::Link{ns * 1e-9 / kLineBytes, gb * 1e9}; };
  return {{"A", server(18, 54.3, link(307.7, 13.2), link(548.0, 5.8))},
          {"B", server(8, 24.2, link(185.2, 10.6), link(349.6, 10.8))}};
}

// The shapes and selectivities are the paper's, and so are the costs of word count's splitter and counter. It
// gives no others, so those are made up, in the same range. A throughput is in input rows a second.
inline std::vector<Named<Graph>> PaperApplications() {
  const auto stage = [](double ns, double lines, std::vector<Graph::Input> inputs) {
    const double source_rows = inputs.empty() ? 1 : 0;
    return Graph::Stage{ns * 1e-9, lines * kLineBytes, 4 * lines * kLineBytes, std::move(inputs),
                        source_rows};
  };
  const Graph::Stage spout = stage(150, 1, {});
  const Graph::Stage parser = stage(350, 2, {{0, 1}});
  return {{"word count",
           {{spout, parser, stage(1612.8, 2, {{1, 1}}), stage(612.3, 1, {{2, 10}}), stage(80, 1, {{3, 1}})}}},
          {"fraud detection", {{spout, parser, stage(9000, 2, {{1, 1}}), stage(80, 1, {{2, 1}})}}},
          {"spike detection",
           {{spout, parser, stage(2500, 1, {{1, 1}}), stage(900, 1, {{2, 1}}), stage(80, 1, {{3, 1}})}}},
          {"linear road",
           {{spout, parser, stage(700, 2, {{1, 1}}), stage(1500, 1, {{2, 0.99}}), stage(900, 1, {{3, 1}}),
             stage(1100, 1, {{2, 0.99}}), stage(1000, 1, {{2, 0.99}}), stage(500, 1, {{2, 0.99}, {5, 0}}),
             stage(800, 1, {{2, 0.99}, {4, 1}, {5, 0}, {6, 1}}), stage(600, 1, {{2, 0.005}}),
             stage(600, 1, {{2, 0.005}}), stage(80, 1, {{7, 0}, {8, 1}, {9, 0}, {10, 0}})}}}};
}

// Gives each share, from the sources on, to the node that `choose` names or the next that has a worker for
// it.
template <typename Choose>
Shares Deal(const Machine& machine, const std::vector<size_t>& replicas, Choose choose) {
  Shares shares(replicas.size(), std::vector<size_t>(machine.nodes.size()));
  for (size_t stage = 0; stage < replicas.size(); ++stage) {
    for (size_t i = 0; i < replicas[stage]; ++i) {
      size_t node = choose(stage, shares) % machine.nodes.size();
      while (shares[stage][node] == machine.nodes[node].workers) node = (node + 1) % machine.nodes.size();
      ++shares[stage][node];
    }
  }
  return shares;
}

inline double ThroughputOf(const Machine& machine, const Graph& graph, const Shares& shares) {
  return Load(machine, graph, shares).score().throughput;
}

inline double RoundRobin(const Machine& machine, const Graph& graph, const std::vector<size_t>& replicas) {
  size_t turn = 0;
  return ThroughputOf(machine, graph, Deal(machine, replicas, [&](size_t, const Shares&) { return turn++; }));
}

// Each share goes to the first node that keeps within its limits, at the best of many rates.
inline double FirstFit(const Machine& machine, const Graph& graph, const std::vector<size_t>& replicas) {
  const double most = Load(machine, graph, replicas).score().throughput;
  double best = 0;
  for (int percent = 1; percent <= 100; ++percent) {
    Load load(machine, graph, replicas);
    const auto first_that_fits = [&](size_t stage, const Shares& shares) {
      size_t chosen = 0;
      for (size_t node = 0; node < machine.nodes.size(); ++node) {
        if (shares[stage][node] == machine.nodes[node].workers) continue;
        load.Add(stage, chosen = node, 1);
        if (load.score().throughput >= most * percent / 100) return node;
        load.Remove(stage, node, 1);
      }
      load.Add(stage, chosen, 1);
      return chosen;
    };
    best = std::max(best, ThroughputOf(machine, graph, Deal(machine, replicas, first_that_fits)));
  }
  return best;
}

// The best of 1,000. Half have random numbers of shares, as in the paper, and half are spared that with
// `replicas`.
inline double BestRandomPlan(const Machine& machine, const Graph& graph,
                             const std::vector<size_t>& replicas) {
  std::mt19937 random(1);
  double best = 0;
  for (int plan = 0; plan < 1000; ++plan) {
    std::vector<size_t> counts(replicas.size(), 1);
    for (size_t i = counts.size(); i < machine.workers(); ++i) ++counts[random() % counts.size()];
    const Shares shares =
        Deal(machine, plan % 2 == 0 ? counts : replicas, [&](size_t, const Shares&) { return random(); });
    best = std::max(best, ThroughputOf(machine, graph, shares));
  }
  return best;
}

}  // namespace penstock::planner::placement::testing
