#include "server/script/start_jobs.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "server/script/shared_sink.h"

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

// One job on its way to running.
struct Launch {
  PlannedJob* planned;
  engine::JobSpec spec;
  std::vector<std::optional<engine::FeedPosition>>
      from;  // By input. Empty for a table's present or beginning.
  std::shared_ptr<storage::CatchUp> catch_up;
  Keeping keeping;
  std::vector<std::string> notices;
};

JobKeeper::Pins PinLogs(const PlannedJob& job) {
  JobKeeper::Pins pins;
  for (const PlannedInput& input : job.inputs)
    pins.push_back(input.table->log() ? input.table->log()->MakePin() : nullptr);
  return pins;
}

bool IsReplayable(const PlannedJob& job) {
  return std::ranges::all_of(job.inputs, [](const PlannedInput& input) {
    return input.table->log() != nullptr || input.table->connector->CanResumeSource();
  });
}

void OpenSources(Launch& launch, engine::Engine& engine) {
  const PlannedJob& job = *launch.planned;
  launch.from.resize(job.inputs.size());
  for (size_t i = 0; i < job.inputs.size(); ++i) {
    const Table& table = *job.inputs[i].table;
    const engine::FeedPosition from = launch.from[i].value_or(engine::FeedPosition());
    const bool has_ended = from.progress.watermark == kEndOfTime;
    launch.spec.inputs.push_back(
        {table.OpenFeed(engine, job.batch, from),
         has_ended ? nullptr : table.connector->MakeSource(from.source),
         job.inputs[i].since == kBeforeTime ? kBeforeTime : job.inputs[i].since - 1});
  }
}

// Puts a CatchUp between the job and its tables that have logs, and sets where it starts in those.
void OpenLogs(Launch& launch, engine::Engine& engine) {
  std::vector<size_t> places;
  std::vector<storage::CatchUp::Input> logged;
  for (size_t i = 0; i < launch.from.size(); ++i) {
    const PlannedInput& input = launch.planned->inputs[i];
    const std::shared_ptr<storage::TableLog> log = input.table->log();
    if (log == nullptr) continue;
    places.push_back(i);
    logged.push_back({input.table->fed->feed, log, input.table->fed->format, log->MakePin(), launch.from[i]});
    if (!launch.from[i])
      logged.back().from = FindStart(input.startup, log, input.table->definition->watermark.has_value());
  }
  if (logged.empty()) return;
  launch.catch_up = std::make_shared<storage::CatchUp>(std::move(logged), engine);
  for (size_t n = 0; n < places.size(); ++n) {
    launch.spec.inputs[places[n]].feed = launch.catch_up->publisher(n);
    launch.from[places[n]] = launch.catch_up->start(n);
  }
}

// Returns the ledger of the one sink that they all get.
std::shared_ptr<engine::SinkLedger> GiveSink(std::unique_ptr<engine::Sink> sink,
                                             std::span<Launch* const> writers, engine::Engine& engine) {
  std::shared_ptr<engine::SinkLedger> ledger = sink->ledger();
  std::vector<std::unique_ptr<engine::Sink>> shares =
      ShareSink(std::move(sink), writers.size(), engine.serial_nanoseconds());
  for (size_t i = 0; i < writers.size(); ++i) writers[i]->spec.sink = std::move(shares[i]);
  return ledger;
}

// Those that write one table.
struct Writers {
  std::vector<Launch*> launches;
  std::shared_ptr<JobKeeper> keeper;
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
  writers.keeper = std::make_shared<JobKeeper>(store, path, std::move(checkpoint), std::move(pins));
  for (size_t i = 0; i < writers.launches.size(); ++i) writers.launches[i]->keeping = {writers.keeper, i};
}

// If one cannot be made, the others are cancelled as they go, having had no row from a shared table.
std::vector<JobPtr> MakeJobs(std::vector<Launch>& launches, Instance& instance) {
  std::vector<JobPtr> jobs;
  for (Launch& launch : launches) {
    launch.spec.plan = std::move(launch.planned->query.plan);
    jobs.push_back(std::make_shared<Job>(launch.planned->outline, std::move(launch.spec),
                                         std::move(launch.catch_up), launch.keeping, instance.engine(),
                                         instance.disk()));
    for (const std::string& notice : launch.notices) jobs.back()->AddNotice(notice);
  }
  for (const JobPtr& job : jobs) job->Begin();
  return jobs;
}

void ReopenSink(const Writers& writers, JobFile& file, engine::Engine& engine) {
  using enum ingress::SinkStart::Tail;
  Checkpoint checkpoint = file.checkpoint();
  bool is_as_marked = true;
  const auto notify = [&](const std::string& notice) {
    is_as_marked = false;
    for (Launch* launch : writers.launches) launch->notices.push_back(notice);
  };
  const Launch& first = *writers.launches[0];
  const std::shared_ptr<engine::SinkLedger> ledger = GiveSink(
      first.planned->outline.target->connector->MakeSink({.mark = checkpoint.sink_mark,
                                                          .tail = !checkpoint.is_replayable ? kPerhapsTorn
                                                                  : file.is_at_rest()       ? kForeign
                                                                                            : kToBeRewritten,
                                                          .on_notice = notify}),
      writers.launches, engine);
  // Or else a crash would take the sink back to a mark that was never its own.
  if (!is_as_marked && ledger != nullptr) {
    checkpoint.sink_mark = ledger->Mark();
    ledger->Sync();
    file.Amend(checkpoint);
  }
  file.EndRest();
  first.keeping.keeper->SetLedger(ledger);
  first.keeping.keeper->NoteRestored(std::move(checkpoint));
}

std::vector<JobPtr> Relaunch(std::vector<Launch>& launches, JobFile& file, Instance& instance) {
  const Checkpoint& checkpoint = file.checkpoint();
  // First, since a dormant job must keep others from its sink.
  for (const Launch& launch : launches) FindPaths(launch.planned->outline);
  file.ReadState(std::nullopt, {});
  Writers writers;
  for (Launch& launch : launches) {
    const size_t place = launch.keeping.place;
    const SavedJob& saved = checkpoint.jobs[place];
    if (checkpoint.is_replayable)
      launch.from.assign(saved.snapshot.inputs.begin(), saved.snapshot.inputs.end());
    if (saved.has_state) {
      launch.spec.restored = saved.snapshot;
      launch.spec.read_restored_state = [&file, place](const auto& visit) { file.ReadState(place, visit); };
    }
    OpenSources(launch, instance.engine());
    OpenLogs(launch, instance.engine());
    writers.launches.push_back(&launch);
    if (!checkpoint.is_replayable)
      launch.notices.emplace_back(
          "it started afresh with the daemon, and lost its open windows: an input has no log, or is a pipe");
  }
  ReopenSink(writers, file, instance.engine());
  std::vector<JobPtr> jobs = MakeJobs(launches, instance);
  launches[0].keeping.keeper->Start();
  return jobs;
}

}  // namespace

JobOutline OutlineOf(const std::vector<PlannedInput>& inputs, const TablePtr& target) {
  JobOutline outline{
      .target = target, .is_insert = target != nullptr, .started_at = Clock::System().WallTime().count()};
  for (const PlannedInput& input : inputs) {
    if (std::ranges::count(outline.inputs, input.table) == 0) outline.inputs.push_back(input.table);
  }
  return outline;
}

void FindPaths(JobOutline& outline) {
  if (outline.target) outline.writes = outline.target->connector->path();
  for (const TablePtr& table : outline.inputs) {
    if (const std::optional<std::filesystem::path> path = table->connector->path())
      outline.reads.push_back(*path);
  }
}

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
      std::shared_ptr<engine::SinkLedger> ledger =
          GiveSink(target ? target->connector->MakeSink({job.overwrite}) : make_result_sink(job.query.output),
                   writers.launches, engine);
      if (writers.keeper == nullptr) continue;
      writers.keeper->SetLedger(std::move(ledger));
      writers.keeper->Save();
    }
    std::vector<JobPtr> jobs = MakeJobs(launches, instance);
    for (const Writers& writers : groups) {
      if (writers.keeper != nullptr) writers.keeper->Start();
    }
    return jobs;
  } catch (...) {
    for (const Launch& launch : launches) {
      if (launch.keeping.keeper != nullptr) launch.keeping.keeper->Forget(launch.keeping.place);
    }
    throw;
  }
}

std::vector<JobPtr> ResumeTogether(std::span<PlannedJob> planned, JobFile& file, Instance& instance) {
  const Checkpoint& checkpoint = file.checkpoint();
  std::vector<JobKeeper::Pins> pins(checkpoint.jobs.size());
  std::vector<Launch> launches;
  for (size_t place = 0; place < checkpoint.jobs.size(); ++place) {
    if (checkpoint.jobs[place].ending) continue;
    PlannedJob& job = planned[launches.size()];
    launches.push_back({.planned = &job, .keeping = {.place = place}});
    if (checkpoint.is_replayable) pins[place] = PinLogs(job);
  }
  const auto keeper =
      std::make_shared<JobKeeper>(*instance.config().store, file.path(), checkpoint, std::move(pins));
  for (Launch& launch : launches) launch.keeping.keeper = keeper;

  std::vector<JobPtr> jobs;
  try {
    if (!launches.empty()) jobs = Relaunch(launches, file, instance);
  } catch (const std::exception&) {
    const Error error = AsDormant(CurrentError());
    keeper->LieDormant();
    for (const Launch& launch : launches) {
      jobs.push_back(std::make_shared<Job>(
          launch.planned->outline, SavedJob::Ending{engine::JobState::kFailed, error.what(), error.hint()},
          checkpoint.jobs[launch.keeping.place].snapshot.rows, launch.keeping));
    }
  }
  for (size_t place = 0; place < checkpoint.jobs.size(); ++place) {
    const SavedJob& saved = checkpoint.jobs[place];
    if (!saved.ending) continue;
    jobs.push_back(std::make_shared<Job>(
        JobOutline{.name = saved.name, .is_insert = true, .started_at = saved.started_at}, *saved.ending,
        saved.snapshot.rows, Keeping{keeper, place}));
  }
  return jobs;
}

}  // namespace penstock::server
