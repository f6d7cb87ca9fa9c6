#include "server/script/listings.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "dsl/secrets.h"
#include "engine/base/utf8.h"
#include "engine/base/value_text.h"
#include "server/results/json.h"
#include "server/state/job_words.h"

namespace penstock::server {
namespace {

using Cell = std::optional<std::string>;
using Row = std::vector<Cell>;

constexpr Type kText = Type::kString;

Listing Tabulate(const Schema& columns, const std::vector<Row>& rows) {
  Listing listing = {ResultColumns(columns)};
  for (const Row& row : rows) {
    JsonObject object;
    for (size_t i = 0; i < columns.size(); ++i) {
      const auto& [name, type, nullable] = columns[i];
      const bool quoted = row[i] && (type.IsText() || type.IsTimestamp());
      object.Raw(name, quoted ? JsonString(*row[i]) : row[i].value_or("null"));
      size_t& width = listing.columns[i].width;
      if (type.IsText()) width = std::max<size_t>({width, 1, CodePointCount(row[i].value_or(""))});
    }
    listing.rows += object.Line();
  }
  return listing;
}

Cell Unless(bool absent, std::string text) { return absent ? std::nullopt : Cell(std::move(text)); }

Cell Count(const Counter& counter) { return std::to_string(counter.value()); }

Cell ErrorOf(const JobStatus& status) { return status.error ? Cell(status.error->what()) : std::nullopt; }

Row ColumnRow(const Column& column) {
  return {column.name, column.type.ToString(), column.nullable ? "true" : "false", {}, {}, {}};
}

std::vector<Row> ColumnRows(const planner::Table& table) {
  std::string key;
  for (const size_t column : table.primary_key)
    key += (key.empty() ? "" : ", ") + table.columns[column].column.name;
  std::vector<Row> rows;
  for (const planner::TableColumn& column : table.columns) {
    rows.push_back(ColumnRow(column.column));
    rows.back()[4] = Unless(column.computed_as.empty(), "AS " + column.computed_as);
  }
  for (const size_t column : table.primary_key) rows[column][3] = "PRI(" + key + ")";
  if (table.watermark) rows[table.watermark->column][5] = table.watermark->text;
  return rows;
}

Cell Watermarks(const JobOutline& job) {
  std::string text;
  for (const TablePtr& table : job.inputs) {
    if (!table->definition->watermark) continue;
    const EventTime watermark = table->counters->watermark;
    text += (text.empty() ? "" : ", ") + table->name() + ": ";
    text += watermark == kBeforeTime  ? "none yet"
            : watermark == kEndOfTime ? "ended"
                                      : TimestampText(watermark);
  }
  return Unless(text.empty(), text);
}

Cell Latest(const RejectionLog& log) {
  const std::vector<Rejection> rows = log.Latest();
  return rows.empty() ? std::nullopt : Cell(WithText(rows.back()));
}

}  // namespace

Listing ListLines(const std::string& heading, const std::vector<std::string>& lines) {
  std::vector<Row> rows;
  rows.reserve(lines.size());
  for (const std::string& line : lines) rows.push_back({line});
  return Tabulate({{heading, kText}}, rows);
}

Listing ListSettings(const std::map<std::string, std::string>& settings) {
  std::vector<Row> rows;
  rows.reserve(settings.size());
  for (const auto& [key, value] : settings)
    rows.push_back({key, dsl::IsSecretKey(key) ? std::string(dsl::kMask) : value});
  return Tabulate({{"key", kText}, {"value", kText}}, rows);
}

Listing ListColumns(const Catalog::Entry& entry) {
  std::vector<Row> rows;
  if (entry.table) {
    rows = ColumnRows(*entry.table->definition);
  } else {
    for (const Column& column : entry.view->columns) rows.push_back(ColumnRow(column));
  }
  return Tabulate({{"name", kText},
                   {"type", kText},
                   {"null", Type::kBoolean},
                   {"key", kText},
                   {"extras", kText},
                   {"watermark", kText}},
                  rows);
}

Listing ListJobs(const std::vector<JobPtr>& jobs) {
  std::vector<Row> rows;
  for (const JobPtr& job : jobs) {
    const std::shared_ptr<const JobStatus> status = job->Status();
    rows.push_back({job->name(), std::string(StateName(status->state)), TimestampText(job->started_at()),
                    Count(status->counters.input_rows), Count(status->counters.output_rows),
                    ErrorOf(*status)});
  }
  return Tabulate({{"name", kText},
                   {"state", kText},
                   {"started", Type::kTimestamp},
                   {"rows_in", Type::kBigInt},
                   {"rows_out", Type::kBigInt},
                   {"error", kText}},
                  rows);
}

Listing ListJobDetails(const Job& job) {
  const std::shared_ptr<const JobStatus> status = job.Status();
  const std::vector<std::string> notices = job.Notices();
  const std::optional<Rejection> rejected = job.LatestRejected();
  const std::optional<JobInspection> found = job.Inspect();
  const std::vector<std::pair<Column, Cell>> details = {
      {{"name", kText}, job.name()},
      {{"state", kText}, std::string(StateName(status->state))},
      {{"started", Type::kTimestamp}, TimestampText(job.started_at())},
      {{"rows_in", Type::kBigInt}, Count(status->counters.input_rows)},
      {{"rows_out", Type::kBigInt}, Count(status->counters.output_rows)},
      {{"late_rows", Type::kBigInt}, Count(status->counters.late_rows)},
      {{"withheld_rows", Type::kBigInt}, Count(status->counters.withheld_rows)},
      {{"skipped_rows", Type::kBigInt}, Count(status->counters.skipped_rows)},
      {{"rejected_rows", Type::kBigInt}, std::to_string(status->rejected_rows)},
      {{"state_bytes", Type::kBigInt}, std::to_string(status->state_bytes)},
      {{"watermarks", kText}, Watermarks(job.outline())},
      {{std::string(kWaitingFor), kText}, found ? Cell(DescribeWait(job, *found)) : std::nullopt},
      {{"back_pressure", kText}, found ? DescribeBackPressure(job, *found) : std::nullopt},
      {{"latest_late_row", kText}, Latest(job.samples().late)},
      {{"latest_rejected_row", kText}, rejected ? Cell(WithText(*rejected)) : std::nullopt},
      {{"notice", kText}, notices.empty() ? std::nullopt : Cell(notices.back())},
      {{"error", kText}, ErrorOf(*status)},
  };
  Schema columns;
  Row row;
  for (const auto& [column, cell] : details) {
    columns.push_back(column);
    row.push_back(cell);
  }
  return Tabulate(columns, {row});
}

Listing ListAnalysis(const Job& job) {
  const Analysis lines = job.Analyse();
  if (lines.empty()) throw Error("job " + Quoted(job.name()) + " has not run since the daemon started");
  std::vector<Row> rows;
  for (const auto& [text, count, cost] : lines) {
    Row& row = rows.emplace_back(Row{count ? Cell(std::to_string(*count)) : std::nullopt, {}, {}, {}, text});
    if (!cost) continue;
    row[1] = fmt::format("{:.3f}", std::chrono::duration<double, std::milli>(cost->time).count());
    row[2] = std::to_string(cost->kpa_bytes[static_cast<size_t>(memory::Tier::kHbm)]);
    row[3] = std::to_string(cost->kpa_bytes[static_cast<size_t>(memory::Tier::kDram)]);
  }
  return Tabulate({{"rows_in", Type::kBigInt},
                   {"time_ms", Type{TypeId::kDecimal, 18, 3}},
                   {"kpa_hbm_bytes", Type::kBigInt},
                   {"kpa_dram_bytes", Type::kBigInt},
                   {"plan", kText}},
                  rows);
}

Listing ListLatestRows(const Job& job, size_t count) {
  const Schema& columns = job.outline().columns;
  Listing listing = {ResultColumns(columns)};
  if (columns.empty()) return listing;
  const ingress::FormatPtr json = ingress::MakeResultFormat(columns, ingress::ResultStyle::kJson);
  job.samples().Results().Read(
      count, columns, [&](engine::Columns values, size_t rows) { json->Encode(values, rows, listing.rows); });
  return listing;
}

}  // namespace penstock::server
