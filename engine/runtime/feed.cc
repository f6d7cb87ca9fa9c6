#include "engine/runtime/feed.h"

#include <algorithm>
#include <deque>

#include "engine/pipeline/event_time.h"
#include "engine/runtime/bundling.h"
#include "engine/runtime/engine.h"
#include "engine/runtime/scheduler.h"
#include "engine/runtime/strand.h"
#include "engine/runtime/watermark_tracker.h"

namespace penstock::engine {
namespace {

// All of its state belongs to its strand, on which it does a constant amount of work a bundle.
class Sequencer final : public Feed, public std::enable_shared_from_this<Sequencer> {
 public:
  Sequencer(Engine& engine, FeedConfig config)
      : engine_(engine),
        config_(std::move(config)),
        tracker_(config_.idle_timeout, config_.expected_producers, engine.clock().Now()) {}

  void Push(Delivery delivery) override {
    Post([this, delivery = std::move(delivery)]() mutable { Admit(std::move(delivery)); });
  }

  void End() override {
    InOrder([this] {
      tracker_.End();
      Publish(nullptr, nullptr);
    });
  }

  void Fail(Error error) override {
    InOrder([this, error] { FailSubscribers(error); });
  }

  void CheckIdle() override {
    Post([this] { PublishIfChanged([this] { tracker_.CheckIdle(Now()); }); });
  }

  void Subscribe(std::shared_ptr<FeedSubscriber> subscriber) override {
    InOrder([this, subscriber] {
      PublishIfChanged([this] { tracker_.AwaitFirstProducer(Now()); });
      subscribers_.push_back(subscriber);
      subscriber->OnSubscribed(tracker_.progress(), tracker_.greatest_time());
    });
  }

  void Unsubscribe(std::shared_ptr<FeedSubscriber> subscriber) override {
    InOrder([this, subscriber] {
      if (std::erase(subscribers_, subscriber) != 0) subscriber->OnUnsubscribed();
    });
  }

  const FeedConfig& config() const override { return config_; }
  Engine& engine() const override { return engine_; }

 private:
  // A delivery's, until every job has let go of it.
  struct Lease {
    ~Lease() {
      feed->Post([sequencer = feed.get(), name = std::move(producer)] {
        sequencer->tracker_.Release(name, sequencer->Now());
      });
      if (done) done(receipt);
    }

    std::shared_ptr<Sequencer> feed;
    std::string producer;
    Callback<void(const Receipt&)> done;
    Receipt receipt;
  };

  Instant Now() const { return engine_.clock().Now(); }

  void Post(Callback<void()> action) {
    const auto keep_alive = shared_from_this();
    strand_.Post(std::move(action));
  }

  // Runs `action` once all that was pushed before has been sequenced.
  void InOrder(Callback<void()> action) {
    Post([this, action = std::move(action)]() mutable {
      turns_.push_back(std::move(action));
      TakeTurns();
    });
  }

  void TakeTurns() {
    while (!turns_.empty() && turns_.front()) {
      const Callback<void()> turn = std::move(turns_.front());
      turns_.pop_front();
      turn();
    }
  }

  void Admit(Delivery delivery) {
    tracker_.Hold(delivery.producer, delivery.paused);
    // Adding to and taking from the ends of a deque leaves its other elements in place.
    Callback<void()>* turn = &turns_.emplace_back();
    engine_.scheduler().Submit(memory::Impact::kLow, [self = shared_from_this(), turn,
                                                      delivery = std::move(delivery)](size_t) mutable {
      Callback<void()> sequence = self->Decode(std::move(delivery));
      self->Post([sequencer = self.get(), turn, sequence = std::move(sequence)]() mutable {
        *turn = std::move(sequence);
        sequencer->TakeTurns();
      });
    });
  }

  // On a worker. Returns what is left to do in the delivery's turn.
  Callback<void()> Decode(Delivery delivery) {
    Bundles bundles;
    std::optional<Error> broken;
    try {
      if (const auto decode = std::move(delivery.decode)) {
        bundles = CutIntoBundles(decode(), config_, engine_.config().bundle_rows, engine_.pool());
      }
    } catch (const std::exception&) {
      // A producer hears of a refused message and can send it again. A file would just have a hole.
      if (delivery.transport == Transport::kConnector) broken = CurrentError();
      bundles.decoded.Reject({.cause = CurrentError().what()});
    }
    return [this, delivery = std::move(delivery), bundles = std::move(bundles), broken]() mutable {
      if (broken) FailSubscribers(*broken);
      Sequence(delivery, bundles);
    };
  }

  void Sequence(Delivery& delivery, Bundles& bundles) {
    Decoded& decoded = bundles.decoded;
    const bool from_connector = delivery.transport == Transport::kConnector;
    const auto origin = std::make_shared<const Origin>(
        Origin{delivery.producer.empty() ? "table " + Quoted(config_.table) : delivery.producer, lines_,
               std::move(decoded.lines)});
    if (from_connector) lines_ += decoded.line_count;
    for (Rejection& rejection : decoded.rejections) {
      rejection.source = origin->source;
      if (rejection.line != 0) rejection.line += origin->lines_before;
    }
    if (decoded.rejected != 0) config_.counters->rejected.Add(decoded.rejected, decoded.rejections);

    const auto lease =
        std::make_shared<Lease>(shared_from_this(), delivery.producer, std::move(delivery.done),
                                Receipt{.rejected = decoded.rejected, .rejections = decoded.rejections});
    const std::span<const Bundles::Piece> pieces = bundles.pieces;
    for (const auto& piece : pieces.first(bundles.pieces_before_failure)) SequenceRows(piece, origin, lease);
    if (config_.errors == ErrorPolicy::kFail && !decoded.rejections.empty()) {
      FailSubscribers(Error(decoded.rejections.front().ToString(),
                            "'errors' = 'skip' on the table counts bad rows and goes on"));
    }
    for (const auto& piece : pieces.subspan(bundles.pieces_before_failure))
      SequenceRows(piece, origin, lease);
    config_.counters->ingress_rows[static_cast<size_t>(delivery.transport)].Add(lease->receipt.accepted +
                                                                                lease->receipt.unread);
    // What a connector reads ahead of a job that has ended was never promised to anyone.
    if (!from_connector) config_.counters->unread_rows.Add(lease->receipt.unread);

    const Progress before = tracker_.progress();
    const bool has_time = config_.event_time != nullptr;
    const EventTime promised = has_time && delivery.watermark >= kEarliestTimestamp
                                   ? std::min(*delivery.watermark, kLatestTimestamp)
                                   : kBeforeTime;
    tracker_.Hear(delivery.producer, promised, kBeforeTime, Now());
    if (delivery.goodbye || delivery.flush) tracker_.Goodbye(delivery.producer, delivery.flush, Now());
    // With no rows and no news it is still sent, so that a flush is done only after all before it.
    if (tracker_.progress() != before || pieces.empty()) Publish(nullptr, lease);
  }

  void SequenceRows(const Bundles::Piece& piece, const std::shared_ptr<const Origin>& origin,
                    const std::shared_ptr<Lease>& lease) {
    // Becoming active can itself move the watermark: this may be the last producer that was expected.
    tracker_.Hear(lease->producer, kBeforeTime, kBeforeTime, Now());
    Arrival arrival{.bundle = piece.bundle,
                    .rows_before = rows_,
                    .origin = origin,
                    .first_row_in_origin = piece.first_row,
                    .event_time = config_.event_time,
                    .entry_watermark = tracker_.progress().watermark};
    if (config_.event_time != nullptr) {
      tracker_.Hear(lease->producer, config_.event_time->WatermarkAfter(piece.greatest_time),
                    piece.greatest_time, Now());
    }
    arrival.exit_watermark = tracker_.progress().watermark;
    rows_ += piece.bundle->size();
    (subscribers_.empty() ? lease->receipt.unread : lease->receipt.accepted) += piece.bundle->size();
    Publish(std::make_shared<const Arrival>(std::move(arrival)), lease);
  }

  void Publish(const std::shared_ptr<const Arrival>& rows, const std::shared_ptr<const void>& lease) {
    const Marker marker{tracker_.progress(), lease, Now()};
    if (marker.progress.watermark != kEndOfTime) config_.counters->watermark = marker.progress.watermark;
    for (const auto& subscriber : subscribers_) subscriber->OnArrival(rows, marker);
  }

  template <typename Change>
  void PublishIfChanged(Change change) {
    const Progress before = tracker_.progress();
    change();
    if (tracker_.progress() != before) Publish(nullptr, nullptr);
  }

  void FailSubscribers(const Error& error) {
    for (const auto& subscriber : std::exchange(subscribers_, {})) subscriber->OnFailed(error);
  }

  Engine& engine_;
  const FeedConfig config_;
  Strand strand_;
  WatermarkTracker tracker_;
  std::deque<Callback<void()>>
      turns_;  // In the order pushed. One is empty while its delivery is being decoded.
  std::vector<std::shared_ptr<FeedSubscriber>> subscribers_;
  uint64_t rows_ = 0;
  uint64_t lines_ = 0;
};

}  // namespace

std::shared_ptr<Feed> Feed::Create(Engine& engine, FeedConfig config) {
  if (config.counters == nullptr) config.counters = std::make_shared<TableCounters>();
  return std::make_shared<Sequencer>(engine, std::move(config));
}

}  // namespace penstock::engine
