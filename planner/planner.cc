#include "planner/planner.h"

#include <algorithm>

#include "engine/pipeline/pipeline.h"
#include "planner/binder/aggregates.h"
#include "planner/binder/query_binder.h"
#include "planner/errors.h"
#include "planner/functions/functions.h"
#include "planner/functions/types.h"
#include "planner/logical/fingerprint.h"
#include "planner/lowering/lowering.h"
#include "planner/rewrite/join_times.h"
#include "planner/rewrite/rules.h"

namespace penstock::planner {
namespace {

RelationPtr WithoutEarlierRows(const RelationPtr& relation, const std::map<TablePtr, EventTime>& since) {
  if (since.empty()) return relation;
  if (const auto* scan = relation->As<Scan>(); scan != nullptr && since.contains(scan->table)) {
    const Table& table = *scan->table;
    const ExpressionPtr time =
        Substitute(table.columns[table.watermark.value().column].value, relation->AllColumns());
    return MakeFilter(relation,
                      {CallFunction(">=", {time, MakeLiteral({time->type.id, 3}, since.at(scan->table))})});
  }
  std::vector<RelationPtr> inputs;
  inputs.reserve(relation->inputs.size());
  for (const RelationPtr& input : relation->inputs) inputs.push_back(WithoutEarlierRows(input, since));
  return WithInputs(*relation, std::move(inputs));
}

QueryPlan Optimised(const RelationPtr& relation, const PlanSettings& settings,
                    const dsl::Position& position) {
  return At(position, [&] {
    const RelationPtr resolved = PushFilters(WithoutEarlierRows(relation, settings.since));
    CheckTimesSurviveJoins(*resolved);
    const RelationPtr pruned = PruneColumns(resolved);
    QueryPlan plan = Lower(*pruned, settings);
    plan.plan_again = [pruned, settings] { return Lower(*pruned, settings).plan; };
    plan.fingerprint = [relation, zone = settings.zone](Covering covering) {
      RelationPtr covered = PruneColumns(PushFilters(relation));
      while (covering == Covering::kState && covered->As<Project>() != nullptr)
        covered = RelationPtr(covered->inputs[0]);
      return Fingerprint(*covered, *zone);
    };
    plan.needs_input_order = pruned->Contains([](const Relation& part) {
      const auto* aggregate = part.As<Aggregate>();
      return aggregate != nullptr &&
             std::ranges::any_of(aggregate->reductions, &engine::Reduction::DependsOnOrder);
    });
    return plan;
  });
}

// For each stored column of the target, which of the query's columns it gets.
std::vector<std::optional<size_t>> MatchColumns(const dsl::Insert& insert, const Table& target,
                                                size_t query_columns) {
  const size_t wanted = insert.columns.empty() ? target.written.size() : insert.columns.size();
  if (query_columns != wanted) {
    std::string names;
    for (const size_t column : target.written)
      names += (names.empty() ? "" : ", ") + target.stored[column].name;
    throw Mistake("the query gives " + std::to_string(query_columns) +
                      (query_columns == 1 ? " column" : " columns") + ", but the INSERT takes " +
                      std::to_string(wanted),
                  insert.query.position, "table " + Quoted(target.name) + " has " + names);
  }
  Scope scope{.description = "table " + Quoted(target.name)};
  for (const size_t column : target.written) scope.entries.push_back({target.stored[column]});
  std::vector<std::optional<size_t>> sources(target.stored.size());
  for (size_t i = 0; i < wanted; ++i) {
    const dsl::Name* name = insert.columns.empty() ? nullptr : &insert.columns[i];
    std::optional<size_t>& source =
        sources[target.written[name == nullptr ? i : scope.Find(nullptr, name->text, name->position)]];
    if (name != nullptr && source) throw Mistake(Quoted(name->text) + " is given twice", name->position);
    source = i;
  }
  return sources;
}

// See engine::Plan::result_lag_ms.
std::optional<int64_t> ResultLag(const Relation& query, const Table& target,
                                 const std::vector<std::optional<size_t>>& sources, const TimeZone& zone) {
  if (!target.watermark) return std::nullopt;
  const Expression& time = *target.columns[target.watermark->column].value;
  if (!time.IsColumn() || !sources[time.column]) return std::nullopt;
  const RelationColumn& given = query.columns[*sources[time.column]];
  if (time.type.precision != 3 || (given.type.id != time.type.id && !zone.is_utc())) return std::nullopt;
  if (given.IsEventTime()) return 0;
  // The bounds of windows over instants are local times, which no watermark is.
  if (!query.window || query.window->by_clock || (query.window->zone != nullptr && !zone.is_utc()))
    return std::nullopt;
  if (given.role == TimeRole::kWindowEnd) return 0;
  return given.role == TimeRole::kWindowStart ? std::optional(query.window->size_ms - 1) : std::nullopt;
}

}  // namespace

View BindView(const dsl::CreateView& statement, const Catalog& catalog, const PlanSettings& settings) {
  const RelationPtr relation = Renamed(QueryBinder(catalog).Bind(statement.query), statement.columns);
  // What cannot run is refused now, while positions still refer to the script at hand.
  // One that keeps each key's last row cannot by itself, but may be joined AS OF a time.
  const bool may_be_versioned =
      relation->Contains([](const Relation& part) { return part.As<KeepLast>() != nullptr; });
  if (!may_be_versioned) Optimised(relation, settings, statement.query.position);
  return {statement.name.text, Schema(relation->columns.begin(), relation->columns.end()),
          TablesOf(*relation), relation};
}

std::shared_ptr<const engine::EventTimeReader> CompileEventTime(const Table& table) {
  return table.watermark ? LowerEventTime(table) : nullptr;
}

QueryPlan PlanQuery(const dsl::Query& query, const Catalog& catalog, const PlanSettings& settings) {
  const RelationPtr relation = QueryBinder(catalog).Bind(query);
  for (const Column& column : relation->columns) {
    if (HoldsInterval(column.type))
      throw Unsupported("an INTERVAL as a result, as in " + Quoted(column.name) + ",", query.position);
  }
  QueryPlan plan = Optimised(relation, settings, query.position);
  plan.output.assign(relation->columns.begin(), relation->columns.end());
  return plan;
}

QueryPlan PlanInsert(const dsl::Insert& insert, const Catalog& catalog, const PlanSettings& settings) {
  const TablePtr target = catalog.FindTable(insert.table.text);
  if (target == nullptr) {
    if (catalog.FindView(insert.table.text) == nullptr) throw UnknownTable(insert.table, catalog);
    throw Mistake(Quoted(insert.table.text) + " is a view, and only a table can be written",
                  insert.table.position);
  }
  const RelationPtr query = QueryBinder(catalog).Bind(insert.query);
  const std::vector<std::optional<size_t>> sources = MatchColumns(insert, *target, query->columns.size());
  Expressions values;
  std::vector<std::string> names;
  Schema output;
  for (size_t i = 0; i < sources.size(); ++i) {
    if (std::ranges::count(target->written, i) == 0) continue;
    Column column = output.emplace_back(target->stored[i]);
    column.nullable &= target->layout == nullptr || target->layout->fields[i].nullable();
    if (!sources[i] && !column.nullable)
      throw Mistake("column " + Quoted(column.name) + " is NOT NULL, so it needs a value",
                    insert.table.position);
    values.push_back(At(insert.query.position, [&] {
      return Assign(sources[i] ? query->ColumnAt(*sources[i]) : MakeLiteral({}, {}), column);
    }));
    names.push_back(column.name);
  }
  QueryPlan plan = Optimised(MakeProject(query, std::move(values), names), settings, insert.query.position);
  if (std::ranges::count(plan.plan->pipelines, engine::Pace::kClock, &engine::Pipeline::pace) == 0)
    plan.plan->result_lag_ms = ResultLag(*query, *target, sources, *settings.zone);
  plan.output = std::move(output);
  plan.target = target;
  return plan;
}

std::vector<std::string> Explain(const QueryPlan& plan) { return plan.plan->Explain(); }

Error UnknownTable(const dsl::Name& name, const Catalog& catalog) {
  return Mistake("there is no table or view " + Quoted(name.text), name.position,
                 DidYouMean(name.text, catalog.Names()));
}

bool IsAboutRetraction(const Error& error) {
  return std::string_view(error.what()).ends_with(WouldRetract(""));
}

std::vector<std::string> FunctionNames() {
  std::vector<std::string> names;
  for (const Function& function : NamedFunctions()) names.emplace_back(function.name);
  for (const AggregateFunction& function : AggregateFunctions()) names.emplace_back(function.name);
  return names;
}

}  // namespace penstock::planner
