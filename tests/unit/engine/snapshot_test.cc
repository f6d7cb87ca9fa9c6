// Every operator's snapshot.

#include <future>

#include "tests/support/catch.h"
#include "tests/support/disordered.h"

namespace penstock::engine::testing {
namespace {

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
    "SELECT window_end, k, AVG(v), MIN(" + kLongKey + ") FROM " + Hop(5, 30) +
        " GROUP BY window_start, window_end, k",
    "SELECT ts, COUNT(DISTINCT v / 9) OVER (PARTITION BY k ORDER BY ts ROWS 4 PRECEDING) FROM t",
    "SELECT v, COUNT(*) OVER (PARTITION BY k ORDER BY PROCTIME()) FROM t",
    "SELECT SESSION_END(ts, " + Milliseconds(2) + "), SUM(v) FROM t GROUP BY " + kLongKey + ", SESSION(ts, " +
        Milliseconds(2) + ")",
    "SELECT window_start, window_end, v FROM SESSION(TABLE t PARTITION BY k, DESCRIPTOR(ts), " +
        Milliseconds(2) + ")",
    "SELECT l.v, r.v FROM t l FULL JOIN t r ON l.k = r.k AND l.v < r.v - 50 AND r.ts BETWEEN l.ts - " +
        Milliseconds(2) + " AND l.ts + " + Milliseconds(5),
    "SELECT l.ts, r.ts FROM t l JOIN t r ON l.k = r.k AND l.v = r.v + 1",
    "SELECT l.v, r.v FROM t l LEFT JOIN t FOR SYSTEM_TIME AS OF l.ts r ON l.k + 1 = r.k",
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
  const SavedState snapshot = saved.Save();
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
    saved.Save();
  } while (sending.wait_for(std::chrono::seconds(0)) != std::future_status::ready);
  CHECK((saved.Take() == undisturbed.Take()));
  saved.job->Stop(StopMode::kDiscard);
  CHECK_THROWS_WITH(saved.Save(), "the job has ended");
}

TEST_CASE("a snapshot that is damaged, of another version or of another query is refused") {
  Rig rig;
  rig.CreateTable("t", 100);
  const std::string& query = kQueryOfEachOperator[0];
  const RunningJob running = rig.Start(query);
  rig.Send("t", {{1}, {2, 5}});
  const SavedState good = running.Save();
  const auto refusal = [&](const std::string& restored_query, auto change) -> std::string {
    SavedState snapshot = good;
    change(snapshot.bundles.at(0).second);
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
