#pragma once

#include <atomic>
#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "engine/pipeline/pipeline.h"
#include "engine/runtime/job.h"
#include "engine/runtime/loss_stream.h"
#include "ingress/connectors/group_job.h"
#include "server/state/sink_watch.h"
#include "server/state/table.h"
#include "server/store/job_keeper.h"

namespace penstock::server {

// What a job does, as far as other statements care.
struct JobOutline {
  std::string name;
  std::vector<TablePtr> inputs;  // Each once.
  TablePtr target;               // Null for a SELECT, and for a job that ended before a restart.
  bool is_insert = false;
  bool batch = false;
  EventTime started_at = 0;
  std::string group;  // Of the daemons that share it, if they do.
  // Where its tables' paths led when it started.
  std::vector<std::filesystem::path> reads;
  std::optional<std::filesystem::path> writes;
  // These are set as it is launched.
  std::vector<TablePtr> plan_inputs;  // One for each feed.
  Schema columns;                     // Of its results.

  bool bounded() const;
  // Whether it reads one of the sys tables.
  bool reads_losses() const;
  // Whether it reads that or a table that producers feed, so that slowing it slows others.
  bool shares_input() const;
};

// Where a running job stands, with all that could be holding it up.
struct JobInspection {
  engine::JobReport job;
  std::vector<engine::FeedReport> inputs;  // As JobOutline::plan_inputs.
  bool replays = false;
  std::chrono::nanoseconds sink_silent_for{};             // With a write unfinished.
  std::optional<engine::LossStream::Stall> keeper_stall;  // Of a job that keeps rows which this one has lost.
  std::optional<std::string> disk_trouble;                // If it depends on the disk.
  std::optional<std::string> outage;                      // See Job.
  std::optional<std::string> group_wait;                  // If daemons share it. It then has no `inputs`.
  std::vector<std::chrono::nanoseconds> producers_paused;  // As JobOutline::inputs, since it started.
};
using Analysis = std::vector<engine::Plan::AnalysedLine>;

struct JobStatus {
  engine::JobState state = engine::JobState::kRunning;
  std::optional<Error> error;
  bool cut_short = false;  // It was cancelled, so some of its results may never have been written.
  size_t state_bytes = 0;
  JobCounters counters;        // A copy.
  uint64_t rejected_rows = 0;  // By its inputs, on arrival, while it ran.
};

// Adds what it means that the job which failed so is dormant.
Error AsDormant(const Error& error);

// What outlasts a restart of a job, if anything does.
struct Keeping {
  std::shared_ptr<JobKeeper> keeper;
  size_t place = 0;  // Among the keeper's jobs.
};

// A job under its name: the engine's while it runs, and its last figures afterwards. Thread-safe.
// One that is kept counts as running until its end is on disk.
// Calls that wait, and the destructor, must not come from a callback of the engine.
class Job {
 public:
  // Returns once the job is receiving.
  // `catch_up` stands behind those of the inputs that have logs, and is null if none has.
  Job(JobOutline outline, engine::JobSpec spec, std::shared_ptr<storage::CatchUp> catch_up, Keeping keeping,
      engine::Engine& engine, const Disk& disk);
  // This daemon's part in one that several share. It is not receiving until its group has given it
  // partitions.
  Job(JobOutline outline, ingress::GroupSpec spec, std::unique_ptr<engine::Sink> sink, Keeping keeping,
      const Disk& disk);
  // One that is not running: it ended before a restart, or could not be restored.
  Job(JobOutline outline, const SavedJob::Ending& ending, const RowTotals& rows, Keeping keeping);
  // Cancels it if it is running.
  ~Job();
  // Once the jobs that start with a running one have all been made.
  void Begin();

  const JobOutline& outline() const { return outline_; }
  const std::string& name() const { return outline_.name; }
  EventTime started_at() const { return outline_.started_at; }
  const Keeping& keeping() const { return keeping_; }

  bool running() const;
  // It has failed, but keeps its tables, its file and its name, to be tried again at the next start.
  bool dormant() const { return keeping_.keeper != nullptr && keeping_.keeper->is_dormant(); }
  // Whether it is replaying a log, and producers are waiting for that.
  bool holds_up_producers() const;
  std::shared_ptr<const JobStatus> Status() const;
  // Empty unless it is running.
  std::optional<JobInspection> Inspect() const;
  // Which of its tables is out of reach, and why.
  std::optional<std::string> outage() const;
  // For one thread to call now and then: a line, if that has begun, changed or ended.
  std::optional<std::string> TakeNewsOfOutage();
  // Empty unless daemons share it, and it has run since the daemon started.
  std::optional<ingress::GroupJob::Traffic> exchanged() const;
  // Empty if it has not run since the daemon started.
  Analysis Analyse() const;
  const engine::JobSamples& samples() const { return *samples_; }
  // Of the rows that its inputs rejected or that it could not compute, since it started.
  std::optional<Rejection> LatestRejected() const;
  // By place in JobOutline::inputs: how many rows the table has rejected, and the latest that concern this
  // job.
  uint64_t CountRejectedSinceStart(size_t input) const;
  std::vector<Rejection> RejectedSinceStart(size_t input) const;
  // What the engine has had to say, from the `first` on. Only the earliest few are kept.
  std::vector<std::string> Notices(size_t first = 0) const;
  void AddNotice(const std::string& notice);

  // Ends the sys tables for it, after the rows that they have. Does not wait.
  void EndLosses() const;
  // Does not wait.
  void RequestStop(engine::StopMode mode);
  // Waits for the end, and cancels the job if its sink or the disk stops taking rows. It first lets a replay
  // finish, unless that has far to go and `mode` discards anyway.
  void Stop(engine::StopMode mode);
  // False if it is still running after `timeout`.
  bool WaitFor(std::chrono::milliseconds timeout) const;

  // Before it is listed: has CheckIdle fail the job once that holds.
  void DropClientIf(std::function<bool()> has_stopped_reading) {
    is_unread_ = std::move(has_stopped_reading);
  }
  // Times out the silent producers of the feeds that are this job's own, and a client that has stopped
  // reading.
  void CheckIdle();
  // Once it has ended: frees its state, threads and files. True for the first call only.
  bool Release();
  bool released() const { return Live() == nullptr; }

 private:
  struct TableFeed {
    std::weak_ptr<engine::Publisher> feed;  // The engine's job keeps it alive.
    uint64_t rejected_before;
  };

  struct CountsBefore {
    uint64_t rejected = 0;
    uint64_t backpressure_nanoseconds = 0;
  };
  struct PlanFeed {
    std::weak_ptr<engine::Feed> feed;  // Likewise, or else its table does.
    std::chrono::nanoseconds decoding_before;
  };

  std::shared_ptr<engine::Runner> Live() const;
  void NoteCountsBefore();
  std::shared_ptr<storage::CatchUp> Replay() const;
  bool IsSettled(std::chrono::milliseconds timeout = {}) const;
  std::shared_ptr<const JobStatus> Measure(const engine::Runner& live) const;

  const JobOutline outline_;
  const Keeping keeping_;
  const Disk* const disk_ = nullptr;
  const engine::Engine* const engine_ = nullptr;
  const std::shared_ptr<SinkWatch> sink_watch_;
  const std::shared_ptr<engine::JobSamples> samples_;
  std::vector<CountsBefore> before_;                       // By input.
  std::vector<PlanFeed> feeds_;                            // By input of the plan.
  std::map<const TableCounters*, TableFeed> table_feeds_;  // One of each table, though it be read twice.
  std::function<bool()> is_unread_;
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> gave_up_delivery_ = false;
  std::optional<std::string> told_outage_;

  mutable std::mutex mutex_;
  std::vector<std::string> notices_;
  std::shared_ptr<const JobStatus> last_status_;              // Set when `live_` is given up.
  Analysis last_analysis_;                                    // Likewise.
  std::optional<ingress::GroupJob::Traffic> last_exchanged_;  // Likewise.
  std::shared_ptr<const engine::Plan> plan_;
  std::shared_ptr<storage::CatchUp> catch_up_;
  std::shared_ptr<engine::Runner> live_;  // Last, since it adds notices until it is destroyed.
};
using JobPtr = std::shared_ptr<Job>;

}  // namespace penstock::server
