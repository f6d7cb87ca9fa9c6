#include "planner/placement/placer.h"

#include <pthread.h>

#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <numeric>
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
  // However often rates shift, it takes no more than this part of a core.
  constexpr int kPausePerWork = 20;
  Instant last = std::chrono::steady_clock::now();
  for (std::chrono::nanoseconds pause = kPeriod;
       !sleep.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); });) {
    const Instant now = std::chrono::steady_clock::now();
    Sample(now - std::exchange(last, now));
    pause =
        std::max<std::chrono::nanoseconds>(kPeriod, kPausePerWork * (std::chrono::steady_clock::now() - now));
  }
}

void Placer::Sample(std::chrono::duration<double> elapsed) {
  MeasureReads(elapsed.count());
  if (!places_) return;
  // Consumers hold their producers, so it may take a few samples to let go of a whole job.
  std::erase_if(watched_, [](const auto& entry) { return entry.first.use_count() == 1; });
  const std::vector<engine::StagePtr> stages = engine_.stages().All();
  for (const engine::StagePtr& stage : stages) {
    uint64_t produced = 0;
    for (const engine::StagePtr& producer : stage->producers()) produced += producer->totals().rows;
    watched_[stage].rates.Sample(stage->totals(), produced, elapsed.count());
  }
  if (std::vector<Group> groups = FindGroups(stages); HaveRatesShifted(groups)) PlaceAll(std::move(groups));
  // One whose first window has yet to close goes where its rows are.
  for (const engine::StagePtr& stage : stages) {
    if (watched_[stage].rates.is_known() || stage->producers().empty()) continue;
    if (auto shares = stage->producers().front()->shares(); shares != stage->shares())
      stage->Place(std::move(shares));
  }
}

void Placer::MeasureReads(double seconds) {
  constexpr double kRecentSeconds = 2;
  const uint64_t remote = engine_.stages().remote_bytes();
  const uint64_t all = std::max(engine_.stages().read_bytes(), remote);
  const std::lock_guard lock(mutex_);
  const uint64_t local = std::max(all - remote, stats_.local_bytes);
  const auto more_local = static_cast<double>(local - std::exchange(stats_.local_bytes, local));
  const auto more_remote = static_cast<double>(remote - std::exchange(stats_.remote_bytes, remote));
  if (more_local + more_remote == 0) return;
  const double kept = std::exp(-seconds / kRecentSeconds);
  recent_bytes_ = recent_bytes_ * kept + more_local + more_remote;
  recent_remote_bytes_ = recent_remote_bytes_ * kept + more_remote;
  stats_.remote_ratio = recent_remote_bytes_ / recent_bytes_;
}

// Of those that have had rows, and whose input goes on.
std::vector<Placer::Group> Placer::FindGroups(const std::vector<engine::StagePtr>& stages) const {
  std::vector<std::vector<engine::StagePtr>> sets;
  std::map<engine::StagePtr, size_t> set_of;
  for (const engine::StagePtr& stage : stages) {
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

  constexpr double kIdleCpuSeconds = 1e-6;
  std::vector<Group> groups;
  for (const std::vector<engine::StagePtr>& set : sets) {
    Group group;
    for (const engine::StagePtr& stage : set) {
      group.graph.stages.push_back(Model(stage, group.stages));
      group.stages.push_back(stage);
    }
    const std::vector<double> rows = group.graph.RowsPerSecond();
    for (size_t i = 0; i < rows.size(); ++i)
      group.cpu_seconds += rows[i] * group.graph.stages[i].seconds_per_row;
    if (group.cpu_seconds > kIdleCpuSeconds) groups.push_back(std::move(group));
  }
  return groups;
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
      demands.emplace_back(&watched, std::move(seconds));
    }
  }
  if (std::exchange(planned_stages_, demands.size()) == demands.size() && !have_shifted) return false;
  for (auto& [watched, seconds] : demands) watched->planned_for = std::move(seconds);
  return true;
}

// The heaviest chooses first, and each leaves the rest of the machine to the next.
void Placer::PlaceAll(std::vector<Group> groups) {
  std::ranges::stable_sort(groups, std::greater(), &Group::cpu_seconds);
  double wanted = 0;
  for (const Group& group : groups) wanted += group.cpu_seconds;
  double available = 0;
  for (const Machine::Node& node : machine_.nodes) available += node.cpu_seconds_per_second;

  Machine left = machine_;
  std::vector<double> worker_seconds(engine_.worker_count());
  for (Group& group : groups) {
    group.graph.offered = std::clamp(available / wanted, 1.0, kHeadroom);
    const Shares shares = Choose(left, group);
    Adopt(group, shares, worker_seconds);
    left = Load(left, group.graph, shares).Remainder();
  }
}

// State stays where it was written, so a move has to be worth it.
Shares Placer::Choose(const Machine& machine, const Group& group) const {
  const std::optional<Shares> current = CurrentShares(group);
  std::vector<bool> favoured(nodes_.size());
  for (const engine::StagePtr& stage : group.stages) {
    for (const engine::Stage::Share& share : stage->shares()) favoured[ModelNodeOf(share)] = true;
  }
  Placement best = Search(machine, group.graph, std::move(favoured));
  if (!current) return std::move(best.shares);
  const Score now = Load(machine, group.graph, *current).score();
  const bool is_worth_it =
      best.score.throughput > now.throughput * (now.throughput < 1 ? kMarginWhenShort : kMargin) ||
      best.score.fetch_seconds * kMargin < now.fetch_seconds;
  return is_worth_it ? std::move(best.shares) : *current;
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
