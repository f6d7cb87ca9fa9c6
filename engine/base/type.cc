#include "engine/base/type.h"

#include <array>

namespace penstock {
namespace {

template <typename Int>
constexpr IntRange kRange{std::numeric_limits<Int>::min(), std::numeric_limits<Int>::max()};

}  // namespace

Lane Type::lane() const {
  if (id == TypeId::kBoolean || id == TypeId::kNull) return Lane::kBool;
  if (id == TypeId::kDecimal) return Lane::kWide;
  if (IsReal()) return Lane::kReal;
  return IsText() ? Lane::kText : Lane::kInt;
}

std::string Type::ToString() const {
  static constexpr std::array kNames = {"NULL",    "BOOLEAN", "TINYINT",   "SMALLINT",      "INT",
                                        "BIGINT",  "DECIMAL", "FLOAT",     "DOUBLE",        "CHAR",
                                        "VARCHAR", "DATE",    "TIMESTAMP", "TIMESTAMP_LTZ", "INTERVAL"};
  static_assert(kNames.size() == static_cast<size_t>(TypeId::kInterval) + 1);
  if (*this == kString) return "STRING";
  std::string name = kNames[static_cast<size_t>(id)];
  if (id == TypeId::kDecimal)
    return name + "(" + std::to_string(precision) + ", " + std::to_string(scale) + ")";
  if (IsText() || IsTimestamp()) return name + "(" + std::to_string(precision) + ")";
  return name;
}

IntRange RangeOf(Type type) {
  switch (type.id) {
    case TypeId::kTinyInt:
      return kRange<int8_t>;
    case TypeId::kSmallInt:
      return kRange<int16_t>;
    case TypeId::kInt:
      return kRange<int32_t>;
    case TypeId::kDate:
      return {kEarliestTimestamp / kMillisPerDay, kLatestTimestamp / kMillisPerDay};
    case TypeId::kTimestamp:
    case TypeId::kTimestampLtz:
      return {kEarliestTimestamp, kLatestTimestamp};
    default:
      return kRange<int64_t>;
  }
}

Int128 PowerOfTen(int exponent) {
  static constexpr auto kPowers = [] {
    std::array<Int128, kMaxDecimalPrecision + 1> powers{1};
    for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
    return powers;
  }();
  return kPowers[exponent];
}

}  // namespace penstock
