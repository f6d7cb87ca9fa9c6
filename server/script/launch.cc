#include "server/script/launch.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/runtime/loss_stream.h"
#include "server/script/shared_sink.h"

namespace penstock::server {
namespace {

// So that the job has whatever is written once its statement has returned, even if the daemon crashes just
// then.
std::string PinnedStart(const PlannedInput& input, std::vector<std::string>& notices) try {
  return input.table->connector->PinStart(input.start);
} catch (const ingress::Outage& outage) {
  notices.push_back("table " + Quoted(input.table->name()) + ": " + outage.what() +
                    "; where the job starts is settled once that has passed");
  return input.start;
}

JobPtr MakeGroupJob(JobOutline outline, Launch& launch, Instance& instance) {
  ingress::GroupSpec spec = launch.planned->group.value();
  spec.engine = &instance.engine();
  spec.job = outline.name;
  spec.identity = launch.keeping.keeper != nullptr ? launch.keeping.keeper->path().stem().string()
                                                   : std::to_string(Definition::NewId());
  spec.samples = launch.spec.samples;
  for (ingress::GroupSpec::Input& input : spec.inputs) input.feed.job = outline.name;
  return std::make_shared<Job>(std::move(outline), std::move(spec), std::move(launch.spec.sink),
                               launch.keeping, instance.disk());
}

}  // namespace

JobKeeper::Pins PinLogs(const PlannedJob& job) {
  JobKeeper::Pins pins;
  for (const PlannedInput& input : job.inputs)
    pins.push_back(input.table->log() ? input.table->log()->MakePin() : nullptr);
  return pins;
}

void OpenSources(Launch& launch, engine::Engine& engine) {
  const PlannedJob& job = *launch.planned;
  launch.from.resize(job.inputs.size());
  if (job.group) return;
  for (size_t i = 0; i < job.inputs.size(); ++i) {
    const Table& table = *job.inputs[i].table;
    if (!launch.from[i] && !job.inputs[i].start.empty())
      launch.from[i] = {.source = PinnedStart(job.inputs[i], launch.notices)};
    const engine::FeedPosition from = launch.from[i].value_or(engine::FeedPosition());
    const bool has_ended = from.progress.watermark == kEndOfTime;
    launch.spec.inputs.push_back(
        {table.OpenFeed(engine, {job.outline.name, job.outline.batch, !job.outline.reads_losses()}, from),
         has_ended ? nullptr : table.connector->MakeSource(from.source),
         job.inputs[i].since == kBeforeTime ? kBeforeTime : job.inputs[i].since - 1});
    if (const uint64_t missed = table.losses != nullptr ? table.losses->forgotten_rows() : 0; missed != 0)
      launch.notices.push_back(
          fmt::format("{} starts with its latest rows, and lacks {} from before those; only a job that is "
                      "already reading it is sure of all",
                      table.name(), missed));
  }
}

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

ingress::SinkStart StartOfSink(std::span<Launch* const> writers, bool is_replayable) {
  const Launch& first = *writers.front();
  ingress::SinkStart start{.job = first.planned->outline.name, .first_stream = first.planned->first_stream};
  start.promises = std::ranges::all_of(
      writers, [](const Launch* launch) { return launch->planned->query.plan->result_lag_ms.has_value(); });
  if (is_replayable) start.spool = DataFolder::SpoolOf(first.keeping.keeper->path());
  return start;
}

std::shared_ptr<engine::SinkLedger> GiveSink(std::unique_ptr<engine::Sink> sink,
                                             std::span<Launch* const> writers, engine::Engine& engine) {
  std::shared_ptr<engine::SinkLedger> ledger = sink->ledger();
  std::vector<std::unique_ptr<engine::Sink>> shares =
      ShareSink(std::move(sink), writers.size(), engine.serial_nanoseconds());
  for (size_t i = 0; i < writers.size(); ++i) writers[i]->spec.sink = std::move(shares[i]);
  return ledger;
}

std::vector<JobPtr> MakeJobs(std::vector<Launch>& launches, Instance& instance) {
  std::vector<JobPtr> jobs;
  for (Launch& launch : launches) {
    PlannedJob& planned = *launch.planned;
    JobOutline outline = planned.outline;
    for (const PlannedInput& input : planned.inputs) outline.plan_inputs.push_back(input.table);
    outline.columns = planned.query.output;
    launch.spec.plan = std::move(planned.query.plan);
    launch.spec.name = outline.name;
    launch.spec.reports_losses = !outline.reads_losses();
    launch.spec.samples = std::make_shared<engine::JobSamples>(instance.config().daemon);
    jobs.push_back(planned.group ? MakeGroupJob(std::move(outline), launch, instance)
                                 : std::make_shared<Job>(std::move(outline), std::move(launch.spec),
                                                         std::move(launch.catch_up), launch.keeping,
                                                         instance.engine(), instance.disk()));
    for (const std::string& notice : launch.notices) jobs.back()->AddNotice(notice);
  }
  for (const JobPtr& job : jobs) job->Begin();
  return jobs;
}

}  // namespace penstock::server
