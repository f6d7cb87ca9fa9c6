#include "planner/placement/search.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace penstock::planner::placement {
namespace {

using Replicas = std::vector<size_t>;

// While scaling, the graph is compressed to about this many things to place.
constexpr size_t kGroupsWhileScaling = 32;
// For the search that goes on after it has found a placement. A visit looks at a branch for each node.
constexpr size_t kLastBranches = 160'000;

class Searcher {
 public:
  Searcher(const Machine& machine, const Graph& graph, std::vector<bool> favoured)
      : machine_(machine), graph_(graph), heuristics_{.favoured = std::move(favoured)} {
    heuristics_.favoured.resize(machine.nodes.size());
    for (const Graph::Stage& stage : graph.stages)
      heuristics_.collocated.emplace_back(stage.inputs.size(), true);
  }

  Placement Run(double effort) {
    Scale();
    heuristics_.compression = 1;
    const Replicas replicas = Load(machine_, graph_, best_.shares).replicas();
    // Scoring takes longer with every stage, once they outweigh the links.
    const size_t nodes = machine_.nodes.size();
    size_t visits = static_cast<size_t>(effort * kLastBranches) / nodes / (1 + replicas.size() / 16);
    DecideCollocations(replicas, visits);
    Exhaust(replicas, visits);
    // Scaling is greedy, so what effort is left goes to the numbers of shares that it passed over.
    for (Replicas other(replicas.size(), 1); visits != 0 && !IsIdeal();) {
      Exhaust(other, --visits);
      if (!Increment(other)) break;
    }
    return std::move(best_);
  }

 private:
  bool IsIdeal() const { return best_.score.throughput >= graph_.offered && best_.score.fetch_seconds == 0; }

  bool Keep(std::optional<Placement> found) {
    if (!found || !found->score.Beats(best_.score)) return false;
    best_ = std::move(*found);
    return true;
  }

  void Scale() {
    // Smaller shares can fit where larger ones did not, so one round with no gain is not the end.
    constexpr int kMostRoundsWithNoGain = 4;
    Replicas replicas(graph_.stages.size(), 1);
    for (int no_gain = 0; no_gain < kMostRoundsWithNoGain && best_.score.throughput < graph_.offered;) {
      heuristics_.compression = (std::reduce(replicas.begin(), replicas.end()) - 1) / kGroupsWhileScaling + 1;
      const Placement placed = Place(replicas, 0).value();
      no_gain = Keep(placed) ? 0 : no_gain + 1;
      if (!ScaleBottlenecks(Load(machine_, graph_, placed.shares), replicas)) return;
    }
  }

  // Those whose shares could not take somewhat more input get more, by how far they fall short.
  bool ScaleBottlenecks(const Load& load, Replicas& replicas) const {
    constexpr double kGrowth = 1.25;
    const size_t most = machine_.workers();
    double slowest = 0;
    for (size_t stage = 0; stage < replicas.size(); ++stage) {
      if (replicas[stage] < most) slowest = std::max(slowest, load.SlowestShareSeconds(stage));
    }
    if (slowest == 0) return false;
    // If a node or a link is the limit, the largest shares are split all the same.
    const double aim =
        graph_.offered * slowest > 1 ? std::min(kGrowth / slowest, graph_.offered) : kGrowth / slowest;
    for (size_t stage = 0; stage < replicas.size(); ++stage) {
      const double wanted =
          std::ceil(aim * load.SlowestShareSeconds(stage) * static_cast<double>(replicas[stage]));
      replicas[stage] =
          std::max(replicas[stage], static_cast<size_t>(std::min(wanted, static_cast<double>(most))));
    }
    return true;
  }

  // Best fit packs nodes up to a throughput, so that is found by halving. Empty if it finds none over
  // `least`.
  std::optional<Placement> Place(const Replicas& replicas, double least) {
    constexpr double kPrecision = 1.002;
    constexpr size_t kVisitsPerGroup = 2;
    const auto reach = [&](double throughput) {
      size_t groups = machine_.nodes.size() * replicas.size() * (heuristics_.compression > 1 ? 1 : 0);
      for (const size_t count : replicas) groups += (count - 1) / heuristics_.compression + 1;
      size_t visits = kVisitsPerGroup * groups;
      std::optional<Placement> found =
          BranchAndBound(machine_, graph_, replicas, heuristics_, {throughput}, visits, true);
      visits_spent_ += kVisitsPerGroup * groups - visits;
      return found;
    };
    double most = Load(machine_, graph_, replicas).score().throughput;
    if (std::optional<Placement> ideal = reach(most)) return ideal;
    std::optional<Placement> found = reach(least * kPrecision);
    while (found && found->score.throughput * kPrecision < most) {
      const double middle = (found->score.throughput + most) / 2;
      if (std::optional<Placement> better = reach(middle)) {
        found = std::move(better);
      } else {
        most = middle;
      }
    }
    return found;
  }

  // Each pair of producer and consumer is parted in turn, and stays so if that gains.
  void DecideCollocations(const Replicas& replicas, size_t most_visits) {
    const auto gains = [&, last_visit = visits_spent_ + most_visits] {
      return !IsIdeal() && visits_spent_ < last_visit && Keep(Place(replicas, best_.score.throughput));
    };
    gains();
    for (std::vector<bool>& inputs : heuristics_.collocated) {
      for (auto&& is_collocated : inputs) {
        is_collocated = false;
        is_collocated = !gains();
      }
    }
  }

  void Exhaust(const Replicas& replicas, size_t& visits) {
    Keep(BranchAndBound(machine_, graph_, replicas, heuristics_, best_.score, visits, false));
  }

  bool Increment(Replicas& replicas) const {
    for (size_t& count : replicas) {
      if (++count <= machine_.workers()) return true;
      count = 1;
    }
    return false;
  }

  const Machine& machine_;
  const Graph& graph_;
  Heuristics heuristics_;
  Placement best_;
  size_t visits_spent_ = 0;  // By Place.
};

}  // namespace

Placement Search(const Machine& machine, const Graph& graph, std::vector<bool> favoured, double effort) {
  return Searcher(machine, graph, std::move(favoured)).Run(effort);
}

}  // namespace penstock::planner::placement
