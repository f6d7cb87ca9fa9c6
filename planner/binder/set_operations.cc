#include "planner/binder/set_operations.h"

#include "planner/binder/aggregation.h"
#include "planner/binder/join_binder.h"
#include "planner/errors.h"
#include "planner/functions/types.h"

namespace penstock::planner {
namespace {

// What a column of the result is, given what it is in the earlier inputs.
void Widen(RelationColumn& column, const RelationColumn& other, bool same_window) {
  const std::optional<Type> common = CommonType(column.type, other.type);
  if (!common) {
    throw Error("column " + Quoted(column.name) + " is " + column.type.ToString() + " in one query and " +
                    other.type.ToString() + " in another",
                "CAST one of them to the other's type");
  }
  const bool same_kind = column.type.id == other.type.id;
  if (!same_kind || column.role != other.role || (column.role >= TimeRole::kWindowedTime && !same_window))
    column.role =
        same_kind && column.IsEventTime() && other.IsEventTime() ? TimeRole::kEventTime : TimeRole::kNone;
  column.type = *common;
  column.nullable |= other.nullable;
}

// Converts the inputs to their common types.
RelationPtr MakeUnion(std::vector<RelationPtr> inputs, const std::string& name) {
  Relation all{Union{}, {}, inputs[0]->columns, inputs[0]->window};
  for (const RelationPtr& input : inputs) {
    if (input->columns.size() != all.columns.size()) {
      throw Error("the queries of " + name + " give " + std::to_string(all.columns.size()) + " and " +
                  std::to_string(input->columns.size()) + " columns");
    }
    for (size_t i = 0; i < all.columns.size(); ++i)
      Widen(all.columns[i], input->columns[i], input->window == all.window);
  }
  for (RelationPtr& input : inputs) {
    Expressions values = input->AllColumns();
    for (size_t i = 0; i < values.size(); ++i) values[i] = Cast(values[i], all.columns[i].type);
    input = MakeProjectAs(all, input, std::move(values));
  }
  all.inputs = std::move(inputs);
  return MakeRelation(std::move(all));
}

}  // namespace

RelationPtr BindSetOperation(const dsl::SetOperation& operation, std::vector<RelationPtr> inputs) {
  using SetKind = dsl::SetOperation::Kind;
  constexpr const char* kNames[] = {"UNION", "INTERSECT", "EXCEPT"};
  const std::string name =
      kNames[static_cast<size_t>(operation.kind)] + std::string(operation.all ? " ALL" : "");
  RelationPtr all = MakeUnion(std::move(inputs), name);
  if (operation.kind == SetKind::kUnion && operation.all) return all;
  if (operation.all)
    throw Unsupported(name, operation.position, "without ALL, it gives each row of a window once");

  RelationPtr rows = operation.kind == SetKind::kUnion ? all : all->inputs[0];
  for (size_t other = 1; operation.kind != SetKind::kUnion && other < all->inputs.size(); ++other) {
    Expressions same;
    for (size_t i = 0; i < all->columns.size(); ++i) {
      const Expressions sides = {rows->ColumnAt(i), MakeColumn(all->columns.size() + i, all->columns[i])};
      same.push_back(CallFunction("NOT", {CallFunction("IS DISTINCT FROM", sides)}));
    }
    rows = MakeSemiJoin({rows}, {all->inputs[other]},
                        operation.kind == SetKind::kIntersect ? JoinKind::kSemi : JoinKind::kAnti,
                        MakeAnd(std::move(same)), operation.position);
  }
  return Distinct(rows, name, operation.position);
}

}  // namespace penstock::planner
