#include "engine/pipeline/late_rows.h"

#include <algorithm>
#include <utility>

#include "engine/base/value_text.h"
#include "engine/pipeline/event_time.h"

namespace penstock::engine {
namespace {

std::string WhyLate(const LateRows::Row& row) {
  using enum LateRows::Row::Missed;
  const std::string watermark = "the watermark, at " + TimestampText(row.watermark);
  if (row.missed == kTime) return watermark + ", had reached its time, " + TimestampText(row.time);
  return watermark + ", had closed its window, which ends at " + TimestampText(row.time) +
         (row.missed == kSomeWindows ? "; it counts in those that were still open" : "");
}

}  // namespace

void LateRows::ForgetEarlier() {
  if (FullDetail::is_wanted()) return;
  const auto keep_last = [](auto& rows) {
    rows.erase(rows.begin(), rows.end() - static_cast<ptrdiff_t>(std::min(rows.size(), RejectionLog::kKept)));
  };
  keep_last(noted_);
  keep_last(described_);
}

std::vector<Rejection> LateRows::Describe(const Arrival* arrival) && {
  ForgetEarlier();
  for (const Row& row : noted_) {
    if (arrival == nullptr) {
      described_.push_back({.source = "a result of an earlier step", .cause = WhyLate(row)});
      continue;
    }
    described_.push_back(arrival->Describe(row.record, WhyLate(row)));
    if (arrival->event_time != nullptr) described_.back().column = arrival->event_time->column();
  }
  return std::move(described_);
}

}  // namespace penstock::engine
