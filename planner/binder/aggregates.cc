#include "planner/binder/aggregates.h"

#include <algorithm>

#include "engine/base/value_text.h"
#include "engine/expression/arithmetic.h"
#include "planner/functions/types.h"

namespace penstock::planner {
namespace {

using engine::Reduction;

ExpressionPtr Count(const Arguments& arguments, bool distinct, ReductionList& reductions) {
  ExpressionPtr value = arguments.size() == 0 ? nullptr : arguments[0];
  if (arguments.size() > 1) {
    Expressions present;
    for (const ExpressionPtr& part : arguments.all()) present.push_back(MakeIsNotNull(part));
    value = OnlyIf(MakeAnd(std::move(present)), distinct ? CallFunction("ROW", arguments.all()) : value);
  }
  return reductions.Add({.kind = Reduction::Kind::kCount, .distinct = distinct}, value);
}

ExpressionPtr Sum(const Arguments& arguments, bool distinct, ReductionList& reductions) {
  const ExpressionPtr value = arguments.Number(0);
  const ExpressionPtr sum = reductions.Add({.kind = Reduction::Kind::kSum, .distinct = distinct}, value);
  if (value->type.IsReal()) return Cast(sum, value->type);
  return Cast(sum, value->type.IsInteger() ? Widened(Type::kBigInt, FlinkPrecision(value->type)) : sum->type,
              CastStyle::kRangeCheck);
}

ExpressionPtr Average(const Arguments& arguments, bool distinct, ReductionList& reductions) {
  const ExpressionPtr value = arguments.Number(0);
  ExpressionPtr sum = reductions.Add({.kind = Reduction::Kind::kSum, .distinct = distinct}, value);
  ExpressionPtr count = reductions.Add({.kind = Reduction::Kind::kCount, .distinct = distinct}, value);
  if (value->type.IsReal()) return Cast(CallFunction("/", {sum, count}), value->type);
  Operation divide{.name = "AVG", .type = value->type, .spelling = Infix("/"), .is_operator = true};
  if (value->type.IsInteger()) {
    // The count is zero only where the sum is NULL.
    divide.kernel = engine::MapKernel<int64_t, Int128, int64_t>(
        [](Int128 total, int64_t rows) { return static_cast<int64_t>(total / std::max<int64_t>(rows, 1)); });
  } else {
    sum = Cast(sum, sum->type, CastStyle::kRangeCheck);
    count = Cast(count, AsDecimal(count->type));
    divide.type = {TypeId::kDecimal, kMaxDecimalPrecision, std::max(6, value->type.scale)};
    divide.kernel =
        engine::ArithmeticKernel(engine::Arithmetic::kDivide, sum->type, count->type, divide.type);
    divide.fallible = true;
  }
  return MakeCall(std::move(divide), {sum, count});
}

template <Reduction::Kind kKind>
ExpressionPtr OneValue(const Arguments& arguments, bool distinct, ReductionList& reductions) {
  if (distinct && kKind == Reduction::Kind::kLast)
    throw Error("LAST_VALUE with DISTINCT is not supported yet");
  if ((kKind == Reduction::Kind::kMin || kKind == Reduction::Kind::kMax) && arguments[0]->type.IsNested())
    arguments.Refuse("values that have an order");
  return reductions.Add({.kind = kKind}, arguments[0]);
}

ExpressionPtr Percentile(const Arguments& arguments, bool distinct, ReductionList& reductions) {
  if (distinct) throw Error("PERCENTILE with DISTINCT is not supported yet");
  if (arguments.size() == 3) throw Error("PERCENTILE with a frequency is not supported yet");
  const ExpressionPtr given = arguments.Double(1);
  const auto* fraction = std::get_if<double>(&given->value);
  if (fraction == nullptr || !(*fraction >= 0 && *fraction <= 1)) {
    throw Error("the second argument of PERCENTILE must be a constant from 0 to 1",
                "the median is PERCENTILE(x, 0.5)");
  }
  return reductions.Add({.kind = Reduction::Kind::kPercentile, .fraction = *fraction}, arguments.Double(0));
}

// Truncated, as in Flink: once for a group, and at each step for a frame. The square of the sum may not fit,
// but its quotient by the count does.
ExpressionPtr IntegerVariance(const ExpressionPtr& value, const ExpressionPtr& count,
                              const ExpressionPtr& divisor, ReductionList& reductions) {
  const ExpressionPtr wide =
      Cast(value, value->type.id == TypeId::kBigInt ? AsDecimal(Type::kBigInt) : Type::kBigInt);
  const ExpressionPtr squares =
      reductions.Add({.kind = Reduction::Kind::kSum}, CallFunction("*", {wide, wide}));
  const ExpressionPtr sum = reductions.Add({.kind = Reduction::Kind::kSum}, value);
  const auto variance = [stepwise = reductions.is_of_frames()](Int128 square_total, Int128 total,
                                                               int64_t rows, int64_t degrees) {
    rows = std::max<int64_t>(rows, 1);
    const Int128 mean = total / rows;
    const Int128 rest = total % rows;
    // Unsigned, as the values under a NULL are anything.
    const UInt128 share = static_cast<UInt128>(mean) * static_cast<UInt128>(total + rest) +
                          static_cast<UInt128>((rest * rest + (stepwise ? 0 : rows - 1)) / rows);
    return static_cast<Int128>((static_cast<UInt128>(square_total) - share) /
                               static_cast<UInt128>(std::max<int64_t>(degrees, 1)));
  };
  return MakeCall({.name = reductions.is_of_frames() ? "FRAME_VARIANCE" : "VARIANCE",
                   .type = sum->type,
                   .kernel = engine::MapKernel<Int128, Int128, Int128, int64_t, int64_t>(variance)},
                  {Cast(squares, squares->type, CastStyle::kRangeCheck), sum, count, divisor});
}

template <bool kOfSample, bool kRoot>
ExpressionPtr Spread(const Arguments& arguments, bool distinct, ReductionList& reductions) {
  if (distinct) throw Error(arguments.name() + " with DISTINCT is not supported yet");
  const ExpressionPtr value = arguments.Number(0);
  const ExpressionPtr count = reductions.Add({.kind = Reduction::Kind::kCount}, value);
  ExpressionPtr divisor = count;
  if (kOfSample) {
    divisor = CallFunction("NULLIF", {CallFunction("-", {count, BigIntLiteral(1)}), BigIntLiteral(0)});
  }
  ExpressionPtr result =
      value->type.IsInteger()
          ? IntegerVariance(value, count, divisor, reductions)
          : CallFunction(
                "/",
                {reductions.Add({.kind = Reduction::Kind::kDeviation}, Cast(value, Type::kDouble)), divisor});
  if (kRoot) result = CallFunction("SQRT", {result});
  const bool is_decimal = value->type.id == TypeId::kDecimal;
  return Cast(result, is_decimal
                          ? Type{TypeId::kDecimal, kMaxDecimalPrecision, std::max(6, value->type.scale)}
                          : value->type);
}

ExpressionPtr List(const Arguments& arguments, bool distinct, ReductionList& reductions) {
  std::string separator = ",";
  if (arguments.size() == 2) {
    const ExpressionPtr given = arguments.String(1);
    const auto* text = std::get_if<std::string>(&given->value);
    if (text == nullptr) throw Error("the separator of LISTAGG must be a constant string");
    separator = *text;
  }
  return reductions.Add({.kind = Reduction::Kind::kList, .distinct = distinct, .separator = separator},
                        arguments.String(0));
}

constexpr AggregateFunction kAggregates[] = {
    {"APPROX_COUNT_DISTINCT", 1, 1,
     [](const Arguments& arguments, bool, ReductionList& reductions) {
       return Count(arguments, true, reductions);
     }},
    {"AVG", 1, 1, Average},
    {"COUNT", 0, kAnyNumber, Count},
    {"FIRST_VALUE", 1, 1, OneValue<Reduction::Kind::kFirst>},
    {"LAST_VALUE", 1, 1, OneValue<Reduction::Kind::kLast>},
    {"LISTAGG", 1, 2, List},
    {"MAX", 1, 1, OneValue<Reduction::Kind::kMax>},
    {"MIN", 1, 1, OneValue<Reduction::Kind::kMin>},
    {"PERCENTILE", 2, 3, Percentile},
    {"STDDEV", 1, 1, Spread<true, true>},
    {"STDDEV_POP", 1, 1, Spread<false, true>},
    {"STDDEV_SAMP", 1, 1, Spread<true, true>},
    {"SUM", 1, 1, Sum},
    {"VARIANCE", 1, 1, Spread<true, false>},
    {"VAR_POP", 1, 1, Spread<false, false>},
    {"VAR_SAMP", 1, 1, Spread<true, false>},
};

std::string NameOf(const Reduction& reduction, const ExpressionPtr& argument) {
  constexpr const char* kNames[] = {"COUNT",       "SUM",        "MIN",
                                    "MAX",         "PERCENTILE", "SQUARED_DEVIATIONS",
                                    "FIRST_VALUE", "LAST_VALUE", "LISTAGG"};
  std::string name =
      std::string(kNames[static_cast<size_t>(reduction.kind)]) + (reduction.distinct ? "(DISTINCT " : "(");
  name += argument != nullptr ? ToString(*argument) : "*";
  if (reduction.kind == Reduction::Kind::kPercentile) AppendDouble(reduction.fraction, name += ", ");
  if (reduction.kind == Reduction::Kind::kList) name += ", " + ToString(*StringLiteral(reduction.separator));
  return name + ")";
}

}  // namespace

ExpressionPtr ReductionList::Add(Reduction reduction, ExpressionPtr argument) {
  const bool counts = reduction.kind == Reduction::Kind::kCount;
  if (counts && !reduction.distinct && argument != nullptr && !argument->fallible) {
    // Only whether it is NULL matters, which a cast does not change.
    while (argument->IsCall("CAST")) argument = argument->arguments[0];
    if (!argument->nullable) argument = nullptr;
  }
  if (argument != nullptr) {
    reduction.argument_type = argument->type;
    reduction.argument_nullable = argument->nullable;
  }
  auto found = std::find_if(entries_.begin(), entries_.end(), [&](const Entry& entry) {
    if (entry.reduction != reduction || (entry.argument == nullptr) != (argument == nullptr)) return false;
    return argument == nullptr || Equal(*entry.argument, *argument);
  });
  if (found == entries_.end()) {
    const Column result{NameOf(reduction, argument), reduction.ResultType(), !counts && argument->nullable};
    found = entries_.insert(found, {reduction, argument, result});
  }
  return MakeColumn(first_column_ + static_cast<size_t>(found - entries_.begin()), found->result);
}

std::optional<size_t> ReductionList::IndexOf(const Expression& value) const {
  if (!value.IsColumn() || value.column - first_column_ >= entries_.size()) return std::nullopt;
  return value.column - first_column_;
}

std::vector<Reduction> PlaceArguments(const std::vector<ReductionList::Entry>& entries, StateLayout& layout) {
  std::vector<Reduction> reductions;
  for (const ReductionList::Entry& entry : entries) {
    reductions.push_back(entry.reduction);
    if (entry.argument != nullptr) reductions.back().argument = layout.Place(entry.argument);
  }
  return reductions;
}

std::span<const AggregateFunction> AggregateFunctions() { return kAggregates; }

const AggregateFunction* FindAggregate(std::string_view name) {
  for (const AggregateFunction& function : kAggregates) {
    if (function.name == name) return &function;
  }
  return nullptr;
}

}  // namespace penstock::planner
