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
#include <string_view>
#include <vector>

#include "engine/runtime/job.h"
#include "server/state/catalog.h"
#include "server/store/job_keeper.h"

namespace penstock::server {

// What a job does, as far as other statements care.
struct JobOutline {
  std::string name;
  std::vector<TablePtr> inputs;  // Each once.
  TablePtr target;               // Null for a SELECT, and for a job that ended before a restart.
  bool is_insert = false;
  EventTime started_at = 0;
  // Where its tables' paths led when it started.
  std::vector<std::filesystem::path> reads;
  std::optional<std::filesystem::path> writes;

  bool bounded() const;
  // Whether it reads a table that producers feed, so that slowing it slows others.
  bool shares_input() const;
};

struct JobStatus {
  engine::JobState state = engine::JobState::kRunning;
  std::optional<Error> error;
  bool cut_short = false;  // It was cancelled, so some of its results may never have been written.
  size_t state_bytes = 0;
  JobCounters counters;        // A copy.
  uint64_t rejected_rows = 0;  // By its inputs, on arrival, while it ran.
};

// "RUNNING", "FINISHED", "STOPPED" or "FAILED".
std::string_view StateName(engine::JobState state);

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
  // What the engine has had to say, from the `first` on. Only the earliest few are kept.
  std::vector<std::string> Notices(size_t first = 0) const;
  void AddNotice(const std::string& notice);
  // Lines about the rows that were late, withheld or rejected; none if there were none.
  std::vector<std::string> Losses() const;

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
  class SinkWatch;
  struct TableFeed {
    std::weak_ptr<engine::Publisher> feed;  // The engine's job keeps it alive.
    uint64_t rejected_before;
  };

  std::shared_ptr<engine::Job> Live() const;
  std::shared_ptr<storage::CatchUp> Replay() const;
  bool IsSettled(std::chrono::milliseconds timeout = {}) const;
  std::shared_ptr<const JobStatus> Measure(const engine::Job& live) const;

  const JobOutline outline_;
  const Keeping keeping_;
  const Disk* const disk_ = nullptr;
  const std::shared_ptr<SinkWatch> sink_watch_;
  std::vector<uint64_t> rejected_before_;  // By input.
  std::vector<std::weak_ptr<engine::Feed>> own_feeds_;
  std::map<const TableCounters*, TableFeed> table_feeds_;  // One of each table, though it be read twice.
  std::function<bool()> is_unread_;
  std::atomic<bool> cancelled_ = false;

  mutable std::mutex mutex_;
  std::vector<std::string> notices_;
  std::shared_ptr<const JobStatus> last_status_;  // Set when `live_` is given up.
  std::shared_ptr<storage::CatchUp> catch_up_;
  std::shared_ptr<engine::Job> live_;  // Last, since it adds notices until it is destroyed.
};
using JobPtr = std::shared_ptr<Job>;

}  // namespace penstock::server
