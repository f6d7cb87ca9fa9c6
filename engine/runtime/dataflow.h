#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/base/callback.h"
#include "engine/pipeline/pipeline.h"
#include "engine/runtime/feed.h"
#include "engine/runtime/job.h"
#include "engine/runtime/progress.h"

namespace penstock::engine {

class Engine;
class Outbox;

// Moves one job's work through its plan. Each pipeline has a queue of bundles (or an operator's
// cursors) and markers. Its tasks run at once and finish in any order, but leave the queue in order,
// so a marker reaches an operator only when everything before it has. Operators then close windows,
// which queues tasks, and the marker behind them, for the next pipeline.
//
// Everything here is called on the job's strand, and only tasks run outside it.
class Dataflow {
 public:
  // The job that owns this. It stays alive while anyone holds what Retain returns.
  class Owner {
   public:
    virtual ~Owner() = default;
    virtual std::shared_ptr<Owner> Retain() = 0;
    // Runs `action` on the strand, and then Pump. From any thread.
    virtual void Post(Callback<void()> action) = 0;
    // A task failed, and all work before it in its pipeline is done.
    virtual void OnTaskFailed(const Error& error) = 0;
  };

  struct Environment {
    Engine& engine;
    Owner& owner;
    Outbox& outbox;
    JobCounters& counters;
    memory::Account& account;
    JobSamples& samples;
    std::string job_name;
    bool reports_losses;  // See FeedConfig.
  };

  // Opens the plan's operators. `inputs` are the feeds' configurations.
  Dataflow(Environment environment, std::shared_ptr<Plan> plan, const std::vector<const FeedConfig*>& inputs);
  // Frees the operators' state. Requires IsEmpty.
  ~Dataflow();

  // Before any Admit: the job missed that input's rows up to `time`, so the windows that hold them
  // must be withheld. Returns what the plan has on that input.
  struct Missing {
    bool has_windows = false;
    bool looks_back = false;  // See Operator.
  };
  Missing Withhold(size_t input, EventTime time);
  void Admit(size_t input, const std::shared_ptr<const Arrival>& rows, const Marker& marker);
  // Tells the operators that go by processing time what time it is.
  void Tick();
  // Starts, resumes and retires whatever can be.
  void Pump();

  // No input will go on: drops the work that waits for a static table that is not yet complete.
  void DropWorkThatWaits();
  // Drops all work, and has the running tasks give up.
  void Abandon();
  // Does so as soon as results have to wait for the sink, if they ever do.
  void AbandonIfSinkIsFull() { waits_for_sink_ = false; }

  // What the job fails with when memory runs out while it holds `state_bytes`.
  Error StateTooLarge(const memory::OutOfMemory& shortage, size_t state_bytes);

  // Both require IsEmpty, and that every static table has been read. The first leaves out the inputs and
  // the rows. The second may run off the strand while nothing else is called.
  JobSnapshot Snapshot() const;
  void SaveState(const StateVisitor& save);
  // Before any Admit, and in place of Withhold.
  void Restore(const JobSnapshot& snapshot, const std::function<void(const StateVisitor&)>& read_state);

  // `inputs` is how far each has got.
  JobReport Report(const std::vector<Progress>& inputs);
  bool IsEmpty() const;
  // Whether some job that keeps its late or skipped rows has yet to write them.
  bool HasUnwrittenLosses() const { return *unwritten_losses_ != 0; }
  // Whether some operator keeps its rows until a watermark comes.
  bool WaitsForWatermark(size_t input) const;
  bool FillsLookupTable(size_t input) const;

 private:
  struct Entry;
  struct Queue;
  struct Node;

  void Enqueue(Queue& queue, CursorPtr cursor, std::shared_ptr<const Arrival> rows);
  void Enqueue(Queue& queue, Marker marker);
  EventTime ReadClock();
  void Retire(Queue& queue);
  void PassOnSamples(const Queue& queue, Entry& entry);
  std::optional<JobReport::Wait> WaitOf(const Node& node, const std::vector<Progress>& inputs) const;
  void Start(Queue& queue);
  void Launch(Queue& queue, Entry& entry);
  static Horizon HorizonOf(const Node& node);
  Progress OutputProgress() const;
  size_t OutputLimitBytes() const;
  void RunTask(Queue& queue, Entry& entry, size_t worker);
  EventTime JoinFlushes(Node& node);
  void Advance(Node& node);
  void Continue(Node& node);
  Workspace MakeWorkspace(memory::Impact impact) const;
  bool IsActive(const Queue& queue) const;
  bool IsBusy(const Queue& queue) const;
  bool IsWaiting(const Queue& queue) const;
  Node* TargetOf(const Queue& queue);

  Environment environment_;
  std::shared_ptr<Plan> plan_;
  std::vector<Queue> queues_;  // By pipeline.
  std::vector<Node> nodes_;    // By operator.
  std::atomic<bool> abandoned_ = false;
  const std::shared_ptr<size_t> unwritten_losses_ = std::make_shared<size_t>();
  bool waits_for_sink_ = true;
  size_t queued_output_bytes_ = 0;
  EventTime clock_time_ = kBeforeTime;  // Never goes back.
};

}  // namespace penstock::engine
