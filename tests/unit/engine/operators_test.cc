// HOP and OVER against plain models, what state costs, and every operator's snapshot.

#include <algorithm>
#include <array>
#include <numeric>
#include <random>

#include "tests/support/catch.h"
#include "tests/support/engine_rig.h"

namespace penstock::engine::testing {
namespace {

constexpr int kDisorderDelay = 6;
const std::string kLongKey = "CONCAT('a key too long to be inline ', CAST(k AS STRING))";

struct Disordered {
  explicit Disordered(unsigned seed, size_t count = 2000, int64_t keys = 12) : random(seed), events(count) {
    EventTime watermark = kBeforeTime;
    for (size_t i = 0; i < count; ++i) {
      events[i] = {static_cast<int64_t>(i * 150 / count) - 50 - Below(Below(8) == 0 ? 30 : 4),
                   Below(keys) - keys / 2, Below(100)};
      watermarks.push_back(watermark);
      watermark = std::max(watermark, events[i].time - kDisorderDelay);
    }
  }

  int64_t Below(int64_t limit) { return static_cast<int64_t>(random() % limit); }
  EngineConfig AnyConfig() {
    return {.threads = 1 + Below(4),
            .bundle_rows = std::array<size_t, 3>{7, 100, 5000}[Below(3)],
            .simd = Below(2) == 0 ? Simd::kScalar : BestSimd()};
  }
  Grouping AnyGrouping() { return Below(2) == 0 ? Grouping::kAuto : Grouping::kSort; }
  // In messages of any size. Returns once all their results are out.
  void Send(Rig& rig, size_t first, size_t end, bool flush) {
    const int64_t most = Below(2) == 0 ? 50 : 2000;
    while (first < end) {
      const size_t next = std::min<size_t>(first + 1 + Below(most), end);
      rig.Push("t", {&events[std::exchange(first, next)], events.data() + next});
    }
    rig.Send("t", {}, {.flush = flush});
  }

  std::mt19937 random;
  std::vector<Event> events;
  std::vector<EventTime> watermarks;  // Before each.
};

std::string Milliseconds(int64_t count) { return "INTERVAL '0.001' SECOND * " + std::to_string(count); }

std::string Hop(int64_t slide, int64_t size, int64_t offset = 0) {
  return "HOP(TABLE t, DESCRIPTOR(ts), " + Milliseconds(slide) + ", " + Milliseconds(size) + ", " +
         Milliseconds(offset) + ")";
}

template <typename... Numbers>
std::string Line(Numbers... numbers) {
  const std::string line = ((std::to_string(numbers) + ' ') + ...);
  return line.substr(0, line.size() - 1);
}

TEST_CASE("a row of HOP counts in each of its windows that was still open, however the query uses them") {
  const auto [slide, size, offset] =
      GENERATE(table<int64_t, int64_t, int64_t>({{5, 20, 0}, {4, 10, 3}, {10, 3, -1}, {1, 9, 0}}));
  const unsigned seed = GENERATE(1U, 2U);
  CAPTURE(slide, size, seed);
  Disordered input(seed + size, 800);
  std::map<std::pair<int64_t, int64_t>, std::vector<int64_t>> groups;
  RunningJob::Rows repeated;
  uint64_t late = 0;
  for (size_t i = 0; i < input.events.size(); ++i) {
    const auto [time, key, value] = input.events[i];
    bool missed = false;
    for (int64_t start = time; start > time - size; --start) {
      if ((start - offset) % slide != 0) continue;
      repeated.insert(Line(start, value));
      const bool closed = start + size - 1 <= input.watermarks[i];
      missed |= closed;
      if (!closed) groups[{start, key}].push_back(value);
    }
    late += missed;
  }
  RunningJob::Rows sums;
  RunningJob::Rows leaders;
  RunningJob::Rows below_greatest;
  for (const auto& [group, values] : groups) {
    const int64_t greatest = *std::max_element(values.begin(), values.end());
    sums.insert(Line(group.first, group.second, std::accumulate(values.begin(), values.end(), int64_t{0})));
    leaders.insert(Line(group.first, greatest));
    for (const int64_t value : values) below_greatest.insert(Line(group.first, greatest - value));
  }

  Rig rig(input.AnyConfig());
  rig.CreateTable("t", kDisorderDelay);
  const std::string hop = Hop(slide, size, offset);
  const std::string by_key = " GROUP BY window_start, window_end, k";
  const auto start = [&](const std::string& query) { return rig.Start(query, input.AnyGrouping()); };
  const RunningJob sliced = start("SELECT window_start, k, SUM(v) FROM " + hop + by_key);
  const RunningJob reading =
      start("SELECT window_start, k, SUM(v + CASE WHEN window_end > ts THEN 0 END) FROM " + hop + by_key);
  const RunningJob ranking = start(
      "SELECT window_start, v FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end, k "
      "ORDER BY v DESC) n FROM " +
      hop + ") WHERE n = 1");
  const RunningJob joining =
      start("SELECT l.window_start, r.most - l.v FROM " + hop +
            " l JOIN (SELECT window_start, window_end, k, MAX(v) most FROM " + hop + by_key +
            ") r ON l.k = r.k AND l.window_start = r.window_start AND l.window_end = r.window_end");
  const RunningJob plain = start("SELECT window_start, v FROM " + hop);
  input.Send(rig, 0, input.events.size(), true);
  CHECK((sliced.Take() == sums));
  CHECK(sliced.late() == late);
  CHECK((reading.Take() == sums));
  CHECK((ranking.Take() == leaders));
  CHECK((joining.Take() == below_greatest));
  CHECK((plain.Take() == repeated));
}

TEST_CASE("after a flush, an operator that follows HOP's still takes the later windows") {
  Rig rig;
  rig.CreateTable("t", 100);
  const RunningJob keys =
      rig.Start("SELECT window_end, COUNT(*) FROM (SELECT window_start, window_end, k FROM " + Hop(10, 20) +
                " GROUP BY window_start, window_end, k) GROUP BY window_start, window_end");
  rig.Send("t", {{5}}, {.flush = true});
  CHECK(keys.Take() == RunningJob::Rows{"10 1", "20 1"});
  rig.Send("t", {{21}}, {.flush = true});
  CHECK(keys.Take() == RunningJob::Rows{"30 1", "40 1"});
}

TEST_CASE("OVER gives each row its frame, by event time and then input order") {
  const bool by_time = GENERATE(false, true);
  const auto preceding = GENERATE(as<std::optional<int64_t>>(), std::nullopt, 0, 1, 9);
  const bool keyed = GENERATE(false, true);
  CAPTURE(by_time, preceding.value_or(-1), keyed);
  Disordered input(preceding.value_or(5), 600);
  std::vector<Event> rows;
  for (size_t i = 0; i < input.events.size(); ++i) {
    if (input.events[i].time > input.watermarks[i]) rows.push_back(input.events[i]);
  }
  std::stable_sort(rows.begin(), rows.end(), [](const Event& a, const Event& b) { return a.time < b.time; });
  RunningJob::Rows expected;
  for (size_t i = 0; i < rows.size(); ++i) {
    int64_t count = 0;
    int64_t sum = 0;
    int64_t least = INT64_MAX;
    for (size_t j = by_time ? rows.size() : i + 1; j-- > 0;) {
      if ((keyed && rows[j].key != rows[i].key) || rows[j].time > rows[i].time) continue;
      if (preceding && (by_time ? rows[i].time - rows[j].time : count) > *preceding) break;
      ++count;
      sum += rows[j].value;
      least = std::min(least, rows[j].value);
    }
    expected.insert(Line(rows[i].time, rows[i].value, count, sum, least + 1'000'000'000'000));
  }

  Rig rig(input.AnyConfig());
  rig.CreateTable("t", kDisorderDelay);
  const std::string start = !preceding ? "UNBOUNDED"
                            : by_time  ? "INTERVAL '0.00" + std::to_string(*preceding) + "' SECOND"
                                       : std::to_string(*preceding);
  const RunningJob over = rig.Start(
      "SELECT ts, v, COUNT(*) OVER w, SUM(v) OVER w, MIN(CAST(v + 1000000000000 AS STRING)) OVER w FROM t "
      "WINDOW w AS (" +
      (keyed ? "PARTITION BY " + kLongKey : "") + " ORDER BY ts " + (by_time ? "RANGE " : "ROWS ") + start +
      " PRECEDING)");
  input.Send(rig, 0, input.events.size(), true);
  CHECK((over.Take() == expected));
  CHECK(over.late() == input.events.size() - rows.size());
}

// The state after each of four equal parts of a stream, whose row i is `event(i)`.
template <typename MakeEvent>
std::array<size_t, 4> StateBytes(Rig& rig, const RunningJob& running, int64_t rows, MakeEvent event) {
  constexpr int64_t kMessageRows = 20'000;
  std::array<size_t, 4> most{};
  for (int64_t first = 0; first < rows; first += kMessageRows) {
    std::vector<Event> events(kMessageRows);
    for (int64_t i = 0; i < kMessageRows; ++i) events[i] = event(first + i);
    rig.Send("t", std::move(events));
    running.sink->Discard();
    most[first * 4 / rows] = std::max(most[first * 4 / rows], running.job->state_bytes());
  }
  return most;
}

TEST_CASE("a RANGE frame forgets keys that never recur") {
  Rig rig({.threads = 2});
  rig.CreateTable("t", 1);
  const RunningJob over = rig.Start(
      "SELECT COUNT(*) OVER (PARTITION BY k ORDER BY ts RANGE INTERVAL '0.002' SECOND PRECEDING) FROM t");
  const auto bytes = StateBytes(rig, over, 240'000, [](int64_t i) { return Event{i / 100, i}; });
  CHECK(bytes[3] < bytes[1] * 3 / 2);
}

TEST_CASE("a mergeable aggregate's state follows its keys, not the rows of its window") {
  const Grouping grouping = GENERATE(Grouping::kAuto, Grouping::kSort);
  // So little memory that the table is soon full of keys that have not recurred, and is bypassed.
  Rig rig({.threads = 1}, size_t{32} << 20);
  rig.CreateTable("t");
  const RunningJob sums = rig.Start(
      "SELECT k, SUM(v) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' DAY) GROUP BY window_start, "
      "window_end, k",
      grouping);
  constexpr int64_t kKeys = 40'000;
  const auto bytes =
      StateBytes(rig, sums, 40 * kKeys, [](int64_t i) { return Event{0, i % kKeys, i % kKeys}; });
  CHECK(bytes[3] < bytes[1] * 3 / 2);
  rig.Send("t", {}, {.flush = true});
  RunningJob::Rows expected;
  for (int64_t key = 0; key < kKeys; ++key) expected.insert(Line(key, 40 * key));
  CHECK((sums.Take() == expected));
}

TEST_CASE("a top-N does not keep the rows that others have beaten") {
  Rig rig({.threads = 1});
  rig.CreateTable("t");
  const RunningJob top = rig.Start(
      "SELECT v FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY v) n "
      "FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' DAY)) WHERE n <= 2");
  CHECK(StateBytes(rig, top, 80'000, [](int64_t i) { return Event{0, 0, (i + 1) * 7919 % 80'000}; })[3] <
        20'000);
  rig.Send("t", {}, {.flush = true});
  CHECK(top.Take() == RunningJob::Rows{"0", "1"});
}

const std::vector<std::string> kQueryOfEachOperator = {
    "SELECT window_end, k, SUM(v), MAX(" + kLongKey + ") FROM " + Hop(10, 10) +
        " GROUP BY window_start, window_end, k",
    "SELECT window_end, COUNT(*), MIN(v) FROM " + Hop(10, 40) + " GROUP BY window_start, window_end",
    "SELECT window_end, NULLIF(k, 0), COUNT(DISTINCT v) FROM " + Hop(15, 40) +
        " GROUP BY window_start, window_end, NULLIF(k, 0)",
    "SELECT window_end, v, n FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end, " +
        kLongKey + " ORDER BY v / 10) n FROM " + Hop(20, 40) + ") WHERE n < 3",
    "SELECT l.ts, r.v FROM " + Hop(10, 10) + " l JOIN " + Hop(10, 10) +
        " r ON l.k = r.k AND l.v = r.v AND l.window_start = r.window_start AND l.window_end = r.window_end",
    "SELECT l.v, r.n FROM " + Hop(20, 40) + " l JOIN (SELECT window_start, window_end, COUNT(*) n FROM " +
        Hop(20, 40) +
        " GROUP BY window_start, window_end) r ON l.window_start = r.window_start AND l.window_end = "
        "r.window_end",
    "SELECT t.v, s.v FROM t JOIN s ON t.k = s.k",
    ("SELECT ts, SUM(v) OVER w, MAX(CONCAT('longer than twelve ', CAST(v AS STRING))) OVER w FROM t WINDOW w "
     "AS (PARTITION BY k ORDER BY ts ROWS 5 PRECEDING)"),
    "SELECT ts, SUM(v) OVER (PARTITION BY " + kLongKey +
        " ORDER BY ts RANGE INTERVAL '0.02' SECOND PRECEDING) FROM t",
    "SELECT ts, SUM(v) OVER (ORDER BY ts) FROM t",
};

TEST_CASE("a job that is restored from a snapshot, on other settings, goes on as the first did") {
  const size_t query_number = GENERATE(range<size_t>(0, kQueryOfEachOperator.size()));
  const bool large = GENERATE(false, true);
  const std::string& query = kQueryOfEachOperator[query_number];
  CAPTURE(query, large);
  Disordered input(query_number, large ? 12'000 : 1000, large ? 3000 : 12);
  const size_t cut = input.events.size() / 4 + input.Below(static_cast<int64_t>(input.events.size() / 2));
  const auto prepare = [](Rig& rig) {
    rig.CreateTable("t", kDisorderDelay);
    rig.CreateStaticTable("s");
  };
  const auto config = [&] { return large ? EngineConfig{.threads = 1 + input.Below(4)} : input.AnyConfig(); };

  Rig first(config());
  prepare(first);
  const RunningJob undisturbed = first.Start(query);
  const RunningJob saved = first.Start(query, input.AnyGrouping());
  first.Send("s", {{0, 1, 10}, {0, 1, 11}, {0, -2, 12}});
  first.feed("s").End();
  input.Send(first, 0, cut, false);
  const JobSnapshot snapshot = saved.job->Snapshot();
  CHECK((saved.Take() == undisturbed.Take()));
  input.Send(first, cut, input.events.size(), true);
  const RunningJob::Rows rest = undisturbed.Take();
  REQUIRE(!rest.empty());
  CHECK((saved.Take() == rest));

  // The table's own place in its stream is no part of a job's state.
  Rig second(config());
  prepare(second);
  input.Send(second, 0, cut, false);
  const RunningJob restored = second.Start(query, input.AnyGrouping(), snapshot);
  second.Send("s", {{0, 1, 99}});
  second.feed("s").End();
  input.Send(second, cut, input.events.size(), true);
  CHECK((restored.Take() == rest));
}

TEST_CASE("snapshots that are taken while rows flow change no result") {
  Disordered input(3, 4000);
  Rig rig({.threads = 3, .bundle_rows = 50});
  rig.CreateTable("t", kDisorderDelay);
  const std::string& query = kQueryOfEachOperator[GENERATE(2, 7)];
  const RunningJob undisturbed = rig.Start(query);
  const RunningJob saved = rig.Start(query);
  auto sending = std::async(std::launch::async, [&] { input.Send(rig, 0, input.events.size(), true); });
  do {
    saved.job->Snapshot();
  } while (sending.wait_for(std::chrono::seconds(0)) != std::future_status::ready);
  CHECK((saved.Take() == undisturbed.Take()));
  saved.job->Stop(StopMode::kDiscard);
  CHECK_THROWS_WITH(saved.job->Snapshot(), "the job ended before its state could be saved");
}

TEST_CASE("a snapshot that is damaged, of another version or of another query is refused") {
  Rig rig;
  rig.CreateTable("t", 100);
  const std::string& query = kQueryOfEachOperator[0];
  const RunningJob running = rig.Start(query);
  rig.Send("t", {{1}, {2, 5}});
  const JobSnapshot good = running.job->Snapshot();
  const auto refusal = [&](const std::string& restored_query, auto change) -> std::string {
    JobSnapshot snapshot = good;
    change(snapshot.operators.at(0).bundles.at(0));
    try {
      rig.Start(restored_query, Grouping::kAuto, snapshot);
      return "none";
    } catch (const Error& error) {
      return error.what();
    }
  };
  const auto unchanged = [](std::string& /*bundle*/) {};
  CHECK(refusal(query, unchanged) == "none");
  CHECK(refusal(query, [](std::string& bundle) { bundle.back() ^= 1; }) ==
        "saved state is damaged: its checksum is wrong");
  CHECK(refusal(query, [](std::string& bundle) { bundle.resize(9); }) ==
        "saved state is damaged: it has no header");
  CHECK(refusal(query, [](std::string& bundle) { bundle[4] = 9; }) ==
        "saved state is of version 9, and this program reads version 1");
  CHECK(refusal(kQueryOfEachOperator[1], unchanged) == "saved state has other columns than this query keeps");
  CHECK(refusal("SELECT k FROM " + Hop(7, 7) + " GROUP BY window_start, window_end, k", unchanged) ==
        "saved state has other windows than this query");
  CHECK(refusal("SELECT v FROM t", unchanged) == "saved state has other operators than this query");
}

}  // namespace
}  // namespace penstock::engine::testing
