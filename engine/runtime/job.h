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
  std::shared_ptr<JobCounters> counters = std::make_shared<JobCounters>();  // It adds to them.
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

// What runs a query. Thread-safe. A failure ends this job alone, after the results that precede it.
class Runner {
 public:
  // Cancels the job if it is running, and waits for its end and for its connectors' threads.
  virtual ~Runner() = default;

  // Does not wait. kCancel overrides an earlier, gentler stop.
  virtual void Stop(StopMode mode) = 0;
  virtual void Wait() const = 0;
  // False if the job is still running after `timeout`.
  virtual bool WaitFor(std::chrono::milliseconds timeout) const = 0;
  // Ends it with `error`, after the work that it has taken. Does not wait.
  virtual void Fail(const Error& error) = 0;

  // Waits until the rows that it has taken have had all their effects, and holds back later ones. Null if
  // the job ends first. Only one thread may be freezing it.
  virtual std::unique_ptr<FrozenJob> Freeze() = 0;
  // It rises whenever a snapshot would differ from the last, but for the passing of time.
  virtual uint64_t turns_taken() const = 0;
  // That snapshot is on disk.
  virtual void NoteCheckpoint(const JobSnapshot& snapshot) = 0;

  // It waits for a moment. Empty once the job has no more to do with rows.
  virtual JobReport Report() const = 0;
  virtual JobState state() const = 0;
  virtual std::optional<Error> error() const = 0;
  virtual RowTotals rows() const = 0;
  virtual const DelayHistogram& output_delay() const = 0;
  virtual size_t state_bytes() const = 0;
};

// One running plan.
class Job final : public Runner {
 public:
  // Returns once the job is receiving: it sees every delivery pushed from then on. Like the
  // destructor, it waits for workers, so call neither from a callback of the engine.
  Job(Engine& engine, JobSpec spec);
  ~Job() override;

  void Stop(StopMode mode) override;
  void Wait() const override;
  bool WaitFor(std::chrono::milliseconds timeout) const override;
  void Fail(const Error& error) override;
  std::unique_ptr<FrozenJob> Freeze() override;
  uint64_t turns_taken() const override;
  void NoteCheckpoint(const JobSnapshot& snapshot) override;
  JobReport Report() const override;
  JobState state() const override;
  std::optional<Error> error() const override;
  RowTotals rows() const override { return counters().totals(); }
  const DelayHistogram& output_delay() const override { return counters().output_delay; }
  size_t state_bytes() const override;

  const JobCounters& counters() const;
  // Whether nothing has failed or stopped it, of all that its feeds have told it. It waits for a moment.
  bool IsSound() const;

 private:
  std::vector<JobInput> inputs_;
  std::unique_ptr<Sink> sink_;
  std::shared_ptr<Execution> execution_;
  std::jthread ticker_;  // Only if it goes by processing time.
};

}  // namespace penstock::engine
