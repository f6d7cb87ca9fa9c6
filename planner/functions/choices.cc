// Functions whose result is one of their arguments.
#include "engine/expression/logic.h"
#include "planner/functions/families.h"

namespace penstock::planner::choices {
namespace {

ExpressionPtr Coalesce(const Arguments& arguments) {
  const Expressions values = arguments.Unified(arguments.all());
  const Type type = values[0]->type;
  return MakeCall({.name = "COALESCE",
                   .type = type,
                   .kernel = engine::CoalesceKernel(type.lane()),
                   .laziness = Operation::Laziness::kCoalesce},
                  values);
}

ExpressionPtr Extreme(const Arguments& arguments) {
  const Expressions values = arguments.Unified(arguments.all());
  const Type type = values[0]->type;
  if (type.IsNested()) arguments.Refuse("values that have an order");
  return MakeCall(
      {arguments.name(), type, engine::ExtremeKernel(type.lane(), arguments.name() == "GREATEST")}, values);
}

ExpressionPtr Nth(const Arguments& arguments) {
  Expressions branches;
  for (size_t i = 1; i < arguments.size(); ++i) {
    branches.push_back(CallFunction("=", {arguments.Integer(0), IntLiteral(static_cast<int32_t>(i))}));
    branches.push_back(arguments.String(i));
  }
  branches.push_back(NullLiteral());
  return CallFunction("CASE", std::move(branches));
}

ExpressionPtr NullIf(const Arguments& arguments) {
  return CallFunction("CASE", {CallFunction("=", arguments.all()), NullLiteral(), arguments[0]});
}

constexpr Function kFunctions[] = {
    {"COALESCE", 1, kAnyNumber, Coalesce},
    {"ELT", 2, kAnyNumber, Nth},
    {"GREATEST", 1, kAnyNumber, Extreme},
    {"IF", 3, 3, [](const Arguments& a) { return CallFunction("CASE", a.all()); }},
    {"IFNULL", 2, 2, Coalesce},
    {"LEAST", 1, kAnyNumber, Extreme},
    {"NULLIF", 2, 2, NullIf},
};

}  // namespace

std::span<const Function> Functions() { return kFunctions; }

}  // namespace penstock::planner::choices
