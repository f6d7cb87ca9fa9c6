#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "engine/base/error.h"
#include "server/infer/survey.h"

namespace penstock::server::infer {
namespace {

// How a file spells its values. A table has one option for each, so all its columns must agree.
struct Conventions {
  std::optional<std::string> null_literal;
  std::optional<char> decimal_separator;
  std::optional<bool> day_first;
  bool has_decimal_points = false;
};

struct Typing {
  Type type = Type::kString;
  std::string note;
};

using Scalars = std::vector<Shape*>;

void CollectScalars(std::vector<Shape>& shapes, Scalars& scalars) {
  for (Shape& shape : shapes) {
    if (shape.type.id == TypeId::kNull) scalars.push_back(&shape);
    CollectScalars(shape.members, scalars);
  }
}

Typing TypeOfNumbers(const NumberProfile& numbers) {
  // Later rows may be twenty times as large.
  constexpr double kMostForInt = 1e8;
  constexpr int64_t kSpareDigits = 2;
  if (!numbers.code.empty()) return {.note = "a number would not keep " + numbers.code};
  if (numbers.fits_bigint)
    return {std::max(-numbers.least, numbers.greatest) < kMostForInt ? Type::kInt : Type::kBigInt};
  if (!numbers.is_whole && numbers.fits_double) return {Type::kDouble};
  const int64_t digits = numbers.whole_digits + numbers.scale;
  if (!numbers.is_finite || digits > kMaxDecimalPrecision)
    return {.note = "no type of number keeps all its digits"};
  return {
      {TypeId::kDecimal, static_cast<int32_t>(std::min<int64_t>(digits + kSpareDigits, kMaxDecimalPrecision)),
       static_cast<int32_t>(numbers.scale)},
      numbers.is_whole ? "too large for a BIGINT" : "a DOUBLE would lose digits"};
}

Typing TypeOfTimes(const TimeProfile& times, const Conventions& conventions, const std::string& format) {
  const Type type = !times.has_clock ? Type::kDate : times.has_offset ? Type::kInstant : Type::kTimestamp;
  if (times.order_matters && !conventions.day_first) {
    return {.note =
                fmt::format("is the day or the month first? For a {}, set '{}.date-order' = 'dmy' or 'mdy'",
                            type.ToString(), format)};
  }
  if (times.order_matters && !(*conventions.day_first ? times.day_first : times.month_first))
    return {.note = "its day and month are not in the order of the other columns'"};
  if (times.is_finer_than_milliseconds)
    return {.note = "a " + type.ToString() + " would cut it to milliseconds"};
  return {type};
}

// Were its words for NULL read as that.
Typing TypeOfValues(const ValueProfile& values, const Conventions& conventions, const std::string& format) {
  if (values.count == 0) return {.note = "it has no values to go by"};
  if (values.has_json_string && values.has_json_literal)
    return {.note = "only some of its values are strings"};
  if (values.times.fits()) return TypeOfTimes(values.times, conventions, format);
  if (values.IsText() && values.misfit_stands_out)
    return {.note = fmt::format("line {} has {}", values.misfit_line, values.misfit)};
  if (values.has_json_string) return {};
  if (values.is_boolean) return {Type::kBoolean};
  const NumberProfile& numbers = values.Numbers(conventions.decimal_separator.value_or('.'));
  if (numbers.HasNumbers() && values.has_comma && !conventions.decimal_separator)
    return {.note =
                "does its comma mark decimals or thousands? For a number, set 'csv.decimal-separator' = ',' "
                "or '.'"};
  if (numbers.HasNumbers()) return TypeOfNumbers(numbers);
  if (values.has_comma && values.with_comma.HasNumbers() && !conventions.decimal_separator &&
      !conventions.has_decimal_points)
    return {
        .note =
            "is it a list, or does its comma mark decimals? For a number, set 'csv.decimal-separator' = ','"};
  if (values.with_point.HasNumbers() || (values.has_comma && values.with_comma.HasNumbers()))
    return {.note = "its decimal separator is not that of the other columns"};
  return {};
}

std::optional<bool> ChooseDayFirst(const Scalars& scalars) {
  int day_first = 0, month_first = 0;
  for (const Shape* scalar : scalars) {
    const TimeProfile& times = scalar->values.times;
    if (times.day_first != times.month_first) ++(times.day_first ? day_first : month_first);
  }
  return day_first + month_first == 0 ? std::nullopt : std::optional(day_first >= month_first);
}

// Nothing if no number has a comma, or if that could be read in two ways.
std::optional<char> ChooseDecimalSeparator(const Scalars& scalars, char delimiter) {
  int points = 0, commas = 0, either = 0, grouped = 0;
  for (const Shape* scalar : scalars) {
    const ValueProfile& values = scalar->values;
    const bool point = values.with_point.HasNumbers(), comma = values.Numbers(',').HasNumbers();
    // Between commas, "1,2" and "101,205" are as likely lists, whatever the other columns hold.
    if (delimiter == ',' && values.has_comma && !values.has_point && comma) continue;
    if (values.has_comma && point) ++grouped;
    if (values.has_comma && comma) ++(point ? either : commas);
    // Between commas, 1.234 is taken at its word.
    if (point && (!comma || (values.has_point && delimiter == ','))) ++points;
  }
  if (commas > 0 && (delimiter == ',' ? points == 0 : commas >= points)) return ',';
  if (points > 0) return grouped > 0 ? std::optional('.') : std::nullopt;
  // A spreadsheet writes semicolons because its commas are taken.
  return either > 0 && delimiter == ';' ? std::optional(',') : std::nullopt;
}

// For a column of numbers whose own values leave open what the table's `separator` makes of them.
std::string NoteOnSeparator(const ValueProfile& values, char separator, char delimiter) {
  const bool fits_either = values.with_point.HasNumbers() && values.with_comma.HasNumbers();
  if (values.has_comma && (fits_either || (delimiter == ',' && !values.has_point)))
    return fmt::format("a guess: its commas are taken to mark {}",
                       separator == ',' ? "decimals" : "thousands");
  return values.has_point && fits_either && separator == ','
             ? "a guess: its points are taken to mark thousands"
             : "";
}

// The word that stands between the most columns and a type.
std::optional<std::string> ChooseNullLiteral(const Scalars& scalars, const Conventions& conventions) {
  std::vector<std::string> words;
  for (const Shape* scalar : scalars) {
    const ValueProfile& values = scalar->values;
    if (values.null_word && !values.other_null_word &&
        !TypeOfValues(values, conventions, "csv").type.IsText())
      words.push_back(*values.null_word);
  }
  const auto best = std::ranges::max_element(
      words, {}, [&](const std::string& word) { return std::ranges::count(words, word); });
  return best == words.end() ? std::nullopt : std::optional(*best);
}

Typing TypeOfScalar(const ValueProfile& values, const Conventions& conventions, const std::string& format) {
  Typing typing = TypeOfValues(values, conventions, format);
  const std::optional<std::string>& literal = conventions.null_literal;
  if (typing.type.IsText()) {
    if (literal && typing.note.empty() && (values.null_word == literal || values.other_null_word == literal))
      typing.note = Quoted(*literal) + " is NULL here too";
    return typing;
  }
  const std::optional<std::string>& word =
      values.null_word == literal ? values.other_null_word : values.null_word;
  if (!word) return typing;
  return {.note =
              fmt::format("{} but for {}, which TRY_CAST makes NULL", typing.type.ToString(), Quoted(*word))};
}

}  // namespace

void AssignTypes(Survey& survey) {
  Scalars scalars;
  CollectScalars(survey.columns, scalars);
  Conventions conventions{.day_first = ChooseDayFirst(scalars)};
  if (survey.format == "csv") {
    conventions.decimal_separator = ChooseDecimalSeparator(scalars, survey.delimiter);
    conventions.has_decimal_points = std::ranges::any_of(scalars, [](const Shape* scalar) {
      return scalar->values.has_point && scalar->values.with_point.HasNumbers();
    });
    conventions.null_literal = ChooseNullLiteral(scalars, conventions);
  }
  for (Shape* scalar : scalars) {
    Typing typing = TypeOfScalar(scalar->values, conventions, survey.format);
    scalar->type = typing.type;
    if (typing.type.IsReal() && survey.delimiter == ';' && !conventions.decimal_separator &&
        scalar->values.has_point && scalar->values.with_comma.HasNumbers())
      typing.note = "if its points mark thousands, set 'csv.decimal-separator' = ','";
    const auto add_note = [&](const std::string& note) {
      if (!note.empty()) scalar->note += (scalar->note.empty() ? "" : "; ") + note;
    };
    add_note(typing.note);
    if (const std::optional<char> separator = conventions.decimal_separator;
        separator && !typing.type.IsText() && scalar->values.Numbers(*separator).HasNumbers())
      add_note(NoteOnSeparator(scalar->values, *separator, survey.delimiter));
  }
  if (conventions.null_literal) survey.options.push_back({"csv.null-literal", *conventions.null_literal});
  if (const std::optional<char> separator = conventions.decimal_separator) {
    survey.options.push_back(
        {"csv.decimal-separator",
         {*separator},
         *separator == ',' ? "so a point marks thousands" : "so a comma marks thousands"});
  }
  if (conventions.day_first)
    survey.options.push_back({survey.format + ".date-order", *conventions.day_first ? "dmy" : "mdy"});
}

}  // namespace penstock::server::infer
