#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "dsl/ast.h"
#include "planner/planner.h"
#include "server/script/set_options.h"
#include "server/state/job.h"

// A job that is not yet running, and the steps that make one from a plan, in their order. New jobs and
// restored ones take the same steps. They start nothing, and throw Error for a mistake.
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
  bool wait = false;                        // The next statement runs only once this job has ended.
  std::optional<ingress::GroupSpec> group;  // If daemons share it.
  std::string first_stream;                 // See SinkStart.
};

// Finds the tables behind those of the plan, and where the job starts in each.
PlannedJob ResolveTables(planner::QueryPlan query, const std::vector<dsl::Hint>& hints,
                         const SetOptions& options,
                         const std::function<TablePtr(const planner::TablePtr&)>& table_of);
// Splits the plan if it is for several daemons, and fills in the outline but for its name and paths. The job
// starts now. Returns notices.
std::vector<std::string> SettlePlan(PlannedJob& job, const SetOptions& options);
// Throws if one leads where it may not.
void FindPaths(JobOutline& outline);

}  // namespace penstock::server
