#include "engine/runtime/bundling.h"

#include <algorithm>

#include "engine/base/value_text.h"
#include "engine/data/fields.h"
#include "engine/pipeline/event_time.h"
#include "engine/runtime/engine.h"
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

struct RowsToReject {
  template <typename Cause>
  void Add(size_t row, const Decoded& decoded, const std::string& column, const Cause& cause) {
    rows.push_back(row);
    if (!Decoded::HasRoom(examples)) return;
    examples.push_back({.line = decoded.lines.LineOf(row),
                        .column = column,
                        .cause = cause(),
                        .text = TextOfRow(row, decoded.lines, decoded.texts, decoded.bundle->layout(),
                                          decoded.bundle->record(row))});
  }

  std::vector<size_t> rows;
  std::vector<Rejection> examples;
};

// Sets each piece's least and greatest time, which are right only if no row turns out to have none.
RowsToReject ReadTimes(Bundles& bundles, const EventTimeReader& reader, memory::Pool& pool) {
  RowsToReject timeless;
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
      timeless.Add(first_row + i, bundles.decoded, reader.column(),
                   [&] { return failed ? error->cause : "the event time is NULL"; });
      if (failed) ++error;
    }
  };
  reader.Read(*bundles.decoded.bundle, pool, visit);
  return timeless;
}

// Bundles never change, so the other rows are copied. Their long strings stay where they are.
void Reject(const RowsToReject& timeless, Decoded& decoded, memory::Pool& pool) {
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
    lines.Note(kept.size(), decoded.lines.LineOf(row), decoded.lines.MessageOf(row));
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
  if (!FullDetail::is_wanted()) rejections.resize(std::min(rejections.size(), Decoded::kMostRejections));
}

}  // namespace

IntRange Bundles::Times() const {
  IntRange times{kEndOfTime, kBeforeTime};
  for (const Piece& piece : pieces)
    times = {std::min(times.least, piece.least_time), std::max(times.greatest, piece.greatest_time)};
  return times;
}

Bundles CutIntoBundles(Decoded decoded, const FeedConfig& config, size_t bundle_rows, memory::Pool& pool) {
  Bundles bundles{std::move(decoded)};
  if (bundles.decoded.bundle == nullptr) return bundles;
  const Bundle& all = *bundles.decoded.bundle;
  const std::string_view bytes(reinterpret_cast<const char*>(all.record(0)),
                               all.size() * all.layout().stride);
  pool.touched().Add(memory::Tier::kDram, bytes.size());
  bundles.node = pool.nodes().OfBytes(bytes);
  while (true) {
    Cut(bundles, config, bundle_rows);
    if (config.event_time == nullptr || BoundQuickly(bundles, *config.event_time, pool)) return bundles;
    const RowsToReject timeless = ReadTimes(bundles, *config.event_time, pool);
    if (timeless.rows.empty()) return bundles;
    Reject(timeless, bundles.decoded, pool);
  }
}

std::vector<Rejection> FindJumps(Bundles& bundles, JumpBase base, int64_t most_ms, bool rejects,
                                 const FeedConfig& config, const Engine& engine) {
  const IntRange times = bundles.Times();
  if (bundles.pieces.empty() ||
      times.greatest - (base.is_clock ? std::min(base.from, times.least) : base.from) <= most_ms)
    return {};
  RowsToReject jumps;
  const auto visit = [&](size_t first_row, size_t count, const Vector& values, const auto& /*errors*/) {
    for (size_t i = 0; i < count; ++i) {
      const EventTime time = values.values<EventTime>()[i];
      const bool is_jump = time - base.from > most_ms;
      if (is_jump) {
        jumps.Add(first_row + i, bundles.decoded, config.event_time->column(), [&] {
          return "the event time jumps to " + TimestampText(time) + " from " +
                 (base.is_clock ? "the clock's " : "") + TimestampText(base.from) +
                 (rejects ? ", which is more than 'watermark.max-jump'" : "");
        });
      }
      if (!is_jump || !rejects) base = {base.is_clock ? time : std::max(base.from, time)};
    }
  };
  config.event_time->Read(*bundles.decoded.bundle, engine.pool(), visit);
  if (rejects && !jumps.rows.empty()) {
    Reject(jumps, bundles.decoded, engine.pool());
    bundles = CutIntoBundles(std::move(bundles.decoded), config, engine.config().bundle_rows, engine.pool());
  }
  return std::move(jumps.examples);
}

Publication Stamp(Bundles& bundles, const Verdict& verdict, const FeedConfig& config) {
  Decoded& decoded = bundles.decoded;
  const auto origin = std::make_shared<const Origin>(
      Origin{verdict.producer.empty() ? "table " + Quoted(config.table) : verdict.producer,
             verdict.lines_before, std::move(decoded.lines), std::move(decoded.texts), config.table});
  for (Rejection& rejection : decoded.rejections) {
    rejection.source = origin->source;
    rejection.table = config.table;
    rejection.job = config.job;
    if (rejection.line != 0) rejection.line += origin->lines_before;
  }
  Publication publication{.after = verdict.after};
  if (config.errors == ErrorPolicy::kFail && !decoded.rejections.empty()) {
    publication.failure = Error(decoded.rejections.front().ToString(),
                                "'errors' = 'skip' on the table counts bad rows and goes on");
  }
  // The rows are all one producer's, so the table's watermark follows theirs, between the two stamps.
  Progress progress = verdict.after_rows;
  progress.watermark = verdict.entry_watermark;
  for (const Bundles::Piece& piece : std::span(bundles.pieces).first(bundles.pieces_before_failure)) {
    const EventTime entry_watermark = progress.watermark;
    if (config.event_time != nullptr) {
      progress.watermark = std::clamp(config.event_time->WatermarkAfter(piece.greatest_time), entry_watermark,
                                      verdict.after_rows.watermark);
    }
    const auto rows =
        std::make_shared<const Arrival>(Arrival{.bundle = piece.bundle,
                                                .rows_before = verdict.rows_before + piece.first_row,
                                                .origin = origin,
                                                .first_row_in_origin = piece.first_row,
                                                .worker = piece.worker,
                                                .node = bundles.node,
                                                .event_time = config.event_time,
                                                .least_time = piece.least_time,
                                                .greatest_time = piece.greatest_time,
                                                .entry_watermark = entry_watermark,
                                                .exit_watermark = progress.watermark});
    publication.parts.push_back({rows, progress});
  }
  return publication;
}

}  // namespace penstock::engine
