#include "planner/binder/aggregation.h"

#include <algorithm>

#include "planner/errors.h"
#include "planner/functions/types.h"

namespace penstock::planner {
namespace {

bool BoundsWindow(TimeRole role) { return role >= TimeRole::kSessionStart; }

// Given the values of the keys, over a relation whose last columns are the reductions.
RelationPtr KeysAndReductions(const Relation& input, const Expressions& keys, const RelationPtr& aggregate,
                              Expressions values, size_t reduction_count) {
  Relation result{.window = input.window};
  for (size_t i = 0; i < keys.size(); ++i) {
    // A row's own time says nothing of when its window's result appears.
    const TimeRole role = input.RoleOf(*keys[i]);
    result.columns.push_back({{ToString(*keys[i]), keys[i]->type, values[i]->nullable},
                              BoundsWindow(role) ? role : TimeRole::kNone});
  }
  for (size_t i = aggregate->columns.size() - reduction_count; i < aggregate->columns.size(); ++i) {
    result.columns.push_back(aggregate->columns[i]);
    values.push_back(aggregate->ColumnAt(i));
  }
  return MakeProjectAs(result, aggregate, std::move(values));
}

RelationPtr GroupInWindows(const RelationPtr& input, const Expressions& keys,
                           const ReductionList& reductions) {
  const WindowedKeys windowed = *WindowedKeys::Find(*input, keys);
  StateLayout layout = windowed.StartLayout(input);
  Aggregate node{windowed.others.size(), PlaceArguments(reductions.entries(), layout)};
  const RelationPtr laid_out = layout.Finish();
  std::vector<RelationColumn> columns(laid_out->columns.begin(),
                                      laid_out->columns.begin() + static_cast<ptrdiff_t>(1 + node.key_count));
  for (const ReductionList::Entry& entry : reductions.entries()) columns.push_back({entry.result});
  const RelationPtr aggregate =
      MakeRelation({std::move(node), {laid_out}, std::move(columns), input->window});

  Expressions values;
  for (const ExpressionPtr& key : keys) {
    const TimeRole role = input->RoleOf(*key);
    values.push_back(role >= TimeRole::kWindowStart
                         ? WindowBound(aggregate->ColumnAt(0), *input->window, role, key->type)
                         : aggregate->ColumnAt(layout.Place(key)));
  }
  return KeysAndReductions(*input, keys, aggregate, std::move(values), reductions.entries().size());
}

// DISTINCT keeps a record for each row, and reads it again for each window that it is in. Where that is for
// long or often, it pays to group by the values first, which keeps one for each value of a slice.
bool IsBetterInTwoSteps(const Relation& input, const ReductionList& reductions) {
  using Kind = engine::Reduction::Kind;
  constexpr int64_t kManySlices = 3;
  constexpr int64_t kLongMs = 3'600'000;
  const auto is_distinct = [](const ReductionList::Entry& entry) { return entry.reduction.distinct; };
  const auto can_be_split = [](const ReductionList::Entry& entry) {
    const Type& type = entry.reduction.argument_type;
    // A part of the widest sums could overflow where the whole does not.
    if (entry.reduction.kind == Kind::kSum) return type.id != TypeId::kDecimal || type.precision <= 28;
    return entry.reduction.kind <= Kind::kMax;
  };
  return input.window->size_ms >= std::min(kManySlices * input.window->slide_ms, kLongMs) &&
         std::ranges::any_of(reductions.entries(), is_distinct) &&
         std::ranges::all_of(reductions.entries(), can_be_split);
}

RelationPtr GroupInTwoSteps(const RelationPtr& input, const Expressions& keys,
                            const ReductionList& reductions) {
  Expressions finer_keys = keys;
  ReductionList parts(0);
  std::vector<size_t> sources;  // Of each reduction: its place among those keys, or else among the parts.
  for (const auto& [reduction, argument, result] : reductions.entries()) {
    sources.push_back(reduction.distinct ? AddOnce(finer_keys, argument)
                                         : *parts.IndexOf(*parts.Add(reduction, argument)));
  }
  const RelationPtr finer = GroupInWindows(input, finer_keys, parts);

  ReductionList totals(0);
  std::vector<size_t> places;
  for (size_t i = 0; i < sources.size(); ++i) {
    engine::Reduction reduction = reductions.entries()[i].reduction;
    const size_t column = sources[i] + (reduction.distinct ? 0 : finer_keys.size());
    if (reduction.distinct) {
      reduction.distinct = finer_keys.size() > keys.size() + (column >= keys.size() ? 1 : 0);
    } else if (reduction.kind == engine::Reduction::Kind::kCount) {
      reduction.kind = engine::Reduction::Kind::kSum;
    }
    places.push_back(keys.size() + *totals.IndexOf(*totals.Add(reduction, finer->ColumnAt(column))));
  }
  Expressions values = finer->AllColumns();
  values.resize(keys.size());
  const RelationPtr grouped = GroupInWindows(finer, values, totals);

  Relation result{.columns = grouped->columns, .window = grouped->window};
  values = grouped->AllColumns();
  result.columns.resize(keys.size());
  values.resize(keys.size());
  for (size_t i = 0; i < places.size(); ++i) {
    const Column& column = result.columns.emplace_back(RelationColumn{reductions.entries()[i].result});
    values.push_back(Cast(grouped->ColumnAt(places[i]), column.type));
  }
  return MakeProjectAs(result, grouped, std::move(values));
}

// Null unless the groups are the sessions that `input` has just been put in. Those then need not keep their
// rows. As in Flink, a row that WHERE removes is then in no session.
RelationPtr GroupAsSessions(const RelationPtr& input, const Expressions& keys,
                            const ReductionList& reductions) {
  if (std::ranges::none_of(
          keys, [&](const ExpressionPtr& key) { return input->RoleOf(*key) == TimeRole::kSessionStart; }))
    return nullptr;
  const FlatRelation flat = Flatten(input);
  const auto* sessions = flat.base->As<Sessions>();
  if (sessions == nullptr || sessions->aggregates) return nullptr;
  const size_t width = flat.base->inputs[0]->columns.size();
  Expressions values;
  Expressions other_keys;
  for (const ExpressionPtr& key : keys) {
    const ExpressionPtr& value = values.emplace_back(Substitute(key, flat.columns));
    if (BoundsWindow(input->RoleOf(*key))) continue;
    if (!value->IsColumn() || value->column >= sessions->key_count) return nullptr;
    AddOnce(other_keys, value);
  }
  std::vector<ReductionList::Entry> entries = reductions.entries();
  Expressions before_sessions = flat.conditions;
  for (ReductionList::Entry& entry : entries) {
    if (entry.argument != nullptr)
      before_sessions.push_back(entry.argument = Substitute(entry.argument, flat.columns));
  }
  if (other_keys.size() != sessions->key_count ||
      !std::ranges::all_of(before_sessions,
                           [&](const ExpressionPtr& value) { return ReadsOnly(*value, 0, width); }))
    return nullptr;

  const RelationPtr rows = MakeFilter(flat.base->inputs[0], flat.conditions);
  Expressions leading = rows->AllColumns();
  leading.resize(sessions->key_count + 1);
  StateLayout layout(rows, std::move(leading), false);
  Sessions node = *sessions;
  node.aggregates = true;
  node.reductions = PlaceArguments(entries, layout);
  Relation aggregate{std::move(node), {layout.Finish()}};
  Expressions moved(width + 2);
  for (size_t i = 0; i < moved.size(); ++i) {
    if (i >= sessions->key_count && i < width) continue;
    aggregate.columns.push_back(flat.base->columns[i]);
    moved[i] = aggregate.ColumnAt(aggregate.columns.size() - 1);
  }
  for (const ReductionList::Entry& entry : entries) aggregate.columns.push_back({entry.result});
  for (ExpressionPtr& value : values) value = Substitute(value, moved);
  return KeysAndReductions(*input, keys, MakeRelation(std::move(aggregate)), std::move(values),
                           entries.size());
}

}  // namespace

std::optional<WindowedKeys> WindowedKeys::Find(const Relation& input, const Expressions& keys) {
  WindowedKeys found;
  bool has_start = false;
  for (const ExpressionPtr& key : keys) {
    const TimeRole role = input.RoleOf(*key);
    has_start |= role == TimeRole::kWindowStart || role == TimeRole::kSessionStart;
    if (role == TimeRole::kWindowEnd) found.window_end = key;
    if (role < TimeRole::kWindowStart) AddOnce(found.others, key);
  }
  if (!has_start || found.window_end == nullptr) return std::nullopt;
  return found;
}

StateLayout WindowedKeys::StartLayout(const RelationPtr& input) const {
  Expressions leading = {window_end};
  leading.insert(leading.end(), others.begin(), others.end());
  return {input, std::move(leading), true};
}

Error NeedsWindow(const std::string& what, const std::string& clause, const Relation& input,
                  const dsl::Position& position) {
  const bool has_window = std::ranges::any_of(input.columns, &RelationColumn::DescribesWindow);
  return Mistake(WouldRetract(what + " without a window"), position,
                 (has_window ? "" : "select FROM " + std::string(kTumbleExample) + " and ") +
                     "put both window_start and window_end in " + clause);
}

RelationPtr Group(const RelationPtr& input, const Expressions& keys, const ReductionList& reductions,
                  const Dependents& dependents) {
  RelationPtr grouped = GroupAsSessions(input, keys, reductions);
  if (grouped == nullptr) {
    grouped = IsBetterInTwoSteps(*input, reductions) ? GroupInTwoSteps(input, keys, reductions)
                                                     : GroupInWindows(input, keys, reductions);
  }
  const auto lift = [&](const ExpressionPtr& value) -> ExpressionPtr {
    if (const std::optional<size_t> key = FindEqual(keys, *value)) return grouped->ColumnAt(*key);
    if (!value->IsColumn()) return nullptr;
    if (const std::optional<size_t> reduction = reductions.IndexOf(*value))
      return grouped->ColumnAt(keys.size() + *reduction);
    // One of an OVER, which comes later.
    if (value->column >= input->columns.size()) return nullptr;
    throw Error("column " + Quoted(value->name) + " is neither grouped nor aggregated",
                "add it to GROUP BY, or use it in an aggregate such as MAX(" + value->name + ")",
                value->position);
  };
  for (ExpressionPtr* dependent : dependents) *dependent = Transform(*dependent, lift);
  return grouped;
}

RelationPtr Distinct(const RelationPtr& input, const std::string& what, const dsl::Position& position) {
  const Expressions keys = input->AllColumns();
  if (!WindowedKeys::Find(*input, keys)) {
    throw Unsupported(
        what + " without a window", position,
        "select both window_start and window_end, or keep each key's first row with ROW_NUMBER() OVER "
        "(PARTITION BY ... ORDER BY ts) = 1");
  }
  return Group(input, keys, ReductionList(0), {});
}

}  // namespace penstock::planner
