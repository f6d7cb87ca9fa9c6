#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace penstock {

__extension__ using Int128 = __int128;
__extension__ using UInt128 = unsigned __int128;

// Milliseconds since the epoch.
using EventTime = int64_t;
inline constexpr EventTime kBeforeTime = std::numeric_limits<EventTime>::min();
inline constexpr EventTime kEndOfTime = std::numeric_limits<EventTime>::max();
// SQL's timestamps run from year 0 to 9999, which keeps all window arithmetic far from overflow.
inline constexpr EventTime kEarliestTimestamp = -62'167'219'200'000;
inline constexpr EventTime kLatestTimestamp = 253'402'300'799'999;
inline constexpr int64_t kMillisPerDay = 86'400'000;

inline constexpr int kMaxDecimalPrecision = 38;

enum class TypeId : uint8_t {
  kNull,  // Of the bare literal NULL, until its context gives it a type.
  kBoolean,
  kTinyInt,
  kSmallInt,
  kInt,
  kBigInt,
  kDecimal,  // Held unscaled.
  kFloat,
  kDouble,
  kChar,
  kVarchar,
  kDate,          // Days since the epoch.
  kTimestamp,     // An EventTime, whatever the precision.
  kTimestampLtz,  // The same, but an instant, which the session's time zone turns into a date and a time.
  kInterval,      // Milliseconds. Only in expressions, never in a table.
  kMonths,        // An interval of months. Likewise.
  kArray,         // From here on, bytes in Lane::kText, as engine/expression/nested.h lays them out.
  kMap,
  kRow,
};

// How values are held while they are computed on: uint8_t, int64_t, double, Int128 and Text. Many
// types share a lane, so each kernel is written a few times only.
enum class Lane : uint8_t { kBool, kInt, kReal, kWide, kText };

struct Column;

struct Type {
  TypeId id = TypeId::kNull;
  int32_t precision = 0;  // Digits of a DECIMAL or of a timestamp's fraction; a string's length, 0 for any.
  int32_t scale = 0;
  // Digits that a number has here and not in Flink, because it comes from a SUM that we keep wider. The
  // scales of results that are derived from it leave them out, and so are Flink's.
  int32_t extra_digits = 0;
  // The fields of a ROW, the key and value of a MAP, or the one element of an ARRAY. Equal types share them,
  // and they are never freed.
  const std::vector<Column>* members = nullptr;

  static const Type kBoolean, kInt, kBigInt, kDouble, kString, kDate, kTimestamp, kInstant, kInterval,
      kMonths;
  // Any thread may call these. Members can always be NULL. They throw Error for a type that is too large.
  static Type ArrayOf(Type element);
  static Type MapOf(Type key, Type value);
  static Type RowOf(std::vector<Column> fields);

  bool operator==(const Type&) const = default;
  bool IsInteger() const { return id >= TypeId::kTinyInt && id <= TypeId::kBigInt; }
  bool IsReal() const { return id == TypeId::kFloat || id == TypeId::kDouble; }
  bool IsNumeric() const { return id >= TypeId::kTinyInt && id <= TypeId::kDouble; }
  bool IsText() const { return id == TypeId::kChar || id == TypeId::kVarchar; }
  bool IsTimestamp() const { return id == TypeId::kTimestamp || id == TypeId::kTimestampLtz; }
  bool IsInterval() const { return id == TypeId::kInterval || id == TypeId::kMonths; }
  bool IsNested() const { return id >= TypeId::kArray; }
  // The type of that field of a ROW, or of any element of an ARRAY. A MAP has keys and values in turn.
  Type member(size_t index = 0) const;
  Lane lane() const;
  // As SQL spells it: "DECIMAL(10, 2)", "STRING", "ROW<`a` ARRAY<INT>>".
  std::string ToString() const;
  // Its inverse, for the types that a table can hold.
  static std::optional<Type> FromString(std::string_view text);
};

inline constexpr Type Type::kBoolean{TypeId::kBoolean};
inline constexpr Type Type::kInt{TypeId::kInt};
inline constexpr Type Type::kBigInt{TypeId::kBigInt};
inline constexpr Type Type::kDouble{TypeId::kDouble};
inline constexpr Type Type::kString{TypeId::kVarchar};
inline constexpr Type Type::kDate{TypeId::kDate};
inline constexpr Type Type::kTimestamp{TypeId::kTimestamp, 3};
inline constexpr Type Type::kInstant{TypeId::kTimestampLtz, 3};
inline constexpr Type Type::kInterval{TypeId::kInterval};
inline constexpr Type Type::kMonths{TypeId::kMonths};

struct IntRange {
  int64_t least;
  int64_t greatest;
  bool Contains(int64_t value) const { return value >= least && value <= greatest; }
  void Include(int64_t value) { *this = {std::min(least, value), std::max(greatest, value)}; }
};
// The values that a type of Lane::kInt may take.
IntRange RangeOf(Type type);

// For exponents from 0 to kMaxDecimalPrecision.
Int128 PowerOfTen(int exponent);

// Rounds down, also below zero. `divisor` is positive.
inline int64_t FloorDivide(int64_t value, int64_t divisor) { return value / divisor - (value % divisor < 0); }

struct Column {
  std::string name;
  Type type;
  bool nullable = true;
};
using Schema = std::vector<Column>;

}  // namespace penstock
