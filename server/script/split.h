#pragma once

#include <string>
#include <vector>

#include "server/script/planned_job.h"
#include "server/script/set_options.h"

// Jobs that are one part of a query which runs on several daemons. Pure functions, which throw Error.
namespace penstock::server {

// Cuts the plan of a job that takes or sends partial states, and leaves it the inputs that it still reads. An
// INSERT under 'scale-out.group' keeps its plan, and gets a group. Returns notices.
std::vector<std::string> Split(PlannedJob& job, const SetOptions& options);

// What the job will run, after that.
std::vector<std::string> ExplainSplit(const PlannedJob& job);

}  // namespace penstock::server
