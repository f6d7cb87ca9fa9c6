#include "server/script/follower.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>

#include "planner/planner.h"
#include "server/results/quantities.h"
#include "server/script/listings.h"

namespace penstock::server {
namespace {

constexpr std::chrono::milliseconds kWaitSlice{100};

}  // namespace

Follower::~Follower() {
  if (awaited_.empty() || awaited_.front().job->outline().target) return;
  awaited_.front().job->Stop(engine::StopMode::kCancel);
  instance_.Retire(awaited_.front().job);
}

void Follower::AwaitStatement(bool has_steps_left) {
  has_steps_left_ = has_steps_left;
  while (!awaited_.empty()) AwaitFirst();
}

void Follower::AwaitRest() {
  // Those that read the sys tables end after all others.
  std::ranges::stable_partition(background_,
                                [](const Followed& each) { return each.job->outline().reads_losses(); });
  while (!background_.empty()) {
    awaited_.push_back(std::move(background_.back()));
    background_.pop_back();
    AwaitStatement(false);
  }
  Summarise();
}

void Follower::AwaitFirst() {
  Followed& awaited = awaited_.front();
  EndLossesIfNoneCanCome();
  if (awaited.queue) {
    listener_.OnSchema(awaited.columns, !awaited.job->outline().shares_input());
    PassOnNotices(awaited);
    while (const std::optional<std::string> rows = awaited.queue->Take(kWaitSlice)) {
      if (!rows->empty()) listener_.OnRows(*rows);
      LookAround();
    }
  }
  while (!awaited.job->WaitFor(kWaitSlice)) LookAround();
  Conclude(awaited);
  if (awaited.analyses) ListAnalysis(*awaited.job).SendTo(listener_);
  awaited_.pop_front();
}

void Follower::LookAround() {
  PassOnNotices(awaited_.front());
  const auto look_at = [this](Followed& other) {
    PassOnNotices(other);
    if (!other.job->running() && other.job->Status()->error) Conclude(other);
  };
  std::for_each(awaited_.begin() + 1, awaited_.end(), look_at);
  std::ranges::for_each(background_, look_at);
  EndLossesIfNoneCanCome();
  listener_.OnWait([this] { return teller_.Tell(*awaited_.front().job); });
}

// With no daemon, no job can start while the script waits.
void Follower::EndLossesIfNoneCanCome() {
  const Job& awaited = *awaited_.front().job;
  if (instance_.config().daemon || !awaited.outline().reads_losses()) return;
  const auto may_lose_rows = [](const JobPtr& job) {
    return job->running() && !job->outline().reads_losses();
  };
  if (std::ranges::none_of(instance_.Jobs(), may_lose_rows)) awaited.EndLosses();
}

// Each job's own notices may be far up the screen by now.
void Follower::Summarise() {
  if (jobs_concluded_ < 2 || (late_rows_ == 0 && rejected_rows_ == 0)) return;
  listener_.OnNotice("in all, the script's jobs had " + Counted(late_rows_, "late row", "late rows") +
                     " and " + Counted(rejected_rows_, "rejected row", "rejected rows"));
}

void Follower::PassOnNotices(Followed& followed) {
  for (const std::string& notice : followed.job->Notices(followed.notices_seen)) {
    ++followed.notices_seen;
    listener_.OnNotice(notice);
  }
}

// Reports on a job that has ended, and throws if that ends the script.
void Follower::Conclude(Followed& ended) {
  instance_.Retire(ended.job);
  PassOnNotices(ended);
  for (const std::string& loss : DescribeLosses(*ended.job)) listener_.OnNotice(loss);

  const std::shared_ptr<const JobStatus> status = ended.job->Status();
  ++jobs_concluded_;
  late_rows_ += status->counters.late_rows.value();
  rejected_rows_ += status->rejected_rows + status->counters.skipped_rows.value();
  if (status->error) {
    const Error& error = *status->error;
    const Position statement = planner::PositionOf(ended.position);
    throw Error(error.what(), error.hint(), error.position().line != 0 ? error.position() : statement);
  }
  if (status->state != engine::JobState::kStopped) return;
  if (const std::optional<std::string> reason = instance_.close_reason()) {
    for (const Followed& other : background_) {
      for (const std::string& loss : DescribeLosses(*other.job)) listener_.OnNotice(loss);
    }
    const bool bounded =
        std::ranges::any_of(awaited_, [](const Followed& each) { return each.job->outline().bounded(); });
    throw Interrupted(*reason, status->cut_short || bounded || has_steps_left_);
  }
  const std::string subject = "job " + Quoted(ended.job->name());
  if (status->cut_short) throw Error(subject + " was cancelled, and some of its results are lost");
  if (instance_.config().daemon) listener_.OnNotice(subject + " was stopped");
}

}  // namespace penstock::server
