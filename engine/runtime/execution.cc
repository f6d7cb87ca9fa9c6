#include "engine/runtime/execution.h"

#include <algorithm>

#include "engine/base/value_text.h"
#include "engine/runtime/engine.h"
#include "engine/runtime/scheduler.h"

namespace penstock::engine {

// Carries one feed's calls over to the job's strand.
class Execution::Subscription final : public FeedSubscriber {
 public:
  Subscription(std::shared_ptr<Execution> job, size_t input) : job_(std::move(job)), input_(input) {}

  void OnSubscribed(const FeedPosition& position) override {
    job_->Post([=, job = job_.get(), input = input_] { job->OnSubscribed(input, position); });
  }
  void OnPublished(PublicationPtr publication) override { Tell({input_, std::move(publication)}); }
  void OnFailed(Error error) override {
    Tell({input_, nullptr, [job = job_.get(), error] { job->StartFailing(error.AsPassing()); }});
  }
  void OnUnsubscribed() override {
    Tell({input_, nullptr, [job = job_.get(), input = input_] { job->OnUnsubscribed(input); }});
  }

 private:
  void Tell(News news) {
    job_->Post([job = job_.get(), news = std::move(news)]() mutable { job->Hear(std::move(news)); });
  }

  std::shared_ptr<Execution> job_;
  size_t input_;
};

Execution::Execution(Engine& engine, JobSpec& spec)
    : engine_(engine),
      sink_(*spec.sink),
      on_notice_(std::move(spec.on_notice)),
      on_end_(std::move(spec.on_end)),
      counters_(spec.counters),
      samples_(spec.samples),
      strand_(engine.serial_nanoseconds()),
      outbox_(sink_, *counters_, engine,
              [this] {
                return [self = shared_from_this()](const std::optional<Error>& error) {
                  self->Post([job = self.get(), error] { job->OnWritten(error); });
                };
              }),
      awaited_subscriptions_(spec.inputs.size()),
      restored_(spec.restored.has_value()) {
  PENSTOCK_CHECK(spec.inputs.size() == spec.plan->inputs.size());
  std::vector<const FeedConfig*> configs;
  for (const JobInput& input : spec.inputs) {
    inputs_.push_back({input.feed, input.source.get(), input.missed_through});
    configs.push_back(&input.feed->config());
  }
  dataflow_ = std::make_unique<Dataflow>(Dataflow::Environment{engine, *this, outbox_, *counters_, account_,
                                                               *samples_, spec.name, spec.reports_losses},
                                         std::move(spec.plan), configs);
  for (size_t i = 0; i < inputs_.size(); ++i)
    inputs_[i].waits_for_watermark = dataflow_->WaitsForWatermark(i);
  if (!spec.restored) return;
  dataflow_->Restore(*spec.restored, spec.read_restored_state);
  counters_->Add(spec.restored->rows);
}

void Execution::Post(Callback<void()> action) {
  const auto keep_alive = shared_from_this();
  strand_.Post([this, action = std::move(action)]() mutable { Act(std::move(action)); });
}

void Execution::Act(Callback<void()> action) {
  if (frozen_) return actions_for_thaw_.push_back(std::move(action));
  action();
  if (dataflow_ != nullptr) dataflow_->Pump();
  FreezeIfQuiet();
  if (dataflow_ == nullptr || frozen_) return;
  TakeHeldNews();
  ReleaseSourcesThatAreNotAhead();
  CloseSinkIfDone();
}

void Execution::Subscribe() {
  account_.AllowEviction(engine_.pool(), [this](const memory::OutOfMemory& shortage) {
    engine_.scheduler().Submit(memory::Impact::kUrgent, [weak = weak_from_this(), shortage](size_t) {
      if (const auto self = weak.lock())
        self->Post([job = self.get(), shortage] { job->OnEvicted(shortage); });
    });
  });
  Post([this] {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      inputs_[i].subscription = std::make_shared<Subscription>(shared_from_this(), i);
      inputs_[i].feed->Subscribe(inputs_[i].subscription);
    }
  });
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return receiving_ || ended_ || inputs_.empty(); });
}

void Execution::OnSubscribed(size_t input, FeedPosition position) {
  if (dataflow_ == nullptr) return;
  if (!restored_) {
    const EventTime missed = std::max(position.greatest_time, inputs_[input].missed_through);
    if (missed != kBeforeTime) Withhold(input, missed);
    position.progress.resting_at_flush = 0;  // It ended no turn of this job's.
  }
  // What to withhold depends on every input, so nothing may start before all have answered.
  held_news_.push_front({input, std::make_shared<const Publication>(Publication{
                                    .after = std::move(position), .sequenced_at = engine_.clock().Now()})});
  if (--awaited_subscriptions_ > 0) return;
  for (size_t i = 0; i < inputs_.size() && !held_news_.empty(); ++i, held_news_.pop_front())
    Take(held_news_.front());
  const std::lock_guard lock(mutex_);
  receiving_ = true;
  changed_.notify_all();
}

void Execution::Withhold(size_t input, EventTime missed) {
  const Dataflow::Missing missing = dataflow_->Withhold(input, missed);
  if (!on_notice_) return;
  const std::string fact = "table " + Quoted(inputs_[input].feed->config().table) +
                           " already had rows up to " + TimestampText(missed);
  if (missing.has_windows) on_notice_(fact + ", so the windows that start at or before then are withheld");
  if (missing.looks_back) on_notice_(fact + ", which OVER, deduplication and versioned joins do not see");
}

void Execution::Hear(News news) {
  if (DropsWork()) inputs_[news.input].feed->NoteDroppedWork();
  if (dataflow_ == nullptr) return;
  // The rows that are under way may be waiting for a static table, so that is never held back.
  if (awaited_subscriptions_ == 0 && dataflow_->FillsLookupTable(news.input) &&
      std::ranges::count(held_news_, news.input, &News::input) == 0)
    return Take(news);
  if (held_news_.empty() && MayTake(news)) return Take(news);
  held_news_.push_back(std::move(news));
}

bool Execution::MayTake(const News& news) const {
  if (awaited_subscriptions_ > 0 || wanted_snapshot_) return false;
  // The other inputs may have taken the watermark past one that rests. What is late when it wakes must not
  // depend on how far their work has got, or the same log could give another answer.
  const Progress& before = inputs_[news.input].position.progress;
  const bool wakes = inputs_.size() > 1 && news.publication != nullptr && !news.publication->parts.empty() &&
                     (before.idle || before.resting_at_flush != 0);
  return !wakes || dataflow_->IsEmpty();
}

void Execution::TakeHeldNews() {
  while (!held_news_.empty() && MayTake(held_news_.front())) {
    const News news = std::move(held_news_.front());
    held_news_.pop_front();
    Take(news);
    dataflow_->Pump();
  }
}

void Execution::Take(const News& news) {
  if (news.publication == nullptr) return news.ending();
  Input& from = inputs_[news.input];
  if (from.closed) return;
  const Publication& turn = *news.publication;
  for (const auto& [rows, progress] : turn.parts) {
    counters_->input_rows.Add(rows->bundle->size());
    Admit(news.input, rows, {progress, turn.lease, turn.sequenced_at});
  }
  if (turn.failure) return StartFailing(*turn.failure);
  if (turn.parts.empty() || turn.parts.back().progress != turn.after.progress)
    Admit(news.input, nullptr, {turn.after.progress, turn.lease, turn.sequenced_at});
  from.position = turn.after;
  turns_taken_.Add(1);
}

void Execution::Admit(size_t input, const std::shared_ptr<const Arrival>& rows, const Marker& marker) {
  Input& from = inputs_[input];
  from.closed = marker.progress.watermark == kEndOfTime;
  if (from.source != nullptr && inputs_.size() > 1 && from.waits_for_watermark) from.held.push_back(marker);
  dataflow_->Admit(input, rows, marker);
}

// A file that runs ahead of the input that it is joined with only piles up open windows. Producers
// are not paused like this: one may be waiting for this table before it starts on the other.
void Execution::ReleaseSourcesThatAreNotAhead() {
  if (inputs_.size() == 1) return;
  EventTime slowest = kEndOfTime;
  for (const Input& input : inputs_) {
    if (!input.closed && !input.position.progress.idle && input.waits_for_watermark) {
      slowest = std::min(slowest, input.position.progress.watermark);
    }
  }
  for (Input& input : inputs_) {
    while (!input.held.empty() && input.held.front().progress.watermark <= slowest) input.held.pop_front();
  }
}

void Execution::OnUnsubscribed(size_t input) {
  if (stop_mode_ == StopMode::kDrain && !inputs_[input].closed)
    Admit(input, nullptr, {{.watermark = kEndOfTime}, nullptr, engine_.clock().Now()});
  inputs_[input].closed = true;
}

void Execution::OnWritten(const std::optional<Error>& error) {
  if (error) StartFailing(*error);  // Before the deliveries behind that write are let go.
  outbox_.OnWritten(!error);
  if (error && dataflow_ != nullptr) dataflow_->Abandon();
}

void Execution::OnEvicted(const memory::OutOfMemory& shortage) {
  if (dataflow_ == nullptr) return;
  StartFailing(dataflow_->StateTooLarge(shortage, account_.bytes()));
  // Other jobs are waiting for its memory, so it cannot wait for its sink.
  dataflow_->AbandonIfSinkIsFull();
}

void Execution::Stop(StopMode mode) {
  Post([this, mode] { StartStopping(mode); });
}

void Execution::StartStopping(StopMode mode) {
  if (state() != JobState::kRunning || stop_mode_ == StopMode::kCancel) return;
  if (mode == StopMode::kCancel) {
    stop_mode_ = mode;
    CloseInputs();
    if (dataflow_ != nullptr) dataflow_->Abandon();
    sink_.Cancel();
  } else if (!stop_mode_ && dataflow_ != nullptr) {
    stop_mode_ = mode;
    // Half a static table would give wrong results for the rows already taken, so those are read on.
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (!dataflow_->FillsLookupTable(i)) Detach(inputs_[i]);
    }
  }
}

void Execution::Tick() {
  Post([this] {
    if (dataflow_ != nullptr && !stop_mode_ && !wanted_snapshot_) dataflow_->Tick();
  });
}

void Execution::Fail(const Error& error) {
  Post([this, error] { StartFailing(error); });
}

void Execution::StartFailing(const Error& error) {
  if (failure_ || stop_mode_ == StopMode::kCancel || state() != JobState::kRunning) return;
  failure_ = error;
  CloseInputs();
  if (dataflow_ != nullptr) dataflow_->DropWorkThatWaits();
}

std::future<std::optional<JobSnapshot>> Execution::Freeze() {
  std::promise<std::optional<JobSnapshot>> wanted;
  std::future<std::optional<JobSnapshot>> snapshot = wanted.get_future();
  Post([this, wanted = std::move(wanted)]() mutable { wanted_snapshot_ = std::move(wanted); });
  return snapshot;
}

void Execution::FreezeIfQuiet() {
  if (!wanted_snapshot_) return;
  if (dataflow_ == nullptr || failure_ || stop_mode_)
    return std::exchange(wanted_snapshot_, std::nullopt)->set_value(std::nullopt);
  if (!dataflow_->IsEmpty() || outbox_.unwritten_bytes() != 0 || dataflow_->HasUnwrittenLosses()) return;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (dataflow_->FillsLookupTable(i) && !inputs_[i].closed) return;
  }
  JobSnapshot snapshot = dataflow_->Snapshot();
  for (const Input& input : inputs_) snapshot.inputs.push_back(input.position);
  snapshot.rows = counters_->totals();
  report_when_frozen_ = MakeReport();
  report_when_frozen_.is_saving = true;
  frozen_ = true;
  std::exchange(wanted_snapshot_, std::nullopt)->set_value(std::move(snapshot));
}

void Execution::SaveState(const StateVisitor& save) {
  try {
    dataflow_->SaveState(save);
  } catch (const std::exception&) {
    // An operator that ran out of memory part of the way may have lost rows, so nothing more may come of it.
    strand_.Post([this, error = CurrentError()] {
      StartFailing(error);
      dataflow_->Abandon();
    });
    throw CurrentError();
  }
}

void Execution::Thaw() {
  const auto keep_alive = shared_from_this();
  strand_.Post([this] {
    frozen_ = false;
    Act([] {});
    for (Callback<void()>& action : std::exchange(actions_for_thaw_, {})) Act(std::move(action));
  });
}

void Execution::Detach(Input& input) {
  if (input.subscription == nullptr) return;
  if (input.source != nullptr) input.source->Stop();
  input.feed->Unsubscribe(std::exchange(input.subscription, nullptr));
}

void Execution::CloseInputs() {
  for (Input& input : inputs_) {
    Detach(input);
    if (DropsWork()) input.feed->NoteDroppedWork();
    input.closed = true;
    input.held.clear();
  }
  held_news_.clear();
}

void Execution::CloseSinkIfDone() {
  if (!std::all_of(inputs_.begin(), inputs_.end(), std::mem_fn(&Input::closed)) || !dataflow_->IsEmpty())
    return;
  CloseInputs();
  dataflow_.reset();
  sink_.Close([self = shared_from_this()](const std::optional<Error>& error) {
    self->Post([job = self.get(), error] {
      if (error) job->StartFailing(*error);
      job->End();
    });
  });
}

void Execution::End() {
  const JobState state = failure_ ? JobState::kFailed : stop_mode_ ? JobState::kStopped : JobState::kFinished;
  {
    const std::lock_guard lock(mutex_);
    state_ = state;
    error_ = failure_;
  }
  if (const auto on_end = std::exchange(on_end_, nullptr)) on_end(state, failure_);
  on_notice_ = nullptr;
  const std::lock_guard lock(mutex_);
  ended_ = true;
  changed_.notify_all();
}

bool Execution::Wait(std::optional<std::chrono::milliseconds> timeout) const {
  std::unique_lock lock(mutex_);
  const auto has_ended = [&] { return ended_; };
  if (timeout) return changed_.wait_for(lock, *timeout, has_ended);
  changed_.wait(lock, has_ended);
  return true;
}

JobReport Execution::Report() {
  std::promise<JobReport> made;
  std::future<JobReport> answer = made.get_future();
  strand_.Post([this, made = std::move(made)]() mutable {
    made.set_value(frozen_ ? report_when_frozen_ : MakeReport());
  });
  return answer.get();
}

bool Execution::IsSound() {
  std::promise<bool> found;
  std::future<bool> answer = found.get_future();
  Post([this, found = std::move(found)]() mutable { found.set_value(!failure_ && !stop_mode_); });
  return answer.get();
}

JobReport Execution::MakeReport() {
  std::vector<Progress> progress;
  progress.reserve(inputs_.size());
  for (const Input& input : inputs_) progress.push_back(input.position.progress);
  JobReport report = dataflow_ != nullptr ? dataflow_->Report(progress) : JobReport();
  report.unwritten_bytes = outbox_.unwritten_bytes();
  return report;
}

JobState Execution::state() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

std::optional<Error> Execution::error() const {
  const std::lock_guard lock(mutex_);
  return error_;
}

}  // namespace penstock::engine
