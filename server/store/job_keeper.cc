#include "server/store/job_keeper.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

namespace penstock::server {
namespace {

constexpr std::chrono::milliseconds kSaveRetryInterval{250};
// Jobs stand still while their state is written, so this keeps that to a twentieth of the time.
constexpr int kRestPerCheckpoint = 19;

}  // namespace

JobKeeper::JobKeeper(const DataFolder& folder, std::filesystem::path path, Checkpoint checkpoint,
                     std::vector<Pins> pins)
    : folder_(folder),
      path_(std::move(path)),
      checkpoint_(std::move(checkpoint)),
      jobs_(checkpoint_.jobs.size()) {
  for (size_t i = 0; i < pins.size(); ++i) jobs_[i].pins = std::move(pins[i]);
  Settle(checkpoint_);
}

JobKeeper::~JobKeeper() {
  Suspend();
  if (thread_.joinable()) thread_.join();
  LeaveRoomFor(0);
}

void JobKeeper::Save() {
  if (ledger_ != nullptr) {
    checkpoint_.sink_mark = ledger_->Mark();
    ledger_->Sync();
  }
  JobFileWriter(folder_.disk(), path_, checkpoint_).Commit();
}

void JobKeeper::NoteRestored(Checkpoint checkpoint) {
  checkpoint_ = std::move(checkpoint);
  LeaveRoomFor(std::filesystem::file_size(path_));
  is_recovering_ = checkpoint_.is_replayable;
}

void JobKeeper::Watch(size_t job, std::shared_ptr<engine::Runner> live,
                      std::shared_ptr<storage::CatchUp> catch_up) {
  jobs_[job].live = std::move(live);
  jobs_[job].catch_up = std::move(catch_up);
}

void JobKeeper::Start() {
  const std::lock_guard lock(mutex_);
  running_ = true;
  thread_ = std::thread([this] {
    pthread_setname_np(pthread_self(), "checkpoints");
    Run();
    for (Watched& job : jobs_) {
      job.live.reset();
      job.catch_up.reset();
    }
    ledger_.reset();
    const std::lock_guard ending(mutex_);
    running_ = false;
    changed_.notify_all();
  });
}

void JobKeeper::LieDormant() {
  const std::lock_guard lock(mutex_);
  dormant_ = true;
  AwaitRows();
}

void JobKeeper::DeliverRest() {
  awaits_delivery_ = true;
  Start();
}

bool JobKeeper::GiveUpDeliveryIfStuck(std::chrono::nanoseconds patience) {
  const std::lock_guard lock(mutex_);
  gives_up_delivery_ |= awaits_delivery_ && ledger_->stuck_for() > patience;
  return gives_up_delivery_;
}

// If the process ends first, the next start goes on with it.
void JobKeeper::AwaitDelivery() {
  constexpr std::chrono::milliseconds kStep{50};
  std::unique_lock lock(mutex_);
  awaits_delivery_ = true;
  bool is_over = false;
  while (!is_over && !suspended_) {
    lock.unlock();
    is_over = ledger_->AwaitDelivered(kStep);
    lock.lock();
    is_over |= gives_up_delivery_;
  }
  lock.unlock();
  if (is_over) ledger_->Discard();
  lock.lock();
  awaits_delivery_ = false;
}

std::chrono::nanoseconds JobKeeper::Interval() const {
  const std::chrono::milliseconds usual = folder_.config().checkpoint_interval;
  return ledger_ != nullptr ? std::min(usual, ledger_->checkpoint_interval().value_or(usual)) : usual;
}

void JobKeeper::AwaitRows() {
  for (const Watched& job : jobs_) {
    for (const std::shared_ptr<storage::TableLog::Pin>& pin : job.pins) {
      if (pin != nullptr) pin->awaits_rows = true;
    }
  }
}

void JobKeeper::Wake() {
  const std::lock_guard lock(mutex_);
  woken_ = true;
  changed_.notify_all();
}

void JobKeeper::NoteCutShort(size_t job) {
  const std::lock_guard lock(mutex_);
  jobs_[job].cut_short = true;
}

bool JobKeeper::AwaitSettled(size_t job, std::chrono::milliseconds timeout) const {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, timeout, [&] { return jobs_[job].settled || !running_; });
}

void JobKeeper::Suspend() {
  const std::lock_guard lock(mutex_);
  suspended_ = true;
  AwaitRows();
  changed_.notify_all();
}

bool JobKeeper::AwaitSuspended(std::chrono::milliseconds timeout) const {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, timeout, [&] { return !running_; });
}

std::optional<Error> JobKeeper::suspension_failure() const {
  const std::lock_guard lock(mutex_);
  return last_failure_;
}

bool JobKeeper::is_dormant() const {
  const std::lock_guard lock(mutex_);
  return dormant_;
}

void JobKeeper::GiveUp() {
  storage::RemoveFile(folder_.disk(), path_);
  std::error_code left_to_next_start;
  std::filesystem::remove_all(DataFolder::SpoolOf(path_), left_to_next_start);
  const std::lock_guard lock(mutex_);
  dormant_ = false;
  for (Watched& job : jobs_) job.pins.clear();
}

void JobKeeper::Forget(size_t job) {
  const std::lock_guard lock(mutex_);
  jobs_[job].forgotten = true;
  if (suspended_ || dormant_ || awaits_delivery_ || !std::ranges::all_of(jobs_, &Watched::forgotten)) return;
  std::error_code listed_again_at_worst;
  std::filesystem::remove(path_, listed_again_at_worst);
}

bool JobKeeper::HaveAllEnded() const {
  return std::ranges::all_of(checkpoint_.jobs, [](const SavedJob& job) { return job.ending.has_value(); });
}

void JobKeeper::Run() {
  using std::chrono::steady_clock;
  if (HaveAllEnded() && ledger_ != nullptr) return AwaitDelivery();
  Disk::Complaint complaint;
  for (Instant due = steady_clock::now() + Interval(); has_unsaved_end_ || !HaveAllEnded();) {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, due, [&] { return woken_ || suspended_; });
    woken_ = false;
    const bool is_last = suspended_;
    lock.unlock();

    if (!NoteEnds()) return FallDormant(Error("another job that writes its table has failed"));
    const Instant start = steady_clock::now();
    const std::chrono::nanoseconds interval = Interval();
    due = start + interval;
    try {
      if ((has_unsaved_end_ || HasMoved() || (is_last && checkpoint_.is_replayable)) &&
          TakeCheckpoint(is_last)) {
        complaint.reset();
        const Instant end = steady_clock::now();
        due = end + std::max(interval, kRestPerCheckpoint * frozen_for_);
      }
    } catch (const std::exception&) {
      if (ledger_ != nullptr && ledger_->broken()) return FallDormant(CurrentError());
      complaint = folder_.disk().Complain(CurrentError().what());
      const std::lock_guard noting(mutex_);
      if (is_last) last_failure_ = CurrentError();
      due = steady_clock::now() + std::max<std::chrono::nanoseconds>(kSaveRetryInterval, frozen_for_);
    }
    if (is_last) return;
  }
}

bool JobKeeper::NoteEnds() {
  for (size_t i = 0; i < jobs_.size(); ++i) {
    Watched& job = jobs_[i];
    const engine::JobState state = job.live != nullptr ? job.live->state() : engine::JobState::kRunning;
    if (state == engine::JobState::kRunning) continue;
    if (state == engine::JobState::kFailed &&
        ((ledger_ != nullptr && ledger_->broken()) || (job.catch_up != nullptr && job.catch_up->failed()) ||
         (is_recovering_ && job.live->error()->may_pass())))
      return false;
    std::unique_lock lock(mutex_);
    if (suspended_ && state == engine::JobState::kStopped) continue;
    const bool cut_short = job.cut_short && state == engine::JobState::kStopped;
    lock.unlock();
    const Error error = job.live->error().value_or(Error(""));
    SavedJob& saved = checkpoint_.jobs[i];
    saved.ending = {state, error.what(), error.hint(), cut_short};
    saved.snapshot = {.rows = job.live->rows()};
    saved.has_state = false;
    job.live.reset();
    job.catch_up.reset();
    has_unsaved_end_ = true;
  }
  return true;
}

bool JobKeeper::HasMoved() const {
  return std::ranges::any_of(jobs_, [&](const Watched& job) {
    if (job.live == nullptr || (!checkpoint_.is_replayable && ledger_ == nullptr)) return false;
    return (checkpoint_.is_replayable && job.live->turns_taken() != job.saved_turns) ||
           job.live->rows().output != job.saved_output_rows;
  });
}

bool JobKeeper::TakeCheckpoint(bool is_last) {
  const bool is_replaying = std::ranges::any_of(
      jobs_, [](const Watched& job) { return job.catch_up != nullptr && !job.catch_up->is_over(); });
  Checkpoint next = checkpoint_;
  std::vector<std::unique_ptr<engine::FrozenJob>> frozen(jobs_.size());
  std::vector<uint64_t> turns(jobs_.size());
  std::vector<uint64_t> output_rows(jobs_.size());
  for (size_t i = 0; i < jobs_.size(); ++i) {
    if (jobs_[i].live == nullptr) continue;
    output_rows[i] = jobs_[i].live->rows().output;
    if (!next.is_replayable) continue;
    frozen[i] = jobs_[i].live->Freeze();
    if (frozen[i] == nullptr) return false;
    turns[i] = jobs_[i].live->turns_taken();
    next.jobs[i].snapshot = frozen[i]->snapshot();
    next.jobs[i].has_state = true;
    output_rows[i] = next.jobs[i].snapshot.rows.output;
  }
  const Instant start = std::chrono::steady_clock::now();
  if (ledger_ != nullptr) next.sink_mark = ledger_->Mark();
  if (ledger_ != nullptr && HaveAllEnded()) ledger_->Sync();
  try {
    JobFileWriter file(folder_.disk(), path_, next);
    for (size_t i = 0; i < frozen.size(); ++i) {
      if (frozen[i] == nullptr) continue;
      if (is_last) jobs_[i].live->Stop(engine::StopMode::kCancel);  // It takes effect as it thaws.
      frozen[i]->SaveState(
          [&](size_t operator_index, std::string_view bundle) { file.AddState(i, operator_index, bundle); });
      frozen[i].reset();
    }
    frozen_for_ = std::chrono::steady_clock::now() - start;
    if (ledger_ != nullptr && !HaveAllEnded()) ledger_->Sync();
    LeaveRoomFor(HaveAllEnded() ? 0 : file.bytes());
    file.Commit(is_last && next.is_replayable);
  } catch (const Error&) {
    // Stopping a job must work on a full disk, since it frees the log. Only its listing is lost.
    if (!HaveAllEnded()) throw;
    storage::RemoveFile(folder_.disk(), path_);
  }
  for (size_t i = 0; i < jobs_.size(); ++i) {
    jobs_[i].saved_turns = turns[i];
    jobs_[i].saved_output_rows = output_rows[i];
    if (jobs_[i].live != nullptr && next.is_replayable) jobs_[i].live->NoteCheckpoint(next.jobs[i].snapshot);
  }
  has_unsaved_end_ = false;
  is_recovering_ = is_recovering_ && is_replaying;
  checkpoint_ = std::move(next);
  if (ledger_ != nullptr) ledger_->Release();
  if (ledger_ != nullptr && HaveAllEnded()) AwaitDelivery();
  Settle(checkpoint_);
  return true;
}

// The next one is written beside this, and may be larger.
void JobKeeper::LeaveRoomFor(uint64_t checkpoint_bytes) {
  const auto headroom = static_cast<int64_t>(2 * checkpoint_bytes);
  folder_.log_writer()->AdjustHeadroom(headroom - std::exchange(headroom_bytes_, headroom));
}

void JobKeeper::Settle(const Checkpoint& saved) {
  const std::lock_guard lock(mutex_);
  for (size_t i = 0; i < jobs_.size(); ++i) {
    Watched& job = jobs_[i];
    job.settled = saved.jobs[i].ending.has_value();
    if (job.settled) job.pins.clear();
    for (size_t input = 0; input < job.pins.size(); ++input) {
      if (job.pins[input] != nullptr) job.pins[input]->turns = saved.jobs[i].snapshot.inputs.at(input).turns;
    }
  }
  changed_.notify_all();
}

void JobKeeper::FallDormant(const Error& reason) {
  for (const Watched& job : jobs_) {
    if (job.live != nullptr) job.live->Fail(reason);
  }
  LieDormant();
}

}  // namespace penstock::server
