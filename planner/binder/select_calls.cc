#include "planner/binder/select_calls.h"

#include <algorithm>

#include "planner/binder/group_by.h"
#include "planner/binder/over_binder.h"
#include "planner/errors.h"

namespace penstock::planner {

Expressions BindAggregateArguments(const dsl::Expression& call, const AggregateFunction& function,
                                   const ExpressionBinder& binder) {
  const bool star = call.text == "COUNT" && !call.distinct && call.arguments.size() == 1 &&
                    call.arguments[0].kind == dsl::ExpressionKind::kStar &&
                    call.arguments[0].arguments.empty();
  Expressions arguments = star ? Expressions() : binder.BindArguments(call);
  if (call.arguments.empty() || arguments.size() < function.least_arguments ||
      arguments.size() > function.most_arguments) {
    const size_t wanted = std::max<size_t>(function.least_arguments, 1);
    throw Error(call.text + " takes " + std::to_string(wanted) + (wanted == 1 ? " argument" : " arguments") +
                " here, not " + std::to_string(call.arguments.size()));
  }
  if (call.filter != nullptr) {
    // Aggregates skip NULLs, so the rows to leave out become those.
    if (star) arguments.push_back(BooleanLiteral(true));
    const ExpressionPtr condition = ExpressionBinder{binder.scope, "FILTER"}.BindCondition(*call.filter);
    arguments[0] = OnlyIf(condition, arguments[0]);
  }
  return arguments;
}

ExpressionPtr BindSelectCall(const dsl::Expression& call, const ExpressionBinder& binder) {
  constexpr const char* kInAggregate = "another aggregate";
  const auto [group_by, over] = binder.calls;
  const std::string& clause = binder.clause;
  if (call.over != nullptr) {
    if (over == nullptr) {
      throw Error((call.text == "ROW_NUMBER" ? call.text : "OVER") + " cannot stand in " + clause,
                  "filter on it with QUALIFY, or select it in a subquery and use its alias outside");
    }
    return over->Bind(call, {binder.scope, "OVER", {group_by}});
  }
  if (call.text == "ROW_NUMBER" || call.text == "LAG") throw Error(call.text + " needs an OVER clause");
  if (const AggregateFunction* function = FindAggregate(call.text)) {
    if (group_by == nullptr) {
      throw Error("an aggregate cannot stand in " + clause,
                  clause == "WHERE"        ? "HAVING filters groups by their aggregates"
                  : clause == kInAggregate ? "select the inner one in a subquery"
                                           : "");
    }
    return function->resolve(
        {call.text, BindAggregateArguments(call, *function, {binder.scope, kInAggregate})}, call.distinct,
        group_by->reductions());
  }
  if (group_by != nullptr) return group_by->BindCall(call);
  if (call.text == "GROUPING" || call.text == "GROUPING_ID" || !GroupWindowOf(call).empty())
    throw Error(call.text + " cannot stand in " + clause);
  return nullptr;
}

bool HasSelectCall(const dsl::Expression& expression) {
  const bool is_call = expression.kind == dsl::ExpressionKind::kCall;
  return (is_call && (expression.over != nullptr || FindAggregate(expression.text) != nullptr)) ||
         std::ranges::any_of(expression.arguments, HasSelectCall);
}

}  // namespace penstock::planner
