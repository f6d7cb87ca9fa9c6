#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "engine/base/counters.h"
#include "engine/base/error.h"
#include "engine/runtime/connector.h"
#include "engine/runtime/job_samples.h"
#include "engine/runtime/report.h"
#include "engine/runtime/snapshot.h"

namespace penstock::engine {

class Engine;
class Execution;
class Publisher;
struct Plan;

enum class JobState : uint8_t {
  kRunning,
  kFinished,  // Its inputs ended.
  kStopped,
  kFailed,
};

enum class StopMode : uint8_t {
  kDiscard,  // Finishes with the rows that it has taken, then drops the open windows.
  kDrain,    // The same, but emits them.
  kCancel,   // At once, even if the sink is stuck. Results may be cut short.
};

struct JobInput {
  std::shared_ptr<Publisher> feed;
  // Null if producers fill the feed, which other jobs may share. Otherwise `feed` is a Feed.
  std::unique_ptr<Source> source;
  // The job counts as having missed the rows up to this time, as well as those before its subscription.
  EventTime missed_through = kBeforeTime;
};

struct JobSpec {
  std::shared_ptr<Plan> plan;    // A plan holds its operators' state, so it runs once.
  std::vector<JobInput> inputs;  // In the order of the plan's inputs.
  std::unique_ptr<Sink> sink;
  // Of a job with the same query, whose inputs this one's go on from. If it does not fit, Job throws Error.
  std::optional<JobSnapshot> restored;
  std::function<void(const StateVisitor&)> read_restored_state;  // Gives it what FrozenJob::SaveState did.
  std::string name;
  bool reports_losses = true;  // See FeedConfig.
  std::shared_ptr<JobSamples> samples = std::make_shared<JobSamples>(false);
  // Both are optional, are called from any thread, must not block, and must not destroy the job.
  std::function<void(const std::string&)> on_notice;
  std::function<void(JobState, const std::optional<Error>&)> on_end;  // After the sink has closed.
};

// A job that stands still between two turns of its inputs, with all its results written, until this is
// destroyed. Used by one thread, which is none of the engine's.
class FrozenJob {
 public:
  FrozenJob(std::shared_ptr<Execution> execution, JobSnapshot snapshot)
      : execution_(std::move(execution)), snapshot_(std::move(snapshot)) {}
  FrozenJob(const FrozenJob&) = delete;
  ~FrozenJob();

  const JobSnapshot& snapshot() const { return snapshot_; }
  // `save` must not throw. If memory runs out, the job fails and this throws Error.
  void SaveState(const StateVisitor& save) const;

 private:
  const std::shared_ptr<Execution> execution_;
  const JobSnapshot snapshot_;
};

// One running plan. Thread-safe. A failure ends this job alone, after the results that precede it.
class Job {
 public:
  // Returns once the job is receiving: it sees every delivery pushed from then on. Like the
  // destructor, it waits for workers, so call neither from a callback of the engine.
  Job(Engine& engine, JobSpec spec);
  // Cancels the job if it is running, and waits for its end and for its connectors' threads.
  ~Job();

  // Does not wait. kCancel overrides an earlier, gentler stop.
  void Stop(StopMode mode);
  void Wait() const;
  // False if the job is still running after `timeout`.
  bool WaitFor(std::chrono::milliseconds timeout) const;

  // Ends it with `error`, after the work that it has taken. Does not wait.
  void Fail(const Error& error);

  // Waits until the rows that it has taken have had all their effects, and holds back later ones. Null if
  // the job ends first. Only one thread may be freezing it.
  std::unique_ptr<FrozenJob> Freeze();
  // It rises whenever a snapshot would differ from the last, but for the passing of time.
  uint64_t turns_taken() const;

  // It waits for a moment. Empty once the job has no more to do with rows.
  JobReport Report() const;
  JobState state() const;
  std::optional<Error> error() const;
  const JobCounters& counters() const;
  size_t state_bytes() const;

 private:
  std::vector<JobInput> inputs_;
  std::unique_ptr<Sink> sink_;
  std::shared_ptr<Execution> execution_;
  std::jthread ticker_;  // Only if it goes by processing time.
};

}  // namespace penstock::engine
