// The fields of times, and sums with them.
#include "planner/functions/times.h"

#include <algorithm>

#include "engine/expression/arithmetic.h"
#include "engine/expression/calendar.h"
#include "planner/functions/families.h"
#include "planner/functions/members.h"
#include "planner/functions/signature.h"
#include "planner/functions/types.h"

namespace penstock::planner::times {
namespace {

using engine::CivilDate;
using engine::CivilDateOf;
using engine::DaysSinceSunday;
using engine::FloorModulo;
using engine::StartOfMonth;

constexpr int64_t kMillisPerHour = 3'600'000;
constexpr int64_t kMillisPerMinute = 60'000;

// The entry that a call's keyword names.
template <typename Entry, size_t kCount>
const Entry& Named(const Entry (&entries)[kCount], const Arguments& arguments, size_t index) {
  const std::string& name = arguments.StringConstant(index);
  std::string known;
  for (const Entry& entry : entries) {
    if (entry.name == name) return entry;
    known.append(known.empty() ? "it takes " : ", ").append(entry.name);
  }
  throw Error(arguments.name() + " cannot take the unit " + name + " here", known);
}

ExpressionPtr TimeArgument(const Arguments& arguments, size_t index) {
  const ExpressionPtr& value = arguments[index];
  if (value->type.IsTimestamp() || value->type == Type::kDate) return value;
  if (value->type.id == TypeId::kNull) return Cast(value, Type::kTimestamp);
  throw Error(arguments.name() + " takes a timestamp or a date, but " + ToString(*value) + " is " +
                  value->type.ToString(),
              value->type.IsText()      ? "TO_TIMESTAMP reads one from text"
              : value->type.IsNumeric() ? "TO_TIMESTAMP_LTZ makes one of a time since the epoch"
                                        : "");
}

int64_t DayOf(EventTime time) { return FloorDivide(time, kMillisPerDay); }
CivilDate DateOf(EventTime time) { return CivilDateOf(DayOf(time)); }
int64_t IsoWeekday(EventTime time) { return DaysSinceSunday(DayOf(time) - 1) + 1; }
// An ISO week belongs to the year of its Thursday.
int64_t ThursdayOf(EventTime time) { return DayOf(time) - IsoWeekday(time) + 4; }

struct Field {
  std::string_view name;
  engine::Kernel (*make_kernel)();
};

template <typename Read>
constexpr Field FieldOf(std::string_view name, Read /*read*/) {
  return {name, [] { return engine::MapKernel<int64_t, int64_t>(Read()); }};
}

constexpr Field kFields[] = {
    FieldOf("MILLENNIUM", [](EventTime t) { return (DateOf(t).year + 999) / 1000; }),
    FieldOf("CENTURY", [](EventTime t) { return (DateOf(t).year + 99) / 100; }),
    FieldOf("DECADE", [](EventTime t) { return DateOf(t).year / 10; }),
    FieldOf("YEAR", [](EventTime t) { return DateOf(t).year; }),
    FieldOf("ISOYEAR", [](EventTime t) { return CivilDateOf(ThursdayOf(t)).year; }),
    FieldOf("QUARTER", [](EventTime t) { return (DateOf(t).month + 2) / 3; }),
    FieldOf("MONTH", [](EventTime t) { return DateOf(t).month; }),
    FieldOf("WEEK", [](EventTime t) { return (engine::DayOfYear(ThursdayOf(t)) + 6) / 7; }),
    FieldOf("DAY", [](EventTime t) { return DateOf(t).day; }),
    FieldOf("DOY", [](EventTime t) { return engine::DayOfYear(DayOf(t)); }),
    FieldOf("DOW", [](EventTime t) { return DaysSinceSunday(DayOf(t)) + 1; }),
    FieldOf("ISODOW", [](EventTime t) { return IsoWeekday(t); }),
    FieldOf("HOUR", [](EventTime t) { return FloorModulo(t, kMillisPerDay) / kMillisPerHour; }),
    FieldOf("MINUTE", [](EventTime t) { return FloorModulo(t, kMillisPerHour) / kMillisPerMinute; }),
    FieldOf("SECOND", [](EventTime t) { return FloorModulo(t, kMillisPerMinute) / 1000; }),
    FieldOf("MILLISECOND", [](EventTime t) { return FloorModulo(t, 1000); }),
    FieldOf("MICROSECOND", [](EventTime t) { return FloorModulo(t, 1000) * 1000; }),
    FieldOf("NANOSECOND", [](EventTime t) { return FloorModulo(t, 1000) * 1'000'000; }),
    FieldOf("EPOCH", [](EventTime t) { return t / 1000; }),
};

struct IntervalField {
  std::string_view name;
  int64_t length;
  int64_t count;  // In the next larger unit.
};
constexpr IntervalField kMonthFields[] = {{"YEAR", 12, INT64_MAX}, {"MONTH", 1, 12}};
constexpr IntervalField kDayFields[] = {{"DAY", kMillisPerDay, INT64_MAX},
                                        {"HOUR", kMillisPerHour, 24},
                                        {"MINUTE", kMillisPerMinute, 60},
                                        {"SECOND", 1000, 60}};

// The first argument names the field.
ExpressionPtr Extract(const Arguments& arguments) {
  Operation extract{.name = "EXTRACT",
                    .type = Type::kBigInt,
                    .spelling = {"EXTRACT(" + arguments.StringConstant(0) + " FROM ", ")"}};
  if (arguments[1]->type.IsInterval()) {
    const IntervalField field = arguments[1]->type == Type::kMonths ? Named(kMonthFields, arguments, 0)
                                                                    : Named(kDayFields, arguments, 0);
    extract.kernel = engine::MapKernel<int64_t, int64_t>(
        [field](int64_t amount) { return amount / field.length % field.count; });
    return MakeCall(std::move(extract), {arguments[1]});
  }
  extract.kernel = Named(kFields, arguments, 0).make_kernel();
  const ExpressionPtr time = TimeArgument(arguments, 1);
  return MakeCall(std::move(extract),
                  {time->type.id == TypeId::kTimestamp ? time : Cast(time, Type::kTimestamp)});
}

ExpressionPtr FieldCalled(const std::string& field, const Arguments& arguments) {
  return Extract({arguments.name(), {StringLiteral(field), arguments[0]}});
}

ExpressionPtr OwnField(const Arguments& arguments) { return FieldCalled(arguments.name(), arguments); }

// One of the two lengths is zero.
struct Unit {
  std::string_view name;
  int months;
  int64_t millis;
};
constexpr Unit kUnits[] = {
    {"MILLENNIUM", 12'000, 0},
    {"CENTURY", 1200, 0},
    {"DECADE", 120, 0},
    {"YEAR", 12, 0},
    {"QUARTER", 3, 0},
    {"MONTH", 1, 0},
    {"WEEK", 0, 7 * kMillisPerDay},
    {"DAY", 0, kMillisPerDay},
    {"HOUR", 0, kMillisPerHour},
    {"MINUTE", 0, kMillisPerMinute},
    {"SECOND", 0, 1000},
    {"MILLISECOND", 0, 1},
};

// Flink rounds up to a week or more by the date alone, and leaves only 1 January as the start of a quarter
// and no day as that of a decade.
EventTime Rounded(EventTime local, const Unit& unit, bool up) {
  if (unit.months == 0 && unit.millis <= kMillisPerDay)
    return FloorDivide(up ? local + unit.millis - 1 : local, unit.millis) * unit.millis;
  const int64_t day = DayOf(local) + (unit.months == 0 && up ? 6 : 0);
  if (unit.months == 0) return (day - DaysSinceSunday(day)) * kMillisPerDay;
  const CivilDate date = CivilDateOf(day);
  const int first_year = unit.months >= 1200 ? 1 : 0;
  const auto excess =
      static_cast<int>(FloorModulo((date.year - first_year) * 12 + date.month - 1, unit.months));
  const bool is_start = date.day == 1 && (unit.months == 1 || (date.month == 1 && unit.months <= 12));
  return StartOfMonth(date.year, date.month - excess + (up && !is_start ? unit.months : 0)) * kMillisPerDay;
}

[[noreturn]] void RefuseOverflow(int64_t time, Type type, const std::string& change) {
  throw Error("overflow: " + engine::ValueText(time, type) + change + " does not fit " + type.ToString());
}

ExpressionPtr Add(const Arguments& arguments) {
  const Unit& unit = Named(kUnits, arguments, 0);
  ExpressionPtr time = TimeArgument(arguments, 2);
  if (time->type == Type::kDate && unit.millis % kMillisPerDay != 0)
    time = Cast(time, {TypeId::kTimestamp, 6});
  if (unit.millis == 1 && time->type.precision < 3) time = Cast(time, {time->type.id, 3});
  const ExpressionPtr one = unit.months != 0 ? MakeLiteral(Type::kMonths, int64_t{unit.months})
                                             : MakeLiteral(Type::kInterval, unit.millis);
  return CallFunction("+", {time, CallFunction("*", {arguments.Integer(1), one})});
}

ExpressionPtr Difference(const Arguments& arguments) {
  const Unit unit = Named(kUnits, arguments, 0);
  Expressions times = arguments.Unified({TimeArgument(arguments, 1), TimeArgument(arguments, 2)});
  for (ExpressionPtr& time : times) {
    if (time->type == Type::kDate) time = Cast(time, Type::kTimestamp);
  }
  const auto count = [unit](int64_t from, int64_t to) {
    const int64_t units =
        unit.months != 0 ? engine::MonthsBetween(from, to) / unit.months : (to - from) / unit.millis;
    if (units != static_cast<int32_t>(units))
      throw Error("overflow: " + std::to_string(units) + " does not fit INT");
    return units;
  };
  return MakeCall({.name = "TIMESTAMPDIFF",
                   .type = Type::kInt,
                   .kernel = engine::RowwiseKernel(count),
                   .fallible = true,
                   .spelling = {"TIMESTAMPDIFF(" + std::string(unit.name) + ", ", ", ", ")"}},
                  std::move(times));
}

// Each period is a start and an end or a length, in either order, and includes both ends.
ExpressionPtr Overlaps(const Arguments& arguments) {
  Expressions firsts, lasts;
  for (const ExpressionPtr& period : arguments.all()) {
    if (period->type.id != TypeId::kRow || period->type.members->size() != 2)
      arguments.Refuse("two periods, as in (start, end)");
    const Arguments ends(arguments.name(), {FieldAt(period, 0), FieldAt(period, 1)});
    const Expressions times = {TimeArgument(ends, 0), ends[1]->type.IsInterval()
                                                          ? CallFunction("+", ends.all())
                                                          : TimeArgument(ends, 1)};
    const ExpressionPtr in_order = CallFunction("<=", times);
    firsts.push_back(CallFunction("CASE", {in_order, times[0], times[1]}));
    lasts.push_back(CallFunction("CASE", {in_order, times[1], times[0]}));
  }
  return MakeAnd({CallFunction("<=", {firsts[0], lasts[1]}), CallFunction("<=", {firsts[1], lasts[0]})});
}

constexpr Function kFunctions[] = {
    {"DAYOFMONTH", 1, 1, [](const Arguments& a) { return FieldCalled("DAY", a); }},
    {"DAYOFWEEK", 1, 1, [](const Arguments& a) { return FieldCalled("DOW", a); }},
    {"DAYOFYEAR", 1, 1, [](const Arguments& a) { return FieldCalled("DOY", a); }},
    {"EXTRACT", 2, 2, Extract},
    {"HOUR", 1, 1, OwnField},
    {"MINUTE", 1, 1, OwnField},
    {"MONTH", 1, 1, OwnField},
    {"OVERLAPS", 2, 2, Overlaps},
    {"QUARTER", 1, 1, OwnField},
    {"SECOND", 1, 1, OwnField},
    {"TIMESTAMPADD", 3, 3, Add},
    {"TIMESTAMPDIFF", 3, 3, Difference},
    {"WEEK", 1, 1, OwnField},
    {"YEAR", 1, 1, OwnField},
};

}  // namespace

std::span<const Function> Functions() { return kFunctions; }

}  // namespace penstock::planner::times

namespace penstock::planner {

ExpressionPtr RoundTime(const Arguments& arguments, bool up) {
  const ExpressionPtr time = times::TimeArgument(arguments, 0);
  const times::Unit unit = times::Named(times::kUnits, arguments, 1);
  const Type type = time->type;
  const int64_t millis_per_value = type == Type::kDate ? kMillisPerDay : 1;
  const auto in_zone = [=](const TimeZone& zone) {
    return engine::RowwiseKernel([=, &zone](int64_t value) {
      // Flink keeps the offset of the time itself, also where it differed at the start of the unit.
      const int64_t offset = zone.is_utc() ? 0 : zone.ToLocal(value) - value;
      const EventTime rounded = times::Rounded(value * millis_per_value + offset, unit, up) - offset;
      if (rounded < kEarliestTimestamp || rounded > kLatestTimestamp)
        times::RefuseOverflow(value, type, ", rounded,");
      return millis_per_value == 1 ? rounded : rounded / kMillisPerDay;
    });
  };
  const std::string name = up ? "CEIL" : "FLOOR";
  Operation round{.name = name,
                  .type = type,
                  .kernel = in_zone(TimeZone::Utc()),
                  .fallible = true,
                  .spelling = {name + "(", " TO " + std::string(unit.name) + ")"}};
  if (type.id == TypeId::kTimestampLtz) round.zoned = in_zone;
  return MakeCall(std::move(round), {time});
}

ExpressionPtr ShiftByCalendar(const Arguments& arguments) {
  const std::string& symbol = arguments.name();
  const bool swapped = symbol == "+" && arguments[0]->type.IsInterval();
  const ExpressionPtr& time = arguments[swapped ? 1 : 0];
  const ExpressionPtr& interval = arguments[swapped ? 0 : 1];
  const Type type = time->type;
  const Type interval_type = interval->type;
  const bool of_date = type == Type::kDate && interval_type.IsInterval();
  if ((symbol != "+" && symbol != "-") ||
      !(of_date || (type.IsTimestamp() && interval_type == Type::kMonths)))
    return nullptr;
  const auto shift = [=, sign = symbol == "+" ? 1 : -1](int64_t value, int64_t amount) {
    const EventTime start = of_date ? value * kMillisPerDay : value;
    // Any other interval moves a date by its whole days.
    const std::optional<EventTime> end = interval_type == Type::kMonths
                                             ? engine::AddMonths(start, sign * amount)
                                             : start + sign * (amount / kMillisPerDay) * kMillisPerDay;
    if (!end || *end < kEarliestTimestamp || *end > kLatestTimestamp)
      times::RefuseOverflow(value, type,
                            (sign > 0 ? " + " : " - ") + engine::ValueText(amount, interval_type));
    return of_date ? *end / kMillisPerDay : *end;
  };
  // Not named as the operator, which rules take for a shift by so many milliseconds.
  return MakeCall({.name = "CALENDAR " + symbol,
                   .type = type,
                   .kernel = engine::RowwiseKernel(shift),
                   .fallible = true,
                   .spelling = Infix(symbol),
                   .is_operator = true},
                  {time, interval});
}

ExpressionPtr FromEpoch(const ExpressionPtr& number, int64_t precision) {
  const auto unit_ms = static_cast<int64_t>(PowerOfTen(static_cast<int>(3 - precision)));
  const bool whole = number->type.IsInteger();
  // Flink keeps the fraction of a DOUBLE alone.
  const ExpressionPtr units =
      number->type.id == TypeId::kDecimal ? CallFunction("TRUNCATE", {number}) : number;
  return MakeCall({.name = "TO_TIMESTAMP_LTZ",
                   .type = Type::kInstant,
                   .kernel = engine::EpochKernel(whole ? Lane::kInt : Lane::kReal, unit_ms),
                   .nulls = Operation::Nulls::kAlways,
                   .spelling = {"TO_TIMESTAMP_LTZ(", ", " + std::to_string(precision) + ")"},
                   .rises = whole},
                  {whole ? units : Cast(units, Type::kDouble)});
}

}  // namespace penstock::planner
