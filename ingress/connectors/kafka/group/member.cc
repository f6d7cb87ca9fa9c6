#include "ingress/connectors/kafka/group/member.h"

#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <future>
#include <thread>
#include <utility>

#include "engine/base/value_text.h"
#include "ingress/connectors/kafka/group/membership.h"
#include "ingress/connectors/stopped.h"

namespace penstock::ingress {
namespace {

using engine::JobState;

class GroupMember final : public GroupJob {
 public:
  GroupMember(GroupSpec spec, GroupTables tables, std::unique_ptr<engine::Sink> sink)
      : group_(std::move(spec), std::move(tables)), sink_(std::move(sink)), thread_([this] { Run(); }) {}
  ~GroupMember() override { Stop(engine::StopMode::kCancel); }

  // It tries for a last commit, which only spares the others some work.
  void Stop(engine::StopMode mode) override {
    constexpr std::chrono::seconds kPatience{3};
    if (mode == engine::StopMode::kCancel) return Cancel();
    if (record_.should_leave.exchange(true)) return;
    const std::lock_guard lock(mutex_);
    impatience_ = std::jthread([this, kPatience] {
      if (!WaitFor(kPatience)) Cancel();
    });
  }

  void Fail(const Error& error) override {
    NoteFailure(error);
    Cancel();
  }

  void Wait() const override {
    std::unique_lock lock(mutex_);
    ended_.wait(lock, [&] { return has_ended_; });
  }
  bool WaitFor(std::chrono::milliseconds timeout) const override {
    std::unique_lock lock(mutex_);
    return ended_.wait_for(lock, timeout, [&] { return has_ended_; });
  }
  JobState state() const override {
    const std::lock_guard lock(mutex_);
    return state_;
  }
  std::optional<Error> error() const override {
    const std::lock_guard lock(mutex_);
    return state_ == JobState::kFailed ? failure_ : std::nullopt;
  }

  RowTotals rows() const override {
    RowTotals rows = record_.reduced->totals();
    if (!group_.spec.exchange) return rows;
    const RowTotals merged = record_.merged->totals();
    rows.skipped += merged.skipped;
    rows.late += merged.late;
    rows.output = merged.output;
    return rows;
  }
  const DelayHistogram& output_delay() const override {
    return (group_.spec.exchange ? record_.merged : record_.reduced)->output_delay;
  }
  Traffic exchanged() const override { return {record_.sent_bytes.value(), record_.received_bytes.value()}; }

  size_t state_bytes() const override {
    const std::lock_guard lock(record_.mutex);
    size_t bytes = 0;
    for (const Stage* stage : record_.stages) bytes += stage->state_bytes();
    return bytes;
  }
  uint64_t rejected_rows() const override {
    const std::lock_guard lock(record_.mutex);
    uint64_t rows = record_.rejected_by_earlier_stages;
    for (const Stage* stage : record_.stages) rows += stage->rejected_rows();
    return rows;
  }
  std::vector<engine::Plan::AnalysedLine> Analyse() const override {
    const std::lock_guard lock(record_.mutex);
    return record_.stages.empty() ? record_.last_analysis : ingress::Analyse(record_.stages);
  }
  std::string Describe() const override {
    const std::lock_guard lock(record_.mutex);
    return record_.wait;
  }

 private:
  void Cancel() {
    if (stop_.request_stop() && sink_ != nullptr) sink_->Cancel();
  }

  void NoteFailure(const Error& error) {
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = error;
  }

  void Run() {
    pthread_setname_np(pthread_self(), "group");
    bool has_finished = false;
    try {
      has_finished = Serve();
    } catch (const Stopped&) {
      has_finished = false;
    } catch (const std::exception&) {
      NoteFailure(CurrentError());
    }
    CloseSink();
    std::unique_lock lock(mutex_);
    state_ = failure_ ? JobState::kFailed : has_finished ? JobState::kFinished : JobState::kStopped;
    lock.unlock();
    if (group_.spec.on_end) group_.spec.on_end();
    lock.lock();
    has_ended_ = true;
    ended_.notify_all();
  }

  bool Serve() {
    // Until a dead daemon's transaction has timed out nobody can read past it, so that is as short as will
    // do.
    constexpr std::chrono::milliseconds kUsualTimeout = std::chrono::seconds(20),
                                        kLongestTimeout = std::chrono::minutes(15);
    const KafkaProperties& properties = group_.first().properties;
    const auto given = properties.find("transaction.timeout.ms");
    std::chrono::milliseconds timeout = kUsualTimeout;
    if (given != properties.end())
      timeout = std::chrono::milliseconds(ParseInteger(given->second).value_or(timeout.count()));
    Retry retry(group_.first().health, stop_.get_token());
    while (!record_.should_leave) {
      retry.AwaitDue();
      std::optional<Membership> membership;
      try {
        return membership.emplace(group_, sink_.get(), timeout, record_, retry).Run();
      } catch (const Outage& outage) {
        // With the cluster there all along, it was the work that took too long.
        if (membership && !retry.is_failing() && membership->transaction_age() >= timeout)
          timeout = std::max(timeout, std::min(2 * timeout, kLongestTimeout));
        retry.Failed(outage.what());
      }
    }
    return false;
  }

  void CloseSink() {
    if (sink_ == nullptr) return;
    const auto closed = std::make_shared<std::promise<std::optional<Error>>>();
    std::future<std::optional<Error>> outcome = closed->get_future();
    sink_->Close([closed](std::optional<Error> error) { closed->set_value(std::move(error)); });
    if (const std::optional<Error> error = outcome.get()) NoteFailure(*error);
  }

  const Group group_;
  const std::unique_ptr<engine::Sink> sink_;
  MemberRecord record_;
  std::stop_source stop_;

  mutable std::mutex mutex_;
  mutable std::condition_variable ended_;
  JobState state_ = JobState::kRunning;
  bool has_ended_ = false;
  std::optional<Error> failure_;

  std::jthread impatience_;
  std::jthread thread_;
};

}  // namespace

std::shared_ptr<GroupJob> MakeGroupMember(GroupSpec spec, GroupTables tables,
                                          std::unique_ptr<engine::Sink> sink) {
  return std::make_shared<GroupMember>(std::move(spec), std::move(tables), std::move(sink));
}

}  // namespace penstock::ingress
