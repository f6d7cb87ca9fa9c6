#include "planner/binder/select_binder.h"

#include <algorithm>
#include <set>

#include "planner/binder/group_by.h"
#include "planner/binder/over_binder.h"
#include "planner/errors.h"

namespace penstock::planner {
namespace {

struct SelectList {
  Expressions values;
  std::vector<std::string> names;
};

SelectList BindSelectList(const dsl::Select& select, const ExpressionBinder& binder) {
  SelectList list;
  std::set<std::string> taken;
  const auto add = [&](ExpressionPtr value, const std::string& name) {
    // Like Flink, which calls a second "k" "k0".
    std::string unique = name;
    for (int suffix = 0; !taken.insert(unique).second; ++suffix) unique = name + std::to_string(suffix);
    list.values.push_back(std::move(value));
    list.names.push_back(std::move(unique));
  };
  for (const auto& [expression, alias] : select.items) {
    if (expression.kind == dsl::ExpressionKind::kStar) {
      for (const size_t index : binder.scope.Expand(expression)) {
        const Column& column = binder.scope.entries[index].column;
        add(MakeColumn(index, column, PositionOf(expression.position)), column.name);
      }
      continue;
    }
    const bool is_name =
        expression.kind == dsl::ExpressionKind::kColumn || expression.kind == dsl::ExpressionKind::kField;
    add(binder.Bind(expression), alias     ? alias->text
                                 : is_name ? expression.text
                                           : "EXPR$" + std::to_string(list.values.size()));
  }
  return list;
}

// QUALIFY may use the list's aliases, where no column has that name.
dsl::Expression WithoutAliases(dsl::Expression expression, const dsl::Select& select, const Scope& scope) {
  const auto has_name = [&](const auto& entry) { return entry.column.name == expression.text; };
  if (expression.kind == dsl::ExpressionKind::kColumn && std::ranges::none_of(scope.entries, has_name)) {
    for (const dsl::SelectItem& item : select.items) {
      if (item.alias && item.alias->text == expression.text) return item.expression;
    }
  }
  for (dsl::Expression& argument : expression.arguments)
    argument = WithoutAliases(std::move(argument), select, scope);
  return expression;
}

// Where the list has a key of ORDER BY, after adding it at the end if need be.
size_t PlaceSortKey(const dsl::Expression& key, const ExpressionBinder& binder, SelectList& list) {
  for (size_t i = 0; i < list.names.size(); ++i) {
    if (key.kind == dsl::ExpressionKind::kColumn
            ? key.text == list.names[i]
            : key.kind == dsl::ExpressionKind::kInteger && key.text == std::to_string(i + 1))
      return i;
  }
  if (key.kind == dsl::ExpressionKind::kInteger)
    throw Mistake("the query has no column " + key.text, key.position);
  return AddOnce(list.values, binder.Bind(key));
}

// `input` has the list's values, and the result those that have names.
RelationPtr Finish(RelationPtr input, const SelectList& list, const std::vector<size_t>& sort_keys,
                   const dsl::Query& query) {
  if (!sort_keys.empty() || query.limit || query.offset) {
    Ordering ordering;
    for (size_t i = 0; i < sort_keys.size(); ++i)
      ordering.Add(query.order_by[i], input->ColumnAt(sort_keys[i]));
    input = Sorted(input, ordering, query);
  }
  Expressions values = input->AllColumns();
  values.resize(list.names.size());
  const auto has_name = [](const Column& column, const std::string& name) { return column.name == name; };
  return std::ranges::equal(input->columns, list.names, has_name)
             ? input
             : MakeProject(input, std::move(values), list.names);
}

}  // namespace

RelationPtr BindSelect(const dsl::Query& query, const BoundFrom& from) {
  const auto& select = std::get<dsl::Select>(query.body);
  GroupBy group_by(select, from.relation, from.scope);
  OverWindows over(select);
  const SelectCalls all{&group_by, &over};
  SelectList list = BindSelectList(select, {group_by.scope(), "SELECT", all});
  std::vector<size_t> sort_keys;
  for (const dsl::SortKey& key : query.order_by) {
    sort_keys.push_back(PlaceSortKey(key.expression, {group_by.scope(), "ORDER BY", all}, list));
    if (select.distinct && sort_keys.back() >= list.names.size())
      throw Mistake("with DISTINCT, ORDER BY takes only what is selected", key.expression.position);
  }
  Expressions having;
  if (select.having)
    having.push_back(ExpressionBinder{group_by.scope(), "HAVING", {&group_by}}.BindCondition(*select.having));
  Expressions qualify;
  if (select.qualify) {
    qualify.push_back(ExpressionBinder{group_by.scope(), "QUALIFY", all}.BindCondition(
        WithoutAliases(*select.qualify, select, group_by.scope())));
  }

  Dependents results;
  for (ExpressionPtr& value : list.values) results.push_back(&value);
  for (ExpressionPtr& condition : qualify) results.push_back(&condition);
  Dependents after_grouping = over.Inputs();
  after_grouping.insert(after_grouping.begin(), results.begin(), results.end());
  for (ExpressionPtr& condition : having) after_grouping.push_back(&condition);
  RelationPtr relation = group_by.Apply(after_grouping);
  relation = over.Apply(MakeFilter(relation, having), results);

  std::vector<std::string> names = list.names;
  while (names.size() < list.values.size()) names.push_back(ToString(*list.values[names.size()]));
  relation = MakeProject(MakeFilter(relation, qualify), list.values, names);
  if (select.distinct) relation = Distinct(relation, "DISTINCT", select.items[0].expression.position);
  return Finish(relation, list, sort_keys, query);
}

RelationPtr BindOrderAndLimit(const dsl::Query& query, const RelationPtr& input) {
  SelectList list{input->AllColumns()};
  Scope scope{.description = "the query"};
  for (const Column& column : input->columns) {
    list.names.push_back(column.name);
    scope.entries.push_back({column});
  }
  std::vector<size_t> sort_keys;
  sort_keys.reserve(query.order_by.size());
  for (const dsl::SortKey& key : query.order_by)
    sort_keys.push_back(PlaceSortKey(key.expression, {scope, "ORDER BY"}, list));
  return Finish(list.values.size() == list.names.size() ? input : MakeProject(input, list.values), list,
                sort_keys, query);
}

}  // namespace penstock::planner
