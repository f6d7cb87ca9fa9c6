#include "engine/base/counters.h"

#include <algorithm>
#include <span>

#include "engine/base/error.h"
#include "engine/base/utf8.h"

namespace penstock {

void DelayHistogram::Observe(double seconds) {
  const auto* bound = std::lower_bound(kUpperBoundSeconds.begin(), kUpperBoundSeconds.end(), seconds);
  buckets[bound - kUpperBoundSeconds.begin()].Add(1);
  sum_nanoseconds.Add(static_cast<uint64_t>(std::max(seconds, 0.0) * 1e9));
}

std::string Rejection::ToString() const {
  std::string place = source;
  const auto add = [&](const std::string& part) { place += (place.empty() ? "" : ", ") + part; };
  if (line != 0) add("line " + std::to_string(line));
  if (!column.empty()) add("column " + Quoted(column));
  return place.empty() ? cause : place + ": " + cause;
}

Rejection Rejection::Brief() const {
  return {source, line, column, cause, ValidPrefix(text, kBriefTextBytes), table, job};
}

void RejectionLog::Add(uint64_t rows, const std::vector<Rejection>& examples) {
  const std::lock_guard lock(mutex_);
  for (const Rejection& example : std::span(examples).last(std::min(examples.size(), kKept)))
    latest_.push_back(example.Brief());
  while (latest_.size() > kKept) latest_.pop_front();
  count_.Add(rows);
}

std::vector<Rejection> RejectionLog::Latest() const {
  const std::lock_guard lock(mutex_);
  return {latest_.begin(), latest_.end()};
}

RowTotals JobCounters::totals() const {
  return {input_rows.value(), skipped_rows.value(), late_rows.value(), withheld_rows.value(),
          output_rows.value()};
}

void JobCounters::Add(const RowTotals& rows) {
  input_rows.Add(rows.input);
  skipped_rows.Add(rows.skipped);
  late_rows.Add(rows.late);
  withheld_rows.Add(rows.withheld);
  output_rows.Add(rows.output);
}

}  // namespace penstock
