#include "server/infer/value_profile.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <vector>

#include "engine/base/error.h"
#include "engine/base/value_text.h"
#include "engine/expression/calendar.h"
#include "ingress/formats/spellings.h"

namespace penstock::server::infer {
namespace {

using ingress::DateOrder;

// Spellings that the readers lack.
constexpr std::array<std::string_view, 12> kTimePatterns = {"yyyyMMdd",
                                                            "yyyyMMddHHmmss",
                                                            "yyyy-MM",
                                                            "yyyy-MM-dd HH",
                                                            "yyyy-MM-dd'T'HH",
                                                            "yyyy:MM:dd HH:mm:ss",
                                                            "yyyy-MM-dd_HH-mm-ss",
                                                            "yyyy-MM-dd-HH.mm.ss",
                                                            "M/d/yy[ H:mm][:ss]",
                                                            "d/M/yy[ H:mm][:ss]",
                                                            "dd.MM.yy[ H:mm][:ss]",
                                                            "d-MMM-yy[ H:mm][:ss]"};

uint32_t PatternsThatFit(std::string_view text, uint32_t patterns) {
  static const std::vector<engine::TimePattern> compiled(kTimePatterns.begin(), kTimePatterns.end());
  uint32_t fitting = 0;
  for (size_t i = 0; i < compiled.size(); ++i) {
    if ((patterns >> i & 1) != 0 && compiled[i].Parse(text)) fitting |= 1U << i;
  }
  return fitting;
}

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

std::string_view TakeDigits(std::string_view& text) {
  size_t count = 0;
  while (count < text.size() && IsDigit(text[count])) ++count;
  const std::string_view digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

bool IsNullWord(std::string_view text) {
  if (!text.empty() && IsDigit(text.back())) return false;
  for (const std::string_view word : {"", "NA", "N/A", "#N/A", "NULL", "(null)", "<NA>", "None", "nil", "NaT",
                                      "\\N", "-", "--", "?", "."}) {
    if (text.size() == word.size() && EqualsIgnoringCase(text, word)) return true;
  }
  return false;
}

// Of the mantissa, without zeros at either end.
std::string SignificantDigits(std::string_view number) {
  std::string digits;
  for (const char c : number.substr(0, number.find_first_of("eE"))) {
    if (IsDigit(c) && (c != '0' || !digits.empty())) digits += c;
  }
  digits.erase(digits.find_last_not_of('0') + 1);
  return digits;
}

bool KeepsDigits(double value, std::string_view text, bool has_exponent) {
  const std::string digits = SignificantDigits(text);
  std::array<char, 64> buffer;
  const auto matches = [&](auto... precision) {
    const auto [end, error] =
        std::to_chars(buffer.begin(), buffer.end(), value, std::chars_format::scientific, precision...);
    return error == std::errc() && SignificantDigits({buffer.data(), end}) == digits;
  };
  // The second is a double that was written with more digits than it needs, as by %.18e.
  return matches() || (has_exponent && matches(static_cast<int>(digits.size()) - 1));
}

void AddSpelled(NumberProfile& numbers, std::string_view text, char separator) {
  if (const std::optional<std::string> plain = ingress::AsPlainNumber(text, separator))
    return numbers.Add(*plain);
  numbers.fits = false;
}

void AddNumber(ValueProfile& values, std::string_view text) {
  bool has_point = false, has_comma = false;
  for (const char c : text) {
    has_point |= c == '.';
    has_comma |= c == ',';
  }
  if (!values.has_point && !values.has_comma) {
    if (has_point || has_comma) {
      values.with_comma = values.with_point;
    } else {
      values.with_point.Add(text);
      values.with_comma.fits = values.with_point.fits;
      return;
    }
  }
  values.has_point |= has_point;
  values.has_comma |= has_comma;
  if (values.with_point.fits)
    has_comma ? AddSpelled(values.with_point, text, '.') : values.with_point.Add(text);
  if (values.with_comma.fits) AddSpelled(values.with_comma, text, ',');
}

void NoteClock(TimeProfile& times, std::string_view iso) {
  const size_t colon = iso.find(':');
  if (colon == std::string_view::npos) return;
  times.has_clock = true;
  const size_t seconds_end = colon + std::string_view(":mm:ss").size();
  if (iso.size() <= seconds_end || (iso[seconds_end] != '.' && iso[seconds_end] != ',')) return;
  iso.remove_prefix(seconds_end + 1);
  times.is_finer_than_milliseconds |= TakeDigits(iso).find_first_not_of('0', 3) != std::string_view::npos;
}

}  // namespace

void NumberProfile::Add(std::string_view text) {
  constexpr size_t kSureDigits = std::numeric_limits<double>::digits10;
  constexpr size_t kLeastPhoneDigits = 7;
  constexpr int64_t kHugeExponent = 9999;
  std::string_view rest = text.substr(text.starts_with('-') || text.starts_with('+') ? 1 : 0);
  const std::string_view whole = TakeDigits(rest);
  const bool is_integer = rest.empty();
  if (rest.starts_with('.')) rest.remove_prefix(1);
  const std::string_view fraction = TakeDigits(rest);

  const std::optional<int64_t> integer = is_integer ? ParseInteger(text) : std::nullopt;
  const std::optional<double> value = integer ? static_cast<double>(*integer) : ParseDouble(text);
  fits &= value.has_value();
  is_whole &= is_integer;
  fits_bigint &= integer.has_value();
  is_finite &= value && std::isfinite(*value);
  if (!value || !std::isfinite(*value)) return;

  least = std::min(least, *value);
  greatest = std::max(greatest, *value);
  const bool has_exponent = !rest.empty();
  const int64_t exponent = has_exponent ? std::clamp(ParseInteger(rest.substr(1)).value_or(kHugeExponent),
                                                     -kHugeExponent, kHugeExponent)
                                        : 0;
  whole_digits = std::max(whole_digits, (whole == "0" ? 0 : std::ssize(whole)) + exponent);
  scale = std::max(scale, std::ssize(fraction) - exponent);
  if (fits_double && (has_exponent || whole.size() + fraction.size() > kSureDigits))
    fits_double = KeepsDigits(*value, text, has_exponent);
  const bool is_phone_number = text[0] == '+' && is_integer && whole.size() >= kLeastPhoneDigits;
  if (code.empty() && (is_phone_number || (whole.size() > 1 && whole[0] == '0'))) code = Quoted(text);
}

void TimeProfile::Add(std::string_view text) {
  if (!has_offset) has_offset = HasOffset(text) || text.ends_with("GMT") || text.ends_with('Z');
  if (ParseTimestamp(text)) return NoteClock(*this, text);
  is_iso = false;
  const auto read = [&](DateOrder order) {
    const std::optional<std::string> iso = ingress::AsIsoTime(text, order);
    return iso && ParseTimestamp(*iso) ? iso : std::nullopt;
  };
  // As for the readers, digits alone are no timestamp.
  const bool may_be_time = !ParseInteger(text) && std::ranges::any_of(text, IsDigit);
  const std::optional<std::string> as_dmy =
      may_be_time && day_first ? read(DateOrder::kDayFirst) : std::nullopt;
  const std::optional<std::string> as_mdy =
      may_be_time && month_first ? read(DateOrder::kMonthFirst) : std::nullopt;
  const bool differs = day_first && month_first && as_dmy != as_mdy;
  order_matters |= differs;
  day_first = as_dmy.has_value();
  // With no option, 03.04.2024 has its day first.
  month_first = as_mdy && !(differs && as_dmy && read(DateOrder::kUnknown));
  if (fits()) NoteClock(*this, as_dmy ? *as_dmy : *as_mdy);
}

void ValueProfile::Add(std::string_view text, Source source, uint64_t line) {
  has_json_string |= source == Source::kJsonString;
  has_json_literal |= source == Source::kJsonLiteral;
  text = Trimmed(text);
  if (text.empty() && source == Source::kCsv) return;
  if (IsNullWord(text)) {
    if (text != null_word) (null_word ? other_null_word : null_word) = text;
    return;
  }
  ++count;
  if (misfit_line != 0) return;
  // The readers also take y and n, but those are as often letters.
  is_boolean = is_boolean && (EqualsIgnoringCase(text, "true") || EqualsIgnoringCase(text, "false"));
  is_clock = is_clock && ParseTimestamp("1970-01-01 " + std::string(text));
  if (with_point.fits || with_comma.fits) AddNumber(*this, text);
  if (times.fits()) times.Add(text);
  if (patterns != 0) patterns = PatternsThatFit(text, patterns);
  if (!IsText()) {
    typed_count = count;
    last_typed_line = line;
    had_times = times.fits() || patterns != 0;
    return;
  }
  misfit = Quoted(text);
  misfit_line = line;
  // Fewer may be numbers by chance.
  constexpr uint64_t kLeastBeforeMisfit = 5;
  misfit_stands_out = count > kLeastBeforeMisfit;
}

std::optional<std::string_view> ValueProfile::Pattern() const {
  if (!std::has_single_bit(patterns)) return std::nullopt;
  return kTimePatterns[std::countr_zero(patterns)];
}

}  // namespace penstock::server::infer
