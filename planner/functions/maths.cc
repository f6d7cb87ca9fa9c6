#include <algorithm>
#include <cmath>
#include <numbers>

#include "engine/expression/decimal.h"
#include "planner/functions/families.h"
#include "planner/functions/signature.h"
#include "planner/functions/times.h"
#include "planner/functions/types.h"

namespace penstock::planner::maths {
namespace {

using engine::MapKernel;
using engine::Rounding;

template <double (*kFunction)(double)>
engine::Kernel RealKernel() {
  return MapKernel<double, double>([](double x) { return kFunction(x); });
}

template <double (*kFunction)(double)>
ExpressionPtr OfDouble(const Arguments& arguments) {
  return MakeCall({arguments.name(), Type::kDouble, RealKernel<kFunction>()}, {arguments.Double(0)});
}

double Cotangent(double x) { return 1 / std::tan(x); }
double Degrees(double x) { return x * (180 / std::numbers::pi); }
double Radians(double x) { return x * (std::numbers::pi / 180); }
double Angle(double y, double x) { return std::atan2(y, x); }
double Logarithm(double x) { return std::log(x); }
double LogarithmTo(double base, double x) { return std::log(x) / std::log(base); }
double BinaryLogarithm(double x) { return LogarithmTo(2, x); }
double Signum(double x) { return x > 0 ? 1 : x < 0 ? -1 : x; }

// C gives 1 for these, and Java NaN.
double Power(double base, double exponent) {
  return std::abs(base) == 1 && !std::isfinite(exponent) ? std::nan("") : std::pow(base, exponent);
}

ExpressionPtr Abs(const Arguments& arguments) {
  const ExpressionPtr value = arguments.Number(0);
  if (value->type.IsReal()) return MakeCall({"ABS", value->type, RealKernel<std::fabs>()}, {value});
  const ExpressionPtr zero = Cast(IntLiteral(0), value->type);
  return CallFunction("CASE", {CallFunction("<", {value, zero}), CallFunction("-", {value}), value});
}

ExpressionPtr Sign(const Arguments& arguments) {
  const ExpressionPtr value = arguments.Number(0);
  Type type = value->type;
  if (type.IsReal()) return MakeCall({"SIGN", type, RealKernel<Signum>()}, {value});
  const auto sign = [](auto x) { return int64_t{x > 0} - int64_t{x < 0}; };
  if (type.IsInteger()) return MakeCall({"SIGN", type, MapKernel<int64_t, int64_t>(sign)}, {value});
  type.precision = std::min(std::max(type.precision, type.scale + 1), kMaxDecimalPrecision);
  return Cast(MakeCall({"SIGN", Type::kInt, MapKernel<int64_t, Int128>(sign)}, {value}), type);
}

// Of an integer or a DECIMAL, and the places to keep after the point.
template <typename Number>
engine::Kernel ExactRoundingKernel(Type from, Type to, Rounding rounding) {
  const Int128 greatest = to.IsInteger() ? RangeOf(to).greatest : PowerOfTen(to.precision) - 1;
  const Int128 least = to.IsInteger() ? RangeOf(to).least : -greatest;
  const Int128 unit = PowerOfTen(from.scale - to.scale);
  return engine::RowwiseKernel([=](Number value, int64_t places) {
    constexpr int64_t kBeyondAnyDigit = 2 * kMaxDecimalPrecision;
    Int128 rounded = engine::RoundOff(value, from.scale - std::max(places, -kBeyondAnyDigit), rounding);
    if (unit != 1) rounded /= unit;
    if (rounded < least || rounded > greatest)
      throw Error("overflow: " + engine::ValueText(value, from) + ", rounded, does not fit " + to.ToString());
    return static_cast<Number>(rounded);
  });
}

Type RoundedDecimal(Type type, const Expression& places) {
  const auto* constant = std::get_if<int64_t>(&places.value);
  if (constant == nullptr || *constant >= type.scale) return type;
  const auto scale = static_cast<int32_t>(std::max<int64_t>(*constant, 0));
  type.precision = std::min(type.precision - type.scale + scale + 1, kMaxDecimalPrecision);
  type.scale = scale;
  return type;
}

template <Rounding kRounding>
ExpressionPtr Round(const Arguments& arguments) {
  const ExpressionPtr value = arguments.Number(0);
  const ExpressionPtr places = arguments.Or(1, IntLiteral(0)).Integer(1);
  const Type from = value->type;
  Operation round{.name = arguments.name(), .type = from};
  if (from.IsReal()) {
    round.kernel = engine::RowwiseKernel([narrow = from.id == TypeId::kFloat](double x, int64_t kept) {
      const double rounded = engine::RoundDouble(x, kept, kRounding);
      return narrow ? static_cast<float>(rounded) : rounded;
    });
  } else if (from.IsInteger()) {
    round.kernel = ExactRoundingKernel<int64_t>(from, from, kRounding);
    round.fallible = true;
  } else {
    round.type = RoundedDecimal(from, *places);
    round.kernel = ExactRoundingKernel<Int128>(from, round.type, kRounding);
    round.fallible = round.type.scale == from.scale;
  }
  return MakeCall(std::move(round), {value, places});
}

template <bool kUp>
ExpressionPtr Whole(const Arguments& arguments) {
  if (arguments.size() == 2) return RoundTime(arguments, kUp);
  ExpressionPtr value = arguments.Number(0);
  const Type from = value->type;
  if (from.IsInteger()) return value;
  const std::string name = kUp ? "CEIL" : "FLOOR";
  if (from.IsReal())
    return MakeCall({name, from, kUp ? RealKernel<std::ceil>() : RealKernel<std::floor>()}, {value});
  const auto whole = [unit = PowerOfTen(from.scale)](Int128 x) {
    const Int128 truncated = x / unit;
    return kUp ? truncated + (truncated * unit < x) : truncated - (truncated * unit > x);
  };
  return MakeCall(
      {name, {TypeId::kDecimal, from.precision, 0, from.extra_digits}, MapKernel<Int128, Int128>(whole)},
      {value});
}

constexpr Function kFunctions[] = {
    {"ABS", 1, 1, Abs},
    {"ACOS", 1, 1, OfDouble<std::acos>},
    {"ASIN", 1, 1, OfDouble<std::asin>},
    {"ATAN", 1, 1, OfDouble<std::atan>},
    {"ATAN2", 2, 2, Total<Angle>},
    {"CEIL", 1, 2, Whole<true>},
    {"CEILING", 1, 2, Whole<true>},
    {"COS", 1, 1, OfDouble<std::cos>},
    {"COSH", 1, 1, OfDouble<std::cosh>},
    {"COT", 1, 1, OfDouble<Cotangent>},
    {"DEGREES", 1, 1, OfDouble<Degrees>},
    {"E", 0, 0, [](const Arguments&) { return MakeLiteral(Type::kDouble, std::numbers::e); }},
    {"EXP", 1, 1, OfDouble<std::exp>},
    {"FLOOR", 1, 2, Whole<false>},
    {"LN", 1, 1, OfDouble<Logarithm>},
    {"LOG", 1, 2, Total<Logarithm, LogarithmTo>},
    {"LOG10", 1, 1, OfDouble<std::log10>},
    {"LOG2", 1, 1, OfDouble<BinaryLogarithm>},
    {"MOD", 2, 2, [](const Arguments& a) { return CallFunction("%", {a.Number(0), a.Number(1)}); }},
    {"PI", 0, 0, [](const Arguments&) { return MakeLiteral(Type::kDouble, std::numbers::pi); }},
    {"POWER", 2, 2, Total<Power>},
    {"RADIANS", 1, 1, OfDouble<Radians>},
    {"ROUND", 1, 2, Round<Rounding::kHalfAwayFromZero>},
    {"SIGN", 1, 1, Sign},
    {"SIN", 1, 1, OfDouble<std::sin>},
    {"SINH", 1, 1, OfDouble<std::sinh>},
    {"SQRT", 1, 1, OfDouble<std::sqrt>},
    {"TAN", 1, 1, OfDouble<std::tan>},
    {"TANH", 1, 1, OfDouble<std::tanh>},
    {"TRUNCATE", 1, 2, Round<Rounding::kTowardsZero>},
};

}  // namespace

std::span<const Function> Functions() { return kFunctions; }

}  // namespace penstock::planner::maths
