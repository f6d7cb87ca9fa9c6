// What the daemons that share a query must agree on.

#include <map>

#include "dsl/parser.h"
#include "engine/exchange/merged_watermark.h"
#include "planner/planner.h"
#include "tests/support/catch.h"

namespace penstock::server {
namespace {

class TwoStreams : public planner::Catalog {
 public:
  TwoStreams() {
    for (const std::string name : {"a", "b"}) {
      const auto script = dsl::ParseScript("CREATE TABLE " + name +
                                           " (ts TIMESTAMP(3), k INT, v BIGINT, WATERMARK FOR ts AS ts)");
      planner::Table table = planner::BindTable(std::get<dsl::CreateTable>(script[0].body));
      table.layout = engine::Layout::Native(table.stored);
      tables_[name] = std::make_shared<planner::Table>(std::move(table));
    }
  }

  planner::TablePtr FindTable(const std::string& name) const override { return tables_.at(name); }
  planner::ViewPtr FindView(const std::string& /*name*/) const override { return nullptr; }
  std::vector<std::string> Names() const override { return {}; }

  uint64_t FingerprintOf(const std::string& query, const planner::PlanSettings& settings = {}) const {
    return planner::PlanQuery(std::get<dsl::Query>(dsl::ParseScript(query)[0].body), *this, settings)
        .fingerprint(planner::Covering::kState);
  }

 private:
  std::map<std::string, planner::TablePtr> tables_;
};

std::string Tumbling(const std::string& table, const std::string& seconds = "1") {
  return "TUMBLE(TABLE " + table + ", DESCRIPTOR(ts), INTERVAL '" + seconds + "' SECOND)";
}

std::string PerKey(const std::string& results, const std::string& rows = Tumbling("a")) {
  return "SELECT k, " + results + " FROM " + rows + " GROUP BY window_start, window_end, k";
}

TEST_CASE_METHOD(TwoStreams, "fingerprints are stored, and so never change") {
  CHECK(FingerprintOf(PerKey("SUM(v), AVG(v), PERCENTILE(v, 0.5), COUNT(DISTINCT v)",
                             Tumbling("a") + " WHERE v > 1")) == 1953222415984469592U);
  CHECK(
      FingerprintOf("SELECT l.v + r.v FROM (SELECT * FROM " + Tumbling("a") +
                    ") l LEFT JOIN (SELECT * FROM " + Tumbling("b") +
                    ") r ON l.k = r.k AND l.window_start = r.window_start AND l.window_end = r.window_end") ==
      5382642147424172914U);
  CHECK(FingerprintOf("SELECT v FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end "
                      "ORDER BY v) AS n FROM " +
                      Tumbling("a") + ") WHERE n <= 3") == 4132317718285179702U);
}

TEST_CASE_METHOD(TwoStreams, "a fingerprint covers what is kept, and nothing else") {
  const uint64_t sum = FingerprintOf(PerKey("SUM(v)"));
  CHECK(sum == FingerprintOf(PerKey("2 * SUM(v) AS twice", Tumbling("b"))));
  CHECK(sum == FingerprintOf(PerKey("SUM(v)"),
                             {.grouping = engine::Grouping::kSort, .since = {{FindTable("a"), 5}}}));
  for (const std::string& other :
       {PerKey("MAX(v)"), PerKey("SUM(v + 1)"), PerKey("SUM(DISTINCT v)"),
        PerKey("SUM(v)", Tumbling("a", "2")), PerKey("SUM(v)", Tumbling("a") + " WHERE v > 1")}) {
    CAPTURE(other);
    CHECK(sum != FingerprintOf(other));
  }
}

TEST_CASE("a merged watermark waits for every partition that anyone knows of") {
  engine::MergedWatermark merged(5);
  merged.Apply({{2, 1}, {{0, 0, 30}, {1, 0, 40}}});
  CHECK(merged.watermark() == 5);
  CHECK(merged.Laggard()->partition == 1);
  merged.Apply({{2, 1}, {{0, 1, 20}}});
  CHECK(merged.watermark() == 20);
  merged.Apply({{3, 1}, {{0, 1, 50}}});
  CHECK(merged.watermark() == 20);
  merged.Apply({{2, 1}, {{0, 2, kEndOfTime}}});
  CHECK(merged.watermark() == 30);
  merged.Apply({{3, 1}, {{0, 0, 30, true}, {0, 1, kEndOfTime}, {1, 0, 40, true}}});
  CHECK(merged.watermark() == 40);
  merged.Apply({{3, 1}, {{0, 0, kEndOfTime}, {1, 0, kEndOfTime}}});
  CHECK(merged.watermark() == kEndOfTime);
}

TEST_CASE("after a quiet spell, the first daemon to report makes no other's rows late") {
  engine::MergedWatermark merged(kBeforeTime);
  merged.Apply({{2}, {{0, 0, 10, true}, {0, 1, 20, true}}});
  merged.Apply({{2}, {{0, 0, 90}}});
  merged.Apply({{2}, {{0, 1, 20, true}}});
  CHECK(merged.watermark() == 20);
  merged.Apply({{2}, {{0, 1, 20, true}}});
  CHECK(merged.watermark() == 90);
}

TEST_CASE("a partition whose daemon has fallen silent is not taken to be idle still") {
  engine::MergedWatermark merged(kBeforeTime);
  merged.Apply({{2}, {{0, 0, 50}}});
  merged.Apply({{2}, {{0, 1, 20, true}}});
  merged.Apply({{2}, {{0, 1, 20, true}}});
  CHECK(merged.watermark() == 50);
  merged.Apply({{2}, {{0, 0, 90}}});
  CHECK(merged.watermark() == 50);
  CHECK(merged.Laggard()->partition == 1);
  merged.Apply({{2}, {{0, 1, 70}}});
  CHECK(merged.watermark() == 70);
}

}  // namespace
}  // namespace penstock::server
