#pragma once

#include <cstdint>
#include <optional>

#include "planner/logical/expression.h"

// SQL's types, and the conversions between them.
namespace penstock::planner {

// The ARRAY, MAP or ROW with these members. Throws Error if it is too large.
Type NestedOf(TypeId kind, Schema members);
// Whether it is an interval or has one within, which no table or result can hold.
bool HoldsInterval(Type type);

// The DECIMAL that holds every value of an integer or DECIMAL type.
Type AsDecimal(Type type);
// For those types: the digits that it has in Flink. See Type::extra_digits.
int FlinkPrecision(Type type);
Type Widened(Type integer, int flink_precision);
// Gives up digits of the fraction, down to six, if there are more than 38 in all.
Type BoundedDecimal(int precision, int scale);
// The type that values of both are converted to, to be compared or chosen between.
std::optional<Type> CommonType(Type a, Type b);

enum class CastStyle : uint8_t {
  kImplicit,  // Not shown in plans.
  kExplicit,
  kTry,
  kRangeCheck,  // Implicit, and done even between equal types, for a sum that may be beyond its own.
};
// Throws an Error with no position if SQL has no such cast.
ExpressionPtr Cast(ExpressionPtr value, Type to, CastStyle style = CastStyle::kImplicit);

// `value`, made fit for a column of the table being written. Throws as Cast does.
ExpressionPtr Assign(ExpressionPtr value, const Column& column);

}  // namespace penstock::planner
