#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <vector>

#include "engine/runtime/engine.h"
#include "planner/placement/model.h"
#include "planner/placement/rates.h"

namespace penstock::planner::placement {

struct PlacerConfig {
  bool places = true;  // Or else it only measures.
  std::optional<double> dram_bytes_per_second;
};

// Watches the rates of an engine's stages, and places them again when those shift. A placement only says
// where new tasks go, so nothing pauses and no state moves. One thread calls Sample or Run, and any may call
// Stats. The engine must outlive it.
class Placer {
 public:
  Placer(const PlacerConfig& config, engine::Engine& engine);

  // False on one node, where it needs no thread.
  bool has_work() const { return engine_.pool().nodes().size() > 1; }
  // Measures, and places again if need be. `elapsed` is since the call before.
  void Sample(std::chrono::duration<double> elapsed);
  void Run(const std::stop_token& stop);

  PlacementStats Stats() const;

 private:
  struct Watched {
    StageRates rates;
    std::vector<double> planned_for;   // The seconds in each that it then took, to run and to fetch.
    std::optional<size_t> input_node;  // The last to have had nearly all of its input.
    double group_weight = 0;           // If it is its group's first.
  };
  // Stages that exchange rows: a job, or all the jobs that share a table.
  struct Group {
    std::vector<engine::StagePtr> stages;
    Graph graph;
    double cpu_seconds = 0;  // In each second.
    double weight = 0;       // About that, but it changes only when that shifts.
  };

  void Measure(double seconds);
  void Replan();
  std::vector<Group> FindGroups() const;
  Group MakeGroup(const std::vector<engine::StagePtr>& connected) const;
  Graph::Stage Model(const engine::StagePtr& stage, const std::vector<engine::StagePtr>& earlier) const;
  bool HaveRatesShifted(const std::vector<Group>& groups);
  void PlaceAll(std::vector<Group> groups);
  Shares Choose(const Machine& machine, const Group& group, double effort) const;
  size_t ModelNodeOf(const engine::Stage::Share& share) const;
  std::optional<Shares> CurrentShares(const Group& group) const;
  void Adopt(const Group& group, const Shares& shares, std::vector<double>& worker_seconds);
  void MeasureReads(double seconds);

  const bool places_;
  engine::Engine& engine_;
  std::vector<int> nodes_;  // The engine's number for each of the model's, which are those that have workers.
  Machine machine_;
  std::vector<engine::StagePtr> stages_;  // As last measured, each after its producers.
  std::map<engine::StagePtr, Watched> watched_;
  size_t planned_stages_ = 0;
  double recent_bytes_ = 0;
  double recent_remote_bytes_ = 0;

  mutable std::mutex mutex_;
  PlacementStats stats_;
};

}  // namespace penstock::planner::placement
