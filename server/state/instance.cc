#include "server/state/instance.h"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <functional>
#include <utility>

namespace penstock::server {
namespace {

using namespace std::chrono_literals;

constexpr auto kTick = 100ms;
constexpr uint64_t kTicksPerSecond = 1s / kTick;

// Measuring takes a moment, which a script is spared unless it has a use for the figure.
memory::GovernorConfig WithBandwidthLimit(memory::GovernorConfig config, const engine::Engine& engine,
                                          bool daemon) {
  const memory::Pool& pool = engine.pool();
  const bool wanted = daemon || config.trace || pool.hbm().backend() != memory::HbmBackend::kNone;
  if (wanted && !config.dram_limit_bytes_per_second)
    config.dram_limit_bytes_per_second =
        memory::MeasureDramBandwidth(engine.worker_count(), pool.limit_bytes());
  return config;
}

void Forget(const Job& job) {
  if (job.keeping().keeper != nullptr) job.keeping().keeper->Forget(job.keeping().place);
}

}  // namespace

Instance::Instance(const Settings& settings, InstanceConfig config)
    : config_(std::move(config)),
      may_listen_anywhere_(!config_.daemon || settings.access.insecure),
      pool_(settings.memory),
      engine_(settings.engine, pool_),
      governor_(WithBandwidthLimit(settings.governor, engine_, config_.daemon), pool_, engine_,
                memory::Governor::BestCounters(pool_),
                [this](const std::string& message) { Log(Severity::kWarning, message); }),
      placer_({settings.places_work, governor_.Stats().dram_limit_bytes_per_second}, engine_),
      tender_([this](const std::stop_token& stop) { Tend(stop); }),
      governing_([this](const std::stop_token& stop) { governor_.Run(stop); }) {
  if (placer_.has_work()) placing_ = std::jthread([this](const std::stop_token& stop) { placer_.Run(stop); });
}

Instance::~Instance() { Close("the process is ending", 0ms); }

Instance::Turn Instance::TakeTurn() {
  std::unique_lock lock(turn_mutex_);
  return {std::move(lock), ++turns_};
}

std::vector<JobPtr> Instance::Jobs() const {
  const std::lock_guard lock(mutex_);
  std::vector<JobPtr> jobs;
  jobs.reserve(jobs_.size());
  for (const ListedJob& listed : jobs_) jobs.push_back(listed.job);
  return jobs;
}

JobPtr Instance::FindJob(const std::string& name) const {
  for (const JobPtr& job : Jobs()) {
    if (job->name() == name) return job;
  }
  return nullptr;
}

void Instance::AddJob(const JobPtr& job) {
  if (const JobPtr namesake = FindJob(job->name())) Dismiss(namesake);
  {
    const std::lock_guard lock(mutex_);
    jobs_.push_back({job});
  }
  if (job->released()) return KeepAmongEnded(job);
  if (!close_reason()) return;
  if (job->keeping().keeper != nullptr) job->keeping().keeper->Suspend();
  job->Stop(engine::StopMode::kCancel);
}

void Instance::Dismiss(const JobPtr& job) {
  Retire(job);
  Forget(*job);
  const std::lock_guard lock(mutex_);
  std::erase_if(jobs_, [&](const ListedJob& listed) { return listed.job == job; });
  std::erase(ended_inserts_, job);
  std::erase(ended_selects_, job);
}

void Instance::Retire(const JobPtr& job) {
  const bool first = job->Release();
  LogNotices();
  if (!first) return;
  const std::shared_ptr<const JobStatus> status = job->Status();
  const JobCounters& counters = status->counters;
  const std::string figures =
      fmt::format("rows: {} in, {} out, {} late, {} withheld", counters.input_rows.value(),
                  counters.output_rows.value(), counters.late_rows.value(), counters.withheld_rows.value());
  if (status->error) {
    Log(Severity::kWarning,
        fmt::format("job {} failed: {} ({})", Quoted(job->name()), status->error->what(), figures));
  } else {
    const bool is_suspended = close_reason() && job->keeping().keeper != nullptr;
    const char* how = status->state == engine::JobState::kFinished ? "finished"
                      : is_suspended                               ? "will go on at the next start"
                      : status->cut_short                          ? "was cancelled"
                                                                   : "stopped";
    Log(Severity::kInfo, fmt::format("job {} {} ({})", Quoted(job->name()), how, figures));
  }
  KeepAmongEnded(job);
}

void Instance::KeepAmongEnded(const JobPtr& job) {
  if (job->dormant()) return;
  JobPtr forgotten;
  const std::lock_guard lock(mutex_);
  const bool is_insert = job->outline().is_insert;
  std::deque<JobPtr>& ended = is_insert ? ended_inserts_ : ended_selects_;
  ended.push_back(job);
  if (ended.size() <= (is_insert ? kEndedInsertsKept : kEndedSelectsKept)) return;
  forgotten = std::move(ended.front());
  ended.pop_front();
  Forget(*forgotten);
  std::erase_if(jobs_, [&](const ListedJob& listed) { return listed.job == forgotten; });
}

void Instance::CloseIntakes() {
  std::vector<TablePtr> tables = catalog_.Tables();
  for (const JobPtr& job : Jobs())
    tables.insert(tables.end(), job->outline().inputs.begin(), job->outline().inputs.end());
  for (const TablePtr& table : tables) {
    if (table->intake != nullptr) table->intake->Close();
  }
}

void Instance::Close(const std::string& reason, std::chrono::milliseconds grace) {
  {
    const std::lock_guard lock(mutex_);
    if (!close_reason_) close_reason_ = reason;
  }
  CloseIntakes();
  const std::vector<JobPtr> jobs = Jobs();
  Instant deadline;
  const auto left = [&] {
    return std::max(std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::System().Now()), 0ms);
  };
  // Those that keep late rows come last, since the others' checkpoints wait for them.
  for (const bool read_losses : {false, true}) {
    std::vector<std::shared_ptr<JobKeeper>> keepers;
    for (const JobPtr& job : jobs) {
      if (job->keeping().keeper != nullptr && job->outline().reads_losses() == read_losses)
        keepers.emplace_back(job->keeping().keeper)->Suspend();
    }
    deadline = Clock::System().Now() + grace;
    for (const std::shared_ptr<JobKeeper>& keeper : keepers) {
      const std::optional<Error> failure =
          keeper->AwaitSuspended(left()) ? keeper->suspension_failure() : Error("it took too long");
      if (failure)
        Log(Severity::kWarning,
            fmt::format("a job has no last checkpoint, and will recover as from a crash: {}",
                        failure->what()));
    }
  }
  for (const JobPtr& job : jobs) job->RequestStop(engine::StopMode::kDiscard);
  deadline = Clock::System().Now() + grace;
  for (const JobPtr& job : jobs) {
    if (!job->WaitFor(left())) job->RequestStop(engine::StopMode::kCancel);
  }
  for (const JobPtr& job : jobs) {
    job->Stop(engine::StopMode::kCancel);
    Retire(job);
  }
  if (config_.store != nullptr) config_.store->log_writer()->Close();
}

std::optional<std::string> Instance::close_reason() const {
  const std::lock_guard lock(mutex_);
  return close_reason_;
}

void Instance::Log(Severity severity, const std::string& message) const {
  if (config_.log) config_.log(severity, message);
}

void Instance::Tend(const std::stop_token& stop) {
  TroubleLog troubles(std::bind_front(&Instance::Log, this));
  std::mutex mutex;
  std::condition_variable_any sleep;
  std::unique_lock lock(mutex);
  for (uint64_t tick = 1; !sleep.wait_for(lock, stop, kTick, [&] { return stop.stop_requested(); }); ++tick) {
    for (const TablePtr& table : catalog_.Tables()) {
      if (table->fed && clocks_run_) table->fed->feed->CheckIdle();
    }
    for (const JobPtr& job : Jobs()) {
      if (job->running()) {
        job->CheckIdle();
        TellOfOutage(*job);
      } else if (!job->released()) {
        Retire(job);
      }
    }
    LogNotices();
    if (tick % kTicksPerSecond == 0) troubles.LookAtTables(catalog_.Tables());
    troubles.LookAtDisk(disk());
  }
}

void Instance::TellOfOutage(Job& job) const {
  const std::optional<std::string> news = job.TakeNewsOfOutage();
  if (!news) return;
  if (!config_.daemon) job.AddNotice(*news);
  Log(job.outage() ? Severity::kWarning : Severity::kInfo,
      fmt::format("job {}: {}", Quoted(job.name()), *news));
}

void Instance::LogNotices() {
  std::vector<std::string> lines;
  {
    const std::lock_guard lock(mutex_);
    for (auto& [job, notices_logged] : jobs_) {
      for (const std::string& notice : job->Notices(notices_logged)) {
        lines.push_back(fmt::format("job {}: {}", Quoted(job->name()), notice));
        ++notices_logged;
      }
    }
  }
  for (const std::string& line : lines) Log(Severity::kInfo, line);
}

}  // namespace penstock::server
