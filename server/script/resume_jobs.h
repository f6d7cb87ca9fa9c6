#pragma once

#include <span>
#include <vector>

#include "server/script/planned_job.h"
#include "server/state/instance.h"

// From a job file to running jobs. Call these before there are any turns.
namespace penstock::server {

// A log that was cut back by hand numbers its next turns as it did the lost ones, which a job that had taken
// those would skip. So this moves it back. Call it for every file first. Throws Error.
void FollowCutLogs(JobFile& file, const std::vector<PlannedJob>& planned, const Instance& instance);

// Has the jobs of a file go on. `planned` are those that had not ended, in order. If that fails, they are
// returned dormant. Those that had ended are returned too. If all had, `undelivered` may be the ledger of a
// sink that still holds results of theirs.
std::vector<JobPtr> ResumeTogether(std::span<PlannedJob> planned, JobFile& file, Instance& instance,
                                   std::shared_ptr<engine::SinkLedger> undelivered);

}  // namespace penstock::server
