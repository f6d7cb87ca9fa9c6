#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "server/script/planned_job.h"
#include "server/state/instance.h"

// From plans to running jobs. Call these during a turn.
namespace penstock::server {

// For the rows of a SELECT.
using ResultSinkMaker = std::function<std::unique_ptr<engine::Sink>(const Schema& columns)>;

// Returns once all the jobs of `statement` are receiving, and are on disk if they are to be kept. They start
// at the same row of a table that they share. If it throws Error, none is left running.
std::vector<JobPtr> StartTogether(std::span<PlannedJob> planned, const DefinitionPtr& statement,
                                  Instance& instance, const ResultSinkMaker& make_result_sink);

}  // namespace penstock::server
