#include "server/state/job_words.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "engine/base/value_text.h"
#include "server/results/quantities.h"

namespace penstock::server {
namespace {

using namespace std::chrono_literals;
using engine::FeedReport;
using Wait = engine::JobReport::Wait;

constexpr int64_t kLongestSpanMs = INT64_MAX / 1'000'000;
constexpr size_t kRejectionsShown = 5;
constexpr size_t kLateRowsShown = 3;

struct Activity {
  std::string text;
  bool is_busy = false;  // Then the text says what it is doing.
};

std::string SinceText(std::chrono::nanoseconds elapsed) {
  std::string text;
  AppendTimestamp(
      (Clock::System().WallTime() - std::chrono::floor<std::chrono::milliseconds>(elapsed)).count(), 0, text);
  return fmt::format("since {} UTC ({} ago)", text, SpanText(elapsed));
}

std::string NameOfProducer(const Table& table, const std::string& name) {
  const bool is_producer = table.connector->takes_producers();
  if (name.empty()) return is_producer ? "the unnamed producer" : "its source";
  const std::string connector = table.connector->name();
  return (is_producer                 ? "producer "
          : connector == "filesystem" ? "file "
          : connector == "kafka"      ? "partition "
                                      : "") +
         Quoted(name);
}

std::string WhatHoldsWatermark(const Table& table, const FeedReport& feed) {
  if (feed.awaited_producers > 0) {
    return fmt::format(
        ", and stays there until {} heard from{}",
        Counted(feed.awaited_producers, "more expected producer is", "more expected producers are"),
        feed.awaited_for_another ? ", or for another " + SpanText(*feed.awaited_for_another) : "");
  }
  if (feed.follows_clock) return ", and follows the clock while the table is quiet";
  if (!feed.laggard) return feed.heard_any ? ", and no producer is active" : ", since no row has come";
  const FeedReport::Laggard& laggard = *feed.laggard;
  std::string text = ", held by " + NameOfProducer(table, laggard.name);
  if (feed.active_producers > 1) text += fmt::format(", the furthest behind of {},", feed.active_producers);
  text += " " + SinceText(laggard.unmoved_for);
  if (laggard.paused) return text + ", which is paused by back-pressure";
  if (laggard.idle_in && feed.active_producers > 1)
    text += ", which will count as idle in " + SpanText(*laggard.idle_in);
  return text;
}

// Only where one row would do it.
std::string WhatWouldEndWait(const Wait& wait, const Table& table, const FeedReport& feed) {
  const std::optional<planner::Watermark>& watermark = table.definition->watermark;
  if (!watermark || table.connector->has_partial_states() || feed.awaited_producers > 0 ||
      wait.watermark < feed.progress.watermark)
    return {};
  if (feed.follows_clock)
    return "; that takes another " + SpanText(std::chrono::milliseconds(std::clamp<int64_t>(
                                         wait.awaited - feed.progress.watermark, 0, kLongestSpanMs)));
  const std::string by_clock =
      table.quiet_timeout
          ? ", or else the clock, once the table has been quiet for " + SpanText(*table.quiet_timeout)
          : "";
  return fmt::format("; that takes a row with {} at {} or later{}{}{}",
                     table.definition->columns[watermark->column].column.name,
                     TimestampText(wait.awaited + watermark->delay.count()),
                     feed.active_producers > 1 ? " from each producer" : "",
                     table.connector->takes_producers() ? ", or a flush" : "", by_clock);
}

std::string DescribeOperatorWait(const Wait& wait, const JobOutline& job, const JobInspection& found) {
  const std::string window =
      wait.window_end ? "the window that ends at " + TimestampText(*wait.window_end) + ", which closes when "
                      : "";
  const std::string_view reaches = wait.window_end ? "reaches" : "to reach";
  if (wait.by_clock)
    return fmt::format("{}the clock {} {} UTC", window, reaches, TimestampText(wait.awaited + 1));
  if (job.batch) return "the end of its input, since in batch mode no window closes before that";
  std::string text = wait.awaited <= kEarliestTimestamp
                         ? "a watermark"
                         : fmt::format("{}the watermark {} {}", window, reaches, TimestampText(wait.awaited));
  if (!wait.input) return text;
  const Table& table = *job.plan_inputs[*wait.input];
  const FeedReport& feed = found.inputs[*wait.input];
  if (feed.progress.watermark == kEndOfTime) return text;
  text += feed.progress.watermark == kBeforeTime
              ? fmt::format("; table {} has no watermark yet", Quoted(table.name()))
              : fmt::format("; the watermark of table {} is at {}", Quoted(table.name()),
                            TimestampText(feed.progress.watermark));
  text += WhatHoldsWatermark(table, feed);
  if (wait.awaited > kEarliestTimestamp) text += WhatWouldEndWait(wait, table, feed);
  if (wait.doubtful_rows == 0) return text;
  return text + "; " + Counted(wait.doubtful_rows, "row has", "rows have") +
         " come behind the watermark, and will be late when it next moves, unless within an open session";
}

// Nothing unless some regular file has more to give.
std::optional<std::string> DescribeReading(const JobInspection& found) {
  for (const FeedReport& feed : found.inputs) {
    if (feed.fraction_read && feed.progress.watermark != kEndOfTime)
      return fmt::format("reading {} ({:.0f}%)", Quoted(feed.reading),
                         100 * std::min(*feed.fraction_read, 1.0));
  }
  return std::nullopt;
}

std::string DescribeWaitForRows(const JobOutline& job, const JobInspection& found, const JobStatus& status) {
  std::vector<std::string> tables;
  std::string flushed;
  for (size_t i = 0; i < found.inputs.size(); ++i) {
    const engine::Progress& progress = found.inputs[i].progress;
    if (progress.watermark != kEndOfTime) tables.push_back(Quoted(job.plan_inputs[i]->name()));
    if (progress.flushed_through > progress.watermark && status.counters.late_rows.value() != 0)
      flushed = "; a flush has closed the windows through " + TimestampText(progress.flushed_through) +
                ", so rows for those are late";
  }
  const bool has_had_rows = status.counters.input_rows.value() != 0;
  return fmt::format(
      "{}rows from {} {}{}", has_had_rows ? "more " : "", tables.size() == 1 ? "table" : "tables",
      fmt::join(tables, " and "),
      has_had_rows || status.rejected_rows != 0 ? flushed : "; none has come since the job started");
}

// For a job that has had no result: where its rows have gone.
std::string WhereRowsEnd(const Job& job, const JobStatus& status) {
  const RowTotals rows = status.counters.totals();
  if (rows.output != 0) return {};
  if (rows.input == 0 ? status.rejected_rows != 0 : rows.skipped >= rows.input) {
    if (const std::optional<Rejection> latest = job.LatestRejected())
      return "; every row so far was rejected, the latest at " + WithText(*latest);
  }
  if (rows.input == 0) return {};
  const Analysis lines = job.Analyse();
  const auto keeps_rows = [](const auto& line) {
    return line.rows != 0 && (line.text.ends_with("[early]") || line.text.ends_with("[fused with Extract]"));
  };
  if (rows.late + rows.withheld != 0 && std::ranges::none_of(lines, keeps_rows))
    return rows.withheld == 0 ? "; its rows so far were late"
                              : "; its rows so far were in windows that began before it did";
  for (auto line = lines.begin(); line != lines.end(); ++line) {
    const std::string_view text = Trimmed(line->text);
    if (line->rows == 0 || !(text.starts_with("Select ") || text.starts_with("Join "))) continue;
    const auto next =
        std::find_if(line + 1, lines.end(), [](const auto& each) { return each.cost.has_value(); });
    if (next == lines.end() || next->rows != 0 || next->text.starts_with("Pipeline")) continue;
    return fmt::format("; no row has {}: {}",
                       text.starts_with("Join") ? "found a match in the join" : "passed the filter",
                       Trimmed(text.substr(text.find(' '))));
  }
  return {};
}

std::string DescribeSlowSink(const JobOutline& job, const JobInspection& found) {
  return fmt::format(
      "{} to take {} of results{}", job.target ? "table " + Quoted(job.target->name()) : "its reader",
      BytesText(found.job.unwritten_bytes),
      found.sink_silent_for < 1s ? "" : "; it has taken none " + SinceText(found.sink_silent_for));
}

bool SinkHoldsUp(const JobInspection& found) {
  return found.job.waits_for_sink || found.sink_silent_for >= 1s;
}

// Nothing unless another job holds it up.
std::optional<std::string> DescribeSlowKeeper(const JobInspection& found) {
  if (!found.keeper_stall || found.keeper_stall->length < 1s) return std::nullopt;
  return fmt::format("job {} to write the late or rejected rows that it reads, which it has not done {}",
                     Quoted(found.keeper_stall->job), SinceText(found.keeper_stall->length));
}

Activity FindActivity(const Job& job, const JobInspection& found, const JobStatus& status) {
  const JobOutline& outline = job.outline();
  if (found.disk_trouble) return {"the disk: " + *found.disk_trouble};
  if (found.outage) return {*found.outage + "; it is tried again"};
  if (SinkHoldsUp(found)) return {DescribeSlowSink(outline, found)};
  if (const std::optional<std::string> keeper = DescribeSlowKeeper(found)) return {*keeper};
  if (found.group_wait) return {*found.group_wait};
  if (found.replays) return {"catching up with the rows in its tables' logs", true};
  if (!found.job.loading_inputs.empty()) {
    return {
        fmt::format("the end of the static table {}, which is read whole before any row is joined with it",
                    Quoted(outline.plan_inputs[found.job.loading_inputs.front()]->name()))};
  }
  const std::optional<std::string> reading = DescribeReading(found);
  if (reading && outline.bounded() && found.job.has_work) return {*reading, true};
  if (found.job.wait)
    return {DescribeOperatorWait(*found.job.wait, outline, found) + WhereRowsEnd(job, status)};
  if (std::ranges::all_of(found.inputs,
                          [](const FeedReport& feed) { return feed.progress.watermark == kEndOfTime; }))
    return {"working out its last results", true};
  if (reading) return {*reading, true};
  return {DescribeWaitForRows(outline, found, status) + WhereRowsEnd(job, status)};
}

std::string RowsWere(uint64_t count) { return count == 1 ? "1 row was" : fmt::format("{} rows were", count); }

}  // namespace

std::string WithText(const Rejection& row) {
  return row.ToString() + (row.text.empty() ? "" : " [" + row.text + "]");
}

std::string_view StateName(engine::JobState state) {
  constexpr std::array kNames = {"RUNNING", "FINISHED", "STOPPED", "FAILED"};
  return kNames.at(static_cast<size_t>(state));
}

std::vector<std::string> DescribeLosses(const Job& job) {
  const std::vector<TablePtr>& inputs = job.outline().inputs;
  std::vector<std::string> lines;
  const std::shared_ptr<const JobStatus> status = job.Status();
  if (const uint64_t late = status->counters.late_rows.value(); late != 0)
    lines.push_back(RowsWere(late) + " late; a longer delay in the WATERMARK allows for more disorder");
  const std::vector<Rejection> late_rows = job.samples().late.Latest();
  for (const Rejection& row : std::span(late_rows).last(std::min(late_rows.size(), kLateRowsShown)))
    lines.push_back("late: " + WithText(row));
  if (const uint64_t withheld = status->counters.withheld_rows.value(); withheld != 0)
    lines.push_back(RowsWere(withheld) + " withheld, in windows that began before the job did");
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<std::string> jump = DescribeJump(*inputs[i]);
    if (jump && status->counters.late_rows.value() != 0) lines.push_back(*jump);
    const uint64_t rejected = job.CountRejectedSinceStart(i);
    // The row that failed a job is already in its error.
    if (rejected == 0 ||
        (status->error && inputs[i]->connector->feed_config().errors == engine::ErrorPolicy::kFail))
      continue;
    lines.push_back(RowsWere(rejected) + " rejected from table " + Quoted(inputs[i]->name()));
    const std::vector<Rejection> kept = job.RejectedSinceStart(i);
    for (const Rejection& row : std::span(kept).first(std::min(kept.size(), kRejectionsShown)))
      lines.push_back("rejected: " + WithText(row));
  }
  return lines;
}

std::string DescribeWait(const Job& job, const JobInspection& found) {
  const auto [text, is_busy] = FindActivity(job, found, *job.Status());
  return is_busy ? "nothing: it is " + text : text;
}

std::optional<std::string> DescribeBackPressure(const Job& job, const JobInspection& found) {
  const JobOutline& outline = job.outline();
  std::vector<std::string> parts;
  if (SinkHoldsUp(found)) parts.push_back("it waits for " + DescribeSlowSink(outline, found));
  if (const std::optional<std::string> keeper = DescribeSlowKeeper(found))
    parts.push_back("it waits for " + *keeper);
  if (found.job.is_saving) parts.emplace_back("it stands still for a checkpoint");
  for (size_t i = 0; i < found.inputs.size(); ++i) {
    if (found.inputs[i].is_backed_up)
      parts.push_back(fmt::format("rows for table {} are queuing behind its slowest job",
                                  Quoted(outline.plan_inputs[i]->name())));
  }
  for (size_t i = 0; i < found.producers_paused.size(); ++i) {
    if (found.producers_paused[i] < 1ms) continue;
    parts.push_back(fmt::format("producers of table {} have been paused for {} in all since the job started",
                                Quoted(outline.inputs[i]->name()), SpanText(found.producers_paused[i])));
  }
  return parts.empty() ? std::nullopt : std::optional(fmt::to_string(fmt::join(parts, "; ")));
}

std::string StatusTeller::Tell(const Job& job) {
  const std::optional<JobInspection> found = job.Inspect();
  if (!found) return {};
  const std::shared_ptr<const JobStatus> status = job.Status();
  const RowTotals rows = status->counters.totals();
  const Instant now = Clock::System().Now();
  if (last_.job != &job)
    last_ = {&job, now - (Clock::System().WallTime() - std::chrono::milliseconds(job.started_at()))};
  if (const std::chrono::duration<double> elapsed = now - last_.at; elapsed >= 900ms) {
    rows_per_second_ = static_cast<double>(rows.input - last_.rows) / elapsed.count();
    last_ = {&job, now, rows.input};
  }

  std::string text = Counted(rows.input, "row in", "rows in");
  if (rows_per_second_ >= 1) text += " at " + RateText(rows_per_second_);
  text += ", " + CountText(rows.output) + " out";
  for (const auto& [count, what] : {std::pair(rows.late, "late"), std::pair(rows.withheld, "withheld"),
                                    std::pair(status->rejected_rows + rows.skipped, "rejected")}) {
    if (count != 0) text += fmt::format(", {} {}", CountText(count), what);
  }
  // A job on files never waits for long, whatever it is doing at this instant.
  const std::optional<std::string> reading = DescribeReading(*found);
  if (reading && job.outline().bounded() && !SinkHoldsUp(*found)) return text + "; " + *reading;
  const Activity activity = FindActivity(job, *found, *status);
  return text + (activity.is_busy ? "; " : "; waiting for ") + activity.text;
}

}  // namespace penstock::server
