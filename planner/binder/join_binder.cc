#include "planner/binder/join_binder.h"

#include <algorithm>

#include "planner/binder/ordering.h"
#include "planner/binder/window_call.h"
#include "planner/errors.h"
#include "planner/functions/functions.h"

namespace penstock::planner {
namespace {

// So that a plan can tell a.k from b.k.
RelationPtr WithQualifiedNames(const BoundFrom& from) {
  std::vector<std::string> names;
  for (size_t i = 0; i < from.relation->columns.size(); ++i) {
    const std::string qualifier = i < from.scope.entries.size() ? from.scope.entries[i].qualifier : "";
    names.push_back((qualifier.empty() ? "" : qualifier + ".") + from.relation->columns[i].name);
  }
  return MakeProject(from.relation, from.relation->AllColumns(), names);
}

JoinKind KindOf(dsl::JoinKind written) {
  if (written == dsl::JoinKind::kLeft) return JoinKind::kLeft;
  if (written == dsl::JoinKind::kRight) return JoinKind::kRight;
  return written == dsl::JoinKind::kFull ? JoinKind::kFull : JoinKind::kInner;
}

Error NotVersioned(const dsl::Relation& table) {
  return Mistake(
      Quoted(table.name.text) + " has no versions to be joined AS OF a time", table.position,
      "that takes a table with a PRIMARY KEY and a WATERMARK, or a view that selects the key and the time "
      "WHERE ROW_NUMBER() OVER (PARTITION BY key ORDER BY time DESC) is 1");
}

// A row that comes after a later one of its key never is the last, and so is no version. A union has no order
// to tell that by.
RelationPtr WithoutOvertakenRows(const RelationPtr& rows, const KeepLast& last) {
  if (rows->HasUnion()) return rows;
  Ordering ordering = Ordering::OfArrival();
  ordering.partition = last.key;
  ReductionList latest(0);
  latest.Add({engine::Reduction::Kind::kMax}, last.time);
  const RelationPtr extended = WithAggregates(rows, ordering, {.by_time = false}, latest.entries());
  return MakeFilter(extended, {CallFunction("=", {last.time, extended->ColumnAt(rows->columns.size())})});
}

// Sets the join's key and time, and gives every version where a view gave the last.
RelationPtr AllVersions(const dsl::Relation& table, const RelationPtr& right, Join& join) {
  const FlatRelation flat = Flatten(right);
  RelationPtr versions = right;
  Expressions key;
  if (const auto* last = flat.base->As<KeepLast>()) {
    const RelationPtr& rows = flat.base->inputs[0];
    if (flat.conditions.size() != 1 || UpperBound(*flat.conditions[0], rows->columns.size()) != 1)
      throw NotVersioned(table);
    Expressions numbered = rows->AllColumns();
    numbered.push_back(BigIntLiteral(1));
    Expressions values;
    for (const ExpressionPtr& value : flat.columns) values.push_back(Substitute(value, numbered));
    versions = MakeProjectAs(*right, WithoutOvertakenRows(rows, *last), std::move(values));
    key = last->key;
    key.push_back(last->time);
  } else if (const auto* scan = flat.base->As<Scan>();
             scan != nullptr && flat.conditions.empty() && scan->table->watermark) {
    const Table& declared = *scan->table;
    if (declared.primary_key.empty()) {
      throw Mistake(
          "table " + Quoted(declared.name) + " has a watermark, so it needs a PRIMARY KEY to have versions",
          table.position,
          "add PRIMARY KEY (...) NOT ENFORCED, or remove the watermark to make it a static table");
    }
    for (const size_t column : declared.primary_key) key.push_back(declared.columns[column].value);
    key.push_back(declared.columns[declared.watermark->column].value);
  } else {
    throw NotVersioned(table);
  }
  for (const ExpressionPtr& part : key) {
    const std::optional<size_t> column = FindEqual(flat.columns, *part);
    if (!column) throw NotVersioned(table);
    join.primary_key.push_back(*column);
  }
  join.version_time = join.primary_key.back();
  join.primary_key.pop_back();
  return versions;
}

// A static table is the same at any time, so for one of those the clause changes nothing.
void BindAsOf(const dsl::Relation& table, const BoundFrom& left, BoundFrom& right, Join& join) {
  const dsl::Position& position = table.as_of->position;
  const ExpressionPtr time = ExpressionBinder{left.scope, "AS OF"}.Bind(*table.as_of);
  if (!time->type.IsTimestamp()) throw Mistake("AS OF takes the time of the table on the left", position);
  if (right.relation->IsStatic()) return;
  const RelationColumn column{{}, left.relation->RoleOf(*time)};
  if (column.role == TimeRole::kProcessingTime) {
    throw Unsupported("AS OF processing time, with a table that is not static,", position,
                      "join AS OF the event time; or, if the table is a file, remove its WATERMARK");
  }
  right.relation = AllVersions(table, right.relation, join);
  if (!column.IsEventTime() && column.role != TimeRole::kWindowedTime)
    throw NotAnEventTime(*left.relation, ToString(*time), position);
  join.as_of = time;
}

// The columns that USING or NATURAL equates, among those of both sides.
std::vector<std::pair<size_t, size_t>> SharedColumns(const dsl::Relation& join, const Scope& left,
                                                     const Scope& right) {
  std::vector<dsl::Name> names = join.using_columns;
  for (const Scope::Entry& entry : left.entries) {
    const auto is_namesake = [&](const Scope::Entry& other) {
      return !other.qualified_only && other.column.name == entry.column.name;
    };
    if (join.natural && !entry.qualified_only && std::ranges::any_of(right.entries, is_namesake))
      names.push_back({entry.column.name, join.position});
  }
  std::vector<std::pair<size_t, size_t>> shared;
  shared.reserve(names.size());
  for (const auto& [name, position] : names)
    shared.emplace_back(left.Find(nullptr, name, position),
                        left.entries.size() + right.Find(nullptr, name, position));
  return shared;
}

// Each shared column comes first, once, and those of the two sides then need their tables' names.
BoundFrom WithSharedColumns(BoundFrom joined, JoinKind kind,
                            const std::vector<std::pair<size_t, size_t>>& shared) {
  Expressions values;
  Scope scope{.description = joined.scope.description};
  for (const auto& [left, right] : shared) {
    const Expressions sides = {joined.relation->ColumnAt(left), joined.relation->ColumnAt(right)};
    values.push_back(kind == JoinKind::kFull ? CallFunction("COALESCE", sides)
                                             : sides[kind == JoinKind::kRight ? 1 : 0]);
    scope.entries.push_back({{sides[0]->name, values.back()->type, values.back()->nullable}});
    joined.scope.entries[left].qualified_only = joined.scope.entries[right].qualified_only = true;
  }
  scope.entries.insert(scope.entries.end(), joined.scope.entries.begin(), joined.scope.entries.end());
  for (const ExpressionPtr& column : joined.relation->AllColumns()) values.push_back(column);
  return {MakeProject(joined.relation, std::move(values), scope.Names()), std::move(scope)};
}

}  // namespace

BoundFrom BindJoin(const dsl::Relation& join, const BoundFrom& left, BoundFrom right) {
  Join node{.kind = KindOf(join.join), .position = PositionOf(join.position)};
  const bool has_as_of = join.inputs[1].as_of.has_value();
  if (has_as_of) BindAsOf(join.inputs[1], left, right, node);
  Relation joined{.inputs = {WithQualifiedNames(left), WithQualifiedNames(right)},
                  .window = left.relation->window ? left.relation->window : right.relation->window};
  Scope scope{.description = "the join"};
  for (size_t side = 0; side < 2; ++side) {
    const BoundFrom& input = side == 0 ? left : right;
    const bool padded = engine::JoinForm{node.kind}.GivesLone(1 - side);
    for (size_t i = 0; i < input.scope.entries.size(); ++i) {
      RelationColumn column = input.relation->columns[i];
      column.nullable |= padded;
      // The time of a window that is not the join's is still a time.
      if (column.DescribesWindow() && input.relation->window != joined.window)
        column.role = column.IsEventTime() ? TimeRole::kEventTime : TimeRole::kNone;
      if (padded || (side == 1 && has_as_of)) column.role = TimeRole::kNone;
      scope.entries.emplace_back(input.scope.entries[i]).column = column;
      joined.columns.push_back(std::move(column));
    }
  }
  for (const Scope::Entry& entry : left.scope.entries) {
    if (!entry.qualifier.empty() &&
        std::ranges::count(right.scope.entries, entry.qualifier, &Scope::Entry::qualifier) != 0) {
      throw Mistake(Quoted(entry.qualifier) + " is on both sides of the join", join.inputs[1].position,
                    "give one of them another name with AS");
    }
  }
  const std::vector<std::pair<size_t, size_t>> shared = SharedColumns(join, left.scope, right.scope);
  Expressions conditions;
  for (const auto& [a, b] : shared)
    conditions.push_back(
        At(join.position, [&] { return CallFunction("=", {joined.ColumnAt(a), joined.ColumnAt(b)}); }));
  if (join.condition) conditions.push_back(ExpressionBinder{scope, "ON"}.BindCondition(*join.condition));
  node.condition = conditions.empty() ? BooleanLiteral(true) : MakeAnd(std::move(conditions));
  const JoinKind kind = node.kind;
  joined.node = std::move(node);
  BoundFrom bound{MakeRelation(std::move(joined)), std::move(scope)};
  return shared.empty() ? bound : WithSharedColumns(std::move(bound), kind, shared);
}

RelationPtr MakeSemiJoin(const BoundFrom& left, const BoundFrom& right, JoinKind kind,
                         ExpressionPtr condition, const dsl::Position& position) {
  return MakeRelation({Join{kind, std::move(condition), PositionOf(position)},
                       {WithQualifiedNames(left), WithQualifiedNames(right)},
                       left.relation->columns,
                       left.relation->window});
}

}  // namespace penstock::planner
