#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "server/infer/survey.h"

// Which column is a file's event time, and what delay its watermark needs. Pure functions.
namespace penstock::server::infer {

// A row's lag is the greatest time before it, less its own.
struct Disorder {
  void Add(EventTime time) {
    if (rows++ != 0 && time <= latest) {
      ++(time == latest ? ties : behind);
      largest_lag_ms = std::max(largest_lag_ms, latest - time);
    }
    earliest = std::min(earliest, time);
    latest = std::max(latest, time);
  }

  // Whether a delay that covers it would hold back most of the file anyway.
  bool IsInNoOrder() const;
  // A round one, under which no row is late for any query.
  int64_t DelayMs() const;

  uint64_t rows = 0;     // That have a time.
  uint64_t missing = 0;  // That have none.
  uint64_t behind = 0;
  uint64_t ties = 0;
  int64_t largest_lag_ms = 0;
  EventTime earliest = kEndOfTime;
  EventTime latest = kBeforeTime;
};

struct TimeCandidate {
  std::string column;      // As --time names it.
  std::string expression;  // In SQL.
  bool is_stored = false;  // The expression is a column of the table.
  bool is_instant = false;
  bool has_clock = true;
  bool needs_order = false;  // Only its range speaks for it so far.
  uint64_t values = 0;
  std::string note;
  Disorder disorder;
};

// With `wanted`, that column alone; it throws Error if there is none such, or it holds no times.
std::vector<TimeCandidate> FindTimeCandidates(const Survey& survey, const std::optional<std::string>& wanted);

// A note on the last row or two, if they alone have no time in some column, as a total has none.
std::optional<std::string> NoteOnFooter(const Survey& survey);

// Once they have been measured: drops those that are no times after all, and puts the best first.
void RankTimeCandidates(std::vector<TimeCandidate>& candidates);

}  // namespace penstock::server::infer
