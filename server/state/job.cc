#include "server/state/job.h"

#include <algorithm>
#include <utility>

namespace penstock::server {
namespace {

using namespace std::chrono_literals;
using engine::JobState;

// How long a sink may finish nothing before a job that is being stopped gives up on it.
constexpr auto kSinkPatience = 3s;
constexpr size_t kMostNotices = 16;

void CopyCounts(const engine::Runner& from, JobCounters& to) {
  to.Add(from.rows());
  const DelayHistogram& delay = from.output_delay();
  for (size_t i = 0; i < delay.buckets.size(); ++i) to.output_delay.buckets[i].Add(delay.buckets[i].value());
  to.output_delay.sum_nanoseconds.Add(delay.sum_nanoseconds.value());
}

const ingress::GroupJob* AsGroupJob(const engine::Runner* live) {
  return dynamic_cast<const ingress::GroupJob*>(live);
}

}  // namespace

bool JobOutline::bounded() const {
  return std::ranges::all_of(inputs, [](const TablePtr& table) { return table->definition->bounded; });
}

bool JobOutline::reads_losses() const {
  return std::ranges::any_of(inputs, [](const TablePtr& table) { return table->losses != nullptr; });
}

bool JobOutline::shares_input() const {
  return reads_losses() ||
         std::ranges::any_of(inputs, [](const TablePtr& table) { return table->fed != nullptr; });
}

Error AsDormant(const Error& error) {
  return Error(std::string(error.what()) +
                   "; its rows are kept, and the next start of the daemon tries it again " +
                   "unless STOP JOB gives it up",
               error.hint());
}

Job::Job(JobOutline outline, engine::JobSpec spec, std::shared_ptr<storage::CatchUp> catch_up,
         Keeping keeping, engine::Engine& engine, const Disk& disk)
    : outline_(std::move(outline)),
      keeping_(std::move(keeping)),
      disk_(&disk),
      engine_(&engine),
      sink_watch_(std::make_shared<SinkWatch>()),
      samples_(spec.samples),
      plan_(spec.plan),
      catch_up_(std::move(catch_up)) {
  NoteCountsBefore();
  for (const engine::JobInput& input : spec.inputs) {
    const ingress::FedTablePtr fed = outline_.plan_inputs[feeds_.size()]->fed;
    const auto feed = fed ? fed->feed : std::static_pointer_cast<engine::Feed>(input.feed);
    feeds_.push_back({feed, feed->Report().decoding_time});
    table_feeds_.insert({input.feed->config().counters.get(), {input.feed, input.feed->rejected_rows()}});
  }
  spec.sink = sink_watch_->Watch(std::move(spec.sink));
  spec.on_notice = [this](const std::string& notice) { AddNotice(notice); };
  if (JobKeeper* keeper = keeping_.keeper.get()) spec.on_end = [keeper](auto&&...) { keeper->Wake(); };
  live_ = std::make_shared<engine::Job>(engine, std::move(spec));
}

Job::Job(JobOutline outline, ingress::GroupSpec spec, std::unique_ptr<engine::Sink> sink, Keeping keeping,
         const Disk& disk)
    : outline_(std::move(outline)),
      keeping_(std::move(keeping)),
      disk_(&disk),
      engine_(spec.engine),
      sink_watch_(std::make_shared<SinkWatch>()),
      samples_(spec.samples) {
  NoteCountsBefore();
  if (JobKeeper* keeper = keeping_.keeper.get()) spec.on_end = [keeper] { keeper->Wake(); };
  const ingress::ConnectorPtr first = spec.inputs[spec.streams.front()].connector;
  live_ = first->JoinGroup(std::move(spec), sink_watch_->Watch(std::move(sink)));
}

Job::Job(JobOutline outline, const SavedJob::Ending& ending, const RowTotals& rows, Keeping keeping)
    : outline_(std::move(outline)),
      keeping_(std::move(keeping)),
      samples_(std::make_shared<engine::JobSamples>(false)),
      before_(outline_.inputs.size()) {
  auto status = std::make_shared<JobStatus>();
  status->state = ending.state;
  if (ending.state == JobState::kFailed) status->error = Error(ending.error, ending.hint);
  status->cut_short = ending.cut_short;
  status->counters.Add(rows);
  last_status_ = std::move(status);
}

// The keeper may hold the engine's job for longer, which must not call back by then.
// NOLINTNEXTLINE(bugprone-exception-escape): a job that cannot be stopped must not be left running.
Job::~Job() {
  if (live_ == nullptr) return;
  live_->Stop(engine::StopMode::kCancel);
  live_->Wait();
}

void Job::NoteCountsBefore() {
  for (const TablePtr& table : outline_.inputs)
    before_.push_back({table->counters->rejected.count(), table->counters->backpressure_nanoseconds.value()});
}

void Job::Begin() {
  if (keeping_.keeper != nullptr) keeping_.keeper->Watch(keeping_.place, live_, catch_up_);
  if (catch_up_ != nullptr) catch_up_->Start();
  for (const TablePtr& table : outline_.inputs) {
    if (table->intake != nullptr) table->intake->Start();
  }
}

void Job::AddNotice(const std::string& notice) {
  const std::lock_guard lock(mutex_);
  if (notices_.size() < kMostNotices) notices_.push_back(notice);
}

std::shared_ptr<engine::Runner> Job::Live() const {
  const std::lock_guard lock(mutex_);
  return live_;
}

std::shared_ptr<storage::CatchUp> Job::Replay() const {
  const std::lock_guard lock(mutex_);
  return catch_up_ != nullptr && !catch_up_->is_over() ? catch_up_ : nullptr;
}

bool Job::holds_up_producers() const {
  const std::shared_ptr<storage::CatchUp> replay = Replay();
  return replay != nullptr && replay->is_subscribed();
}

bool Job::IsSettled(std::chrono::milliseconds timeout) const {
  return keeping_.keeper == nullptr || keeping_.keeper->AwaitSettled(keeping_.place, timeout);
}

bool Job::running() const {
  const std::shared_ptr<engine::Runner> live = Live();
  return live && (live->state() == JobState::kRunning || !IsSettled());
}

std::shared_ptr<const JobStatus> Job::Measure(const engine::Runner& live) const {
  auto status = std::make_shared<JobStatus>();
  status->state = IsSettled() ? live.state() : JobState::kRunning;
  if (status->state == JobState::kFailed) status->error = live.error();
  if (status->error && dormant()) status->error = AsDormant(*status->error);
  status->cut_short =
      cancelled_ && outline_.group.empty() &&
      (status->state == JobState::kStopped || (status->state == JobState::kFinished && gave_up_delivery_));
  if (status->state == JobState::kRunning) status->state_bytes = live.state_bytes();
  CopyCounts(live, status->counters);
  if (const ingress::GroupJob* member = AsGroupJob(&live)) status->rejected_rows = member->rejected_rows();
  for (const auto& [table, input] : table_feeds_)
    status->rejected_rows += input.feed.lock()->rejected_rows() - input.rejected_before;
  return status;
}

std::shared_ptr<const JobStatus> Job::Status() const {
  if (const std::shared_ptr<engine::Runner> live = Live()) return Measure(*live);
  const std::lock_guard lock(mutex_);
  return last_status_;
}

std::optional<JobInspection> Job::Inspect() const {
  const std::shared_ptr<engine::Runner> live = Live();
  if (!live || !running()) return std::nullopt;
  JobInspection found{
      .job = live->Report(), .replays = Replay() != nullptr, .sink_silent_for = sink_watch_->silent_for()};
  for (const PlanFeed& input : feeds_) found.inputs.push_back(input.feed.lock()->Report());
  bool needs_disk = outline_.writes.has_value();
  for (size_t i = 0; i < outline_.inputs.size(); ++i) {
    const Table& table = *outline_.inputs[i];
    needs_disk |= table.log() != nullptr;
    found.producers_paused.emplace_back(table.counters->backpressure_nanoseconds.value() -
                                        before_[i].backpressure_nanoseconds);
  }
  const std::shared_ptr<const JobStatus> status = Measure(*live);
  const RowTotals rows = status->counters.totals();
  for (const auto& [lost, stream] :
       {std::pair(rows.late, &engine_->late_rows()),
        std::pair(status->rejected_rows + rows.skipped, &engine_->rejected_rows())}) {
    if (lost != 0 && !found.keeper_stall && !outline_.reads_losses())
      found.keeper_stall = stream->LongestStall();
  }
  if (needs_disk) found.disk_trouble = disk_->trouble();
  found.outage = outage();
  if (const ingress::GroupJob* member = AsGroupJob(live.get())) found.group_wait = member->Describe();
  return found;
}

std::optional<std::string> Job::outage() const {
  std::vector<TablePtr> tables = outline_.inputs;
  if (outline_.target) tables.push_back(outline_.target);
  for (const TablePtr& table : tables) {
    const std::shared_ptr<const ingress::Health> health = table->connector->health();
    if (const std::optional<std::string> cause = health != nullptr ? health->trouble() : std::nullopt)
      return "table " + Quoted(table->name()) + ": " + *cause;
  }
  return std::nullopt;
}

std::optional<std::string> Job::TakeNewsOfOutage() {
  const std::optional<std::string> now = outage();
  if (std::exchange(told_outage_, now) == now) return std::nullopt;
  return now ? *now + "; it is tried again" : "its tables are within reach again";
}

std::optional<ingress::GroupJob::Traffic> Job::exchanged() const {
  const std::lock_guard lock(mutex_);
  const ingress::GroupJob* member = AsGroupJob(live_.get());
  return member != nullptr ? member->exchanged() : last_exchanged_;
}

Analysis Job::Analyse() const {
  std::unique_lock lock(mutex_);
  if (!live_) return last_analysis_;
  const std::shared_ptr<engine::Runner> keeps_feeds = live_;
  const std::shared_ptr<const engine::Plan> plan = plan_;
  lock.unlock();
  if (const ingress::GroupJob* member = AsGroupJob(keeps_feeds.get())) return member->Analyse();
  std::vector<std::chrono::nanoseconds> decoding;
  decoding.reserve(feeds_.size());
  for (const auto& [feed, before] : feeds_) decoding.push_back(feed.lock()->Report().decoding_time - before);
  return plan->Analyse(decoding);
}

std::optional<Rejection> Job::LatestRejected() const {
  const std::shared_ptr<const JobStatus> status = Status();
  if (status->rejected_rows == 0 && status->counters.skipped_rows.value() == 0) return std::nullopt;
  for (size_t i = 0; i < outline_.inputs.size(); ++i) {
    const std::vector<Rejection> own = RejectedSinceStart(i);
    if (!own.empty()) return own.back();
  }
  return std::nullopt;
}

uint64_t Job::CountRejectedSinceStart(size_t input) const {
  return outline_.inputs[input]->counters->rejected.count() - before_[input].rejected;
}

std::vector<Rejection> Job::RejectedSinceStart(size_t input) const {
  std::vector<Rejection> rows = outline_.inputs[input]->counters->rejected.Latest();
  const uint64_t fresh = std::min<uint64_t>(CountRejectedSinceStart(input), rows.size());
  rows.erase(rows.begin(), rows.end() - static_cast<ptrdiff_t>(fresh));
  std::erase_if(rows, [&](const Rejection& row) { return !row.job.empty() && row.job != name(); });
  return rows;
}

void Job::EndLosses() const {
  for (size_t i = 0; i < feeds_.size(); ++i) {
    engine::LossStream* const stream = outline_.plan_inputs[i]->losses;
    if (const std::shared_ptr<engine::Feed> feed = feeds_[i].feed.lock(); feed && stream != nullptr)
      stream->End(feed);
  }
}

std::vector<std::string> Job::Notices(size_t first) const {
  const std::lock_guard lock(mutex_);
  return {notices_.begin() + static_cast<ptrdiff_t>(first), notices_.end()};
}

void Job::RequestStop(engine::StopMode mode) {
  const std::shared_ptr<engine::Runner> live = Live();
  if (!live || live->state() != JobState::kRunning) return;
  if (mode == engine::StopMode::kCancel) cancelled_ = true;
  if (cancelled_ && keeping_.keeper != nullptr) keeping_.keeper->NoteCutShort(keeping_.place);
  live->Stop(mode);
}

void Job::Stop(engine::StopMode mode) {
  const auto awaits_replay = [&] {
    return mode == engine::StopMode::kDrain ? Replay() != nullptr
                                            : mode == engine::StopMode::kDiscard && holds_up_producers();
  };
  const Instant start = Clock::System().Now();
  for (bool asked = false; !WaitFor(asked ? 100ms : 0ms);) {
    if (!asked && awaits_replay()) {
      WaitFor(5ms);
    } else if (!std::exchange(asked, true)) {
      RequestStop(mode);
    }
    if (sink_watch_->silent_for() > kSinkPatience ||
        (Clock::System().Now() - start > kSinkPatience && disk_->trouble()))
      RequestStop(engine::StopMode::kCancel);
    if (Clock::System().Now() - start > kSinkPatience && keeping_.keeper != nullptr &&
        keeping_.keeper->GiveUpDeliveryIfStuck(kSinkPatience))
      cancelled_ = gave_up_delivery_ = true;
  }
}

bool Job::WaitFor(std::chrono::milliseconds timeout) const {
  const std::shared_ptr<engine::Runner> live = Live();
  return !live || (live->WaitFor(timeout) && IsSettled(timeout));
}

void Job::CheckIdle() {
  if (const std::shared_ptr<engine::Runner> live = is_unread_ && is_unread_() ? Live() : nullptr) {
    is_unread_ = nullptr;
    live->Fail(Error("the client stopped reading its results, and was dropped so as not to hold up the table",
                     "read them as they come, or INSERT them into a file"));
    live->Stop(engine::StopMode::kCancel);
  }
  for (size_t i = 0; i < feeds_.size(); ++i) {
    // The instance sees to those of its catalog, where a table with an intake need not be.
    const Table& table = *outline_.plan_inputs[i];
    const std::shared_ptr<engine::Feed> own =
        table.connector->takes_producers() ? nullptr : feeds_[i].feed.lock();
    if (own &&
        (table.intake != nullptr || own->config().idle_timeout.count() != 0 || own->config().quiet_timeout))
      own->CheckIdle();
  }
}

bool Job::Release() {
  const std::shared_ptr<engine::Runner> live = Live();
  if (!live) return false;
  std::shared_ptr<const JobStatus> status = Measure(*live);
  PENSTOCK_CHECK(status->state != JobState::kRunning);
  Analysis analysis = Analyse();
  std::shared_ptr<storage::CatchUp> catch_up;
  const std::lock_guard lock(mutex_);
  if (!live_) return false;
  catch_up = std::move(catch_up_);
  last_status_ = std::move(status);
  last_analysis_ = std::move(analysis);
  if (const ingress::GroupJob* member = AsGroupJob(live.get())) last_exchanged_ = member->exchanged();
  plan_.reset();
  live_.reset();
  return true;
}

}  // namespace penstock::server
