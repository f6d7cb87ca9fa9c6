#include "engine/runtime/feed.h"

#include <algorithm>
#include <deque>
#include <future>
#include <iterator>
#include <utility>

#include "engine/pipeline/event_time.h"
#include "engine/runtime/bundling.h"
#include "engine/runtime/engine.h"
#include "engine/runtime/loss_stream.h"
#include "engine/runtime/scheduler.h"
#include "engine/runtime/strand.h"
#include "engine/runtime/watermark_tracker.h"

namespace penstock::engine {
namespace {

// Other tables give memory back within moments, so what finds none for this long never will.
constexpr std::chrono::seconds kMemoryPatience{5};

// All of its state belongs to its strand, on which it does a constant amount of work a bundle.
class Sequencer final : public Feed, public std::enable_shared_from_this<Sequencer> {
 public:
  Sequencer(Engine& engine, FeedConfig config, const FeedState& restored)
      : engine_(engine),
        config_(std::move(config)),
        strand_(engine.serial_nanoseconds()),
        tracker_(config_.idle_timeout, config_.expected_producers, engine.clock().Now()),
        position_(restored.position) {
    if (position_.turns != 0) tracker_.Restore(position_, restored.producers);
    if (config_.journal != nullptr) tracker_.RecordChanges();
    ShowWatermark();
  }

  void Push(Delivery delivery) override {
    memory::Block counted = engine_.pool().CountInTransit(delivery.bytes);
    const int node = engine_.pool().nodes().OfBytes(delivery.input);
    // A connector's input follows the plan, so the plan must not follow that.
    if (config_.stage != nullptr && delivery.transport != Transport::kConnector)
      config_.stage->CountArrival(node, delivery.input.size());
    Post(
        [this, attempt = std::make_unique<Attempt>(std::move(delivery), std::move(counted), node)]() mutable {
          tracker_.Hold(attempt->delivery.producer, attempt->delivery.paused);
          waiting_.push_back(std::move(attempt));
          StartWaiting();
        });
  }

  void End() override {
    Finish([this] { PublishIfChanged([this] { tracker_.End(); }); });
  }

  void Fail(Error error) override {
    Finish([this, error] { FailSubscribers(error); });
  }

  void CheckIdle() override {
    Post([this] {
      PublishIfChanged([this] {
        tracker_.CheckIdle(Now());
        if (config_.quiet_timeout) tracker_.CheckQuiet(*config_.quiet_timeout, !subscribers_.empty(), Now());
      });
      if (shortage_) shortage_->await_tick = false;
      StartWaiting();
    });
  }

  FeedReport Report() override {
    std::promise<FeedReport> made;
    std::future<FeedReport> answer = made.get_future();
    Post([this, made = std::move(made)]() mutable {
      FeedReport report = tracker_.Report(Now());
      report.is_backed_up = !waiting_.empty() && pauses_ == 0;
      report.decoding_time = std::chrono::nanoseconds(decoding_nanoseconds_.value());
      report.reading = reading_;
      report.fraction_read = fraction_read_;
      made.set_value(std::move(report));
    });
    return answer.get();
  }

  void Subscribe(std::shared_ptr<FeedSubscriber> subscriber) override {
    ++staying_subscribers_;
    InOrder([this, subscriber] {
      PublishIfChanged([this] { tracker_.AwaitFirstProducer(Now()); });
      subscribers_.push_back(subscriber);
      has_subscribers_ = true;
      subscriber->OnSubscribed(position_);
    });
  }

  void Unsubscribe(std::shared_ptr<FeedSubscriber> subscriber) override {
    --staying_subscribers_;
    InOrder([this, subscriber] {
      if (std::erase(subscribers_, subscriber) != 0)
        AfterPublished([subscriber] { subscriber->OnUnsubscribed(); });
      has_subscribers_ = !subscribers_.empty();
    });
  }

  void NoteDroppedWork() override {
    if (staying_subscribers_ == 0) ++drops_;
  }

  void Pause() override {
    Post([this] { ++pauses_; });
  }

  void Resume() override {
    Post([this] {
      --pauses_;
      StartWaiting();
    });
  }

  bool is_read() const override {
    return has_subscribers_ || (config_.journal != nullptr && config_.journal->IsRetaining());
  }
  uint64_t rejected_rows() const override { return rejected_rows_.value(); }
  const FeedConfig& config() const override { return config_; }
  Engine& engine() const override { return engine_; }

 private:
  // A delivery's, until every job has let go of it.
  struct Lease {
    // NOLINTNEXTLINE(bugprone-exception-escape): a delivery that is never released would stall its table.
    ~Lease() {
      counted = {};
      feed->Post([sequencer = feed.get(), name = std::move(producer), freed = bytes] {
        sequencer->tracker_.Release(name, sequencer->Now());
        sequencer->outstanding_bytes_ -= freed;
        sequencer->StartWaiting();
      });
      receipt.dropped = feed->drops_ != drops_before;
      if (done) done(receipt);
    }

    std::shared_ptr<Sequencer> feed;
    std::string producer;
    size_t bytes;
    Callback<void(const Receipt&)> done;
    Receipt receipt;
    memory::Block counted;
    Callback<void(const Receipt&)> logged;
    const uint64_t drops_before = feed->drops_;
  };

  // One try at decoding a delivery. It stays in one place, since the strand finds memory cold.
  struct Attempt {
    Attempt(Delivery pushed, memory::Block its_bytes, int its_node)
        : delivery(std::move(pushed)), counted(std::move(its_bytes)), node(its_node) {}

    Delivery delivery;
    memory::Block counted;  // The transport's buffer, against memory.limit.
    int node;               // Of that.
    bool alone = false;     // The table had nothing else in memory.
    bool last = false;
    bool try_again = false;
    Bundles bundles;
    JumpBase jump;
    std::optional<Error> error;
  };
  using AttemptPtr = std::unique_ptr<Attempt>;

  // From a delivery's finding no memory until one has been decoded. They go one at a time meanwhile.
  struct Shortage {
    std::optional<Instant> alone_since;  // When that first did not help.
    bool await_tick = false;
  };

  Instant Now() const { return engine_.clock().Now(); }
  bool KeepsRejections() const { return config_.reports_losses && engine_.rejected_rows().is_read(); }
  bool TracksTime() const { return config_.event_time != nullptr && !config_.watermark_waits_for_end; }

  void Post(Callback<void()> action) {
    const auto keep_alive = shared_from_this();
    strand_.Post(std::move(action));
  }

  // Runs `action` once the deliveries that are being decoded have had their turns.
  void InOrder(Callback<void()> action) {
    Post([this, action = std::move(action)]() mutable {
      turns_.push_back(std::move(action));
      TakeTurns();
    });
  }

  // Runs `action` once every delivery has had its turn, even those that a pause or congestion holds back.
  void Finish(Callback<void()> action) {
    Post([this, action = std::move(action)]() mutable {
      if (!finish_) finish_ = std::move(action);
      StartWaiting();
    });
  }

  void TakeTurns() {
    while (!turns_.empty() && turns_.front()) {
      const Callback<void()> turn = std::move(turns_.front());
      turns_.pop_front();
      turn();
    }
    StartWaiting();
  }

  bool MayStart() const {
    if (pauses_ != 0) return false;
    if (!shortage_) return outstanding_bytes_ < (engine_.pool().IsCongested() ? 1 : in_flight_bytes());
    // With no job to read it the table may have been dropped, and then no tick comes.
    return decoding_ == 0 && outstanding_bytes_ == 0 && (!shortage_->await_tick || subscribers_.empty());
  }

  bool OutOfPatience() const {
    return shortage_ && shortage_->alone_since &&
           (Now() - *shortage_->alone_since >= kMemoryPatience || subscribers_.empty());
  }

  void StartWaiting() {
    for (; !waiting_.empty() && MayStart(); waiting_.pop_front()) Start(std::move(waiting_.front()));
    if (finish_ && waiting_.empty() && turns_.empty()) std::exchange(finish_, {})();
  }

  void Start(AttemptPtr attempt) {
    attempt->alone = shortage_.has_value();
    attempt->last = OutOfPatience();
    ++decoding_;
    outstanding_bytes_ += attempt->delivery.bytes;
    // Adding to and taking from the ends of a deque leaves its other elements in place.
    Callback<void()>* turn = &turns_.emplace_back();
    const Scheduler::Where where{config_.stage.get(), attempt->node};
    engine_.scheduler().SubmitIngress(
        [self = shared_from_this(), turn, attempt = std::move(attempt)](size_t) mutable {
          self->Decode(*attempt);
          Sequencer* const sequencer = self.get();
          Callback<void()> conclude = [sequencer, attempt = std::move(attempt)]() mutable {
            sequencer->Conclude(std::move(attempt));
          };
          self->Post([sequencer, turn, conclude = std::move(conclude)]() mutable {
            *turn = std::move(conclude);
            sequencer->TakeTurns();
          });
        },
        where);
  }

  // On a worker.
  void Decode(Attempt& attempt) {
    Delivery& delivery = attempt.delivery;
    if (!delivery.decode) return;
    const Instant start = Clock::System().Now();
    StageTask task(config_.stage.get());
    task.reads.Add(attempt.node, 0, delivery.input.size());
    const FullDetail detail(KeepsRejections());
    const bool from_connector = delivery.transport == Transport::kConnector;
    try {
      attempt.bundles =
          CutIntoBundles(delivery.decode(), config_, engine_.config().bundle_rows, engine_.pool());
      task.reads.rows = attempt.bundles.row_count();
    } catch (const std::exception& failure) {
      attempt.error = CurrentError();
      attempt.try_again =
          !from_connector && !attempt.last && dynamic_cast<const memory::OutOfMemory*>(&failure) != nullptr;
    }
    if (from_connector) delivery.decode = {};  // Only rows need its text, which takes pooled memory.
    if (attempt.error && !attempt.try_again) RejectAll(attempt);
    decoding_nanoseconds_.Add(std::chrono::nanoseconds(Clock::System().Now() - start).count());
  }

  // In the delivery's turn.
  void Conclude(AttemptPtr attempt) {
    --decoding_;
    if (attempt->try_again || !put_back_.empty()) return PutBack(std::move(attempt));
    const Delivery& delivery = attempt->delivery;
    const bool is_confirmed = !delivery.confirm || delivery.confirm();
    if (!is_confirmed) {
      attempt->bundles = {};
      attempt->error.reset();
    }
    // The rest of what cannot be decoded does not wait all over again.
    if (!attempt->error || waiting_.empty()) shortage_.reset();
    if (TracksTime()) LookForJumps(*attempt);
    const EventTime greatest = attempt->bundles.Times().greatest;
    if (delivery.note_greatest_time && greatest != kBeforeTime) delivery.note_greatest_time(greatest);
    if (is_confirmed && delivery.locate) {
      position_.source = delivery.locate();
      reading_ = delivery.producer;
      fraction_read_ = delivery.fraction_read;
    }
    // A producer hears of a refused message and can send it again. A file would just have a hole.
    if (attempt->error && delivery.transport == Transport::kConnector) FailSubscribers(*attempt->error);
    Sequence(*attempt, greatest);
  }

  // Those that were decoded behind a delivery that found no memory give theirs up, and wait with it.
  void PutBack(AttemptPtr attempt) {
    if (!shortage_) shortage_.emplace(Shortage{});
    if (attempt->alone)
      shortage_ = {.alone_since = shortage_->alone_since.value_or(Now()), .await_tick = true};
    outstanding_bytes_ -= attempt->delivery.bytes;
    put_back_.push_back(
        std::make_unique<Attempt>(std::move(attempt->delivery), std::move(attempt->counted), attempt->node));
    if (decoding_ != 0) return;
    waiting_.insert(waiting_.begin(), std::move_iterator(put_back_.begin()),
                    std::move_iterator(put_back_.end()));
    put_back_.clear();
  }

  void LookForJumps(Attempt& attempt) const {
    using std::chrono::milliseconds;
    // Without a limit these are only noted. Old data is often sparse, but new data is seldom ahead of the
    // clock.
    constexpr milliseconds kLargeJump = std::chrono::days(35), kLargeJumpAhead = std::chrono::hours(1);
    const Delivery& delivery = attempt.delivery;
    const bool from_connector = delivery.transport == Transport::kConnector;
    const EventTime now = engine_.clock().WallTime().count();
    // A stream that has been quiet goes on from where its clock has got to meanwhile.
    const int64_t quiet_ms = from_connector ? 0 : std::max<int64_t>(now - position_.risen_at, 0);
    attempt.jump = position_.greatest_time == kBeforeTime ? JumpBase{now, true}
                                                          : JumpBase{position_.greatest_time + quiet_ms};
    const bool is_ahead =
        position_.greatest_time <= now && attempt.bundles.Times().greatest > now + kLargeJumpAhead.count();
    const milliseconds most = config_.max_jump.value_or(is_ahead ? kLargeJumpAhead : kLargeJump);
    try {
      const FullDetail detail(config_.max_jump && KeepsRejections());
      std::vector<Rejection> jumps = FindJumps(attempt.bundles, attempt.jump, most.count(),
                                               config_.max_jump.has_value(), config_, engine_);
      if (config_.max_jump || jumps.empty()) return;
      for (Rejection& jump : jumps) {
        jump.source = delivery.producer.empty() ? "table " + Quoted(config_.table) : delivery.producer;
        jump.line += delivery.lines_before + (from_connector ? position_.lines : 0);
      }
      config_.counters->jumps.Add(jumps.size(), jumps);
    } catch (const std::exception&) {
      if (!config_.max_jump) return;
      attempt.error = CurrentError();
      attempt.bundles = {};
      RejectAll(attempt);
    }
  }

  static void RejectAll(Attempt& attempt) {
    Decoded& decoded = attempt.bundles.decoded;
    decoded.Reject({.cause = attempt.error->what()});
    if (attempt.delivery.count_rows) decoded.rejected = attempt.delivery.count_rows();
  }

  void Sequence(Attempt& attempt, EventTime greatest_time) {
    Delivery& delivery = attempt.delivery;
    Bundles& bundles = attempt.bundles;
    const bool from_connector = delivery.transport == Transport::kConnector;
    Verdict verdict = Judge(delivery, bundles, greatest_time);
    verdict.jump = attempt.jump;
    Publication publication = Stamp(bundles, verdict, config_);

    Decoded& decoded = bundles.decoded;
    const uint64_t rows = verdict.after.rows - verdict.rows_before;
    Receipt receipt{.rejected = decoded.rejected};
    for (size_t i = 0; i < std::min(decoded.rejections.size(), Decoded::kMostRejections); ++i)
      receipt.rejections.push_back(decoded.rejections[i].Brief());
    if (config_.journal != nullptr && config_.journal->IsRetaining() && !publication.failure) {
      receipt.accepted = rows;
    } else if (!subscribers_.empty()) {
      for (const Publication::Part& part : publication.parts) receipt.accepted += part.rows->bundle->size();
    }
    receipt.unread = rows - receipt.accepted;
    rejected_rows_.Add(decoded.rejected);
    if (decoded.rejected != 0) config_.counters->rejected.Add(decoded.rejected, decoded.rejections);
    config_.counters->ingress_rows[static_cast<size_t>(delivery.transport)].Add(rows);
    // What a connector reads ahead of a job that has ended was never promised to anyone.
    if (!from_connector) config_.counters->unread_rows.Add(receipt.unread);

    Turn turn{.verdict = std::move(verdict),
              .accepted = receipt.accepted,
              .rejected = receipt.rejected,
              .unread = receipt.unread,
              .decoded = !attempt.error,
              .raw = std::move(delivery.raw)};
    const auto lease = std::make_shared<Lease>(shared_from_this(), delivery.producer, delivery.bytes,
                                               std::move(delivery.done), std::move(receipt),
                                               std::move(attempt.counted), std::move(delivery.logged));
    if (decoded.rejected != 0 && config_.reports_losses)
      engine_.rejected_rows().Add(decoded.rejected, std::move(decoded.rejections), lease);
    Publish(std::move(turn), std::move(publication), lease);
  }

  // Tells the tracker of the delivery, and moves past it.
  Verdict Judge(const Delivery& delivery, const Bundles& bundles, EventTime greatest) {
    const bool from_connector = delivery.transport == Transport::kConnector;
    const Instant now = Now();
    if (delivery.starts_input) position_.lines = 0;
    Verdict verdict{.producer = delivery.producer,
                    .lines_before = delivery.lines_before + (from_connector ? position_.lines : 0),
                    .rows_before = position_.rows};
    if (from_connector) position_.lines += bundles.decoded.line_count;
    position_.rows += bundles.row_count();
    if (TracksTime() && (delivery.joins || delivery.promises_only)) tracker_.Join(delivery.producer, now);
    // Becoming active can itself move the watermark: this may be the last producer that was expected.
    tracker_.Hear(delivery.producer, kBeforeTime, kBeforeTime, now);
    verdict.entry_watermark = tracker_.progress().watermark;
    if (TracksTime()) {
      const EventTime implied = config_.event_time->WatermarkAfter(greatest);
      tracker_.Hear(delivery.producer, delivery.promises_only ? kBeforeTime : implied, greatest, now);
    }
    verdict.after_rows = tracker_.progress();

    if (TracksTime() && delivery.watermark >= kEarliestTimestamp)
      tracker_.Hear(delivery.producer, std::min(*delivery.watermark, kLatestTimestamp), kBeforeTime, now);
    if (delivery.goodbye || delivery.flush) tracker_.Goodbye(delivery.producer, delivery.flush, now);
    verdict.after = EndTurn();
    return verdict;
  }

  const FeedPosition& EndTurn() {
    ++position_.turns;
    position_.progress = tracker_.progress();
    if (std::exchange(position_.greatest_time, tracker_.greatest_time()) != tracker_.greatest_time())
      position_.risen_at = engine_.clock().WallTime().count();
    ShowWatermark();
    return position_;
  }

  void ShowWatermark() const {
    const EventTime watermark = position_.progress.watermark;
    if (watermark != kBeforeTime && watermark != kEndOfTime) config_.counters->watermark = watermark;
  }

  // One with no rows and no news is still sent, so that a flush is done only after all before it.
  void Publish(Turn turn, Publication publication, const std::shared_ptr<Lease>& lease) {
    publication.lease = lease;
    publication.sequenced_at = Now();
    const auto shared = std::make_shared<const Publication>(std::move(publication));
    if (config_.journal == nullptr) {
      for (const auto& subscriber : subscribers_) subscriber->OnPublished(shared);
    } else {
      turn.producers = tracker_.TakeChanges();
      if (lease != nullptr) lease->receipt.unsaved = true;
      config_.journal->Append(std::move(turn), [subscribers = subscribers_, shared, lease] {
        if (lease != nullptr) lease->receipt.unsaved = false;
        if (lease != nullptr && lease->logged) lease->logged(lease->receipt);
        for (const auto& subscriber : subscribers) subscriber->OnPublished(shared);
      });
    }
    if (shared->failure) TakeSubscribers();
  }

  template <typename Change>
  void PublishIfChanged(Change change) {
    change();
    if (tracker_.progress() == position_.progress && !tracker_.has_changes()) return;
    const FeedPosition& after = EndTurn();
    Publish({.verdict = {.after = after}}, {.after = after}, nullptr);
  }

  void AfterPublished(Callback<void()> action) const {
    config_.journal != nullptr ? config_.journal->AfterAppended(std::move(action)) : action();
  }

  void FailSubscribers(const Error& error) {
    for (const auto& subscriber : TakeSubscribers())
      AfterPublished([subscriber, error] { subscriber->OnFailed(error); });
  }

  std::vector<std::shared_ptr<FeedSubscriber>> TakeSubscribers() {
    has_subscribers_ = false;
    return std::exchange(subscribers_, {});
  }

  Engine& engine_;
  const FeedConfig config_;
  Strand strand_;
  WatermarkTracker tracker_;
  std::deque<AttemptPtr> waiting_;
  // In the order pushed. One is empty while its delivery is being decoded.
  std::deque<Callback<void()>> turns_;
  std::vector<AttemptPtr> put_back_;
  size_t decoding_ = 0;           // Deliveries in `turns_`.
  size_t outstanding_bytes_ = 0;  // Of those, and of the ones that jobs still hold.
  std::optional<Shortage> shortage_;
  size_t pauses_ = 0;
  Callback<void()> finish_;  // An End or Fail that waits for the deliveries before it.
  std::vector<std::shared_ptr<FeedSubscriber>> subscribers_;
  std::atomic<bool> has_subscribers_ = false;    // Any thread may read this.
  std::atomic<size_t> staying_subscribers_ = 0;  // As of the calls, which take effect later.
  std::atomic<uint64_t> drops_ = 0;
  Counter rejected_rows_;
  Counter decoding_nanoseconds_;
  std::string reading_;
  std::optional<double> fraction_read_;
  FeedPosition position_;
};

}  // namespace

size_t Feed::in_flight_bytes() const { return engine().in_flight_bytes(config().journal != nullptr ? 2 : 1); }

std::shared_ptr<Feed> Feed::Create(Engine& engine, FeedConfig config, const FeedState& restored) {
  if (config.counters == nullptr) config.counters = std::make_shared<TableCounters>();
  config.stage = engine.stages().Create();
  return std::make_shared<Sequencer>(engine, std::move(config), restored);
}

}  // namespace penstock::engine
