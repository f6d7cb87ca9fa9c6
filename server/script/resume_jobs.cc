#include "server/script/resume_jobs.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "server/script/launch.h"

namespace penstock::server {
namespace {

void ReopenSink(const std::vector<Launch*>& writers, JobFile& file, engine::Engine& engine) {
  using enum ingress::SinkStart::Tail;
  Checkpoint checkpoint = file.checkpoint();
  bool is_as_marked = true;
  const auto notify = [&](const std::string& notice) {
    is_as_marked = false;
    for (Launch* launch : writers) launch->notices.push_back(notice);
  };
  const Launch& first = *writers[0];
  ingress::SinkStart start = StartOfSink(writers, checkpoint.is_replayable);
  start.mark = checkpoint.sink_mark;
  start.tail = !checkpoint.is_replayable ? kPerhapsTorn : file.is_at_rest() ? kForeign : kToBeRewritten;
  start.on_notice = notify;
  const std::shared_ptr<engine::SinkLedger> ledger =
      GiveSink(first.planned->outline.target->connector->MakeSink(start), writers, engine);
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

// Then starting afresh costs it nothing.
bool KeepsOnlyLosses(const PlannedJob& job) {
  return job.query.plan->operators.empty() && std::ranges::all_of(job.inputs, [](const PlannedInput& input) {
           return input.table->losses != nullptr;
         });
}

std::vector<JobPtr> Relaunch(std::vector<Launch>& launches, JobFile& file, Instance& instance) {
  const Checkpoint& checkpoint = file.checkpoint();
  // First, since a dormant job must keep others from its sink.
  for (const Launch& launch : launches) FindPaths(launch.planned->outline);
  for (const Launch& launch : launches) {
    for (const TablePtr& table : launch.planned->outline.inputs) {
      if (const auto log = table->log(); log != nullptr && log->is_dropped())
        throw Error("the folder of table " + Quoted(table->name()) + ", " + log->config().folder.string() +
                    ", has gone");
    }
  }
  file.ReadState(std::nullopt, {});
  std::vector<Launch*> writers;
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
    writers.push_back(&launch);
    if (!checkpoint.is_replayable && !launch.planned->group && !KeepsOnlyLosses(*launch.planned))
      launch.notices.emplace_back(
          "it started afresh with the daemon, and lost its open windows: an input has no log, or is a pipe");
  }
  ReopenSink(writers, file, instance.engine());
  std::vector<JobPtr> jobs = MakeJobs(launches, instance);
  launches[0].keeping.keeper->Start();
  return jobs;
}

}  // namespace

void FollowCutLogs(JobFile& file, const std::vector<PlannedJob>& planned, const Instance& instance) {
  Checkpoint checkpoint = file.checkpoint();
  bool has_changed = false;
  auto job = planned.begin();
  for (SavedJob& saved : checkpoint.jobs) {
    if (saved.ending || !checkpoint.is_replayable) continue;
    const std::vector<PlannedInput>& inputs = job++->inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const std::shared_ptr<storage::TableLog> log = inputs[i].table->log();
      engine::FeedPosition& position = saved.snapshot.inputs[i];
      if (log == nullptr || log->is_dropped() || position.turns <= log->end().turns) continue;
      instance.Log(Severity::kWarning, fmt::format("the log in {} has lost its end, with {} rows that job {} "
                                                   "had taken; it goes on with the rows that come next",
                                                   log->config().folder.string(),
                                                   position.rows - log->end().rows, Quoted(saved.name)));
      position = log->end();
      has_changed = true;
    }
  }
  if (has_changed) file.Amend(std::move(checkpoint));
}

std::vector<JobPtr> ResumeTogether(std::span<PlannedJob> planned, JobFile& file, Instance& instance,
                                   std::shared_ptr<engine::SinkLedger> undelivered) {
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
  if (undelivered != nullptr) {
    keeper->SetLedger(std::move(undelivered));
    keeper->DeliverRest();
  }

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
