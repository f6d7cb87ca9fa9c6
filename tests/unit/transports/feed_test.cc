#include <future>
#include <mutex>

#include "engine/runtime/progress.h"
#include "engine/runtime/scheduler.h"
#include "held_table.h"
#include "tests/support/catch.h"

namespace penstock::ingress::testing {
namespace {

// A job that finishes with its deliveries only when it is told to.
class SlowJob final : public engine::FeedSubscriber {
 public:
  void OnSubscribed(const engine::FeedPosition&) override { subscribed = true; }
  void OnPublished(engine::PublicationPtr turn) override {
    if (turn->after.progress.watermark == kEndOfTime) ended = true;
    const std::lock_guard lock(mutex_);
    turns_.push_back(std::move(turn));
  }
  void OnFailed(Error) override {}
  void OnUnsubscribed() override {}

  void CatchUp() {
    std::vector<engine::PublicationPtr> finished;
    const std::lock_guard lock(mutex_);
    finished.swap(turns_);
  }

  std::atomic<bool> subscribed = false;
  std::atomic<bool> ended = false;

 private:
  std::mutex mutex_;
  std::vector<engine::PublicationPtr> turns_;
};

// A real feed with one worker. Delivery N is one bad row on line N, which shows their order.
struct SlowFeed {
  SlowFeed() { feed->Subscribe(job); }
  ~SlowFeed() {
    feed->Unsubscribe(job);
    Settle();
    job->CatchUp();
  }

  void Push(size_t bytes, const std::atomic<bool>* fits = nullptr) {
    const auto decode = [this, fits, line = ++pushed] {
      if (fits != nullptr && !*fits) throw memory::OutOfMemory("no memory");
      ++decoded;
      return engine::Decoded{.rejected = 1, .rejections = {{.line = line}}};
    };
    feed->Push({.producer = std::to_string(pushed),
                .transport = Transport::kHttp,
                .decode = decode,
                .count_rows = [] { return 1000; },
                .bytes = bytes});
  }
  // Each round runs what the round before it queued.
  void Settle() const {
    for (int round = 0; round < 8; ++round) {
      std::promise<void> reached;
      const std::future<void> done = reached.get_future();
      engine.scheduler().SubmitIngress(
          [reached = std::move(reached)](size_t) mutable { reached.set_value(); });
      done.wait();
    }
  }
  void Tick(std::chrono::seconds passed) {
    clock.Advance(passed);
    feed->CheckIdle();
    Settle();
  }
  std::vector<uint64_t> Order() const {
    std::vector<uint64_t> lines;
    for (const Rejection& row : feed->config().counters->rejected.Latest()) lines.push_back(row.line);
    return lines;
  }

  ManualClock clock;
  uint64_t pushed = 0;
  std::atomic<size_t> decoded = 0;
  std::atomic<bool> memory_is_free = false;
  memory::Pool pool{{.limit_bytes = size_t{32} << 20}};
  engine::Engine engine{{.threads = 1}, pool, clock};
  std::shared_ptr<SlowJob> job = std::make_shared<SlowJob>();
  std::shared_ptr<engine::Feed> feed = engine::Feed::Create(engine, {.table = "t"});
};

TEST_CASE_METHOD(SlowFeed,
                 "a feed decodes only so far ahead of its jobs, which a new job does not wait for") {
  for (int i = 0; i < 4; ++i) Push(engine.in_flight_bytes() / 2);
  Settle();
  CHECK(decoded == 2);
  const auto other = std::make_shared<SlowJob>();
  feed->Subscribe(other);
  feed->Unsubscribe(other);
  CHECK(other->subscribed);
  job->CatchUp();
  Settle();
  CHECK(Order() == std::vector<uint64_t>{1, 2, 3, 4});
}

TEST_CASE_METHOD(SlowFeed, "the end of an input does not overtake deliveries that wait") {
  feed->Pause();
  for (int i = 0; i < 2; ++i) Push(engine.in_flight_bytes());
  feed->End();
  Settle();
  CHECK(decoded == 0);
  feed->Resume();
  Settle();
  CHECK(decoded == 1);
  CHECK_FALSE(job->ended);
  job->CatchUp();
  Settle();
  CHECK(decoded == 2);
  CHECK(job->ended);
}

TEST_CASE_METHOD(SlowFeed, "a delivery that finds no memory waits for it, and keeps its place") {
  Push(1);
  Push(1, &memory_is_free);
  Push(1);
  Tick(std::chrono::seconds(60));  // The job's own slowness uses up no patience.
  job->CatchUp();
  Settle();
  Tick(std::chrono::seconds(4));
  CHECK(Order() == std::vector<uint64_t>{1});
  memory_is_free = true;
  Tick(std::chrono::seconds(0));
  CHECK(Order() == std::vector<uint64_t>{1, 2, 3});
}

TEST_CASE_METHOD(SlowFeed, "a delivery that never fits has all its rows rejected, and the next goes on") {
  Push(1, &memory_is_free);
  Push(1);
  Settle();
  Tick(std::chrono::seconds(5));
  job->CatchUp();
  Settle();
  CHECK(Order() == std::vector<uint64_t>{0, 2});
  CHECK(feed->config().counters->rejected.count() == 1001);
}

}  // namespace
}  // namespace penstock::ingress::testing
