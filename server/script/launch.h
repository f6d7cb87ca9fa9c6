#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "server/script/planned_job.h"
#include "server/state/instance.h"

// The steps that new jobs and restored ones share, in their order. For one thread. Each may throw Error.
namespace penstock::server {

// One job on its way to running.
struct Launch {
  PlannedJob* planned;
  engine::JobSpec spec;
  // By input. Empty for a table's present or beginning.
  std::vector<std::optional<engine::FeedPosition>> from;
  std::shared_ptr<storage::CatchUp> catch_up;
  Keeping keeping;
  std::vector<std::string> notices;
};

JobKeeper::Pins PinLogs(const PlannedJob& job);
void OpenSources(Launch& launch, engine::Engine& engine);
// Puts a CatchUp between the job and its tables that have logs, and sets where it starts in those.
void OpenLogs(Launch& launch, engine::Engine& engine);
// For the sink that they share, as far as that is the same for new jobs and restored ones.
ingress::SinkStart StartOfSink(std::span<Launch* const> writers, bool is_replayable);
// Returns the ledger of the one sink that they all get.
std::shared_ptr<engine::SinkLedger> GiveSink(std::unique_ptr<engine::Sink> sink,
                                             std::span<Launch* const> writers, engine::Engine& engine);
// If one cannot be made, the others are cancelled as they go, having had no row from a shared table.
std::vector<JobPtr> MakeJobs(std::vector<Launch>& launches, Instance& instance);

}  // namespace penstock::server
