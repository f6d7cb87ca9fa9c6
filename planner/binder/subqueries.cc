// WHERE, in which a term with EXISTS or IN (SELECT ...) becomes a semi or an anti join.

#include <algorithm>

#include "planner/binder/join_binder.h"
#include "planner/binder/query_binder.h"
#include "planner/binder/select_calls.h"
#include "planner/errors.h"

namespace penstock::planner {
namespace {

bool IsWritten(const dsl::Expression& expression, std::string_view name) {
  return expression.IsCall(name) && !expression.arguments.empty();
}

void CollectTerms(const dsl::Expression& condition, std::vector<const dsl::Expression*>& terms) {
  if (!IsWritten(condition, "AND")) return terms.push_back(&condition);
  for (const dsl::Expression& term : condition.arguments) CollectTerms(term, terms);
}

bool TestsSubquery(const dsl::Expression& term) {
  const size_t arguments = IsWritten(term, "EXISTS") ? 1 : IsWritten(term, "IN") ? 2 : 0;
  return arguments != 0 && term.arguments.size() == arguments &&
         term.arguments.back().kind == dsl::ExpressionKind::kSubquery;
}

// Only then can its WHERE, which may name the outer query's columns, be moved to the join. Null otherwise.
const dsl::Select* AsPlainSelect(const dsl::Query& query) {
  const auto* select = std::get_if<dsl::Select>(&query.body);
  if (select == nullptr || !select->from || !select->group_by.empty() || select->having ||
      !query.with.empty() || query.limit || query.offset)
    return nullptr;
  return std::ranges::any_of(select->items, HasSelectCall, &dsl::SelectItem::expression) ? nullptr : select;
}

// The columns of both, of which the inner hide their namesakes.
Scope Nested(Scope outer, const Scope& inner) {
  for (Scope::Entry& entry : outer.entries) {
    for (const Scope::Entry& other : inner.entries) {
      entry.qualified_only |= entry.column.name == other.column.name;
      if (entry.qualifier == other.qualifier) entry.qualifier.clear();
    }
  }
  outer.entries.insert(outer.entries.end(), inner.entries.begin(), inner.entries.end());
  outer.description = inner.description;
  return outer;
}

}  // namespace

void QueryBinder::BindWhere(BoundFrom& from, const dsl::Expression& where,
                            std::vector<const dsl::Expression*>* correlated) {
  std::vector<const dsl::Expression*> terms;
  CollectTerms(where, terms);
  Expressions conditions;
  for (const dsl::Expression* term : terms) {
    const dsl::Expression* test = term;
    bool negated = false;
    for (; IsWritten(*test, "NOT"); test = test->arguments.data()) negated = !negated;
    if (TestsSubquery(*test)) {
      from.relation = At(test->position, [&] { return BindSubqueryTest(from, *test, negated); });
    } else if (correlated != nullptr) {
      correlated->push_back(term);
    } else {
      conditions.push_back(ExpressionBinder{from.scope, "WHERE"}.BindCondition(*term));
    }
  }
  from.relation = MakeFilter(from.relation, std::move(conditions));
}

RelationPtr QueryBinder::BindSubqueryTest(const BoundFrom& outer, const dsl::Expression& test, bool negated) {
  const dsl::Query& query = *test.arguments.back().query;
  const dsl::Select* select = AsPlainSelect(query);
  BoundFrom inner = select != nullptr ? BindFrom(*select->from) : Named(Bind(query), "", "the subquery");
  std::vector<const dsl::Expression*> terms;
  if (select != nullptr && select->where) BindWhere(inner, *select->where, &terms);
  const Scope both = Nested(outer.scope, inner.scope);
  Expressions conditions = {BooleanLiteral(true)};
  for (const dsl::Expression* term : terms)
    conditions.push_back(ExpressionBinder{both, "WHERE"}.BindCondition(*term));

  Expressions selected;
  const auto select_column = [&](size_t column) {
    selected.push_back(MakeColumn(outer.scope.entries.size() + column, inner.scope.entries[column].column));
  };
  for (size_t column = 0; select == nullptr && column < inner.scope.entries.size(); ++column)
    select_column(column);
  for (const dsl::SelectItem& item :
       select != nullptr ? std::span(select->items) : std::span<const dsl::SelectItem>()) {
    if (item.expression.kind == dsl::ExpressionKind::kStar) {
      std::ranges::for_each(inner.scope.Expand(item.expression), select_column);
    } else {
      selected.push_back(ExpressionBinder{both, "SELECT"}.Bind(item.expression));
    }
  }

  BoundFrom rows = outer;
  const auto join_on = [&](Expressions more) {
    more.insert(more.begin(), conditions.begin(), conditions.end());
    rows.relation = MakeSemiJoin(rows, inner, negated ? JoinKind::kAnti : JoinKind::kSemi,
                                 MakeAnd(std::move(more)), test.position);
  };
  if (test.text == "EXISTS") {
    join_on({});
    return rows.relation;
  }
  const ExpressionBinder binder{outer.scope, "WHERE"};
  const dsl::Expression& subject = test.arguments[0];
  const Expressions sought =
      IsWritten(subject, "ROW") ? binder.BindArguments(subject) : Expressions{binder.Bind(subject)};
  if (sought.size() != selected.size()) {
    throw Error("IN has " + std::to_string(sought.size()) + " on its left, but the subquery gives " +
                std::to_string(selected.size()) + " columns");
  }
  Expressions equalities;
  for (size_t i = 0; i < sought.size(); ++i) {
    equalities.push_back(CallFunction("=", {sought[i], selected[i]}));
    // NOT IN is never true if a NULL might be the match.
    if (negated && sought.size() > 1 && equalities[i]->nullable)
      equalities[i] = CallFunction("NOT", {CallFunction("IS FALSE", {equalities[i]})});
  }
  join_on(equalities);
  for (const ExpressionPtr& side : {sought[0], selected[0]}) {
    if (negated && sought.size() == 1 && side->nullable) join_on({CallFunction("IS NULL", {side})});
  }
  return rows.relation;
}

}  // namespace penstock::planner
