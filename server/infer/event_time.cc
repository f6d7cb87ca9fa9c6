#include "server/infer/event_time.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <span>

#include "dsl/spelling.h"
#include "engine/base/error.h"
#include "server/infer/script.h"

namespace penstock::server::infer {
namespace {

constexpr int64_t kMinuteMs = 60'000;
constexpr int64_t kHourMs = 60 * kMinuteMs;

// A column, or a field of a ROW.
struct Place {
  std::string name;
  std::string sql;
  const Shape* shape;
  bool is_column;
};

void CollectPlaces(const std::vector<Shape>& shapes, const Place* parent, std::vector<Place>& places) {
  for (const Shape& shape : shapes) {
    const Place place = {(parent != nullptr ? parent->name + "." : "") + shape.name,
                         (parent != nullptr ? parent->sql + "." : "") + SqlName(shape.name), &shape,
                         parent == nullptr};
    places.push_back(place);
    if (shape.type.id == TypeId::kRow) CollectPlaces(shape.members, &place, places);
  }
}

// In lower case, with a space around each: " created at " for createdAt or CREATED_AT.
std::string WordsOf(std::string_view name) {
  std::string words = " ";
  unsigned char last = 0;
  for (const unsigned char c : name) {
    if (words.back() != ' ' && (std::isalpha(c) == 0 || (std::islower(last) != 0 && std::isupper(c) != 0)))
      words += ' ';
    if (std::isalpha(c) != 0) words += static_cast<char>(std::tolower(c));
    last = c;
  }
  return words.back() == ' ' ? words : words + ' ';
}

bool Mentions(std::string_view name, std::initializer_list<std::string_view> parts) {
  const std::string words = WordsOf(name);
  return std::ranges::any_of(parts,
                             [&](std::string_view part) { return words.find(part) != std::string::npos; });
}

bool SuggestsTime(std::string_view name) {
  return Mentions(name, {"time", "stamp ", "epoch", " date", "date ", " unix", " ts ", " t ", " dt ", " at ",
                         " when ", " day ", " created ", " updated ", " modified ", " start ", " end ",
                         " millis ", " utc "}) &&
         !Mentions(name, {" id ", " duration ", " elapsed ", " uptime ", " timeout "});
}

bool NamesEventTime(std::string_view name) {
  const std::string words = WordsOf(name.substr(name.rfind('.') + 1));
  return Mentions(name, {" event"}) || words == " ts " || words == " time " || words == " timestamp " ||
         words == " rowtime ";
}

struct EpochUnit {
  std::string_view name;
  double per_second;
  std::string_view arguments;  // What follows the number in TO_TIMESTAMP_LTZ.
};
constexpr std::array<EpochUnit, 4> kEpochUnits = {{{"seconds", 1, ", 0"},
                                                   {"milliseconds", 1e3, ", 3"},
                                                   {"microseconds", 1e6, " / 1000, 3"},
                                                   {"nanoseconds", 1e9, " / 1000000, 3"}}};

// The one under which all the numbers lie between 1990 and 2100. If it `is_wanted`, any will do.
const EpochUnit* UnitOf(const NumberProfile& numbers, std::string_view name, bool is_wanted) {
  constexpr double kEarliestSeconds = 631'152'000, kLatestSeconds = 4'102'444'800;
  for (const EpochUnit& unit : kEpochUnits) {
    const double least = numbers.least / unit.per_second, greatest = numbers.greatest / unit.per_second;
    if ((is_wanted ? greatest : least) >= kEarliestSeconds && greatest < kLatestSeconds) return &unit;
  }
  if (!is_wanted) return nullptr;
  if (Mentions(name, {" ns ", " nano"})) return &kEpochUnits[3];
  if (Mentions(name, {" us ", " micro"})) return &kEpochUnits[2];
  return &kEpochUnits[Mentions(name, {" ms ", " milli"}) || numbers.greatest >= kLatestSeconds ? 1 : 0];
}

std::optional<TimeCandidate> AsEpochTime(const Place& place, bool is_wanted) {
  const Type type = place.shape->type;
  const ValueProfile& values = place.shape->values;
  const NumberProfile& numbers = values.Numbers(values.with_point.fits ? '.' : ',');
  const EpochUnit* unit = numbers.HasNumbers() ? UnitOf(numbers, place.shape->name, is_wanted) : nullptr;
  if (unit == nullptr) return std::nullopt;
  // TO_TIMESTAMP_LTZ drops the fraction of a DECIMAL.
  const std::string number =
      type.IsInteger() || type.IsReal()
          ? place.sql
          : fmt::format("TRY_CAST({} AS {})", place.sql, numbers.fits_bigint ? "BIGINT" : "DOUBLE");
  return TimeCandidate{.expression = fmt::format("TO_TIMESTAMP_LTZ({}{})", number, unit->arguments),
                       .is_instant = true,
                       .note = fmt::format("taken for {} since 1970", unit->name)};
}

// `next` is the place after it, if any.
std::optional<TimeCandidate> AsTime(const Place& place, const Place* next, bool has_names, bool is_wanted) {
  const Type type = place.shape->type;
  const ValueProfile& values = place.shape->values;
  if (values.count == 0) return std::nullopt;
  if (type.IsTimestamp())
    return TimeCandidate{
        .expression = place.sql, .is_stored = place.is_column, .is_instant = type == Type::kInstant};
  if (type == Type::kDate && next != nullptr && next->shape->values.is_clock &&
      next->shape->values.count == values.count)
    return TimeCandidate{.expression = fmt::format("TO_TIMESTAMP(CAST({} AS STRING) || ' ' || TRIM({}))",
                                                   place.sql, next->sql)};
  if (type == Type::kDate)
    return TimeCandidate{.expression = fmt::format("CAST({} AS TIMESTAMP(3))", place.sql),
                         .has_clock = false};
  if (values.times.fits() && values.times.is_iso) {
    return TimeCandidate{
        .expression = fmt::format("TO_TIMESTAMP{}({})", values.times.has_offset ? "_LTZ" : "", place.sql),
        .is_instant = values.times.has_offset,
        .has_clock = values.times.has_clock};
  }

  // Numbers need more than their looks.
  const bool is_named = is_wanted || SuggestsTime(place.shape->name);
  if (!type.IsText() && !is_named && has_names) return std::nullopt;
  std::optional<TimeCandidate> candidate;
  if (const std::optional<std::string_view> pattern = values.Pattern()) {
    const std::string text = type.IsText() ? place.sql : "CAST(" + place.sql + " AS STRING)";
    candidate = {.expression = fmt::format("TO_TIMESTAMP({}, {})", text, SqlString(*pattern)),
                 .has_clock = pattern->find('H') != std::string_view::npos,
                 .note = pattern->starts_with("yyyy") ? "" : "its years are taken to be from 2000 on"};
    if (type.IsText() && !values.with_point.fits) return candidate;
  } else {
    candidate = AsEpochTime(place, is_wanted);
  }
  if (!candidate || (!is_named && has_names)) return std::nullopt;
  candidate->needs_order = !is_named;
  return candidate;
}

Error NoSuchColumn(const std::string& wanted, const std::vector<Place>& places) {
  std::vector<std::string> names(places.size());
  std::string list;
  for (size_t i = 0; i < places.size(); ++i) list += (i == 0 ? "" : ", ") + (names[i] = places[i].name);
  const std::optional<std::string> nearest = dsl::Nearest(wanted, names);
  return Error("it has no column " + Quoted(wanted),
               nearest ? "did you mean " + Quoted(*nearest) + "?" : "it has " + Quoted(list));
}

Error HoldsNoTimes(const Place& place) {
  const Shape& shape = *place.shape;
  return Error("column " + Quoted(place.name) + " cannot be the event time",
               shape.values.misfit_line != 0
                   ? fmt::format("line {} has {}", shape.values.misfit_line, shape.values.misfit)
               : shape.note.empty() ? "that takes dates, timestamps or numbers"
                                    : shape.note);
}

}  // namespace

bool Disorder::IsInNoOrder() const {
  // A few rows of an orderly stream span little more than their jitter.
  return 2 * largest_lag_ms > latest - earliest && (largest_lag_ms > kMinuteMs || 2 * behind > rows);
}

int64_t Disorder::DelayMs() const {
  // It is more than the lag, because for OVER and ORDER BY a row that is level with the watermark is late.
  if (largest_lag_ms == 0) return ties == 0 ? 0 : 1;
  for (const int64_t delay : {10, 20, 50, 100, 200, 500}) {
    if (delay > largest_lag_ms) return delay;
  }
  for (const int64_t unit : {int64_t{1000}, kMinuteMs}) {
    for (const int64_t count : {1, 2, 3, 5, 10, 15, 20, 30, 45}) {
      if (count * unit > largest_lag_ms) return count * unit;
    }
  }
  const int64_t unit = largest_lag_ms < 2 * kMillisPerDay ? kHourMs : kMillisPerDay;
  return (largest_lag_ms / unit + 1) * unit;
}

std::vector<TimeCandidate> FindTimeCandidates(const Survey& survey,
                                              const std::optional<std::string>& wanted) {
  // Each is computed for every row.
  constexpr size_t kMostCandidates = 16;
  std::vector<Place> places;
  CollectPlaces(survey.columns, nullptr, places);
  std::vector<TimeCandidate> candidates;
  for (size_t i = 0; i < places.size(); ++i) {
    const Place& place = places[i];
    if (wanted && place.name != wanted) continue;
    std::optional<TimeCandidate> candidate =
        AsTime(place, i + 1 < places.size() ? &places[i + 1] : nullptr, survey.has_names, wanted.has_value());
    if (!candidate && wanted) throw HoldsNoTimes(place);
    if (!candidate || (candidates.size() >= kMostCandidates && !NamesEventTime(place.name))) continue;
    candidate->column = place.name;
    candidate->values = place.shape->values.count;
    candidates.push_back(std::move(*candidate));
  }
  if (wanted && candidates.empty()) throw NoSuchColumn(*wanted, places);
  return candidates;
}

std::optional<std::string> NoteOnFooter(const Survey& survey) {
  const auto& lines = survey.last.lines;
  for (const Shape& column : survey.columns) {
    const ValueProfile& values = column.values;
    const uint64_t others = survey.rows - values.typed_count;
    if (others == 0 || others >= lines.size() || others >= values.typed_count ||
        values.last_typed_line != lines[others])
      continue;
    const NumberProfile& numbers = values.with_point;
    const bool had_epoch_times = numbers.least <= numbers.greatest && SuggestsTime(column.name) &&
                                 UnitOf(numbers, column.name, false) != nullptr;
    if (!values.had_times && !had_epoch_times) continue;
    if (others == 1) {
      return fmt::format(
          "Only the last row, line {}, has no time in {}. If it is a total or a footer, remove it and infer "
          "again.",
          lines[0], column.name);
    }
    return fmt::format(
        "Only the last rows, lines {} and {}, have no time in {}. If they are totals or a footer, remove "
        "them and infer again.",
        lines[1], lines[0], column.name);
  }
  return std::nullopt;
}

void RankTimeCandidates(std::vector<TimeCandidate>& candidates) {
  std::erase_if(candidates, [](const TimeCandidate& candidate) {
    const Disorder& disorder = candidate.disorder;
    const bool loses_values = disorder.missing != 0 && disorder.rows < candidate.values;
    return loses_values || (candidate.needs_order && disorder.IsInNoOrder());
  });
  // Of equals the first is best, rather than the most orderly, which is often just the time of arrival.
  const auto best = std::ranges::max_element(candidates, {}, [](const TimeCandidate& candidate) {
    const Disorder& disorder = candidate.disorder;
    return std::array{disorder.rows > disorder.missing,
                      disorder.latest > disorder.earliest,
                      !disorder.IsInNoOrder(),
                      candidate.has_clock,
                      disorder.missing == 0,
                      !candidate.needs_order,
                      NamesEventTime(candidate.column)};
  });
  if (best != candidates.end()) std::rotate(candidates.begin(), best, best + 1);
}

}  // namespace penstock::server::infer
