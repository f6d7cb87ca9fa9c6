#pragma once

#include <atomic>
#include <chrono>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/runtime/job.h"
#include "server/state/catalog.h"

namespace penstock::server {

// What a job does, as far as other statements care.
struct JobOutline {
  std::string name;
  std::vector<TablePtr> inputs;  // Each once.
  TablePtr target;               // Null for a SELECT.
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

// A job under its name: the engine's while it runs, and its last figures afterwards. Thread-safe.
// Calls that wait, and the destructor, must not come from a callback of the engine.
class Job {
 public:
  // Returns once the job is receiving.
  Job(JobOutline outline, std::shared_ptr<engine::Plan> plan, std::vector<engine::JobInput> inputs,
      std::unique_ptr<engine::Sink> sink, engine::Engine& engine);

  const JobOutline& outline() const { return outline_; }
  const std::string& name() const { return outline_.name; }
  EventTime started_at() const { return started_at_; }

  bool running() const;
  std::shared_ptr<const JobStatus> Status() const;
  // What the engine has had to say, from the `first` on. Only the earliest few are kept.
  std::vector<std::string> Notices(size_t first = 0) const;
  // Lines about the rows that were late, withheld or rejected; none if there were none.
  std::vector<std::string> Losses() const;

  // Does not wait.
  void RequestStop(engine::StopMode mode);
  // Waits for the end, and cancels the job if its sink stops taking results.
  void Stop(engine::StopMode mode);
  // False if it is still running after `timeout`.
  bool WaitFor(std::chrono::milliseconds timeout) const;

  // Times out the silent producers of the feeds that are this job's own.
  void CheckIdle() const;
  // Once it has ended: frees its state, threads and files. True for the first call only.
  bool Release();
  bool released() const { return Live() == nullptr; }

 private:
  class SinkWatch;
  struct TableFeed {
    std::weak_ptr<engine::Feed> feed;  // The engine's job keeps it alive.
    uint64_t rejected_before;
  };

  std::shared_ptr<engine::Job> Live() const;
  std::shared_ptr<const JobStatus> Measure(const engine::Job& live) const;

  const JobOutline outline_;
  const EventTime started_at_;
  const std::shared_ptr<SinkWatch> sink_watch_;
  std::vector<uint64_t> rejected_before_;  // By input.
  std::vector<std::weak_ptr<engine::Feed>> own_feeds_;
  std::map<const TableCounters*, TableFeed> table_feeds_;  // One of each table, though it be read twice.
  std::atomic<bool> cancelled_ = false;

  mutable std::mutex mutex_;
  std::vector<std::string> notices_;
  std::shared_ptr<const JobStatus> last_status_;  // Set when `live_` is given up.
  std::shared_ptr<engine::Job> live_;             // Last, since it adds notices until it is destroyed.
};
using JobPtr = std::shared_ptr<Job>;

}  // namespace penstock::server
