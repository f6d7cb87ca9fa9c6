#include "server/script/planned_job.h"

#include <algorithm>
#include <utility>

#include "server/script/hints.h"
#include "server/script/split.h"

namespace penstock::server {

PlannedJob ResolveTables(planner::QueryPlan query, const std::vector<dsl::Hint>& hints,
                         const SetOptions& options,
                         const std::function<TablePtr(const planner::TablePtr&)>& table_of) {
  PlannedJob job{.query = std::move(query)};
  for (const planner::TablePtr& input : job.query.inputs) job.inputs.push_back({table_of(input)});
  ApplyHints(hints, job.inputs);
  if (job.query.target) job.outline.target = table_of(job.query.target);
  job.outline.is_insert = job.outline.target != nullptr;
  job.outline.batch = IsBatchMode(options);
  return job;
}

std::vector<std::string> SettlePlan(PlannedJob& job, const SetOptions& options) {
  std::vector<std::string> notices = Split(job, options);
  JobOutline& outline = job.outline;
  for (const PlannedInput& input : job.inputs) {
    if (std::ranges::count(outline.inputs, input.table) == 0) outline.inputs.push_back(input.table);
  }
  if (job.group) outline.group = job.group->name;
  outline.started_at = Clock::System().WallTime().count();
  return notices;
}

void FindPaths(JobOutline& outline) {
  if (outline.target) outline.writes = outline.target->connector->path();
  for (const TablePtr& table : outline.inputs) {
    if (const std::optional<std::filesystem::path> path = table->connector->path())
      outline.reads.push_back(*path);
  }
}

}  // namespace penstock::server
