#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "engine/runtime/dataflow.h"
#include "engine/runtime/job.h"
#include "engine/runtime/outbox.h"
#include "engine/runtime/strand.h"

namespace penstock::engine {

// A job's life: subscribing to its feeds, passing their rows to the dataflow, and ending. Tasks and
// callbacks share it, so it may outlive its Job; but it uses the connectors, which the Job owns,
// only until it has ended. The public methods are thread-safe, and the rest run on its strand.
class Execution final : public Dataflow::Owner, public std::enable_shared_from_this<Execution> {
 public:
  // Takes the plan and the callbacks out of `spec`, and borrows the rest.
  Execution(Engine& engine, JobSpec& spec);

  // Returns once every feed has it as a subscriber.
  void Subscribe();
  void Stop(StopMode mode);
  void Tick();
  // Ends the job with `error`, after the work that it has taken.
  void Fail(const Error& error);
  // Gives nothing if the job ends first. Otherwise the job stands still until Thaw.
  std::future<std::optional<JobSnapshot>> Freeze();
  void SaveState(const StateVisitor& save);
  void Thaw();
  // Whether it has ended. With no timeout, always true.
  bool Wait(std::optional<std::chrono::milliseconds> timeout) const;

  JobReport Report();
  bool IsSound();
  JobState state() const;
  std::optional<Error> error() const;
  const JobCounters& counters() const { return *counters_; }
  size_t state_bytes() const { return account_.bytes(); }
  uint64_t turns_taken() const { return turns_taken_.value(); }

 private:
  class Subscription;
  struct Input {
    std::shared_ptr<Publisher> feed;
    Source* source;
    EventTime missed_through;
    std::shared_ptr<FeedSubscriber> subscription;
    bool closed = false;
    bool waits_for_watermark = false;
    FeedPosition position;
    std::deque<Marker> held;  // To pause the source while it is ahead of the others.
  };
  // What an input has to say, in its order. With no publication it is `ending`.
  struct News {
    size_t input;
    PublicationPtr publication;
    Callback<void()> ending;
  };

  std::shared_ptr<Owner> Retain() override { return shared_from_this(); }
  void Post(Callback<void()> action) override;
  void OnTaskFailed(const Error& error) override { StartFailing(error); }

  void Act(Callback<void()> action);
  void OnSubscribed(size_t input, FeedPosition position);
  void Withhold(size_t input, EventTime missed);
  void Hear(News news);
  bool MayTake(const News& news) const;
  void TakeHeldNews();
  void Take(const News& news);
  void Admit(size_t input, const std::shared_ptr<const Arrival>& rows, const Marker& marker);
  void OnUnsubscribed(size_t input);
  void OnWritten(const std::optional<Error>& error);
  void OnEvicted(const memory::OutOfMemory& shortage);
  void ReleaseSourcesThatAreNotAhead();
  bool DropsWork() const { return failure_ || stop_mode_ == StopMode::kCancel; }
  void StartStopping(StopMode mode);
  void StartFailing(const Error& error);
  static void Detach(Input& input);
  JobReport MakeReport();
  void FreezeIfQuiet();
  void CloseInputs();
  void CloseSinkIfDone();
  void End();

  Engine& engine_;
  Sink& sink_;
  std::function<void(const std::string&)> on_notice_;
  std::function<void(JobState, const std::optional<Error>&)> on_end_;
  const std::shared_ptr<JobCounters> counters_;
  Counter turns_taken_;
  memory::Account account_;
  const std::shared_ptr<JobSamples> samples_;

  Strand strand_;
  std::vector<Input> inputs_;
  Outbox outbox_;
  std::unique_ptr<Dataflow> dataflow_;  // Null once the sink is being closed.
  size_t awaited_subscriptions_;
  bool restored_;
  std::deque<News> held_news_;
  std::optional<std::promise<std::optional<JobSnapshot>>> wanted_snapshot_;
  bool frozen_ = false;
  JobReport report_when_frozen_;
  std::vector<Callback<void()>> actions_for_thaw_;
  std::optional<StopMode> stop_mode_;
  std::optional<Error> failure_;

  // Written on the strand, and read by anyone.
  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  bool receiving_ = false;
  bool ended_ = false;
  JobState state_ = JobState::kRunning;
  std::optional<Error> error_;
};

}  // namespace penstock::engine
