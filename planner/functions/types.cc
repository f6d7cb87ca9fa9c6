#include "planner/functions/types.h"

#include <algorithm>
#include <string_view>

#include "engine/expression/cast.h"

namespace penstock::planner {
namespace {

std::optional<Type> CommonNestedType(Type a, Type b) {
  if (a.id != b.id || a.members->size() != b.members->size()) return std::nullopt;
  Schema members = *a.members;
  for (size_t i = 0; i < members.size(); ++i) {
    const std::optional<Type> common = CommonType(a.member(i), b.member(i));
    if (!common) return std::nullopt;
    members[i].type = *common;
  }
  return NestedOf(a.id, std::move(members));
}

bool LosesMeaning(Type from, Type to) {
  if (from.IsNested()) {
    for (size_t i = 0; i < from.members->size(); ++i) {
      if (LosesMeaning(from.member(i), to.member(i))) return true;
    }
  }
  const bool drops_fraction = (from.IsReal() && !to.IsReal()) || (from.scale > 0 && to.IsInteger());
  return drops_fraction || (from.IsTimestamp() && to.id == TypeId::kDate);
}

Type CommonNumericType(Type a, Type b) {
  if (a.id > b.id) std::swap(a, b);
  if (b.IsReal()) return a.id == TypeId::kDecimal ? Type::kDouble : b;
  if (b.IsInteger()) return Widened(b, std::max(FlinkPrecision(a), FlinkPrecision(b)));
  a = AsDecimal(a);
  const int whole_digits = std::max(a.precision - a.scale, b.precision - b.scale);
  const int scale = std::min(std::max(a.scale, b.scale), kMaxDecimalPrecision - whole_digits);
  const int flink_digits = std::max(FlinkPrecision(a) - a.scale, FlinkPrecision(b) - b.scale);
  return {TypeId::kDecimal, whole_digits + scale, scale, whole_digits - flink_digits};
}

}  // namespace

Type NestedOf(TypeId kind, Schema members) {
  if (kind == TypeId::kArray) return Type::ArrayOf(members[0].type);
  return kind == TypeId::kMap ? Type::MapOf(members[0].type, members[1].type)
                              : Type::RowOf(std::move(members));
}

bool HoldsInterval(Type type) {
  if (!type.IsNested()) return type.IsInterval();
  return std::ranges::any_of(*type.members, [](const Column& member) { return HoldsInterval(member.type); });
}

Type AsDecimal(Type type) {
  if (type.id == TypeId::kDecimal) return type;
  int digits = 1;
  while (PowerOfTen(digits) <= RangeOf(type).greatest) ++digits;
  return {TypeId::kDecimal, digits, 0, type.extra_digits};
}

int FlinkPrecision(Type type) { return AsDecimal(type).precision - type.extra_digits; }

Type Widened(Type integer, int flink_precision) {
  integer.extra_digits = AsDecimal(integer).precision - flink_precision;
  return integer;
}

Type BoundedDecimal(int precision, int scale) {
  if (precision <= kMaxDecimalPrecision) return {TypeId::kDecimal, std::max(precision, 1), scale};
  return {TypeId::kDecimal, kMaxDecimalPrecision,
          std::max(kMaxDecimalPrecision - (precision - scale), std::min(scale, 6))};
}

std::optional<Type> CommonType(Type a, Type b) {
  if (a == b || b.id == TypeId::kNull) return a;
  if (a.id == TypeId::kNull) return b;
  if (a.IsNumeric() && b.IsNumeric()) return CommonNumericType(a, b);
  if (a.IsText() && b.IsText()) return Type::kString;
  if (a.IsNested()) return CommonNestedType(a, b);
  if (a.id > b.id) std::swap(a, b);
  if (b.IsTimestamp() && (a.IsTimestamp() || a.id == TypeId::kDate))
    return Type{b.id, std::max(a.precision, b.precision)};
  return std::nullopt;
}

ExpressionPtr Cast(ExpressionPtr value, Type to, CastStyle style) {
  const Type from = value->type;
  const bool written = style == CastStyle::kExplicit || style == CastStyle::kTry;
  // A CHAR or VARCHAR column may hold text of any length, which only a CAST trims or pads.
  if (from == to && style != CastStyle::kRangeCheck && !(written && to.IsText() && to != Type::kString))
    return value;
  const std::optional<engine::Conversion> conversion =
      engine::FindConversion(from, to, style == CastStyle::kTry);
  if (!conversion) {
    const bool to_time = from.IsNumeric() && to.IsTimestamp();
    throw Error(
        "cannot cast " + from.ToString() + " to " + to.ToString(),
        to_time ? "TO_TIMESTAMP_LTZ(x, 3) takes epoch milliseconds, and TO_TIMESTAMP_LTZ(x, 0) seconds" : "");
  }
  const std::string name = style == CastStyle::kTry ? "TRY_CAST" : "CAST";
  std::function<engine::Kernel(const TimeZone&)> zoned;
  if (engine::DependsOnZone(from, to)) {
    zoned = [=](const TimeZone& zone) {
      return engine::FindConversion(from, to, style == CastStyle::kTry, zone)->kernel;
    };
  }
  return MakeCall(
      {.name = name,
       .type = to,
       .kernel = conversion->kernel,
       .nulls = style == CastStyle::kTry ? Operation::Nulls::kAlways : Operation::Nulls::kIfAnyArgument,
       .fallible = conversion->fallible,
       .spelling = {written ? name + "(" : "", written ? " AS " + to.ToString() + ")" : ""},
       .zoned = std::move(zoned)},
      {std::move(value)});
}

ExpressionPtr Assign(ExpressionPtr value, const Column& column) {
  const Type from = value->type;
  const Type to = column.type;
  if (!CommonType(from, to) || LosesMeaning(from, to)) {
    throw Error("column " + Quoted(column.name) + " is " + to.ToString() + ", but the query gives it " +
                    from.ToString(),
                "if that is meant, write CAST(... AS " + to.ToString() + ")");
  }
  value = Cast(std::move(value), to.IsText() ? Type::kString : to);
  if (column.nullable || !value->nullable) return value;
  const auto refuse_nulls = [cause =
                                 "column " + Quoted(column.name) + " is NOT NULL"](const engine::Call& call) {
    call.out.CopyFrom(*call.arguments[0], call.rows);
    for (size_t i = 0; i < call.rows; ++i) {
      if (call.out.IsNull(i)) call.Fail(i, cause + ", but the value is NULL");
    }
  };
  return MakeCall({.name = "NOT NULL",
                   .type = value->type,
                   .kernel = refuse_nulls,
                   .nulls = Operation::Nulls::kNever,
                   .fallible = true,
                   .spelling = {"", ""}},
                  {value});
}

}  // namespace penstock::planner
