#include "ingress/storage/catch_up.h"

#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <utility>

#include "engine/runtime/bundling.h"
#include "engine/runtime/scheduler.h"
#include "engine/runtime/strand.h"
#include "ingress/storage/log_reader.h"

namespace penstock::storage {

using engine::FeedPosition;
using engine::FeedSubscriber;
using engine::PublicationPtr;

// Stands between the feeds and the job. Its state belongs to its strand, on which it calls the job.
class CatchUp::Relay : public std::enable_shared_from_this<Relay> {
 public:
  Relay(const std::vector<Input>& inputs, engine::Engine& engine) : strand_(engine.serial_nanoseconds()) {
    for (const Input& input : inputs) ends_.push_back({input.feed});
  }

  std::stop_token stop_token() const { return stop_.get_token(); }
  bool is_over() const { return live_ || stop_.stop_requested(); }

  // Gives the feed's position, unless the relay has been cut.
  std::future<std::optional<FeedPosition>> Tap(size_t input) {
    auto tap = std::make_shared<FromFeed>(shared_from_this(), input);
    std::future<std::optional<FeedPosition>> position = tap->position.get_future();
    Post([this, input, tap] {
      if (stop_.stop_requested()) return tap->position.set_value(std::nullopt);
      ends_[input].feed->Subscribe(ends_[input].tap = tap);
    });
    return position;
  }

  std::shared_ptr<engine::Publisher> PublisherOf(size_t input, FeedPosition start) {
    return std::make_shared<ToJob>(shared_from_this(), input, std::move(start));
  }

  void PublishReplayed(size_t input, PublicationPtr publication) {
    Post([this, input, publication = std::move(publication)] {
      if (!stop_.stop_requested()) ends_[input].job->OnPublished(publication);
    });
  }

  void GoLive() {
    Post([this] {
      if (stop_.stop_requested()) return;
      for (const auto& [input, tell] : std::exchange(kept_, {})) tell(*ends_[input].job);
      live_ = true;
    });
  }

  // Leaves the feeds, and tells the job of `error` if there is one.
  void Cut(std::optional<Error> error = std::nullopt) {
    Post([this, error = std::move(error)] {
      if (error && ends_[0].job != nullptr) ends_[0].job->OnFailed(*error);
      LeaveFeeds();
      for (End& end : ends_) end.job.reset();
    });
  }

 private:
  using Tell = Callback<void(FeedSubscriber&)>;

  struct End {
    std::shared_ptr<engine::Feed> feed;
    std::shared_ptr<FeedSubscriber> tap;
    std::shared_ptr<FeedSubscriber> job;
  };

  struct FromFeed final : FeedSubscriber {
    FromFeed(std::shared_ptr<Relay> to, size_t number) : relay(std::move(to)), input(number) {}

    void OnSubscribed(const FeedPosition& at) override { position.set_value(at); }
    void OnPublished(PublicationPtr publication) override {
      relay->Pass(input, [publication = std::move(publication)](FeedSubscriber& job) {
        job.OnPublished(publication);
      });
    }
    void OnFailed(Error error) override {
      relay->Pass(input, [error](FeedSubscriber& job) { job.OnFailed(error); });
    }
    void OnUnsubscribed() override {
      relay->Pass(input, [](FeedSubscriber& job) { job.OnUnsubscribed(); });
    }

    const std::shared_ptr<Relay> relay;
    const size_t input;
    std::promise<std::optional<FeedPosition>> position;
  };

  struct ToJob final : engine::Publisher {
    ToJob(std::shared_ptr<Relay> from, size_t number, FeedPosition first)
        : relay(std::move(from)), input(number), feed(relay->ends_[input].feed), start(std::move(first)) {}

    void Subscribe(std::shared_ptr<FeedSubscriber> job) override {
      job->OnSubscribed(start);
      relay->Post([end = &relay->ends_[input], job = std::move(job)] { end->job = job; });
    }
    void Unsubscribe(std::shared_ptr<FeedSubscriber> job) override {
      relay->Post([to = relay.get(), number = input, job = std::move(job)] { to->Leave(number, *job); });
    }
    uint64_t rejected_rows() const override { return feed->rejected_rows(); }
    const engine::FeedConfig& config() const override { return feed->config(); }

    const std::shared_ptr<Relay> relay;
    const size_t input;
    const std::shared_ptr<engine::Feed> feed;
    const FeedPosition start;
  };

  void Post(Callback<void()> action) {
    const auto keep_alive = shared_from_this();
    strand_.Post(std::move(action));
  }

  void Pass(size_t input, Tell tell) {
    Post([this, input, tell = std::move(tell)]() mutable {
      if (stop_.stop_requested()) return;
      if (live_) return tell(*ends_[input].job);
      kept_.emplace_back(input, std::move(tell));
    });
  }

  // A job leaves all its feeds together, so the first to be left ends the replay of all.
  void Leave(size_t input, FeedSubscriber& job) {
    End& end = ends_[input];
    if (live_ && end.tap != nullptr) return end.feed->Unsubscribe(std::exchange(end.tap, nullptr));
    LeaveFeeds();
    job.OnUnsubscribed();
  }

  void LeaveFeeds() {
    stop_.request_stop();
    kept_.clear();
    for (End& end : ends_) {
      if (end.tap != nullptr) end.feed->Unsubscribe(std::exchange(end.tap, nullptr));
    }
  }

  engine::Strand strand_;
  std::vector<End> ends_;
  std::deque<std::pair<size_t, Tell>> kept_;
  std::atomic<bool> live_ = false;
  std::stop_source stop_;
};

// Reads turns, has the workers decode a few ahead, and publishes them in order. Used by one thread.
class CatchUp::Replay {
 public:
  Replay(CatchUp& owner, std::stop_token stop) : owner_(owner), stop_(std::move(stop)) {
    for (size_t i = 0; i < owner.inputs_.size(); ++i)
      readers_.emplace_back(owner.inputs_[i].log, owner.starts_[i].turns);
    heads_.resize(readers_.size());
  }

  // Of each input: those that have been taken.
  std::vector<uint64_t> Turns() const {
    std::vector<uint64_t> turns(readers_.size());
    for (size_t i = 0; i < turns.size(); ++i) turns[i] = readers_[i].turns() - (heads_[i] ? 1 : 0);
    return turns;
  }

  // Takes the earliest turn that is within `ends`, which are on disk. False if there is none.
  bool TakeOne(const std::vector<FeedPosition>& ends) {
    std::shared_ptr<const StoredTurn>* earliest = nullptr;
    for (size_t i = 0; i < heads_.size(); ++i) {
      if (!heads_[i] && readers_[i].turns() < ends[i].turns)
        heads_[i] = std::make_shared<StoredTurn>(readers_[i].Next());
      if (heads_[i] && (earliest == nullptr || heads_[i]->record.stamp < (*earliest)->record.stamp))
        earliest = &heads_[i];
    }
    if (earliest == nullptr || stop_.stop_requested()) return false;
    Pending pending{static_cast<size_t>(earliest - heads_.data()), std::move(*earliest)};
    while (decoding_.size() > owner_.engine_.worker_count() || (!decoding_.empty() && !HasRoom()))
      PublishOne();
    AwaitRoom();
    constexpr size_t kOverheadBytes = 1024;
    pending.lease = std::make_shared<Lease>(room_, pending.turn->rows.size + kOverheadBytes);
    Decode(pending);
    decoding_.push_back(std::move(pending));
    return true;
  }

  // Returns once the job has written the results of all.
  void Finish() {
    while (!decoding_.empty() && !stop_.stop_requested()) PublishOne();
    std::unique_lock lock(room_->mutex);
    room_->freed.wait(lock, stop_, [&] { return room_->taken_bytes == 0; });
  }

 private:
  struct Room {
    std::mutex mutex;
    std::condition_variable_any freed;
    std::atomic<size_t> taken_bytes = 0;
  };
  struct Lease {
    Lease(std::shared_ptr<Room> of, size_t size) : room(std::move(of)), bytes(size) {
      room->taken_bytes += bytes;
    }
    ~Lease() {
      const std::lock_guard lock(room->mutex);
      room->taken_bytes -= bytes;
      room->freed.notify_one();
    }

    const std::shared_ptr<Room> room;
    const size_t bytes;
  };
  struct Pending {
    size_t input;
    std::shared_ptr<const StoredTurn> turn;
    std::shared_ptr<Lease> lease;
    std::future<engine::Bundles> bundles;
  };

  bool HasRoom() const {
    return room_->taken_bytes < (owner_.engine_.pool().IsCongested() ? 1 : owner_.engine_.in_flight_bytes());
  }

  void AwaitRoom() {
    std::unique_lock lock(room_->mutex);
    room_->freed.wait(lock, stop_, [&] { return HasRoom(); });
  }

  void Decode(Pending& pending) const {
    const Input& input = owner_.inputs_[pending.input];
    std::promise<engine::Bundles> promise;
    pending.bundles = promise.get_future();
    owner_.engine_.scheduler().SubmitIngress(
        [turn = pending.turn, feed = input.feed, format = input.format,
         promise = std::move(promise)](size_t) mutable {
          try {
            const engine::Engine& engine = feed->engine();
            const engine::FeedConfig& config = feed->config();
            engine::StageTask task(config.stage.get());
            engine::Bundles bundles =
                engine::CutIntoBundles(turn->ReadRows(engine.pool()).Decode(*format, engine.pool()), config,
                                       engine.config().bundle_rows, engine.pool());
            task.reads.rows = bundles.row_count();
            if (config.max_jump)
              engine::FindJumps(bundles, turn->record.verdict.jump, config.max_jump->count(), true, config,
                                engine);
            promise.set_value(std::move(bundles));
          } catch (...) {
            promise.set_exception(std::current_exception());
          }
        },
        {input.feed->config().stage.get()});
  }

  // Rows that were acknowledged cannot be rejected now, so it waits for memory longer than a feed does.
  engine::Bundles Decoded(Pending& pending) const {
    constexpr int kMostTries = 300;
    constexpr std::chrono::milliseconds kPause{100};
    for (int tries = 1;; ++tries) {
      try {
        return pending.bundles.get();
      } catch (const memory::OutOfMemory&) {
        if (tries == kMostTries || stop_.stop_requested()) throw;
      }
      std::this_thread::sleep_for(kPause);
      Decode(pending);
    }
  }

  void PublishOne() {
    Pending pending = std::move(decoding_.front());
    decoding_.pop_front();
    const Input& input = owner_.inputs_[pending.input];
    const engine::Verdict& verdict = pending.turn->record.verdict;
    engine::Bundles bundles = Decoded(pending);
    engine::Publication publication = engine::Stamp(bundles, verdict, input.feed->config());
    publication.lease = std::move(pending.lease);
    publication.sequenced_at = owner_.engine_.clock().Now();
    owner_.relay_->PublishReplayed(pending.input,
                                   std::make_shared<const engine::Publication>(std::move(publication)));
    input.pin->turns = verdict.after.turns;
  }

  CatchUp& owner_;
  const std::stop_token stop_;
  std::deque<LogReader> readers_;
  std::vector<std::shared_ptr<const StoredTurn>> heads_;  // Read, and not yet taken.
  std::deque<Pending> decoding_;
  const std::shared_ptr<Room> room_ = std::make_shared<Room>();
};

CatchUp::CatchUp(std::vector<Input> inputs, engine::Engine& engine)
    : engine_(engine), inputs_(std::move(inputs)), relay_(std::make_shared<Relay>(inputs_, engine)) {
  std::vector<uint64_t> turns;
  for (const Input& input : inputs_) {
    input.pin->awaits_rows = true;
    starts_.push_back(input.from.value_or(input.log->end()));
    turns.push_back(starts_.back().turns);
  }
  if (!IsNear(turns)) return;
  Subscribe();
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!inputs_[i].from) starts_[i] = seams_[i];
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape): a relay that is left subscribed would stall its tables.
CatchUp::~CatchUp() {
  relay_->Cut();
  if (thread_.joinable()) thread_.join();
}

const FeedPosition& CatchUp::start(size_t input) const { return starts_.at(input); }

std::shared_ptr<engine::Publisher> CatchUp::publisher(size_t input) const {
  return relay_->PublisherOf(input, starts_.at(input));
}

bool CatchUp::is_over() const { return relay_->is_over(); }

bool CatchUp::IsNear(const std::vector<uint64_t>& turns) const {
  constexpr uint64_t kNearSegments = 4;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i].log->SegmentsAfter(turns[i]) > kNearSegments) return false;
  }
  return true;
}

void CatchUp::Subscribe() {
  std::vector<std::future<std::optional<FeedPosition>>> positions(inputs_.size());
  for (size_t i = 0; i < inputs_.size(); ++i) positions[i] = relay_->Tap(i);
  for (auto& position : positions) seams_.push_back(position.get().value_or(FeedPosition()));
  for (const Input& input : inputs_) input.pin->awaits_rows = false;
  subscribed_ = true;
}

void CatchUp::Start() {
  if (subscribed_ && std::ranges::equal(starts_, seams_, {}, &FeedPosition::turns, &FeedPosition::turns)) {
    inputs_.clear();
    return relay_->GoLive();
  }
  thread_ = std::thread([this] {
    pthread_setname_np(pthread_self(), "replay");
    try {
      Run(relay_->stop_token());
    } catch (const std::exception&) {
      failed_ = !relay_->is_over();
      relay_->Cut(CurrentError());
    }
    inputs_.clear();
  });
}

void CatchUp::Run(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kStep{100};
  constexpr int kTurnsPerLook = 64;
  Replay replay(*this, stop);
  while (!subscribed_ && !stop.stop_requested()) {
    std::vector<FeedPosition> ends(inputs_.size());
    std::ranges::transform(inputs_, ends.begin(), [](const Input& input) { return input.log->end(); });
    int taken = 0;
    while (taken < kTurnsPerLook && replay.TakeOne(ends)) ++taken;
    if (IsNear(replay.Turns())) Subscribe();
  }
  for (size_t i = 0; i < inputs_.size(); ++i) {
    while (!stop.stop_requested() && !inputs_[i].log->AwaitTurns(seams_[i].turns, kStep)) {
    }
  }
  while (!stop.stop_requested() && replay.TakeOne(seams_)) {
  }
  replay.Finish();
  relay_->GoLive();
}

}  // namespace penstock::storage
