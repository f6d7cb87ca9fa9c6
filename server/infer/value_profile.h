#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

// What the values of a column could all be, by the readers' own parsers. A profile takes constant memory.
namespace penstock::server::infer {

// Of numbers with a decimal point and nothing between their thousands.
struct NumberProfile {
  void Add(std::string_view text);
  bool HasNumbers() const { return fits && least <= greatest; }

  bool fits = true;
  bool is_whole = true;
  bool fits_bigint = true;
  bool fits_double = true;  // It keeps every digit.
  bool is_finite = true;
  int64_t whole_digits = 0;
  int64_t scale = 0;
  double least = std::numeric_limits<double>::infinity();
  double greatest = -least;
  std::string code;  // One that would not survive as a number, such as 02134.
};

// Of dates and timestamps that a reader takes.
struct TimeProfile {
  void Add(std::string_view text);
  bool fits() const { return day_first || month_first; }

  bool day_first = true;
  bool month_first = true;
  bool order_matters = false;
  bool is_iso = true;  // So TO_TIMESTAMP takes them too.
  bool has_clock = false;
  bool has_offset = false;
  bool is_finer_than_milliseconds = false;
};

struct ValueProfile {
  enum class Source : uint8_t { kCsv, kJsonString, kJsonLiteral };

  void Add(std::string_view text, Source source, uint64_t line);

  // Whether no more values can make it anything but text.
  bool IsText() const {
    return !is_boolean && !is_clock && patterns == 0 && !with_point.fits && !with_comma.fits && !times.fits();
  }
  const NumberProfile& Numbers(char decimal_separator) const {
    return decimal_separator == ',' && (has_point || has_comma) ? with_comma : with_point;
  }
  // The one by which TO_TIMESTAMP reads all the values, if only one does.
  std::optional<std::string_view> Pattern() const;

  uint64_t count = 0;  // Of the values that are not empty, nor a word for NULL.
  std::optional<std::string> null_word;
  std::optional<std::string> other_null_word;
  bool has_json_string = false;
  bool has_json_literal = false;

  bool is_boolean = true;
  bool is_clock = true;  // A time of day, with no date.
  bool has_point = false;
  bool has_comma = false;
  NumberProfile with_point;
  NumberProfile with_comma;  // Kept only from the first point or comma on.
  TimeProfile times;
  uint32_t patterns = UINT32_MAX;  // A bit for each that still fits.

  // Of the values before it became text, if it did.
  uint64_t typed_count = 0;
  uint64_t last_typed_line = 0;
  bool had_times = false;

  // The value that made it text.
  std::string misfit;
  uint64_t misfit_line = 0;
  bool misfit_stands_out = false;  // Many others are no text.
};

}  // namespace penstock::server::infer
