#include "planner/binder/literals.h"

#include <algorithm>
#include <array>
#include "engine/base/value_text.h"
#include "planner/errors.h"

namespace penstock::planner {
namespace {

ExpressionPtr BindNumber(const dsl::Expression& literal) {
  const std::string& text = literal.text;
  if (literal.kind == dsl::ExpressionKind::kApproximate) {
    if (const auto value = ParseDouble(text)) return MakeLiteral(Type::kDouble, *value);
    throw Mistake("the number is too large for a DOUBLE", literal.position);
  }
  if (const auto value = ParseInteger(text)) {
    return MakeLiteral(RangeOf(Type::kInt).Contains(*value) ? Type::kInt : Type::kBigInt, *value);
  }
  const size_t point = std::min(text.find('.'), text.size());
  const auto scale = static_cast<int>(text.size() - std::min(point + 1, text.size()));
  const auto whole_digits = static_cast<int>(point - std::min(text.find_first_not_of("-0"), point));
  if (whole_digits + scale > kMaxDecimalPrecision) {
    throw Mistake("a DECIMAL has at most 38 digits", literal.position,
                  "an exponent, as in 1.5e0, makes a DOUBLE");
  }
  const Type type{TypeId::kDecimal, std::min(std::max(whole_digits, 1) + scale, kMaxDecimalPrecision), scale};
  return MakeLiteral(type, *ParseDecimal(text, type));
}

ExpressionPtr BindIntervalLiteral(const dsl::Expression& literal) {
  struct Unit {
    std::string_view name;
    int64_t length;  // In months for the first three, and in milliseconds for the rest.
    char separator;  // Between this field and the next.
  };
  static constexpr std::array<Unit, 9> kUnits = {{{"QUARTER", 3, ' '},
                                                  {"YEAR", 12, '-'},
                                                  {"MONTH", 1, ' '},
                                                  {"WEEK", 7 * kMillisPerDay, ' '},
                                                  {"DAY", kMillisPerDay, ' '},
                                                  {"HOUR", 3'600'000, ':'},
                                                  {"MINUTE", 60'000, ':'},
                                                  {"SECOND", 1000, '.'},
                                                  {"MILLISECOND", 1, ' '}}};
  const auto find_unit = [&](const dsl::Expression& keyword) {
    const auto* unit =
        std::find_if(kUnits.begin(), kUnits.end(), [&](const Unit& u) { return u.name == keyword.text; });
    if (unit != kUnits.end()) return unit;
    throw Mistake("an interval in " + keyword.text + "S is not supported", literal.position,
                  "use a unit from YEAR down to MILLISECOND");
  };
  const Unit* first = find_unit(literal.arguments.front());
  const Unit* last = find_unit(literal.arguments.back());
  if (first > last) throw Mistake("an interval's larger unit comes first", literal.position);
  const auto counts_months = [](const Unit* unit) { return unit < &kUnits[3]; };
  if (counts_months(first) != counts_months(last) || (first == kUnits.data() && last != first))
    throw Mistake(
        "an interval cannot run from " + std::string(first->name) + " to " + std::string(last->name),
        literal.position);

  std::string_view rest = literal.text;
  rest.remove_prefix(std::min(rest.find_first_not_of(' '), rest.size()));
  const bool negative = rest.starts_with('-');
  if (negative || rest.starts_with('+')) rest.remove_prefix(1);
  Int128 total = 0;
  for (const Unit* unit = first; unit <= last; ++unit) {
    const std::string_view field = unit == last ? rest : rest.substr(0, rest.find(unit->separator));
    rest.remove_prefix(std::min(field.size() + 1, rest.size()));
    const bool takes_fraction = unit->name == "SECOND";
    constexpr Type kMicros{TypeId::kDecimal, 24, 6};
    const std::optional<Int128> amount = ParseDecimal(field, kMicros);
    if (!amount ||
        field.find_first_not_of(takes_fraction ? "0123456789. " : "0123456789 ") != std::string_view::npos) {
      throw Mistake(
          Quoted(literal.text) + " is not an interval in " + std::string(first->name) +
              (first == last ? "S" : "S to " + std::string(last->name) + "S"),
          literal.position,
          "write it as in INTERVAL '10' SECOND, INTERVAL '0.5' SECOND or INTERVAL '1:30' HOUR TO MINUTE");
    }
    total += *amount * unit->length / PowerOfTen(kMicros.scale);
  }
  if (total > (counts_months(first) ? 12 * 10'000 : kLatestTimestamp - kEarliestTimestamp)) {
    throw Mistake("the interval is longer than the range of timestamps", literal.position);
  }
  return MakeLiteral(counts_months(first) ? Type::kMonths : Type::kInterval,
                     static_cast<int64_t>(negative ? -total : total));
}

}  // namespace

ExpressionPtr BindLiteral(const dsl::Expression& literal) {
  using Kind = dsl::ExpressionKind;
  switch (literal.kind) {
    case Kind::kNull:
      return NullLiteral();
    case Kind::kBoolean:
      return BooleanLiteral(literal.text == "TRUE");
    case Kind::kString:
      return StringLiteral(literal.text);
    case Kind::kInterval:
      return BindIntervalLiteral(literal);
    case Kind::kDate:
      if (const auto days = ParseDate(literal.text)) return MakeLiteral(Type::kDate, *days);
      throw Mistake(Quoted(literal.text) + " is not a date", literal.position,
                    "write it as DATE '2024-01-31'");
    case Kind::kTimestamp:
      if (const auto time = ParseTimestamp(literal.text)) {
        const size_t point = literal.text.find('.');
        const size_t digits = point == std::string::npos ? 0 : literal.text.size() - point - 1;
        // Cutting it would make unequal times equal.
        if (const size_t finer =
                digits > 3 ? literal.text.find_first_not_of('0', point + 4) : std::string::npos;
            finer < std::min(literal.text.size(), literal.text.find_first_not_of("0123456789", point + 1)))
          throw Unsupported("a timestamp finer than a millisecond", literal.position);
        return MakeLiteral({TypeId::kTimestamp, static_cast<int>(std::min<size_t>(digits, 3))}, *time);
      }
      throw Mistake(Quoted(literal.text) + " is not a timestamp", literal.position,
                    "write it as TIMESTAMP '2024-01-31 09:00:00'");
    case Kind::kTime:
      throw Unsupported("the type TIME", literal.position);
    case Kind::kBinary:
      throw Unsupported("the type BINARY", literal.position);
    default:
      return BindNumber(literal);
  }
}

}  // namespace penstock::planner
