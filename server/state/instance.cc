#include "server/state/instance.h"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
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

}  // namespace

Instance::Instance(const Settings& settings, InstanceConfig config)
    : config_(std::move(config)),
      pool_(settings.memory),
      engine_(settings.engine, pool_),
      governor_(WithBandwidthLimit(settings.governor, engine_, config_.daemon), pool_, engine_,
                memory::Governor::BestCounters(pool_),
                [this](const std::string& message) { Log(Severity::kWarning, message); }),
      tender_([this](const std::stop_token& stop) { Tend(stop); }),
      governing_([this](const std::stop_token& stop) { governor_.Run(stop); }) {}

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
  const JobPtr namesake = FindJob(job->name());
  if (namesake) Retire(namesake);
  Log(Severity::kInfo, fmt::format("job {} started", Quoted(job->name())));
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(jobs_, [&](const ListedJob& listed) { return listed.job == namesake; });
    std::erase(ended_inserts_, namesake);
    std::erase(ended_selects_, namesake);
    jobs_.push_back({job});
    if (!close_reason_) return;
  }
  job->Stop(engine::StopMode::kCancel);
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
    const char* how = status->cut_short                              ? "was cancelled"
                      : status->state == engine::JobState::kFinished ? "finished"
                                                                     : "stopped";
    Log(Severity::kInfo, fmt::format("job {} {} ({})", Quoted(job->name()), how, figures));
  }

  JobPtr forgotten;
  const std::lock_guard lock(mutex_);
  const bool is_insert = job->outline().target != nullptr;
  std::deque<JobPtr>& ended = is_insert ? ended_inserts_ : ended_selects_;
  ended.push_back(job);
  if (ended.size() <= (is_insert ? kEndedInsertsKept : kEndedSelectsKept)) return;
  forgotten = std::move(ended.front());
  ended.pop_front();
  std::erase_if(jobs_, [&](const ListedJob& listed) { return listed.job == forgotten; });
}

void Instance::Close(const std::string& reason, std::chrono::milliseconds grace) {
  {
    const std::lock_guard lock(mutex_);
    if (!close_reason_) close_reason_ = reason;
  }
  const std::vector<JobPtr> jobs = Jobs();
  for (const JobPtr& job : jobs) job->RequestStop(engine::StopMode::kDiscard);
  const Instant deadline = Clock::System().Now() + grace;
  for (const JobPtr& job : jobs) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::System().Now());
    if (!job->WaitFor(std::max(left, 0ms))) job->Stop(engine::StopMode::kCancel);
    Retire(job);
  }
}

std::optional<std::string> Instance::close_reason() const {
  const std::lock_guard lock(mutex_);
  return close_reason_;
}

void Instance::Log(Severity severity, const std::string& message) const {
  if (config_.log) config_.log(severity, message);
}

void Instance::Tend(const std::stop_token& stop) {
  std::mutex mutex;
  std::condition_variable_any sleep;
  std::unique_lock lock(mutex);
  for (uint64_t tick = 1; !sleep.wait_for(lock, stop, kTick, [&] { return stop.stop_requested(); }); ++tick) {
    for (const TablePtr& table : catalog_.Tables()) {
      if (table->fed) table->fed->feed->CheckIdle();
    }
    for (const JobPtr& job : Jobs()) {
      if (job->running()) {
        job->CheckIdle();
      } else if (!job->released()) {
        Retire(job);
      }
    }
    LogNotices();
    if (tick % kTicksPerSecond == 0) LogRejections();
  }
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

void Instance::LogRejections() {
  std::map<TablePtr, uint64_t> counts;
  for (const TablePtr& table : catalog_.Tables()) {
    const RejectionLog& rejected = table->counters->rejected;
    const uint64_t count = rejected.count();
    if (count == 0) continue;
    counts[table] = count;
    const uint64_t fresh = count - rejections_logged_[table];
    if (fresh == 0) continue;
    const std::vector<Rejection> latest = rejected.Latest();
    Log(Severity::kWarning,
        fmt::format("table {} rejected {} {}{}", Quoted(table->name()), fresh, fresh == 1 ? "row" : "rows",
                    latest.empty() ? "" : "; the latest: " + latest.back().ToString()));
  }
  rejections_logged_ = std::move(counts);
}

}  // namespace penstock::server
