#include "planner/placement/branch_and_bound.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace penstock::planner::placement {
namespace {

// Whether nothing in the problem tells the two apart.
bool AreTwins(const Machine& machine, const Graph& graph, size_t a, size_t b) {
  const Machine::Node& one = machine.nodes[a];
  const Machine::Node& other = machine.nodes[b];
  if (one.workers != other.workers || one.cpu_seconds_per_second != other.cpu_seconds_per_second ||
      one.bytes_per_second != other.bytes_per_second || one.from[b] != other.from[a])
    return false;
  for (size_t n = 0; n < machine.nodes.size(); ++n) {
    if (n != a && n != b &&
        (one.from[n] != other.from[n] || machine.nodes[n].from[a] != machine.nodes[n].from[b]))
      return false;
  }
  return std::ranges::all_of(graph.stages, [&](const Graph::Stage& stage) {
    return stage.arriving_bytes.empty() || stage.arriving_bytes[a] == stage.arriving_bytes[b];
  });
}

// Goes from producers to consumers, so that a share's cost is final when it is placed.
class Brancher {
 public:
  Brancher(const Machine& machine, const Graph& graph, std::vector<size_t> replicas,
           const Heuristics& heuristics, Score bar, size_t& visits, bool first_will_do)
      : machine_(machine),
        graph_(graph),
        heuristics_(heuristics),
        first_will_do_(first_will_do),
        load_(machine, graph, std::move(replicas)),
        bar_(bar),
        visits_(visits),
        kept_seconds_(graph.stages.size()) {
    for (size_t stage = graph.stages.size(); stage-- > 0;) {
      const std::vector<Graph::Input>& inputs = graph.stages[stage].inputs;
      const double each =
          (load_.ExecuteSeconds(stage) + kept_seconds_[stage]) / static_cast<double>(inputs.size());
      for (size_t i = 0; i < inputs.size(); ++i)
        kept_seconds_[inputs[i].producer] += heuristics.collocated[stage][i] ? each : 0;
    }
    for (size_t node = 0; node < machine.nodes.size(); ++node) {
      size_t first = 0;
      while (first < node && !AreTwins(machine, graph, first, node)) ++first;
      first_twins_.push_back(first);
    }
  }

  std::optional<Placement> Run() {
    if (load_.score().Beats(bar_)) StartStage(0);
    return std::move(best_);
  }

 private:
  struct Branch {
    size_t node;
    size_t count;
    Score bound;
    std::tuple<bool, double, bool, double> rank;  // The least is the best fit.
  };

  void StartStage(size_t stage) {
    if (stage < graph_.stages.size())
      return Visit(stage, load_.replicas()[stage], std::vector<bool>(machine_.nodes.size()));
    best_ = {load_.shares(), load_.score()};
    bar_ = best_->score;
  }

  // Places the `left` shares of a stage. They are alike, so a node that has had its branch is `closed` to
  // them in the branches after it.
  void Visit(size_t stage, size_t left, std::vector<bool> closed) {
    if (left == 0) return StartStage(stage + 1);
    if (visits_ == 0) return;
    --visits_;
    std::vector<size_t> tried;
    for (const Branch& branch : BranchesOf(stage, left, closed)) {
      if (first_will_do_ && best_) return;
      const auto is_alike = [&](size_t other) { return AreAlike(other, branch.node); };
      if (branch.bound.Beats(bar_) && std::ranges::none_of(tried, is_alike)) {
        tried.push_back(branch.node);
        load_.Add(stage, branch.node, branch.count);
        Visit(stage, left - branch.count, closed);
        load_.Remove(stage, branch.node, branch.count);
      }
      closed[branch.node] = true;
    }
  }

  std::vector<Branch> BranchesOf(size_t stage, size_t left, const std::vector<bool>& closed) {
    std::vector<Branch> branches;
    const double fetch_before = load_.score().fetch_seconds;
    for (size_t node = 0; node < closed.size(); ++node) {
      const size_t room = machine_.nodes[node].workers - load_.shares()[stage][node];
      const size_t count = std::min({left, room, heuristics_.compression});
      if (closed[node] || count == 0) continue;
      load_.Add(stage, node, count);
      const Score bound = load_.score();
      const double kept = kept_seconds_[stage] * static_cast<double>(load_.shares()[stage][node]) /
                          static_cast<double>(load_.replicas()[stage]);
      const double spare =
          machine_.nodes[node].cpu_seconds_per_second - bar_.throughput * (load_.cpu_seconds(node) + kept);
      load_.Remove(stage, node, count);
      // Rounded, so that rounding alone breaks no tie.
      const double fetch =
          static_cast<float>((bound.fetch_seconds - fetch_before) / static_cast<double>(count));
      branches.push_back({node, count, bound,
                          spare < 0 ? std::tuple(true, -spare, false, 0.0)
                                    : std::tuple(false, fetch, !heuristics_.favoured[node], spare)});
    }
    std::ranges::stable_sort(branches, {}, &Branch::rank);
    return branches;
  }

  bool AreAlike(size_t a, size_t b) const {
    return first_twins_[a] == first_twins_[b] &&
           std::ranges::all_of(load_.shares(), [&](const auto& counts) { return counts[a] == counts[b]; });
  }

  const Machine& machine_;
  const Graph& graph_;
  const Heuristics& heuristics_;
  const bool first_will_do_;
  Load load_;
  Score bar_;
  size_t& visits_;
  std::vector<double> kept_seconds_;  // By stage: the room that it leaves for its consumers.
  std::vector<size_t> first_twins_;   // By node.
  std::optional<Placement> best_;
};

}  // namespace

std::optional<Placement> BranchAndBound(const Machine& machine, const Graph& graph,
                                        std::vector<size_t> replicas, const Heuristics& heuristics, Score bar,
                                        size_t& visits, bool first_will_do) {
  return Brancher(machine, graph, std::move(replicas), heuristics, bar, visits, first_will_do).Run();
}

}  // namespace penstock::planner::placement
