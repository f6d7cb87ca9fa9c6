// The scheduler, the rules of time, and whole jobs.

#include <algorithm>
#include <latch>
#include <numeric>
#include <random>

#include "engine/runtime/scheduler.h"
#include "engine/runtime/watermark_tracker.h"
#include "memory/topology.h"
#include "tests/support/catch.h"
#include "tests/support/engine_rig.h"

namespace penstock::engine::testing {
namespace {

using namespace std::chrono_literals;
using memory::Impact;
using Rows = RunningJob::Rows;

std::string Tumble(const std::string& table, const std::string& seconds = "0.01") {
  return "TUMBLE(TABLE " + table + ", DESCRIPTOR(ts), INTERVAL '" + seconds + "' SECOND)";
}

std::string Counts(const std::string& table) {
  return "SELECT window_start, COUNT(*) FROM " + Tumble(table) + " GROUP BY window_start, window_end";
}

std::string JoinOf(const std::string& left, const std::string& right) {
  return "SELECT l.window_start, l.v, r.v FROM " + left + " l JOIN " + right +
         " r ON l.k = r.k AND l.window_start = r.window_start AND l.window_end = r.window_end";
}

bool FailedWith(const RunningJob& running, const std::string& cause) {
  running.job->Wait();
  return running.job->state() == JobState::kFailed &&
         std::string(running.job->error()->what()).find(cause) != std::string::npos;
}

const memory::NodeMap kThisMachine({}, memory::AllowedCpus());

TEST_CASE("a worker takes the most pressing task first") {
  std::vector<int> order;
  {
    Scheduler scheduler(1, kThisMachine, BestSimd(), 1ms);
    scheduler.Submit(Impact::kLow, [&](size_t) {
      scheduler.SubmitIngress([&](size_t) { order.push_back(5); });
      scheduler.Submit(Impact::kLow, [&](size_t) { order.push_back(4); });
      scheduler.Submit(Impact::kHigh, [&](size_t) { order.push_back(2); });
      scheduler.Submit(Impact::kUrgent, [&](size_t) { order.push_back(1); });
      scheduler.Submit(Impact::kHigh, [&](size_t) { order.push_back(3); });
    });
  }
  CHECK(order == std::vector{1, 2, 3, 4, 5});
}

TEST_CASE("sleeping workers wake and steal what one worker has queued") {
  constexpr size_t kWorkers = 4;
  std::latch all_running(kWorkers + 1);
  std::vector<size_t> workers(kWorkers);
  {
    Scheduler scheduler(kWorkers, kThisMachine, BestSimd(), 1ms);
    scheduler.Submit(Impact::kHigh, [&](size_t) {
      for (size_t& ran_on : workers) {
        scheduler.Submit(Impact::kHigh, [&](size_t worker) {
          ran_on = worker;
          all_running.arrive_and_wait();
        });
      }
    });
    all_running.arrive_and_wait();
  }
  CHECK(std::set(workers.begin(), workers.end()).size() == kWorkers);
}

TEST_CASE("a throttle leaves some workers only urgent tasks, and keeps input waiting") {
  constexpr size_t kWorkers = 4;
  std::atomic<bool> throttled = true;
  std::promise<bool> input_ran_throttled;
  std::array<std::atomic<int>, kWorkers> ordinary_tasks{};
  std::latch done(200);
  std::latch all_urgent(kWorkers + 1);
  Scheduler scheduler(kWorkers, kThisMachine, BestSimd(), 1ms);
  scheduler.Throttle({.dram_workers = 1, .ingress_paused = true});
  scheduler.SubmitIngress([&](size_t) { input_ran_throttled.set_value(throttled); });
  for (size_t w = 0; w < kWorkers; ++w)
    scheduler.Submit(Impact::kUrgent, [&](size_t) { all_urgent.arrive_and_wait(); });
  all_urgent.arrive_and_wait();
  for (int i = 0; i < 200; ++i) {
    scheduler.Submit(i % 2 == 0 ? Impact::kHigh : Impact::kLow, [&](size_t worker) {
      ++ordinary_tasks[worker];
      done.count_down();
    });
  }
  done.wait();
  CHECK(std::count(ordinary_tasks.begin(), ordinary_tasks.end(), 200) == 1);
  throttled = false;
  scheduler.Throttle({kWorkers});
  CHECK_FALSE(input_ran_throttled.get_future().get());
}

struct Producers {
  explicit Producers(size_t expected = 0, std::chrono::seconds timeout = 30s)
      : tracker(timeout, expected, now) {}

  void Send(const std::string& name, EventTime time, bool goodbye = false, bool flush = false) {
    tracker.Hold(name, paused);
    tracker.Hear(name, time - 1, time, now);
    if (goodbye) tracker.Goodbye(name, flush, now);
    tracker.Release(name, now);
  }
  void Wait(std::chrono::seconds time) { tracker.CheckIdle(now += time); }
  EventTime watermark() const { return tracker.progress().watermark; }

  Instant now;
  std::shared_ptr<std::atomic<bool>> paused = std::make_shared<std::atomic<bool>>(false);
  WatermarkTracker tracker;
};

TEST_CASE("a table's watermark is the least of its active producers', and never moves back") {
  Producers table;
  table.Send("a", 10);
  table.Send("b", 5);
  CHECK(table.watermark() == 9);
  table.Send("a", 50);
  table.Send("b", 20);
  CHECK(table.watermark() == 19);
  table.Send("a", 40, true);
  CHECK(table.watermark() == 19);
  table.Send("b", 30, true);
  CHECK(table.tracker.progress() == Progress{.watermark = 49, .idle = true});
  table.Wait(1s);
  CHECK(table.tracker.remembered_producers() == 0);
}

TEST_CASE("the watermark of a quiet table follows the clock from where its producers left it") {
  Producers table;
  const auto wait = [&](std::chrono::seconds time, bool is_read = true) {
    table.tracker.CheckQuiet(10s, is_read, table.now += time);
    return table.watermark();
  };
  CHECK(wait(60s) == kBeforeTime);
  table.Send("behind", 1);
  table.Send("ahead", 5001);
  CHECK(wait(9s) == 0);
  CHECK(wait(1s) == 15'000);
  CHECK(wait(2s, false) == 15'000);
  CHECK(wait(1s) == 18'000);

  SECTION("a late row only interrupts it") {
    table.Send("behind", 2);
    CHECK(wait(9s) == 18'000);
    CHECK(wait(1s) == 28'000);
  }
  SECTION("a new row starts it afresh") {
    table.Send("ahead", 20'001);
    CHECK(wait(10s) == 30'000);
  }
  SECTION("a pause does not count") {
    *table.paused = true;
    CHECK(wait(100s) == 18'000);
    *table.paused = false;
    CHECK(wait(1s) == 19'000);
  }
}

TEST_CASE("a silent producer times out, unless it is paused, has rows under way, or may never") {
  const int reason = GENERATE(0, 1, 2, 3);
  Producers table(0, reason == 3 ? 0s : 30s);
  table.Send("slow", 10);
  *table.paused = reason == 1;
  if (reason == 2) table.tracker.Hold("slow", nullptr);
  table.Wait(29s);
  table.Send("fast", 100);
  CHECK(table.watermark() == 9);
  table.Wait(1s);
  CHECK(table.watermark() == (reason == 0 ? 99 : 9));
}

TEST_CASE("expected producers hold the watermark and a flush, until they come or time out") {
  const bool comes = GENERATE(true, false);
  Producers table(2);
  table.Wait(100s);
  table.Send("a", 50, true, true);
  table.Send("a", 60, true);
  table.Wait(29s);
  CHECK(table.tracker.progress() == Progress{});
  comes ? table.Send("b", 20, true) : table.Wait(1s);
  CHECK(table.tracker.progress() == Progress{59, 60, 1});
}

TEST_CASE("the wait for expected producers does not run out while their socket is paused") {
  Producers table(2);
  table.Send("a", 50);
  *table.paused = true;
  table.Wait(100s);
  CHECK(table.watermark() == kBeforeTime);
  *table.paused = false;
  table.Wait(30s);
  CHECK(table.watermark() == 49);
}

TEST_CASE("a window closes as the watermark reaches its last millisecond, and later rows are counted late") {
  Rig rig;
  rig.CreateTable("t", 2);
  const RunningJob counts = rig.Start(Counts("t"));
  CHECK(rig.Send("t", {{9}, {2}, {10}}).accepted == 3);
  CHECK(counts.Take().empty());
  rig.Send("t", {{3}, {11}, {4}});
  CHECK(counts.Take() == Rows{"0 3"});
  CHECK(counts.late() == 1);
  rig.feed("t").End();
  counts.job->Wait();
  CHECK(counts.Take() == Rows{"10 2"});
  CHECK(counts.job->state() == JobState::kFinished);
  CHECK(counts.job->state_bytes() == 0);
}

TEST_CASE("a slow producer keeps a fast one's disorder from being late") {
  Rig rig;
  rig.CreateTable("t");
  const RunningJob counts = rig.Start(Counts("t"));
  rig.Send("t", {{1}}, {.producer = "slow"});
  rig.Send("t", {{35}, {2}}, {.producer = "fast"});
  rig.Send("t", {{12}, {3}, {50}, {25}, {31}}, {.producer = "slow"});
  CHECK(counts.Take() == Rows{"0 2", "10 1"});
  CHECK(counts.late() == 2);
}

TEST_CASE("a flush waits for the other producers, closes cascaded windows, and leaves later ones working") {
  Rig rig;
  rig.CreateTable("t", 100);
  const RunningJob counts = rig.Start(Counts("t"));
  const RunningJob cascade =
      rig.Start("WITH fine AS (SELECT window_time AS ts, COUNT(*) n FROM " + Tumble("t") +
                " GROUP BY window_start, window_end, window_time) SELECT window_start, SUM(n) FROM " +
                Tumble("fine", "0.05") + " GROUP BY window_start, window_end");
  rig.Send("t", {{1}}, {.producer = "other"});
  rig.Send("t", {{2}, {12}}, {.flush = true});
  CHECK(counts.Take().empty());
  rig.Send("t", {}, {.producer = "other", .goodbye = true});
  CHECK(counts.Take() == Rows{"0 2", "10 1"});
  CHECK(cascade.Take() == Rows{"0 3"});
  rig.Send("t", {{19}, {20}, {55}}, {.flush = true});
  CHECK(counts.Take() == Rows{"20 1", "50 1"});
  CHECK(counts.late() == 1);
  CHECK(cascade.Take() == Rows{"50 1"});
  CHECK(cascade.late() == 2);
}

TEST_CASE("a join waits for a table that has not begun, but not for one that is idle") {
  Rig rig;
  rig.CreateTable("a");
  rig.CreateTable("b");
  const RunningJob join = rig.Start(JoinOf(Tumble("a"), Tumble("b")));
  rig.Send("a", {{1, 7, 1}, {15, 7, 2}, {25, 7, 3}}, {.goodbye = true});
  rig.Send("b", {{2, 7, 10}, {12, 7, 20}});
  CHECK(join.Take() == Rows{"0 1 10"});
  rig.TimeOut("b");
  join.sink->AwaitBytes(1);
  CHECK(join.Take() == Rows{"10 2 20"});
  // Its own watermark has not closed that window, but the join has.
  rig.Send("b", {{13, 7, 30}, {26, 7, 40}}, {.flush = true});
  CHECK(join.Take() == Rows{"20 3 40"});
  CHECK(join.late() == 1);
}

TEST_CASE("two tables that are sent and flushed in turns lose no match") {
  Rig rig;
  rig.CreateTable("a");
  rig.CreateTable("b");
  const RunningJob join = rig.Start(JoinOf(Tumble("a"), Tumble("b")));
  for (const int64_t start : {0, 100, 200}) {
    rig.Send("a", {{start}, {start + 10}, {start + 20}}, {.flush = true});
    rig.Send("b", {{start}, {start + 10}}, {.flush = true});
    CHECK(join.Take().size() == 2);
    CHECK(join.job->state_bytes() == 0);
  }
  rig.Send("a", {{300}}, {.flush = true});
  CHECK(join.late() == 0);
  CHECK(join.job->state_bytes() > 0);
  rig.TimeOut("b");
  rig.Send("b", {});
  CHECK(join.job->state_bytes() == 0);
}

TEST_CASE("a producer that has sent no row holds nothing back") {
  Rig rig;
  rig.CreateTable("t");
  const RunningJob counts = rig.Start(Counts("t"));
  rig.Send("t", {}, {.producer = "empty"});
  rig.Send("t", {{1}, {10}});
  CHECK(counts.Take() == Rows{"0 1"});
}

TEST_CASE("an input that has ended does not close the windows of one that is idle") {
  Rig rig;
  rig.CreateTable("a");
  rig.CreateTable("b");
  const RunningJob join = rig.Start(JoinOf(Tumble("a"), Tumble("b")));
  rig.Send("a", {{1, 7, 1}, {21, 7, 2}});
  rig.feed("a").End();
  rig.Send("b", {{2, 7, 10}}, {.goodbye = true});
  rig.Send("b", {{22, 7, 20}, {35}});
  CHECK(join.Take() == Rows{"0 1 10", "20 2 20"});
  CHECK(join.late() == 0);
}

TEST_CASE("a table that wakes from idleness is not overtaken by itself on a shorter path") {
  Rig rig;
  rig.CreateTable("t");
  const RunningJob join =
      rig.Start(JoinOf(Tumble("t"), "(SELECT window_start, window_end, k, SUM(v) v FROM " + Tumble("t") +
                                        " GROUP BY window_start, window_end, k)"));
  for (int64_t start = 0; start < 1000; start += 20) {
    rig.Send("t", {{start + 9}, {start + 19}}, {.goodbye = true});
    REQUIRE(join.Take().size() == 2);
  }
  CHECK(join.late() == 0);
}

TEST_CASE("a job that starts on a flowing table withholds the windows that had begun") {
  Rig rig;
  rig.CreateTable("t", 10);
  CHECK(rig.Send("t", {{5}, {21}}).unread == 2);
  const RunningJob counts = rig.Start(Counts("t"));
  const RunningJob rows = rig.Start("SELECT ts FROM t");
  rig.Send("t", {{6}, {15}, {29}, {30}}, {.flush = true});
  CHECK(counts.Take() == Rows{"30 1"});
  CHECK(counts.late() == 1);
  CHECK(counts.job->counters().withheld_rows.value() == 2);
  CHECK(rows.Take().size() == 4);
}

TEST_CASE("stopping a job finishes the rows that it has taken, and draining emits its open windows too") {
  const StopMode mode = GENERATE(StopMode::kDiscard, StopMode::kDrain);
  Rig rig;
  rig.CreateTable("t");
  const RunningJob counts = rig.Start(Counts("t"));
  std::future<Receipt> receipt = rig.Push("t", {{1}, {11}});
  counts.job->Stop(mode);
  counts.job->Wait();
  CHECK(counts.job->state() == JobState::kStopped);
  CHECK(receipt.get().accepted == 2);
  CHECK(counts.Take() == (mode == StopMode::kDrain ? Rows{"0 1", "10 1"} : Rows{"0 1"}));
  CHECK(rig.Send("t", {{12}}).unread == 1);
}

TEST_CASE(
    "a row that cannot be computed is skipped and kept, or fails only its own job, after the rows before "
    "it") {
  const ErrorPolicy policy = GENERATE(ErrorPolicy::kSkip, ErrorPolicy::kFail);
  Rig rig({.threads = 3, .bundle_rows = 1});
  rig.CreateTable("t", 0, {.errors = policy});
  const RunningJob divides = rig.Start("SELECT 12 / v FROM t");
  const RunningJob other = rig.Start("SELECT v FROM t");
  rig.Send("t", {{1, 0, 4}, {2, 0, 0}, {3, 0, 6}, {4, 0, 0}}, {.producer = "p"});
  CHECK(other.sink->Take() == std::vector<std::string>{"4", "0", "6", "0"});
  if (policy == ErrorPolicy::kFail) {
    CHECK(FailedWith(divides, "p, line 2: division by zero in 12 / 0"));
    CHECK(divides.Take() == Rows{"3"});
  } else {
    CHECK(divides.sink->Take() == std::vector<std::string>{"3", "2"});
    CHECK(rig.feed("t").config().counters->rejected.count() == 2);
    CHECK(divides.job->counters().skipped_rows.value() == 2);
    CHECK(other.job->counters().skipped_rows.value() == 0);
    CHECK(rig.feed("t").config().counters->rejected.Latest().back().text.ends_with(",0,0"));
  }
}

TEST_CASE("a sink that fails ends its job with its error") {
  Rig rig;
  rig.CreateTable("t");
  const RunningJob rows = rig.Start("SELECT v FROM t");
  rows.sink->failure = Error("the disk is full");
  rig.Send("t", {{1}});
  CHECK(FailedWith(rows, "the disk is full"));
  CHECK(rows.job->counters().output_rows.value() == 0);
}

TEST_CASE("state that outgrows the limit fails its job and is freed, and the others carry on") {
  Rig rig({.threads = 2}, size_t{4} << 20);
  rig.CreateTable("t");
  const RunningJob counts = rig.Start(Counts("t"));
  const RunningJob hog =
      rig.Start("SELECT COUNT(DISTINCT v) FROM " + Tumble("t") + " GROUP BY window_start, window_end, k");
  for (int i = 0; i < 80; ++i) rig.Send("t", std::vector<Event>(5000, {1}));
  CHECK(FailedWith(hog, "memory.limit of 4 MiB"));
  CHECK(FailedWith(hog,
                   "state takes 3 MiB and waits for the watermark to reach 1970-01-01 00:00:00.009 (it is at "
                   "1970-01-01 00:00:00.001)"));
  CHECK(hog.job->state_bytes() == 0);
  rig.Send("t", {{10}});
  CHECK(counts.Take() == Rows{"0 400000"});
}

TEST_CASE("tasks behind one that ran out of memory leave its half-changed state alone") {
  // Each limit is reached at another allocation, of which some are a table's as it grows.
  for (size_t limit_kib = 2048; limit_kib < 4096; limit_kib += 64) {
    CAPTURE(limit_kib);
    Rig rig({.threads = 1}, limit_kib << 10);
    rig.CreateTable("t", 1'000'000);  // No window closes, so their small tables fill the memory.
    // The union queues two tasks at once for the worker's table.
    const RunningJob hog =
        rig.Start("WITH u AS (SELECT * FROM t UNION ALL SELECT * FROM t) SELECT SUM(v) FROM " + Tumble("u") +
                  " GROUP BY window_start, window_end, k");
    for (int64_t time = 0; time < 10'000 && hog.job->state() == JobState::kRunning; time += 10) {
      std::vector<Event> events(300, {time});
      for (size_t i = 0; i < events.size(); ++i) events[i].key = static_cast<int64_t>(i);
      rig.Send("t", std::move(events));
    }
    CHECK(FailedWith(hog, "memory.limit of"));
    CHECK(hog.job->state_bytes() == 0);
  }
}

TEST_CASE("a KPA's impact is that of its window: due, one of the next two, or later") {
  Rig rig({.threads = 1});
  rig.CreateTable("t", 1000);
  const RunningJob job =
      rig.Start("SELECT COUNT(DISTINCT v) FROM " + Tumble("t") + " GROUP BY window_start, window_end, k");
  const auto impacts_of = [&](std::vector<Event> events) {
    const auto before = rig.pool.Stats().kpa_allocations[static_cast<size_t>(memory::Tier::kHbm)];
    rig.Send("t", std::move(events));
    const auto after = rig.pool.Stats().kpa_allocations[static_cast<size_t>(memory::Tier::kHbm)];
    std::set<Impact> impacts;
    for (const Impact impact : {Impact::kUrgent, Impact::kHigh, Impact::kLow}) {
      if (after[static_cast<size_t>(impact)] != before[static_cast<size_t>(impact)]) impacts.insert(impact);
    }
    return impacts;
  };
  CHECK(impacts_of({{1005}}) == std::set{Impact::kLow});  // The watermark is now 5.
  CHECK(impacts_of({{7}}) == std::set{Impact::kHigh});
  CHECK(impacts_of({{19}}) == std::set{Impact::kHigh});
  CHECK(impacts_of({{20}}) == std::set{Impact::kLow});
  // The shard that began as low is now near.
  CHECK(impacts_of({{1015}}) == std::set{Impact::kUrgent, Impact::kLow});
  CHECK(impacts_of(std::vector<Event>(100, {20})) == std::set{Impact::kHigh});
}

TEST_CASE("a static table stays out of HBM, but for an index that is small") {
  const auto [rows, least, most] =
      GENERATE(table<int64_t, size_t, size_t>({{1000, 16'000, 1 << 20}, {300'000, 0, 0}}));
  Rig rig;
  rig.CreateTable("t");
  rig.CreateStaticTable("s");
  const RunningJob job = rig.Start("SELECT s.v FROM t JOIN s ON t.k = s.k");
  std::vector<Event> table;
  table.reserve(rows);
  for (int64_t key = 0; key < rows; ++key) table.push_back({0, key, key + 1});
  rig.Send("s", std::move(table));
  rig.feed("s").End();
  rig.Send("t", {{1, 7}});
  CHECK(job.Take() == Rows{"8"});
  CHECK(rig.pool.Stats().hbm_used_bytes >= least);
  CHECK(rig.pool.Stats().hbm_used_bytes <= most);
}

TEST_CASE("a job that must give up its memory does not wait for a sink that is stuck") {
  Rig rig({.threads = 2}, size_t{16} << 20);
  rig.CreateTable("a");
  rig.CreateTable("b");
  const RunningJob hog = rig.Start(JoinOf(Tumble("a"), Tumble("a")));
  const RunningJob small =
      rig.Start("SELECT COUNT(DISTINCT v) FROM " + Tumble("b") + " GROUP BY window_start, window_end");
  for (int64_t key = 0; hog.job->state_bytes() < size_t{10} << 20; ++key)
    rig.Send("a", std::vector<Event>(100, {1, key}));
  hog.sink->Stall();
  rig.Push("a", {{10}});
  hog.sink->AwaitBytes(1);
  while (small.job->state_bytes() < size_t{7} << 20 && small.job->state() == JobState::kRunning)
    rig.Send("b", std::vector<Event>(1000, {1}));
  CHECK(small.job->state() == JobState::kRunning);
  hog.sink->Resume();
  CHECK(FailedWith(hog, "out of memory"));
}

TEST_CASE("when memory runs out it is the job with the most state that fails, whichever asks") {
  Rig rig({.threads = 2}, size_t{16} << 20);
  const auto keeps_rows = [&](const std::string& table) {
    rig.CreateTable(table);
    return rig.Start("SELECT COUNT(DISTINCT v) FROM " + Tumble(table) + " GROUP BY window_start, window_end");
  };
  const RunningJob hog = keeps_rows("a");
  const RunningJob small = keeps_rows("b");
  while (hog.job->state_bytes() < size_t{10} << 20) rig.Send("a", std::vector<Event>(5000, {1}));
  while (small.job->state_bytes() < size_t{6} << 20 && small.job->state() == JobState::kRunning) {
    rig.Send("b", std::vector<Event>(1000, {1}));
  }
  REQUIRE(small.job->state() == JobState::kRunning);
  CHECK(FailedWith(hog, "out of memory"));
}

TEST_CASE("many small windows count against the limit") {
  Rig rig;
  rig.CreateTable("t", 1'000'000);
  const RunningJob counts = rig.Start(Counts("t"));
  std::vector<Event> events;
  for (int64_t time = 0; time < 10'000; time += 10) events.push_back({time});
  rig.Send("t", events);
  CHECK(counts.job->state_bytes() >= events.size() * 1024);
}

TEST_CASE("a stalled sink holds up the producer and bounds the output, however much one window gives") {
  constexpr size_t kRows = 700;
  const bool resumes = GENERATE(true, false);
  Rig rig({.threads = 1});
  rig.CreateTable("t");
  const RunningJob join = rig.Start(JoinOf(Tumble("t"), Tumble("t")));
  join.sink->Stall();
  std::future<Receipt> receipt = rig.Push("t", std::vector<Event>(kRows, {1, 0, 1'000'000}), {.flush = true});
  const size_t all_bytes = kRows * kRows * std::string("0 1000000 1000000\n").size();
  join.sink->AwaitBytes(size_t{2} << 20);
  // The one worker has to be free of the join to decode this.
  rig.CreateTable("other");
  rig.Send("other", {{1}});
  CHECK(join.sink->AwaitBytes(0) < all_bytes / 3);
  CHECK(receipt.wait_for(0s) == std::future_status::timeout);
  if (resumes) {
    join.sink->Resume();
    receipt.wait();
    CHECK(join.sink->AwaitBytes(0) == all_bytes);
  } else {
    join.job->Stop(StopMode::kCancel);
    receipt.wait();
    join.job->Wait();
    CHECK(join.job->state_bytes() == 0);
  }
}

TEST_CASE("one input gives one answer, whatever the threads, the bundles, the messages and the grouping") {
  const unsigned seed = GENERATE(range(0U, 12U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  constexpr int kDelay = 6;
  std::vector<Event> events(3000);
  std::map<std::pair<int64_t, int64_t>, std::vector<int64_t>> groups;
  EventTime watermark = kBeforeTime;
  uint64_t late = 0;
  for (size_t i = 0; i < events.size(); ++i) {
    events[i] = {static_cast<int64_t>(i / 20) - 50 - below(below(8) == 0 ? 30 : 4), below(40) - 20,
                 below(100)};
    const int64_t start = FloorDivide(events[i].time, 10) * 10;
    if (start + 9 <= watermark) {
      ++late;
    } else {
      groups[{start, events[i].key}].push_back(events[i].value);
    }
    watermark = std::max(watermark, events[i].time - kDelay);
  }
  Rows sums;
  Rows leaders;
  Rows pairs;
  for (const auto& [key, values] : groups) {
    const std::string start = std::to_string(key.first) + " ";
    sums.insert(start + std::to_string(key.second) + " " +
                std::to_string(std::accumulate(values.begin(), values.end(), int64_t{0})));
    const auto first_best =
        std::max_element(values.begin(), values.end(), [](int64_t a, int64_t b) { return a / 50 < b / 50; });
    leaders.insert(start + std::to_string(*first_best));
    for (const int64_t left : values) {
      for (const int64_t right : values)
        pairs.insert(start + std::to_string(left) + " " + std::to_string(right));
    }
  }

  const Grouping grouping = seed % 2 == 0 ? Grouping::kAuto : Grouping::kSort;
  Rig rig({.threads = 1 + seed % 4, .bundle_rows = std::array<size_t, 3>{3, 100, 5000}[seed % 3]});
  rig.CreateTable("t", kDelay);
  const RunningJob summing = rig.Start(
      "SELECT window_start, k, SUM(v) FROM " + Tumble("t") + " GROUP BY window_start, window_end, k",
      grouping);
  const RunningJob ranking = rig.Start(
      "SELECT window_start, v FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end, k "
      "ORDER BY v / 50 DESC) n FROM " +
          Tumble("t") + ") WHERE n = 1",
      grouping);
  const RunningJob joining = rig.Start(JoinOf(Tumble("t"), Tumble("t")), grouping);
  for (auto next = events.begin(); next != events.end();) {
    const auto end = next + std::min(1 + below(seed < 6 ? 50 : 2500), events.end() - next);
    rig.Push("t", {std::exchange(next, end), end});
  }
  rig.Send("t", {}, {.flush = true});
  CHECK((summing.Take() == sums));
  CHECK((ranking.Take() == leaders));
  CHECK((joining.Take() == pairs));
  CHECK(summing.late() == late);
  CHECK(joining.late() == 2 * late);
}

}  // namespace
}  // namespace penstock::engine::testing
