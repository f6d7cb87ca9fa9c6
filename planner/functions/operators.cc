#include <algorithm>

#include "engine/base/utf8.h"
#include "engine/expression/arithmetic.h"
#include "engine/expression/decimal.h"
#include "engine/expression/logic.h"
#include "engine/expression/strings.h"
#include "planner/functions/functions.h"
#include "planner/functions/members.h"
#include "planner/functions/times.h"
#include "planner/functions/types.h"

namespace penstock::planner {
namespace {

using engine::Arithmetic;
using Laziness = Operation::Laziness;
using Nulls = Operation::Nulls;

ExpressionPtr Operator(Operation operation, Expressions arguments) {
  if (operation.spelling.empty()) operation.spelling = Infix(operation.name, arguments.size());
  operation.is_operator = true;
  return MakeCall(std::move(operation), std::move(arguments));
}

Type FlinkDecimalResult(Arithmetic operation, Type a, Type b) {
  a.precision = FlinkPrecision(a);
  b.precision = FlinkPrecision(b);
  const int scale = std::max(a.scale, b.scale);
  switch (operation) {
    case Arithmetic::kMultiply:
      return BoundedDecimal(a.precision + b.precision + 1, a.scale + b.scale);
    case Arithmetic::kDivide: {
      const int quotient_scale = std::max(6, a.scale + b.precision + 1);
      return BoundedDecimal(a.precision - a.scale + b.scale + quotient_scale, quotient_scale);
    }
    case Arithmetic::kRemainder:
      return BoundedDecimal(std::min(a.precision - a.scale, b.precision - b.scale) + scale, scale);
    default:
      return BoundedDecimal(std::max(a.precision - a.scale, b.precision - b.scale) + scale + 1, scale);
  }
}

Type DecimalResult(Arithmetic operation, Type a, Type b) {
  Type result = FlinkDecimalResult(operation, a, b);
  result.extra_digits = std::min(a.extra_digits + b.extra_digits, kMaxDecimalPrecision - result.precision);
  result.precision += result.extra_digits;
  return result;
}

std::optional<Type> TimeResult(Arithmetic operation, Type a, Type b) {
  const bool adds = operation == Arithmetic::kAdd;
  if (a.IsInterval() && (adds || operation == Arithmetic::kMultiply)) std::swap(a, b);
  if (!b.IsInterval()) return std::nullopt;
  if (operation == Arithmetic::kMultiply && a.IsInteger()) return b;
  if (!adds && operation != Arithmetic::kSubtract) return std::nullopt;
  if (a.IsTimestamp() || a == b) return a;
  return std::nullopt;
}

ExpressionPtr Negate(const Arguments& arguments) {
  ExpressionPtr value = arguments[0]->type.IsInterval() ? arguments[0] : arguments.Number(0);
  if (arguments.name() == "+") return value;
  return Operator({.name = "NEGATE",
                   .type = value->type,
                   .kernel = engine::NegateKernel(value->type),
                   .fallible = value->type.IsInteger(),
                   .spelling = {"-", ""}},
                  {value});
}

ExpressionPtr Calculate(const Arguments& arguments) {
  if (arguments.size() == 1) return Negate(arguments);
  if (ExpressionPtr shifted = ShiftByCalendar(arguments)) return shifted;
  const auto operation = static_cast<Arithmetic>(arguments.name()[0]);
  ExpressionPtr a = arguments[0];
  ExpressionPtr b = arguments[1];
  std::optional<Type> result = TimeResult(operation, a->type, b->type);
  if (!result) {
    if (a->type.IsTimestamp() || a->type == Type::kDate) {
      arguments.Refuse(
          "numbers, or a timestamp and an interval",
          b->type.id == a->type.id ? "TIMESTAMPDIFF(SECOND, earlier, later) gives the time between two" : "");
    }
    a = arguments.Number(0);
    b = arguments.Number(1);
    result = CommonType(a->type, b->type);
    if (result->id == TypeId::kDecimal) {
      a = Cast(a, AsDecimal(a->type));
      b = Cast(b, AsDecimal(b->type));
      result = DecimalResult(operation, a->type, b->type);
    } else if (result->IsReal()) {
      a = Cast(a, *result);
      b = Cast(b, *result);
      // Flink gives FLOAT and DOUBLE the type of the one on the left.
      if (arguments[0]->type.IsReal() && arguments[1]->type.IsReal()) result = arguments[0]->type;
    } else if (operation == Arithmetic::kRemainder) {
      result = b->type;
    }
  }
  return Operator({.name = arguments.name(),
                   .type = *result,
                   .kernel = engine::ArithmeticKernel(operation, a->type, b->type, *result),
                   .fallible = !result->IsReal()},
                  {a, b});
}

// As Unified, but a string may also stand for the time that it is compared with, and a string
// literal for the number.
Expressions Comparable(const Arguments& arguments, Expressions values) {
  const auto other = std::find_if(values.begin(), values.end(), [](const ExpressionPtr& value) {
    return value->type.IsNumeric() || value->type.IsTimestamp() || value->type == Type::kDate;
  });
  if (other == values.end()) return arguments.Unified(std::move(values));
  const Type type = (*other)->type.IsTimestamp() ? Type{(*other)->type.id, 3} : (*other)->type;
  for (ExpressionPtr& value : values) {
    if (!value->type.IsText() || !(value->IsLiteral() || type.IsTimestamp() || type == Type::kDate)) continue;
    const ExpressionPtr text = std::exchange(value, Cast(value, type));
    if (text->IsLiteral() && !InZone(value, TimeZone::Utc())->IsLiteral())
      throw Error(ToString(*text) + " is not a " + type.ToString());
  }
  return arguments.Unified(std::move(values));
}

// Whether no DECIMAL holds all the values of both types, so that they must be compared as they are.
bool LackCommonDecimal(Type a, Type b) {
  const std::optional<Type> common = CommonType(a, b);
  return common && common->id == TypeId::kDecimal && common->scale < std::max(a.scale, b.scale);
}

// The two values in one type; or if there is none, their order and zero.
Expressions ComparableSides(const Arguments& arguments) {
  if (!LackCommonDecimal(arguments[0]->type, arguments[1]->type))
    return Comparable(arguments, arguments.all());
  const auto order = [left = arguments[0]->type.scale, right = arguments[1]->type.scale](Int128 a, Int128 b) {
    return int64_t{engine::CompareDecimals({a, left}, {b, right})};
  };
  Expressions decimals;
  for (const ExpressionPtr& side : arguments.all()) decimals.push_back(Cast(side, AsDecimal(side->type)));
  return {MakeCall({"COMPARE", Type::kInt, engine::MapKernel<int64_t, Int128, Int128>(order)},
                   std::move(decimals)),
          IntLiteral(0)};
}

// Field by field, the first that differs deciding.
ExpressionPtr CompareRows(const Arguments& arguments) {
  const std::string& symbol = arguments.name();
  const size_t count = arguments[0]->type.members->size();
  if (count != arguments[1]->type.members->size()) arguments.Refuse("rows of one length");
  const auto fields = [&](std::string_view comparison, size_t index) {
    return CallFunction(comparison, {FieldAt(arguments[0], index), FieldAt(arguments[1], index)});
  };
  if (symbol == "=" || symbol == "<>") {
    Expressions terms;
    for (size_t i = 0; i < count; ++i) terms.push_back(fields(symbol, i));
    return count == 1 ? terms[0] : CallFunction(symbol == "=" ? "AND" : "OR", std::move(terms));
  }
  constexpr size_t kMostOrderedFields = 32;  // Each nests the expression deeper.
  if (count > kMostOrderedFields) throw Error(Quoted(symbol) + " takes rows of at most 32 fields");
  ExpressionPtr rest = fields(symbol, count - 1);
  for (size_t i = count - 1; i-- > 0;)
    rest = CallFunction("OR", {fields(symbol.substr(0, 1), i), MakeAnd({fields("=", i), rest})});
  return rest;
}

ExpressionPtr Compare(const Arguments& arguments) {
  using engine::Comparison;
  const std::string& symbol = arguments.name();
  if (arguments[0]->type.id == TypeId::kRow && arguments[1]->type.id == TypeId::kRow)
    return CompareRows(arguments);
  if (arguments[0]->type.IsNested() && symbol != "=" && symbol != "<>")
    arguments.Refuse("values that have an order");
  const Expressions sides = ComparableSides(arguments);
  const Comparison comparison = symbol == "="        ? Comparison::kEqual
                                : symbol == "<>"     ? Comparison::kNotEqual
                                : symbol.size() == 1 ? Comparison::kLess
                                                     : Comparison::kLessOrEqual;
  engine::Kernel kernel = engine::CompareKernel(comparison, sides[0]->type.lane());
  if (symbol[0] == '>') {
    kernel = [less = std::move(kernel)](const engine::Call& call) {
      const engine::Vector* swapped[] = {call.arguments[1], call.arguments[0]};
      less({call.rows, swapped, call.out, call.active, call.texts, call.errors});
    };
  }
  return Operator({.name = symbol, .type = Type::kBoolean, .kernel = std::move(kernel)}, sides);
}

Expressions Conditions(const Arguments& arguments) {
  Expressions conditions;
  for (size_t i = 0; i < arguments.size(); ++i) conditions.push_back(arguments.Boolean(i));
  return conditions;
}

ExpressionPtr Or(Expressions terms) {
  if (terms.size() == 1) return terms[0];
  return Operator(
      {.name = "OR", .type = Type::kBoolean, .kernel = engine::OrKernel(), .laziness = Laziness::kOr},
      std::move(terms));
}

ExpressionPtr Not(const ExpressionPtr& condition) {
  if (condition->IsCall("NOT")) return condition->arguments[0];
  if (condition->IsCall("IS NULL")) return MakeIsNotNull(condition->arguments[0]);
  return Operator(
      {.name = "NOT", .type = Type::kBoolean, .kernel = engine::NotKernel(), .spelling = {"NOT ", ""}},
      {condition});
}

template <engine::Test kTest>
ExpressionPtr Is(const Arguments& arguments) {
  return Operator({.name = arguments.name(),
                   .type = Type::kBoolean,
                   .kernel = engine::TestKernel(kTest),
                   .nulls = Nulls::kNever,
                   .spelling = {"", " " + arguments.name()}},
                  {kTest == engine::Test::kNull ? arguments[0] : arguments.Boolean(0)});
}

ExpressionPtr IsDistinct(const Arguments& arguments) {
  if (LackCommonDecimal(arguments[0]->type, arguments[1]->type)) {
    const ExpressionPtr one_is_null =
        CallFunction("<>", {MakeIsNotNull(arguments[0]), MakeIsNotNull(arguments[1])});
    return CallFunction("COALESCE", {CallFunction("<>", arguments.all()), one_is_null});
  }
  const Expressions sides = Comparable(arguments, arguments.all());
  return Not(Operator({.name = "IS NOT DISTINCT FROM",
                       .type = Type::kBoolean,
                       .kernel = engine::SameKernel(sides[0]->type.lane()),
                       .nulls = Nulls::kNever},
                      sides));
}

ExpressionPtr In(const Arguments& arguments) {
  const bool one_by_one =
      arguments[0]->type.id == TypeId::kRow ||
      std::any_of(arguments.all().begin(), arguments.all().end(), [&](const ExpressionPtr& value) {
        return LackCommonDecimal(arguments[0]->type, value->type);
      });
  const Expressions values = one_by_one ? arguments.all() : Comparable(arguments, arguments.all());
  std::vector<engine::Value> constants;
  std::string listed;
  Expressions terms;
  bool has_null = false;
  for (const ExpressionPtr& candidate : std::span(values).subspan(1)) {
    if (one_by_one || !candidate->IsLiteral()) {
      terms.push_back(CallFunction("=", {values[0], candidate}));
      continue;
    }
    constants.push_back(candidate->value);
    listed += (listed.empty() ? "" : ", ") + ToString(*candidate);
    has_null |= candidate->nullable;
  }
  if (!constants.empty()) {
    terms.insert(terms.begin(), Operator({.name = "IN",
                                          .type = Type::kBoolean,
                                          .kernel = engine::InKernel(values[0]->type.lane(), constants),
                                          .nulls = has_null ? Nulls::kAlways : Nulls::kIfAnyArgument,
                                          .spelling = {"", " IN (" + listed + ")"}},
                                         {values[0]}));
  }
  return Or(std::move(terms));
}

ExpressionPtr Between(const ExpressionPtr& value, const ExpressionPtr& least, const ExpressionPtr& greatest) {
  return MakeAnd({CallFunction(">=", {value, least}), CallFunction("<=", {value, greatest})});
}

ExpressionPtr Like(const Arguments& arguments) {
  std::string escape;
  std::string escape_clause;
  if (arguments.size() == 3) {
    const auto* given = std::get_if<std::string>(&arguments[2]->value);
    if (given == nullptr || CodePointCount(*given) != 1) throw Error("ESCAPE takes one character in quotes");
    escape = *given;
    escape_clause = " ESCAPE " + ToString(*arguments[2]);
  }
  const ExpressionPtr text = arguments.String(0);
  const ExpressionPtr pattern = arguments.String(1);
  const auto* constant = std::get_if<std::string>(&pattern->value);
  if (constant == nullptr) {
    return Operator({.name = "LIKE",
                     .type = Type::kBoolean,
                     .kernel = engine::LikeKernel(escape),
                     .fallible = true,
                     .spelling = {"", " LIKE ", escape_clause}},
                    {text, pattern});
  }
  const std::optional<engine::Kernel> kernel = engine::ConstantLikeKernel(*constant, escape);
  if (!kernel) {
    throw Error("the LIKE pattern " + Quoted(*constant) + " is malformed or too long",
                "the escape character must come before %, _ or itself");
  }
  return Operator({.name = "LIKE",
                   .type = Type::kBoolean,
                   .kernel = *kernel,
                   .spelling = {"", " LIKE " + ToString(*pattern) + escape_clause}},
                  {text});
}

ExpressionPtr Case(const Arguments& arguments) {
  // Only a call of the quoted name `CASE` can get this wrong.
  if (arguments.size() % 2 == 0) throw Error("CASE is not a function");
  const auto is_result = [&](size_t i) { return i % 2 == 1 || i + 1 == arguments.size(); };
  Expressions results;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (is_result(i)) results.push_back(arguments[i]);
  }
  results = arguments.Unified(std::move(results));
  Expressions converted;
  std::vector<std::string> spelling;
  for (size_t i = 0; i < arguments.size(); ++i) {
    converted.push_back(is_result(i) ? results[i / 2] : arguments.Boolean(i));
    spelling.emplace_back(i == 0 ? "CASE WHEN " : i % 2 == 1 ? " THEN " : is_result(i) ? " ELSE " : " WHEN ");
  }
  spelling.emplace_back(" END");
  const Type type = results[0]->type;
  return MakeCall({.name = "CASE",
                   .type = type,
                   .kernel = engine::CaseKernel(type.lane()),
                   .laziness = Laziness::kCase,
                   .spelling = std::move(spelling)},
                  std::move(converted));
}

constexpr Function kOperators[] = {
    {"+", 1, 2, Calculate},
    {"-", 1, 2, Calculate},
    {"*", 2, 2, Calculate},
    {"/", 2, 2, Calculate},
    {"%", 2, 2, Calculate},
    {"=", 2, 2, Compare},
    {"<>", 2, 2, Compare},
    {"<", 2, 2, Compare},
    {"<=", 2, 2, Compare},
    {">", 2, 2, Compare},
    {">=", 2, 2, Compare},
    {"||", 2, 2,
     [](const Arguments& a) {
       // Unlike CONCAT, it takes anything that can be written as a string.
       return Operator({.name = "||", .type = Type::kString, .kernel = engine::ConcatKernel()},
                       {Cast(a[0], Type::kString), Cast(a[1], Type::kString)});
     }},
    {"AND", 2, kAnyNumber, [](const Arguments& a) { return MakeAnd(Conditions(a)); }},
    {"OR", 2, kAnyNumber, [](const Arguments& a) { return Or(Conditions(a)); }},
    {"NOT", 1, 1, [](const Arguments& a) { return Not(a.Boolean(0)); }},
    {"IS NULL", 1, 1, Is<engine::Test::kNull>},
    {"IS TRUE", 1, 1, Is<engine::Test::kTrue>},
    {"IS FALSE", 1, 1, Is<engine::Test::kFalse>},
    {"IS DISTINCT FROM", 2, 2, IsDistinct},
    {"IN", 2, kAnyNumber, In},
    {"BETWEEN", 3, 3, [](const Arguments& a) { return Between(a[0], a[1], a[2]); }},
    {"BETWEEN SYMMETRIC", 3, 3,
     [](const Arguments& a) { return Or({Between(a[0], a[1], a[2]), Between(a[0], a[2], a[1])}); }},
    {"LIKE", 2, 3, Like},
    {"CASE", 3, kAnyNumber, Case},
};

}  // namespace

std::span<const Function> Operators() { return kOperators; }

}  // namespace penstock::planner
