#include "server/script/start_jobs.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "server/script/launch.h"

namespace penstock::server {
namespace {

// Keeps feeds paused while it lives.
class PausedFeeds {
 public:
  PausedFeeds() = default;
  PausedFeeds(const PausedFeeds&) = delete;
  PausedFeeds& operator=(const PausedFeeds&) = delete;
  ~PausedFeeds() {
    for (const auto& feed : feeds_) feed->Resume();
  }

  void Add(const std::shared_ptr<engine::Feed>& feed) { feeds_.emplace_back(feed)->Pause(); }

 private:
  std::vector<std::shared_ptr<engine::Feed>> feeds_;
};

bool IsReplayable(const PlannedJob& job) {
  return !job.group && std::ranges::all_of(job.inputs, [](const PlannedInput& input) {
    return input.table->log() != nullptr || input.table->connector->CanResumeSource();
  });
}

// Those that write one table.
struct Writers {
  std::vector<Launch*> launches;
  std::shared_ptr<JobKeeper> keeper;
  bool is_replayable = false;  // Only with that.
};

std::vector<Writers> GroupByTarget(std::vector<Launch>& launches) {
  std::vector<Writers> groups;
  for (Launch& launch : launches) {
    const auto group = std::ranges::find(groups, launch.planned->outline.target, [](const Writers& each) {
      return each.launches[0]->planned->outline.target;
    });
    (group != groups.end() ? *group : groups.emplace_back()).launches.push_back(&launch);
  }
  return groups;
}

// A file must not name a place in a log that a crash could take back.
void AwaitStartOnDisk(const Launch& launch, const Disk& disk) {
  constexpr std::chrono::seconds kPatience{1};
  for (size_t i = 0; i < launch.from.size(); ++i) {
    const std::shared_ptr<storage::TableLog> log = launch.planned->inputs[i].table->log();
    while (log != nullptr && !log->AwaitTurns(launch.from[i]->turns, kPatience)) {
      if (const std::optional<std::string> trouble = disk.trouble()) throw Error(*trouble);
    }
  }
}

Checkpoint FirstCheckpoint(const Writers& writers, const PlannedJob* first_of_statement,
                           const DefinitionPtr& statement) {
  Checkpoint checkpoint{.statement = statement};
  checkpoint.is_replayable = std::ranges::all_of(
      writers.launches, [](const Launch* launch) { return IsReplayable(*launch->planned); });
  for (const Launch* launch : writers.launches) {
    const PlannedJob& job = *launch->planned;
    SavedJob saved{job.outline.name, job.outline.started_at,
                   static_cast<uint64_t>(&job - first_of_statement)};
    for (size_t i = 0; i < job.inputs.size(); ++i) {
      saved.since.push_back(job.inputs[i].since);
      saved.snapshot.inputs.push_back(launch->from[i].value_or(engine::FeedPosition()));
    }
    checkpoint.jobs.push_back(std::move(saved));
  }
  return checkpoint;
}

// It writes nothing yet, but throws if the disk is in no state for that.
void MakeKeeper(Writers& writers, Checkpoint checkpoint, const DataFolder& store) {
  std::vector<JobKeeper::Pins> pins;
  for (Launch* launch : writers.launches) {
    if (checkpoint.is_replayable) {
      pins.push_back(PinLogs(*launch->planned));
      AwaitStartOnDisk(*launch, store.disk());
    } else if (launch->catch_up != nullptr) {
      launch->notices.emplace_back(
          "it would start afresh after a restart, though a table that it reads has a log: another input of "
          "its sink has none, or is a pipe");
    }
  }
  const std::filesystem::path path = store.NewJobFile(checkpoint.jobs[0].name);
  if (writers.launches[0]->planned->overwrite) JobFileWriter(store.disk(), path, checkpoint).Rehearse();
  writers.is_replayable = checkpoint.is_replayable;
  writers.keeper = std::make_shared<JobKeeper>(store, path, std::move(checkpoint), std::move(pins));
  for (size_t i = 0; i < writers.launches.size(); ++i) writers.launches[i]->keeping = {writers.keeper, i};
}

}  // namespace

std::vector<JobPtr> StartTogether(std::span<PlannedJob> planned, const DefinitionPtr& statement,
                                  Instance& instance, const ResultSinkMaker& make_result_sink) {
  engine::Engine& engine = instance.engine();
  std::vector<Launch> launches;
  for (PlannedJob& job : planned) OpenSources(launches.emplace_back(Launch{&job}), engine);
  std::vector<Writers> groups = GroupByTarget(launches);
  PausedFeeds paused;
  for (const Launch& launch : launches) {
    for (const engine::JobInput& input : launch.spec.inputs)
      paused.Add(std::static_pointer_cast<engine::Feed>(input.feed));
  }
  const DataFolder* store = planned[0].outline.is_insert ? instance.config().store : nullptr;
  try {
    for (Launch& launch : launches) OpenLogs(launch, engine);
    for (Writers& writers : groups) {
      if (store != nullptr) MakeKeeper(writers, FirstCheckpoint(writers, planned.data(), statement), *store);
    }
    // Sinks come last, so that no other failure costs a file that is to be overwritten.
    for (const Writers& writers : groups) {
      const PlannedJob& job = *writers.launches[0]->planned;
      const TablePtr& target = job.outline.target;
      ingress::SinkStart start = StartOfSink(writers.launches, writers.is_replayable);
      start.overwrite = job.overwrite;
      std::shared_ptr<engine::SinkLedger> ledger =
          GiveSink(target ? target->connector->MakeSink(start) : make_result_sink(job.query.output),
                   writers.launches, engine);
      if (writers.keeper == nullptr) continue;
      writers.keeper->SetLedger(std::move(ledger));
      writers.keeper->Save();
    }
    std::vector<JobPtr> jobs = MakeJobs(launches, instance);
    for (const Writers& writers : groups) {
      if (writers.keeper != nullptr) writers.keeper->Start();
    }
    for (const JobPtr& job : jobs) {
      for (const TablePtr& table : job->outline().inputs) {
        if (table->intake != nullptr) table->intake->AwaitTry();
      }
    }
    return jobs;
  } catch (...) {
    for (const Launch& launch : launches) {
      if (launch.keeping.keeper != nullptr) launch.keeping.keeper->Forget(launch.keeping.place);
    }
    throw;
  }
}

}  // namespace penstock::server
