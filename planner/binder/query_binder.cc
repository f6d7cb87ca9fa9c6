#include "planner/binder/query_binder.h"

#include <algorithm>

#include "planner/binder/expansion.h"
#include "planner/binder/join_binder.h"
#include "planner/binder/set_operations.h"
#include "planner/binder/window_call.h"
#include "planner/errors.h"

namespace penstock::planner {
namespace {

bool IsUnnest(const dsl::Relation& item) { return item.call && item.call->text == "UNNEST"; }

// The columns that * gives.
RelationPtr Visible(const BoundFrom& from) {
  Expressions values;
  for (size_t i = 0; i < from.scope.entries.size(); ++i) {
    if (!from.scope.entries[i].qualified_only) values.push_back(from.relation->ColumnAt(i));
  }
  return values.size() == from.relation->columns.size() ? from.relation
                                                        : MakeProject(from.relation, std::move(values));
}

// The columns of `left`, and then those of the elements.
BoundFrom Unnested(BoundFrom left, const dsl::Relation& unnest, bool keeps_empty) {
  const size_t width = left.relation->columns.size();
  const RelationPtr rows =
      At(unnest.position, [&] { return BindUnnest(unnest, left.relation, left.scope, keeps_empty); });
  Expressions values = rows->AllColumns();
  const RelationPtr elements =
      Renamed(MakeProject(rows, {values.begin() + static_cast<ptrdiff_t>(width), values.end()}),
              unnest.column_aliases);
  for (const Column& column : elements->columns)
    left.scope.entries.push_back({column, unnest.alias ? unnest.alias->text : ""});
  return {MakeProject(rows, std::move(values), left.scope.Names()), std::move(left.scope)};
}

Error NoSuchTable(const dsl::Name& name, std::span<const std::string> known) {
  return Mistake("there is no table or view " + Quoted(name.text), name.position,
                 DidYouMean(name.text, known));
}

BoundFrom NoTable() { return Named(MakeRelation({OneRow{}}), "", "a SELECT with no FROM"); }

}  // namespace

Error UnknownTable(const dsl::Name& name, const Catalog& catalog) {
  return NoSuchTable(name, catalog.Names());
}

BoundFrom Named(RelationPtr relation, const std::string& qualifier, std::string description) {
  Scope scope{.description = std::move(description)};
  for (const RelationColumn& column : relation->columns) scope.entries.push_back({column, qualifier});
  return {std::move(relation), std::move(scope)};
}

RelationPtr Renamed(RelationPtr relation, const std::vector<dsl::Name>& names) {
  if (names.empty()) return relation;
  if (names.size() != relation->columns.size()) {
    throw Mistake(std::to_string(names.size()) + " names are given for " +
                      std::to_string(relation->columns.size()) + " columns",
                  names[0].position);
  }
  std::vector<std::string> texts;
  for (const dsl::Name& name : names) {
    if (std::find(texts.begin(), texts.end(), name.text) != texts.end())
      throw Mistake(Quoted(name.text) + " is given twice", name.position);
    texts.push_back(name.text);
  }
  return MakeProject(relation, relation->AllColumns(), texts);
}

RelationPtr QueryBinder::Bind(const dsl::Query& query) {
  const size_t outer_tables = common_tables_.size();
  for (const dsl::CommonTable& table : query.with) {
    common_tables_.emplace_back(table.name.text, Renamed(Bind(*table.query), table.columns));
  }
  RelationPtr bound = At(query.position, [&] { return BindBody(query); });
  common_tables_.resize(outer_tables);
  return bound;
}

RelationPtr QueryBinder::BindBody(const dsl::Query& query) {
  if (const auto* select = std::get_if<dsl::Select>(&query.body)) {
    BoundFrom from = select->from ? BindFrom(*select->from) : NoTable();
    if (select->where) BindWhere(from, *select->where);
    return BindSelect(query, from);
  }
  if (const auto* values = std::get_if<dsl::Values>(&query.body))
    return BindOrderAndLimit(query, BindValues(*values, query.position));
  const auto& operation = std::get<dsl::SetOperation>(query.body);
  std::vector<RelationPtr> inputs;
  inputs.reserve(operation.inputs.size());
  for (const dsl::Query& input : operation.inputs) inputs.push_back(Bind(input));
  return BindOrderAndLimit(
      query, At(operation.position, [&] { return BindSetOperation(operation, std::move(inputs)); }));
}

BoundFrom QueryBinder::BindFrom(const dsl::Relation& from) {
  BoundFrom bound;
  switch (from.kind) {
    case dsl::Relation::Kind::kTable:
      if (from.as_of)
        throw Mistake("FOR SYSTEM_TIME AS OF is for the table on the right of a join", from.as_of->position);
      bound = BindName(from.name);
      break;
    case dsl::Relation::Kind::kSubquery:
      bound = Named(Bind(*from.query), "", "the subquery");
      break;
    case dsl::Relation::Kind::kFunction:
      if (IsUnnest(from)) return Unnested(NoTable(), from, false);
      if (from.with_ordinality) throw Mistake("WITH ORDINALITY is for UNNEST", from.position);
      bound = BindWindow(*from.call);
      break;
    case dsl::Relation::Kind::kJoin:
      bound = BindPair(from);
      break;
  }
  if (!from.alias) return bound;
  return Named(Renamed(Visible(bound), from.column_aliases), from.alias->text, bound.scope.description);
}

BoundFrom QueryBinder::BindName(const dsl::Name& name) const {
  for (auto table = common_tables_.rbegin(); table != common_tables_.rend(); ++table) {
    if (table->first == name.text) return Named(table->second, name.text, Quoted(name.text));
  }
  if (const ViewPtr view = catalog_.FindView(name.text))
    return Named(view->relation, name.text, "view " + Quoted(name.text));
  if (const TablePtr table = catalog_.FindTable(name.text))
    return Named(MakeTableScan(table),
                 name.text.substr(dsl::IsSystemName(name.text) ? dsl::kSystemSchema.size() + 1 : 0),
                 "table " + Quoted(name.text));
  std::vector<std::string> known = catalog_.Names();
  for (const auto& table : common_tables_) known.push_back(table.first);
  throw NoSuchTable(name, known);
}

BoundFrom QueryBinder::BindWindow(const dsl::Expression& call) {
  const WindowCall window = WindowCall::InFrom(call);
  const dsl::Expression& data = window.data();
  const BoundFrom input = data.query != nullptr ? Named(Bind(*data.query), "", "the subquery")
                                                : BindName({data.text, data.position});
  Expressions key;
  for (const dsl::Expression& part : data.arguments)
    AddOnce(key, ExpressionBinder{input.scope, "PARTITION BY"}.Bind(part));
  return Named(window.Apply(input.relation, input.scope, key), "", input.scope.description);
}

BoundFrom QueryBinder::BindPair(const dsl::Relation& join) {
  const BoundFrom left = BindFrom(join.inputs[0]);
  dsl::Relation right = join.inputs[1];
  right.as_of.reset();
  if (!IsUnnest(right)) return BindJoin(join, left, BindFrom(right));

  const bool keeps_empty = join.join == dsl::JoinKind::kLeft;
  BoundFrom joined = Unnested(left, right, keeps_empty);
  const Expressions conditions =
      join.condition ? Conjuncts(ExpressionBinder{joined.scope, "ON"}.BindCondition(*join.condition))
                     : Expressions();
  if (join.join > dsl::JoinKind::kLeft || join.natural || !join.using_columns.empty() ||
      (keeps_empty && !conditions.empty()))
    throw Unsupported("this join with UNNEST", join.position,
                      "write CROSS JOIN UNNEST(...), or LEFT JOIN UNNEST(...) ON TRUE");
  joined.relation = MakeFilter(joined.relation, conditions);
  return joined;
}

}  // namespace penstock::planner
