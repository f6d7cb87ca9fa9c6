#include "server/daemon/job_json.h"

#include <string_view>

#include "server/results/text_table.h"
#include "server/results/wire.h"
#include "server/script/listings.h"

namespace penstock::server {
namespace {

std::vector<std::string> SplitLines(std::string_view text) {
  std::vector<std::string> lines;
  for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos; text.remove_prefix(end + 1))
    lines.emplace_back(text.substr(0, end));
  return lines;
}

std::string DetailsJson(const Job& job) { return SplitLines(ListJobDetails(job).rows).front(); }

// As a terminal would show it.
std::string PlanJson(const Job& job) {
  if (job.outline().columns.empty()) return "[]";
  const Listing analysis = ListAnalysis(job);
  TextTable table(analysis.columns);
  std::string text = table.heading();
  JsonReader reader;
  for (const std::string& row : SplitLines(analysis.rows)) table.AppendRow(reader.Read(row), text);
  std::vector<std::string> lines = SplitLines(text);
  for (std::string& line : lines) line = JsonString(line);
  return JsonArray(lines);
}

}  // namespace

std::string JobsJson(const std::vector<JobPtr>& jobs) {
  std::vector<std::string> details;
  details.reserve(jobs.size());
  for (const JobPtr& job : jobs) details.push_back(DetailsJson(*job));
  return JsonObject().Raw("jobs", JsonArray(details)).Line();
}

std::string JobJson(const Job& job) {
  std::string json = DetailsJson(job);
  return json.insert(json.size() - 1, ",\"plan\":" + PlanJson(job)) + "\n";
}

std::string LatestRowsJson(const Job& job, size_t count) {
  const Listing latest = ListLatestRows(job, count);
  return JsonObject()
      .Raw("schema", wire::SchemaJson(latest.columns))
      .Raw("rows", JsonArray(SplitLines(latest.rows)))
      .Line();
}

std::string LateRowsJson(const Job& job) {
  return JsonObject()
      .Number("late", job.Status()->counters.late_rows.value())
      .Raw("rows", RejectionsJson(job.samples().late.Latest(), true))
      .Line();
}

std::string RejectionsJson(const std::vector<Rejection>& rejections, bool placed) {
  const auto text_or_null = [](const std::string& text) { return text.empty() ? "null" : JsonString(text); };
  std::vector<std::string> elements;
  for (const Rejection& rejection : rejections) {
    JsonObject object;
    if (placed) object.Text("table", rejection.table).Text("source", rejection.source);
    object.Raw("line", rejection.line == 0 ? "null" : std::to_string(rejection.line))
        .Raw("column", text_or_null(rejection.column))
        .Text("cause", rejection.cause)
        .Raw("text", text_or_null(rejection.text));
    elements.push_back(object.ToString());
  }
  return JsonArray(elements);
}

}  // namespace penstock::server
