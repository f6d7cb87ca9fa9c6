#include "ingress/formats/spellings.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <utility>

#include "engine/base/utf8.h"
#include "engine/base/value_text.h"
#include "ingress/formats/text_fields.h"

namespace penstock::ingress {
namespace {

using re2::StringPiece;

// Of the bytes from 0x80 to 0x9F. The others are their own code points.
constexpr std::u16string_view kWindows1252 =
    u"\u20AC\x81\u201A\u0192\u201E\u2026\u2020\u2021\u02C6\u2030\u0160\u2039\u0152\x8D\u017D\x8F"
    u"\x90\u2018\u2019\u201C\u201D\u2022\u2013\u2014\u02DC\u2122\u0161\u203A\u0153\x9D\u017E\u0178";

int SpelledNumber(const std::string& digits) { return static_cast<int>(ParseInteger(digits).value_or(0)); }

// 0 if it is none.
int MonthOf(const std::string& word) {
  constexpr std::array<std::string_view, 12> kMonths = {"january",   "february", "march",    "april",
                                                        "may",       "june",     "july",     "august",
                                                        "september", "october",  "november", "december"};
  const auto* month = std::ranges::find_if(kMonths, [&](std::string_view name) {
    return word.size() >= 3 && EqualsIgnoringCase(name.substr(0, word.size()), word);
  });
  return month != kMonths.end() ? static_cast<int>(month - kMonths.begin()) + 1 : SpelledNumber(word);
}

// Takes the date off the front of `text`.
std::optional<std::string> TakeDate(StringPiece& text, DateOrder order) {
  static const RE2 weekday(R"((?i)(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)");
  static const RE2 year_first(R"((?i)(\d{4})[-/.](\d\d?|[a-z]{3,9})[-/.](\d\d?))");
  static const RE2 day_and_name(R"((?i)(\d\d?)(?:st|nd|rd|th)?[-/. ]+([a-z]{3,9})[-/., ]+(\d{4}))");
  static const RE2 name_and_day(R"((?i)([a-z]{3,9})[-/. ]+(\d\d?)(?:st|nd|rd|th)?[-/, ]+(\d{4}))");
  static const RE2 year_last(R"((\d\d?)([-/.])(\d\d?)[-/.](\d{4}))");
  static const RE2 compact(R"(((?:19|20)\d\d)(\d\d)(\d\d))");
  std::string year, month, day, separator;
  RE2::Consume(&text, weekday);
  if (RE2::Consume(&text, year_last, &day, &separator, &month, &year)) {
    // Dots are written only where the day comes first.
    if (order == DateOrder::kUnknown && separator != ".") {
      const int first = SpelledNumber(day), second = SpelledNumber(month);
      if (first != second && first <= 12 && second <= 12) return std::nullopt;
      if (second > 12) order = DateOrder::kMonthFirst;
    }
    if (order == DateOrder::kMonthFirst) std::swap(day, month);
  } else if (!RE2::Consume(&text, year_first, &year, &month, &day) &&
             !RE2::Consume(&text, day_and_name, &day, &month, &year) &&
             !RE2::Consume(&text, name_and_day, &month, &day, &year) &&
             !RE2::Consume(&text, compact, &year, &month, &day)) {
    return std::nullopt;
  }
  return fmt::format("{}-{:02}-{:02}", year, MonthOf(month), SpelledNumber(day));
}

std::optional<std::string> AsIsoClock(StringPiece text) {
  static const RE2 usual(
      R"((?i)(?:[ ,:T]+| at )(\d\d?):(\d\d?)(?::(\d\d?)(?:[.,](\d{1,9}))?)? *([ap]m)? *(?:z|utc|gmt)?([+-]\d\d(?::?\d\d)?)?)");
  static const RE2 compact(R"(T(\d\d)(\d\d)(\d\d)(?:\.(\d{1,9}))?()(?:Z|([+-]\d\d(?:\d\d)?))?)");
  std::string hours, minutes, seconds, fraction, half, offset;
  if (!RE2::FullMatch(text, usual, &hours, &minutes, &seconds, &fraction, &half, &offset) &&
      !RE2::FullMatch(text, compact, &hours, &minutes, &seconds, &fraction, &half, &offset))
    return std::nullopt;
  int hour = SpelledNumber(hours);
  if (!half.empty() && (hour < 1 || hour > 12)) return std::nullopt;
  if (!half.empty()) hour = hour % 12 + (EqualsIgnoringCase(half, "pm") ? 12 : 0);
  return fmt::format(" {:02}:{:02}:{:02}.{:0<3}{}", hour, SpelledNumber(minutes), SpelledNumber(seconds),
                     fraction, offset);
}

}  // namespace

DateOrder ReadDateOrder(Options& options, const std::string& format) {
  const std::optional<size_t> choice = options.Choice(format + ".date-order", {"dmy", "mdy"});
  return choice ? static_cast<DateOrder>(*choice + 1) : DateOrder::kUnknown;
}

std::optional<std::string> AsIsoTime(std::string_view text, DateOrder order) {
  constexpr size_t kMostBytes = 80;
  text = Trimmed(text);
  if (text.size() > kMostBytes) return std::nullopt;
  static const RE2 fixed_space(R"([\x{A0}\x{202F}])");
  static const RE2 year_after_clock(
      R"((?i)^([a-z]{3} [a-z]{3} +\d\d?)( \d\d:\d\d:\d\d(?: utc| gmt| [+-]\d{4})?)( \d{4})$)");
  std::string usual(text);
  if (std::ranges::any_of(text, [](char c) { return (c & 0x80) != 0; }))
    RE2::GlobalReplace(&usual, fixed_space, " ");
  if (text.find(' ') == 3) RE2::Replace(&usual, year_after_clock, R"(\1\3\2)");
  StringPiece rest(usual);
  std::optional<std::string> date = TakeDate(rest, order);
  if (!date || rest.empty()) return date;
  const std::optional<std::string> clock = AsIsoClock(rest);
  return clock ? std::optional(*date + *clock) : std::nullopt;
}

bool IsAmbiguousDate(std::string_view text) {
  return !AsIsoTime(text, DateOrder::kUnknown) && AsIsoTime(text, DateOrder::kDayFirst);
}

std::optional<std::string> AsPlainNumber(std::string_view text, char separator) {
  constexpr size_t kGroup = 4;  // A mark and three digits.
  const char mark = separator == ',' ? '.' : ',';
  std::string plain(Trimmed(text));
  size_t end = std::min(plain.find(separator), plain.size());
  if (plain.find(mark, end) != std::string::npos) return std::nullopt;
  if (end != plain.size()) plain[end] = '.';
  const size_t first_mark = plain.substr(0, end).find(mark);
  if (first_mark == std::string::npos) return plain;
  const size_t first_digit = plain.find_first_not_of("+-");
  if (first_mark == first_digit || first_mark - first_digit >= kGroup || plain[first_digit] == '0')
    return std::nullopt;
  for (; end > first_mark; end -= kGroup) {
    if (end < kGroup || plain.rfind(mark, end - 1) != end - kGroup) return std::nullopt;
    plain.erase(end - kGroup, 1);
  }
  return plain;
}

bool IsAmbiguousNumber(std::string_view text) {
  const std::optional<std::string> thousands = AsPlainNumber(text, '.');
  return std::ranges::count(text, ',') == 1 && thousands && ParseInteger(*thousands);
}

std::string FromLatin1(std::string_view bytes) {
  std::string text;
  for (const char c : bytes) {
    const auto byte = static_cast<uint8_t>(c);
    AppendUtf8(byte >= 0x80 && byte < 0xA0 ? kWindows1252[byte - 0x80] : byte, text);
  }
  return text;
}

std::optional<std::string> ToLatin1(std::string_view text) {
  static const std::string all = [] {
    std::string bytes;
    for (int byte = 0x80; byte <= 0xFF; ++byte) bytes += static_cast<char>(byte);
    return FromLatin1(bytes);
  }();
  std::string bytes;
  for (size_t length = 0; !text.empty(); text.remove_prefix(length)) {
    length = Utf8SequenceLength(text);
    const size_t at = length > 1 ? all.find(text.substr(0, length)) : 0;
    if (length == 0 || at == std::string::npos) return std::nullopt;
    const auto is_lead = [](char c) { return (c & 0xC0) == 0xC0; };
    bytes +=
        length == 1
            ? text[0]
            : static_cast<char>(0x80 + std::ranges::count_if(std::string_view(all).substr(0, at), is_lead));
  }
  return bytes;
}

}  // namespace penstock::ingress
