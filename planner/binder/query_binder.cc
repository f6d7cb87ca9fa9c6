#include "planner/binder/query_binder.h"

#include <algorithm>

#include "planner/binder/errors.h"
#include "planner/binder/window_call.h"

namespace penstock::planner {
namespace {

BoundFrom Named(RelationPtr relation, const std::string& qualifier, std::string description) {
  Scope scope{.description = std::move(description)};
  for (const RelationColumn& column : relation->columns) scope.entries.push_back({column, qualifier});
  return {std::move(relation), std::move(scope)};
}

// So that a plan can tell a.k from b.k.
RelationPtr WithQualifiedNames(const BoundFrom& from) {
  std::vector<std::string> names;
  names.reserve(from.scope.entries.size());
  for (const auto& [column, qualifier] : from.scope.entries)
    names.push_back(qualifier.empty() ? column.name : qualifier + "." + column.name);
  return MakeProject(from.relation, from.relation->AllColumns(), names);
}

}  // namespace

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
  if (!query.order_by.empty()) {
    throw Unsupported(
        "ORDER BY on a query", query.order_by[0].expression.position,
        "ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY ...) ranks the rows of a window");
  }
  if (const auto& count = query.limit ? query.limit : query.offset) {
    throw Unsupported(query.limit ? "LIMIT" : "OFFSET", count->position,
                      "a filter on ROW_NUMBER() keeps the first rows of each window");
  }
  if (const auto* operation = std::get_if<dsl::SetOperation>(&query.body)) {
    constexpr const char* kNames[] = {"UNION", "INTERSECT", "EXCEPT"};
    throw Unsupported(
        std::string(kNames[static_cast<size_t>(operation->kind)]) + (operation->all ? " ALL" : ""),
        operation->position);
  }
  const auto* select = std::get_if<dsl::Select>(&query.body);
  if (select == nullptr) throw Unsupported("VALUES", query.position);

  const size_t outer_tables = common_tables_.size();
  for (const dsl::CommonTable& table : query.with) {
    common_tables_.emplace_back(table.name.text, Renamed(Bind(*table.query), table.columns));
  }
  RelationPtr bound = At(query.position, [&] {
    return BindSelect(*select, select->from ? BindFrom(*select->from)
                                            : Named(MakeRelation({OneRow{}}), "", "a SELECT with no FROM"));
  });
  common_tables_.resize(outer_tables);
  return bound;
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
      bound = BindWindow(*from.call);
      break;
    case dsl::Relation::Kind::kJoin:
      bound = BindJoin(from);
      break;
  }
  if (!from.alias) return bound;
  return Named(Renamed(bound.relation, from.column_aliases), from.alias->text, bound.scope.description);
}

BoundFrom QueryBinder::BindName(const dsl::Name& name) const {
  for (auto table = common_tables_.rbegin(); table != common_tables_.rend(); ++table) {
    if (table->first == name.text) return Named(table->second, name.text, Quoted(name.text));
  }
  if (const ViewPtr view = catalog_.FindView(name.text))
    return Named(view->relation, name.text, "view " + Quoted(name.text));
  if (const TablePtr table = catalog_.FindTable(name.text))
    return Named(MakeTableScan(table), name.text, "table " + Quoted(name.text));
  std::vector<std::string> known = catalog_.Names();
  for (const auto& table : common_tables_) known.push_back(table.first);
  throw Mistake("there is no table or view " + Quoted(name.text), name.position,
                DidYouMean(name.text, known));
}

BoundFrom QueryBinder::BindWindow(const dsl::Expression& call) {
  const WindowCall window(call);
  const dsl::Expression& data = window.data();
  const BoundFrom input = data.query != nullptr ? Named(Bind(*data.query), "", "the subquery")
                                                : BindName({data.text, data.position});
  return Named(window.Apply(input.relation, input.scope), "", input.scope.description);
}

BoundFrom QueryBinder::BindJoin(const dsl::Relation& join) {
  if (join.natural || !join.using_columns.empty()) {
    throw Unsupported(join.natural ? "NATURAL JOIN" : "JOIN with USING", join.position,
                      "write the condition with ON");
  }
  const BoundFrom left = BindFrom(join.inputs[0]);
  dsl::Relation right_syntax = join.inputs[1];
  right_syntax.as_of.reset();
  const BoundFrom right = BindFrom(right_syntax);

  Relation joined{.inputs = {WithQualifiedNames(left), WithQualifiedNames(right)},
                  .window = left.relation->window ? left.relation->window : right.relation->window};
  Scope scope{.description = "the join"};
  for (const BoundFrom* side : {&left, &right}) {
    const bool padded = join.join == dsl::JoinKind::kFull ||
                        join.join == (side == &left ? dsl::JoinKind::kRight : dsl::JoinKind::kLeft);
    for (size_t i = 0; i < side->scope.entries.size(); ++i) {
      RelationColumn column = side->relation->columns[i];
      column.nullable |= padded;
      if (side == &right && join.inputs[1].as_of) column.role = TimeRole::kNone;
      scope.entries.push_back({column, side->scope.entries[i].qualifier});
      joined.columns.push_back(std::move(column));
    }
  }
  for (const Scope::Entry& entry : left.scope.entries) {
    if (!entry.qualifier.empty() && !right.scope.entries.empty() &&
        entry.qualifier == right.scope.entries[0].qualifier) {
      throw Mistake(Quoted(entry.qualifier) + " is on both sides of the join", join.inputs[1].position,
                    "give one of them another name with AS");
    }
  }
  Join node{.kind = join.join == dsl::JoinKind::kCross ? dsl::JoinKind::kInner : join.join,
            .condition = join.condition ? ExpressionBinder{scope, "ON"}.BindCondition(*join.condition)
                                        : MakeLiteral(Type::kBoolean, uint8_t{1}),
            .position = PositionOf(join.position)};
  if (join.inputs[1].as_of) BindAsOf(join.inputs[1], left, *right.relation, node);
  joined.node = std::move(node);
  return {MakeRelation(std::move(joined)), std::move(scope)};
}

// A static table is the same at any time, so for one of those the clause changes nothing.
void QueryBinder::BindAsOf(const dsl::Relation& table, const BoundFrom& left, const Relation& right,
                           Join& join) const {
  const dsl::Position& position = table.as_of->position;
  const ExpressionPtr time = ExpressionBinder{left.scope, "AS OF"}.Bind(*table.as_of);
  if (!time->type.IsTimestamp()) throw Mistake("AS OF takes the time of the table on the left", position);
  if (right.IsStatic()) return;

  const TablePtr versioned = catalog_.FindTable(table.name.text);
  const bool shadowed = std::any_of(common_tables_.begin(), common_tables_.end(),
                                    [&](const auto& common) { return common.first == table.name.text; });
  if (versioned == nullptr || shadowed)
    throw Unsupported("FOR SYSTEM_TIME AS OF on a view of a stream", table.position);
  if (!versioned->bounded) {
    throw Unsupported("FOR SYSTEM_TIME AS OF on a table that does not end", table.position,
                      "keep the table in a file");
  }
  if (versioned->primary_key.empty()) {
    throw Mistake(
        "table " + Quoted(versioned->name) + " has a watermark, so it needs a PRIMARY KEY to have versions",
        table.position,
        "add PRIMARY KEY (...) NOT ENFORCED, or remove the watermark to make it a static table");
  }
  const RelationColumn* column = time->IsColumn() ? &left.relation->columns[time->column] : nullptr;
  if (column == nullptr || !(column->IsEventTime() || column->role == TimeRole::kWindowedTime)) {
    throw NotAnEventTime(*left.relation, ToString(*time), position);
  }
  join.as_of = time;
  join.primary_key = versioned->primary_key;
}

}  // namespace penstock::planner
