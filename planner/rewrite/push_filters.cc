#include <algorithm>

#include "planner/rewrite/rules.h"

namespace penstock::planner {
namespace {

// Below a projection, an expression repeats those that it reads. Past this many nodes that
// costs more than it saves, and through many projections it would grow without bound.
constexpr size_t kMostRepeatedNodes = 200;

// Removes and returns the conditions that may move. One that can fail overtakes no other, which may
// be there to guard it.
template <typename Predicate>
Expressions TakeIf(Expressions& conditions, Predicate may_move) {
  Expressions taken;
  Expressions kept;
  for (ExpressionPtr& condition : conditions) {
    const bool moves = may_move(*condition) && !Varies(*condition) && (kept.empty() || !condition->fallible);
    (moves ? taken : kept).push_back(std::move(condition));
  }
  conditions = std::move(kept);
  return taken;
}

void Append(Expressions& to, const Expressions& more) { to.insert(to.end(), more.begin(), more.end()); }

RelationPtr Push(const RelationPtr& relation, Expressions conditions);

bool IsCheapToSubstitute(const Expression& expression, const Project& project) {
  size_t repeated = 0;
  ForEachColumn(expression, [&](size_t column) { repeated += project.values[column]->size - 1; });
  return repeated == 0 || repeated + expression.size <= kMostRepeatedNodes;
}

// A value that can fail is computed where it is used, so that a CASE around its use can guard it.
RelationPtr MergeFallibleProject(const Relation& outer, RelationPtr input) {
  const auto* inner = input->As<Project>();
  Expressions values = outer.As<Project>()->values;
  const auto is_cheap = [&](const ExpressionPtr& value) { return IsCheapToSubstitute(*value, *inner); };
  if (inner == nullptr ||
      std::none_of(inner->values.begin(), inner->values.end(), std::mem_fn(&Expression::fallible)) ||
      !std::all_of(values.begin(), values.end(), is_cheap)) {
    return WithInputs(outer, {std::move(input)});
  }
  for (ExpressionPtr& value : values) value = Substitute(value, inner->values);
  return MakeProjectAs(outer, input->inputs[0], std::move(values));
}

RelationPtr PushThroughProject(const Relation& relation, const Project& project, Expressions conditions) {
  Expressions below = TakeIf(
      conditions, [&](const Expression& condition) { return IsCheapToSubstitute(condition, project); });
  for (ExpressionPtr& condition : below) condition = Substitute(condition, project.values);
  return MakeFilter(MergeFallibleProject(relation, Push(relation.inputs[0], std::move(below))),
                    std::move(conditions));
}

// The expression's columns are the relation's, numbered from `first`.
template <typename Predicate>
bool ReadsAny(const Expression& expression, const Relation& relation, Predicate is_such, size_t first = 0) {
  bool found = false;
  ForEachColumn(expression, [&](size_t column) { found |= is_such(relation.columns[column - first]); });
  return found;
}

// Below an operator, such a condition would need a copy of each row for each of its windows.
bool ReadsHopWindow(const Expression& condition, const Relation& relation, size_t first = 0) {
  return relation.window && !relation.window->tumbling() &&
         ReadsAny(condition, relation, std::mem_fn(&RelationColumn::DescribesWindow), first);
}

template <typename Predicate>
RelationPtr PushThose(const Relation& relation, Expressions conditions, Predicate may_move) {
  Expressions below = TakeIf(conditions, may_move);
  return MakeFilter(WithInputs(relation, {Push(relation.inputs[0], std::move(below))}),
                    std::move(conditions));
}

// The first `count` columns are a grouping's window and key. A condition on those alone keeps or drops a
// whole group, which leaves every other group's result the same; unless it can tell 0.0 from -0.0.
RelationPtr PushOnKey(const Relation& relation, size_t count, Expressions conditions) {
  return PushThose(relation, std::move(conditions), [&](const Expression& condition) {
    return ReadsOnly(condition, 0, count) && !ReadsHopWindow(condition, relation) &&
           !ReadsAny(condition, relation, [](const Column& column) { return column.type.IsReal(); });
  });
}

RelationPtr PushIntoTopN(Relation relation, Expressions conditions) {
  auto& top = std::get<TopN>(relation.node);
  std::erase_if(conditions, [&](const ExpressionPtr& condition) {
    const std::optional<int64_t> bound = UpperBound(*condition, relation.columns.size() - 1);
    if (bound) top.limit = std::min(top.limit, static_cast<size_t>(*bound));
    return bound && !condition->IsCall("=");
  });
  return PushOnKey(relation, 1 + top.key_count, std::move(conditions));
}

// A condition on one side may go below the join if it comes from WHERE and that side is never padded,
// or from ON and that side's unmatched rows are not kept. It must not be able to fail, as it will
// now see rows that have no match. None goes into a versioned table, where dropping a version would
// bring back an older one.
RelationPtr PushIntoJoin(const Relation& relation, const Join& join, Expressions where) {
  Expressions on = Conjuncts(join.condition);
  if (join.kind == JoinKind::kInner) Append(on, std::exchange(where, {}));
  const bool joins_streams = relation.inputs[0]->window && relation.inputs[1]->window;
  RelationPtr sides[2];
  size_t first = 0;
  for (size_t side = 0; side < 2; ++side) {
    const Relation& input = *relation.inputs[side];
    const auto reads_this_side = [&](const Expression& condition) {
      return !condition.fallible && ReadsOnly(condition, first, first + input.columns.size()) &&
             !(joins_streams && ReadsHopWindow(condition, input, first));
    };
    const bool preserved = engine::JoinForm{join.kind}.GivesLone(side);
    Expressions below;
    if (join.kind != JoinKind::kFull && (side == 0 || join.as_of == nullptr))
      below = TakeIf(preserved ? where : on, reads_this_side);
    for (ExpressionPtr& condition : below) condition = Substitute(condition, input.AllColumns(), first);
    sides[side] = Push(relation.inputs[side], std::move(below));
    first += input.columns.size();
  }
  return MakeFilter(ResolveJoin(relation, sides[0], sides[1], on), std::move(where));
}

RelationPtr PushIntoUnion(const Relation& relation, const Expressions& conditions) {
  std::vector<RelationPtr> inputs;
  for (const RelationPtr& input : relation.inputs) {
    Expressions own;
    for (const ExpressionPtr& condition : conditions)
      own.push_back(Substitute(condition, input->AllColumns()));
    inputs.push_back(Push(input, std::move(own)));
  }
  return WithInputs(relation, std::move(inputs));
}

RelationPtr Push(const RelationPtr& relation, Expressions conditions) {
  if (const auto* filter = relation->As<Filter>()) {
    Expressions all = Conjuncts(filter->condition);
    Append(all, conditions);
    return Push(relation->inputs[0], std::move(all));
  }
  if (const auto* project = relation->As<Project>())
    return PushThroughProject(*relation, *project, std::move(conditions));
  if (const auto* aggregate = relation->As<Aggregate>())
    return PushOnKey(*relation, 1 + aggregate->key_count, std::move(conditions));
  if (const auto* over = relation->As<Over>())
    return PushOnKey(*relation, over->key_count, std::move(conditions));
  if (const auto* sessions = relation->As<Sessions>())
    return PushOnKey(*relation, sessions->key_count, std::move(conditions));
  if (const auto* last = relation->As<KeepLast>()) throw Error(last->refusal);
  if (relation->As<Union>() != nullptr) return PushIntoUnion(*relation, conditions);
  if (relation->As<Expand>() != nullptr) {
    // Below, it would see the rows that have no copies.
    return PushThose(*relation, std::move(conditions), [&](const Expression& condition) {
      return !condition.fallible && ReadsOnly(condition, 0, relation->columns.size() - 1);
    });
  }
  if (relation->As<Windowing>() != nullptr) {
    return PushThose(*relation, std::move(conditions), [&](const Expression& condition) {
      return ReadsOnly(condition, 0, relation->columns.size() - 1);
    });
  }
  if (relation->As<TopN>() != nullptr) return PushIntoTopN(*relation, std::move(conditions));
  if (const auto* join = relation->As<Join>()) return PushIntoJoin(*relation, *join, std::move(conditions));
  return MakeFilter(relation, std::move(conditions));
}

}  // namespace

RelationPtr PushFilters(const RelationPtr& relation) { return Push(relation, {}); }

}  // namespace penstock::planner
