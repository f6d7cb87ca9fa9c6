#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "engine/base/options.h"

// The other ways in which people write dates, numbers and letters, put into the ones that the parsers know.
// Pure functions, for what those have refused.
namespace penstock::ingress {

// Of a date such as 03/04/2024.
enum class DateOrder : uint8_t { kUnknown, kDayFirst, kMonthFirst };
// Reads FORMAT.date-order.
DateOrder ReadDateOrder(Options& options, const std::string& format);

// As 2024-01-31, or with a time and perhaps an offset. Its fields may be out of range. Nothing if `text` is
// no known spelling, or could be two dates.
std::optional<std::string> AsIsoTime(std::string_view text, DateOrder order);
bool IsAmbiguousDate(std::string_view text);

// With a point for `separator` and no marks between thousands, which are the other of ',' and '.'. Nothing if
// they are not in threes.
std::optional<std::string> AsPlainNumber(std::string_view text, char separator);
// Whether its one comma could be either, as in 1,234.
bool IsAmbiguousNumber(std::string_view text);

// Windows-1252, which is what files that are said to be in Latin-1 are in.
std::string FromLatin1(std::string_view bytes);
// Nothing if it has no byte for some character.
std::optional<std::string> ToLatin1(std::string_view text);

}  // namespace penstock::ingress
