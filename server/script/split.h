#pragma once

#include <string>
#include <vector>

#include "server/script/set_options.h"
#include "server/script/start_jobs.h"

// Jobs that are one part of a query which runs on several daemons. Pure functions, which throw Error.
namespace penstock::server {

// Cuts the plan of a job that takes or sends partial states, and leaves it the inputs that it still reads. An
// INSERT under 'scale-out.group' keeps its plan, and gets a group. `target` is null for a SELECT. Returns
// notices.
std::vector<std::string> Split(PlannedJob& job, const TablePtr& target, const SetOptions& options);

// What the job will run, after that.
std::vector<std::string> ExplainSplit(const PlannedJob& job);

}  // namespace penstock::server
