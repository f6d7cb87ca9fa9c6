#include "planner/placement/placer.h"

#include <pthread.h>

#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <numeric>
#include <set>
#include <utility>

#include "engine/runtime/scheduler.h"
#include "planner/placement/search.h"

namespace penstock::planner::placement {
namespace {

constexpr std::chrono::milliseconds kPeriod{250};
// A plan is made for this many times the input that there is, so that a job which fills its nodes gets more.
constexpr double kHeadroom = 2;
// Rates have shifted, or a plan is worth moving for, at this ratio.
constexpr double kMargin = 1.25;
constexpr double kMarginWhenShort = 1.05;  // Of the input that there is.

// The kernel tells only a distance, so both of a link's figures are estimates.
Machine::Link LinkAt(int distance, double local_bytes_per_second) {
  // A line takes 90 ns locally, and prefetching keeps ten on their way.
  constexpr double kLocalSecondsPerByte = 90e-9 / 64 / 10;
  const double ratio = std::max(distance / 10.0, 1.0);
  return {(ratio - 1) * kLocalSecondsPerByte, local_bytes_per_second / ratio};
}

// Where nearly all of its input arrives, if anywhere.
std::optional<size_t> MainInputNode(const Graph::Stage& stage) {
  constexpr double kNearlyAll = 0.8;
  const std::vector<double>& bytes = stage.arriving_bytes;
  const auto most = std::ranges::max_element(bytes);
  if (most == bytes.end() || *most <= kNearlyAll * std::reduce(bytes.begin(), bytes.end()))
    return std::nullopt;
  return most - bytes.begin();
}

size_t IndexOf(const std::vector<engine::StagePtr>& stages, const engine::StagePtr& stage) {
  return std::ranges::find(stages, stage) - stages.begin();
}

}  // namespace

Placer::Placer(const PlacerConfig& config, engine::Engine& engine) : places_(config.places), engine_(engine) {
  const memory::NodeMap& map = engine.pool().nodes();
  for (size_t node = 0; node < map.size(); ++node) {
    if (!engine.scheduler().WorkersOf(node).empty()) nodes_.push_back(static_cast<int>(node));
  }
  const double bytes_per_second =
      config.dram_bytes_per_second.value_or(kUnlimited) / static_cast<double>(nodes_.size());
  for (const int node : nodes_) {
    const size_t workers = engine.scheduler().WorkersOf(node).size();
    const size_t cpus = std::min(workers, map[node].cpus.size());
    Machine::Node& added =
        machine_.nodes.emplace_back(Machine::Node{workers, static_cast<double>(cpus), bytes_per_second});
    for (const int from : nodes_) added.from.push_back(LinkAt(map[node].distances[from], bytes_per_second));
  }
  stats_.nodes = nodes_.size();
}

void Placer::Run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "placer");
  std::mutex mutex;
  std::condition_variable_any sleep;
  std::unique_lock lock(mutex);
  // However often rates shift, planning takes no more than this part of a core.
  constexpr int kRestPerWork = 20;
  Instant measured_at = std::chrono::steady_clock::now();
  Instant rests_until = measured_at;
  while (!sleep.wait_for(lock, stop, kPeriod, [&] { return stop.stop_requested(); })) {
    const Instant now = std::chrono::steady_clock::now();
    Measure(std::chrono::duration<double>(now - std::exchange(measured_at, now)).count());
    if (now < rests_until) continue;
    Replan();
    rests_until = now + kRestPerWork * (std::chrono::steady_clock::now() - now);
  }
}

void Placer::Sample(std::chrono::duration<double> elapsed) {
  Measure(elapsed.count());
  Replan();
}

void Placer::Measure(double seconds) {
  MeasureReads(seconds);
  if (!places_) return;
  stages_.clear();
  // Consumers hold their producers, so it may take a few samples to let go of a whole job.
  std::erase_if(watched_, [](const auto& entry) { return entry.first.use_count() == 1; });
  stages_ = engine_.stages().All();
  for (const engine::StagePtr& stage : stages_) {
    uint64_t produced = 0;
    for (const engine::StagePtr& producer : stage->producers()) produced += producer->totals().rows;
    watched_[stage].rates.Sample(stage->totals(), produced, seconds);
  }
}

void Placer::Replan() {
  const std::vector<Group> groups = FindGroups();
  if (HaveRatesShifted(groups)) PlaceAll(groups);
  std::set<engine::StagePtr> placed;
  for (const Group& group : groups) placed.insert(group.stages.begin(), group.stages.end());
  // The others go where their rows are: those whose first window has yet to close, and the lightest of many.
  for (const engine::StagePtr& stage : stages_) {
    if (placed.contains(stage) || stage->producers().empty()) continue;
    if (auto shares = stage->producers().front()->shares(); shares != stage->shares())
      stage->Place(std::move(shares));
  }
}

void Placer::MeasureReads(double seconds) {
  constexpr double kRecentSeconds = 2;
  const uint64_t remote = engine_.stages().remote_bytes();
  const uint64_t local = engine_.stages().local_bytes();
  const std::lock_guard lock(mutex_);
  const auto more_local = static_cast<double>(local - std::exchange(stats_.local_bytes, local));
  const auto more_remote = static_cast<double>(remote - std::exchange(stats_.remote_bytes, remote));
  if (more_local + more_remote == 0) return;
  const double kept = std::exp(-seconds / kRecentSeconds);
  recent_bytes_ = recent_bytes_ * kept + more_local + more_remote;
  recent_remote_bytes_ = recent_remote_bytes_ * kept + more_remote;
  stats_.remote_ratio = recent_remote_bytes_ / recent_bytes_;
}

// Of those that have had rows, and whose input goes on.
std::vector<Placer::Group> Placer::FindGroups() const {
  std::vector<std::vector<engine::StagePtr>> sets;
  std::map<engine::StagePtr, size_t> set_of;
  for (const engine::StagePtr& stage : stages_) {
    if (!watched_.at(stage).rates.is_known()) continue;
    size_t joined = sets.size();
    sets.emplace_back();
    for (const engine::StagePtr& producer : stage->producers()) {
      const auto found = set_of.find(producer);
      if (found == set_of.end() || found->second == joined) continue;
      for (engine::StagePtr& member : std::exchange(sets[found->second], {})) {
        set_of[member] = joined;
        sets[joined].push_back(std::move(member));
      }
    }
    set_of[stage] = joined;
    sets[joined].push_back(stage);
  }

  std::vector<Group> groups;
  for (const std::vector<engine::StagePtr>& set : sets) {
    if (Group group = MakeGroup(set); group.cpu_seconds > 0) groups.push_back(std::move(group));
  }
  return groups;
}

Placer::Group Placer::MakeGroup(const std::vector<engine::StagePtr>& connected) const {
  // A table may have hundreds of jobs, and the search slows with the square of their number.
  constexpr size_t kMostStages = 24;  // Besides sources, which have no producer to follow.
  Group group;
  for (const engine::StagePtr& stage : connected) {
    group.graph.stages.push_back(Model(stage, group.stages));
    group.stages.push_back(stage);
  }
  std::vector<double> seconds = group.graph.RowsPerSecond();
  for (size_t i = 0; i < seconds.size(); ++i)
    group.cpu_seconds += seconds[i] *= group.graph.stages[i].seconds_per_row;
  const auto is_source = [&](size_t i) { return group.graph.stages[i].inputs.empty(); };
  std::vector<size_t> kept(connected.size());
  std::iota(kept.begin(), kept.end(), 0);
  const size_t most = kMostStages + std::ranges::count_if(kept, is_source);
  if (kept.size() <= most) return group;

  // A stage is as important as its heaviest consumer, and comes first, so none is kept without its producers.
  for (size_t i = seconds.size(); i-- > 0;) {
    for (const Graph::Input& input : group.graph.stages[i].inputs)
      seconds[input.producer] = std::max(seconds[input.producer], seconds[i]);
  }
  std::ranges::stable_sort(kept, std::greater(),
                           [&](size_t i) { return is_source(i) ? kUnlimited : seconds[i]; });
  kept.resize(most);
  std::ranges::sort(kept);
  std::vector<engine::StagePtr> heaviest;
  heaviest.reserve(kept.size());
  for (const size_t i : kept) heaviest.push_back(connected[i]);
  Group fewer = MakeGroup(heaviest);
  // The rest follow their producers, which therefore need room for them.
  if (fewer.cpu_seconds == 0) return fewer;
  for (Graph::Stage& stage : fewer.graph.stages)
    stage.seconds_per_row *= group.cpu_seconds / fewer.cpu_seconds;
  fewer.cpu_seconds = group.cpu_seconds;
  return fewer;
}

Graph::Stage Placer::Model(const engine::StagePtr& stage,
                           const std::vector<engine::StagePtr>& earlier) const {
  const StageRates& rates = watched_.at(stage).rates;
  Graph::Stage model{rates.seconds_per_row(), rates.row_bytes(), rates.memory_bytes()};
  for (const engine::StagePtr& producer : stage->producers()) {
    if (const size_t index = IndexOf(earlier, producer); index != earlier.size())
      model.inputs.push_back({index, rates.selectivity()});
  }
  if (!model.inputs.empty()) return model;
  model.source_rows_per_second = rates.rows_per_second();
  for (const int node : nodes_) model.arriving_bytes.push_back(rates.arriving_bytes(node));
  return model;
}

// Since they last had. It notes the new ones.
bool Placer::HaveRatesShifted(const std::vector<Group>& groups) {
  // Of a worker's time, or of a link's.
  constexpr double kNegligibleSeconds = 0.01;
  const double seconds_per_byte = LinkAt(20, kUnlimited).seconds_per_byte;
  const auto is_near = [](double a, double b) {
    return std::max(a, b) <= std::min(a, b) * kMargin + kNegligibleSeconds;
  };
  std::vector<std::pair<Watched*, std::vector<double>>> demands;
  bool have_shifted = false;
  for (const Group& group : groups) {
    const std::vector<double> rows = group.graph.RowsPerSecond();
    for (size_t i = 0; i < rows.size(); ++i) {
      const Graph::Stage& stage = group.graph.stages[i];
      std::vector<double> seconds = {rows[i] * stage.seconds_per_row,
                                     rows[i] * stage.row_bytes * seconds_per_byte};
      for (const double bytes : stage.arriving_bytes) seconds.push_back(rows[i] * bytes * seconds_per_byte);
      Watched& watched = watched_.at(group.stages[i]);
      have_shifted |= !std::ranges::equal(seconds, watched.planned_for, is_near);
      if (const std::optional<size_t> node = MainInputNode(stage))
        have_shifted |= std::exchange(watched.input_node, node) != node;
      demands.emplace_back(&watched, std::move(seconds));
    }
  }
  if (std::exchange(planned_stages_, demands.size()) == demands.size() && !have_shifted) return false;
  for (auto& [watched, seconds] : demands) watched->planned_for = std::move(seconds);
  return true;
}

// The heaviest chooses first, and each leaves the rest of the machine to the next.
void Placer::PlaceAll(std::vector<Group> groups) {
  // Two that are about as heavy must not take turns at being first.
  for (Group& group : groups) {
    double& weight = watched_.at(group.stages.front()).group_weight;
    if (std::max(weight, group.cpu_seconds) > kMargin * std::min(weight, group.cpu_seconds))
      weight = group.cpu_seconds;
    group.weight = weight;
  }
  std::ranges::stable_sort(groups, std::greater(), &Group::weight);
  double wanted = 0;
  for (const Group& group : groups) wanted += group.cpu_seconds;
  double available = 0;
  for (const Machine::Node& node : machine_.nodes) available += node.cpu_seconds_per_second;

  Machine left = machine_;
  std::vector<double> worker_seconds(engine_.worker_count());
  for (Group& group : groups) {
    group.graph.offered = std::clamp(available / wanted, 1.0, kHeadroom);
    const Shares shares = Choose(left, group, group.cpu_seconds / wanted);
    Adopt(group, shares, worker_seconds);
    left = Load(left, group.graph, shares).Remainder();
  }
}

// State stays where it was written, so a move has to be worth it.
Shares Placer::Choose(const Machine& machine, const Group& group, double effort) const {
  const std::optional<Shares> current = CurrentShares(group);
  std::vector<bool> favoured(nodes_.size());
  for (const engine::StagePtr& stage : group.stages) {
    for (const engine::Stage::Share& share : stage->shares()) favoured[ModelNodeOf(share)] = true;
  }
  Placement best = Search(machine, group.graph, std::move(favoured), effort);
  if (!current) return std::move(best.shares);
  const Score now = Load(machine, group.graph, *current).score();
  const bool is_worth_it =
      best.score.throughput > now.throughput * (now.throughput < 1 ? kMarginWhenShort : kMargin) ||
      best.score.fetch_seconds * kMargin < now.fetch_seconds;
  return is_worth_it ? best.shares : *current;
}

size_t Placer::ModelNodeOf(const engine::Stage::Share& share) const {
  return std::ranges::find(nodes_, share.node) - nodes_.begin();
}

std::optional<Shares> Placer::CurrentShares(const Group& group) const {
  Shares shares;
  for (const engine::StagePtr& stage : group.stages) {
    if (!stage->is_placed()) return std::nullopt;
    std::vector<size_t>& counts = shares.emplace_back(nodes_.size());
    for (const engine::Stage::Share& share : stage->shares()) ++counts[ModelNodeOf(share)];
  }
  return shares;
}

// Within a node, a share goes to the worker that has least so far.
void Placer::Adopt(const Group& group, const Shares& shares, std::vector<double>& worker_seconds) {
  const Load load(machine_, group.graph, shares);
  if (CurrentShares(group) != shares) {
    const std::lock_guard lock(mutex_);
    ++stats_.changes;
  }
  for (size_t stage = 0; stage < shares.size(); ++stage) {
    std::vector<engine::Stage::Share> chosen;
    for (size_t n = 0; n < nodes_.size(); ++n) {
      std::vector<size_t> workers = engine_.scheduler().WorkersOf(nodes_[n]);
      std::ranges::stable_sort(workers, {}, [&](size_t worker) { return worker_seconds[worker]; });
      for (const size_t worker : std::span(workers).first(shares[stage][n])) {
        worker_seconds[worker] += load.SlowestShareSeconds(stage);
        chosen.push_back({worker, nodes_[n]});
      }
    }
    group.stages[stage]->Place(std::move(chosen));
  }
}

PlacementStats Placer::Stats() const {
  const std::lock_guard lock(mutex_);
  PlacementStats stats = stats_;
  stats.stolen_tasks = engine_.scheduler().stolen_tasks();
  return stats;
}

}  // namespace penstock::planner::placement
