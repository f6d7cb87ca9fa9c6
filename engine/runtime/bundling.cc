#include "engine/runtime/bundling.h"

#include <algorithm>

#include "engine/data/fields.h"
#include "engine/pipeline/event_time.h"
#include "engine/runtime/scheduler.h"

namespace penstock::engine {
namespace {

size_t RowsBeforeFailure(const Decoded& decoded, const FeedConfig& config) {
  const size_t rows = decoded.bundle->size();
  if (config.errors != ErrorPolicy::kFail || decoded.rejections.empty()) return rows;
  size_t before = 0;
  while (before < rows && decoded.lines.LineOf(before) < decoded.rejections.front().line) ++before;
  return before;
}

void Cut(Bundles& bundles, const FeedConfig& config, size_t bundle_rows) {
  const Bundle& all = *bundles.decoded.bundle;
  const auto cut_range = [&](size_t first, size_t end) {
    for (; first < end; first += bundle_rows) {
      bundles.pieces.push_back(
          {all.Slice(first, std::min(bundle_rows, end - first)), first, Scheduler::CurrentWorker()});
    }
  };
  const size_t rows_before_failure = RowsBeforeFailure(bundles.decoded, config);
  bundles.pieces.clear();
  cut_range(0, rows_before_failure);
  bundles.pieces_before_failure = bundles.pieces.size();
  cut_range(rows_before_failure, all.size());
}

bool BoundQuickly(Bundles& bundles, const EventTimeReader& reader, memory::Pool& pool) {
  for (Bundles::Piece& piece : bundles.pieces) {
    const std::optional<IntRange> times = reader.QuickBounds(*piece.bundle, pool);
    if (!times) return false;
    piece.least_time = times->least;
    piece.greatest_time = times->greatest;
  }
  return true;
}

struct TimelessRows {
  std::vector<size_t> rows;
  std::vector<Rejection> examples;
};

// Sets each piece's least and greatest time, which are right only if no row turns out to have none.
TimelessRows ReadTimes(Bundles& bundles, const EventTimeReader& reader, memory::Pool& pool) {
  TimelessRows timeless;
  auto piece = bundles.pieces.begin();
  const auto visit = [&](size_t first_row, size_t count, const Vector& times,
                         const std::vector<RowErrors::Entry>& errors) {
    const EventTime* values = times.values<EventTime>();
    for (size_t i = 0; i < count;) {
      const size_t piece_end = piece->first_row + piece->bundle->size() - first_row;
      const size_t end = std::min(count, piece_end);
      const IntRange range = RangeOf({values + std::exchange(i, end), values + end});
      piece->least_time = std::min(piece->least_time, range.least);
      piece->greatest_time = std::max(piece->greatest_time, range.greatest);
      if (i == piece_end) ++piece;
    }
    auto error = errors.begin();
    for (size_t i = 0; times.may_have_nulls() && i < count; ++i) {
      const bool failed = error != errors.end() && error->row == i;
      if (!failed && !times.IsNull(i)) continue;
      timeless.rows.push_back(first_row + i);
      if (timeless.examples.size() < Decoded::kMostRejections) {
        timeless.examples.push_back({.line = bundles.decoded.lines.LineOf(first_row + i),
                                     .column = reader.column(),
                                     .cause = failed ? error->cause : "the event time is NULL"});
      }
      if (failed) ++error;
    }
  };
  reader.Read(*bundles.decoded.bundle, pool, visit);
  return timeless;
}

// Bundles never change, so the other rows are copied. Their long strings stay where they are.
void Reject(const TimelessRows& timeless, Decoded& decoded, memory::Pool& pool) {
  const Bundle& all = *decoded.bundle;
  BundleBuilder kept(all.shared_layout(), {&pool});
  kept.Reserve(all.size() - timeless.rows.size());
  LineMap lines;
  auto next_timeless = timeless.rows.begin();
  for (size_t row = 0; row < all.size(); ++row) {
    if (next_timeless != timeless.rows.end() && *next_timeless == row) {
      ++next_timeless;
      continue;
    }
    lines.Note(kept.size(), decoded.lines.LineOf(row));
    std::memcpy(kept.Append(), all.record(row), all.layout().stride);
  }
  const BundleRef copy = kept.Finish();
  decoded.bundle =
      std::make_shared<Bundle>(all.shared_layout(), copy->record(0), copy->size(),
                               std::make_shared<std::pair<BundleRef, BundleRef>>(copy, decoded.bundle));
  decoded.lines = std::move(lines);
  decoded.rejected += timeless.rows.size();
  std::vector<Rejection>& rejections = decoded.rejections;
  rejections.insert(rejections.end(), timeless.examples.begin(), timeless.examples.end());
  std::stable_sort(rejections.begin(), rejections.end(),
                   [](const auto& a, const auto& b) { return a.line < b.line; });
  rejections.resize(std::min(rejections.size(), Decoded::kMostRejections));
}

}  // namespace

Bundles CutIntoBundles(Decoded decoded, const FeedConfig& config, size_t bundle_rows, memory::Pool& pool) {
  Bundles bundles{std::move(decoded)};
  if (bundles.decoded.bundle == nullptr) return bundles;
  pool.touched().Add(memory::Tier::kDram,
                     bundles.decoded.bundle->size() * bundles.decoded.bundle->layout().stride);
  while (true) {
    Cut(bundles, config, bundle_rows);
    if (config.event_time == nullptr || BoundQuickly(bundles, *config.event_time, pool)) return bundles;
    const TimelessRows timeless = ReadTimes(bundles, *config.event_time, pool);
    if (timeless.rows.empty()) return bundles;
    Reject(timeless, bundles.decoded, pool);
  }
}

}  // namespace penstock::engine
