#include "planner/placement/model.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace penstock::planner::placement {
namespace {

std::vector<size_t> ReplicasOf(const Shares& shares) {
  std::vector<size_t> replicas;
  replicas.reserve(shares.size());
  for (const std::vector<size_t>& counts : shares)
    replicas.push_back(std::reduce(counts.begin(), counts.end()));
  return replicas;
}

}  // namespace

size_t Machine::workers() const {
  size_t count = 0;
  for (const Node& node : nodes) count += node.workers;
  return count;
}

std::vector<double> Graph::RowsPerSecond() const {
  std::vector<double> rows;
  rows.reserve(stages.size());
  for (const Stage& stage : stages) {
    double its = stage.source_rows_per_second;
    for (const Input& input : stage.inputs) its += rows[input.producer] * input.selectivity;
    rows.push_back(its);
  }
  return rows;
}

bool Score::Beats(const Score& other) const {
  constexpr double kRounding = 1 + 1e-9;
  if (throughput > other.throughput * kRounding) return true;
  return throughput * kRounding >= other.throughput && fetch_seconds * kRounding < other.fetch_seconds;
}

Load::Load(const Machine& machine, const Graph& graph, std::vector<size_t> replicas)
    : machine_(machine),
      graph_(graph),
      node_count_(machine.nodes.size()),
      rows_(graph.RowsPerSecond()),
      replicas_(std::move(replicas)),
      shares_(graph.stages.size(), std::vector<size_t>(node_count_)),
      share_seconds_(graph.stages.size() * node_count_),
      cpu_seconds_(node_count_),
      memory_bytes_(node_count_),
      link_bytes_(node_count_ * node_count_) {
  for (size_t stage = 0; stage < rows_.size(); ++stage) execute_seconds_ += ExecuteSeconds(stage);
}

Load::Load(const Machine& machine, const Graph& graph, const Shares& shares)
    : Load(machine, graph, ReplicasOf(shares)) {
  for (size_t stage = 0; stage < shares.size(); ++stage) {
    for (size_t node = 0; node < node_count_; ++node) Add(stage, node, shares[stage][node]);
  }
}

void Load::Add(size_t stage, size_t node, size_t count) {
  shares_[stage][node] += count;
  Charge(stage, node, static_cast<double>(count));
}

void Load::Remove(size_t stage, size_t node, size_t count) {
  shares_[stage][node] -= count;
  Charge(stage, node, -static_cast<double>(count));
}

void Load::Charge(size_t stage, size_t node, double count) {
  const Graph::Stage& its = graph_.stages[stage];
  const double part = 1 / static_cast<double>(replicas_[stage]);
  double fetch = 0;
  for (size_t from = 0; from < node_count_; ++from) {
    if (from == node) continue;
    double bytes = its.arriving_bytes.empty() ? 0 : its.source_rows_per_second * its.arriving_bytes[from];
    for (const auto& [producer, selectivity] : its.inputs) {
      bytes += rows_[producer] * selectivity * its.row_bytes * static_cast<double>(shares_[producer][from]) /
               static_cast<double>(replicas_[producer]);
    }
    link_bytes_[node * node_count_ + from] += count * part * bytes;
    fetch += part * bytes * machine_.nodes[node].from[from].seconds_per_byte;
  }
  const double seconds = part * ExecuteSeconds(stage) + fetch;
  share_seconds_[stage * node_count_ + node] = shares_[stage][node] != 0 ? seconds : 0;
  cpu_seconds_[node] += count * seconds;
  memory_bytes_[node] += count * part * rows_[stage] * its.memory_bytes;
  fetch_seconds_ += count * fetch;
}

double Load::SlowestShareSeconds(size_t stage) const {
  double slowest = ExecuteSeconds(stage) / static_cast<double>(replicas_[stage]);
  for (size_t node = 0; node < node_count_; ++node)
    slowest = std::max(slowest, share_seconds_[stage * node_count_ + node]);
  return slowest;
}

Score Load::score() const {
  double fullest = 0;  // Of all limits: how much of it the sources' rates take.
  double all_cpu = 0;
  for (size_t stage = 0; stage < rows_.size(); ++stage)
    fullest = std::max(fullest, SlowestShareSeconds(stage));
  for (size_t n = 0; n < node_count_; ++n) {
    const Machine::Node& node = machine_.nodes[n];
    all_cpu += node.cpu_seconds_per_second;
    fullest = std::max(
        {fullest, cpu_seconds_[n] / node.cpu_seconds_per_second, memory_bytes_[n] / node.bytes_per_second});
    for (size_t from = 0; from < node_count_; ++from)
      fullest = std::max(fullest, link_bytes_[n * node_count_ + from] / node.from[from].bytes_per_second);
  }
  // Taking shares off again leaves rounding behind, which must not tell equal plans apart.
  constexpr double kNegligible = 1e-10;
  const double fetch = fetch_seconds_ > kNegligible * execute_seconds_ ? fetch_seconds_ : 0;
  fullest = std::max(fullest, (execute_seconds_ + fetch) / all_cpu);
  return {fullest * graph_.offered > 1 ? 1 / fullest : graph_.offered, fetch};
}

Machine Load::Remainder() const {
  const double throughput = score().throughput;
  // Workers are shared out by stealing in the end, so a full node is only a poor choice.
  const auto take = [&](double& limit, double used) {
    limit = std::max(limit - throughput * used, limit / 64);
  };
  Machine left = machine_;
  for (size_t n = 0; n < node_count_; ++n) {
    Machine::Node& node = left.nodes[n];
    take(node.cpu_seconds_per_second, cpu_seconds_[n]);
    take(node.bytes_per_second, memory_bytes_[n]);
    for (size_t from = 0; from < node_count_; ++from)
      take(node.from[from].bytes_per_second, link_bytes_[n * node_count_ + from]);
  }
  return left;
}

}  // namespace penstock::planner::placement
