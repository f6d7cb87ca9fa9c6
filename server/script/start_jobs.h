#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "planner/planner.h"
#include "server/state/instance.h"

// From plans to running jobs. Call these during a turn.
namespace penstock::server {

struct PlannedInput {
  TablePtr table;
  Startup startup;
  EventTime since = kBeforeTime;  // See planner::PlanSettings.
  std::string start;              // See Connector::StartOfSource.
};

struct PlannedJob {
  dsl::Position position;
  JobOutline outline;
  planner::QueryPlan query;
  std::vector<PlannedInput> inputs;  // One for each feed, so a table may be here twice.
  bool overwrite = false;
  bool batch = false;
  bool wait = false;                        // The next statement runs only once this job has ended.
  std::optional<ingress::GroupSpec> group;  // If daemons share it.
  std::string first_stream;                 // See SinkStart.
};

// But for the name and the paths. It starts now.
JobOutline OutlineOf(const std::vector<PlannedInput>& inputs, const TablePtr& target);
// Throws Error if one leads where it may not.
void FindPaths(JobOutline& outline);

// For the rows of a SELECT.
using ResultSinkMaker = std::function<std::unique_ptr<engine::Sink>(const Schema& columns)>;

// Returns once all the jobs of `statement` are receiving, and are on disk if they are to be kept. They start
// at the same row of a table that they share. If it throws Error, none is left running.
std::vector<JobPtr> StartTogether(std::span<PlannedJob> planned, const DefinitionPtr& statement,
                                  Instance& instance, const ResultSinkMaker& make_result_sink);

}  // namespace penstock::server
