#include "planner/planner.h"

#include <algorithm>

#include "engine/pipeline/pipeline.h"
#include "planner/binder/insert_binder.h"
#include "planner/binder/query_binder.h"
#include "planner/errors.h"
#include "planner/functions/functions.h"
#include "planner/functions/types.h"
#include "planner/logical/fingerprint.h"
#include "planner/lowering/lowerer.h"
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

QueryPlan RewriteAndLower(const RelationPtr& relation, const PlanSettings& settings,
                          const dsl::Position& position) {
  return At(position, [&] {
    const RelationPtr resolved = PushFilters(WithoutEarlierRows(relation, settings.since));
    CheckTimesSurviveJoins(*resolved);
    const RelationPtr pruned = PruneColumns(resolved);
    QueryPlan plan = Lowerer(settings).Run(*pruned);
    plan.plan_again = [pruned, settings] { return Lowerer(settings).Run(*pruned).plan; };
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

}  // namespace

View BindView(const dsl::CreateView& statement, const Catalog& catalog, const PlanSettings& settings) {
  const RelationPtr relation = Renamed(QueryBinder(catalog).Bind(statement.query), statement.columns);
  // What cannot run is refused now, while positions still refer to the script at hand.
  // One that keeps each key's last row cannot by itself, but may be joined AS OF a time.
  const bool may_be_versioned =
      relation->Contains([](const Relation& part) { return part.As<KeepLast>() != nullptr; });
  if (!may_be_versioned) RewriteAndLower(relation, settings, statement.query.position);
  return {statement.name.text, Schema(relation->columns.begin(), relation->columns.end()),
          TablesOf(*relation), relation};
}

QueryPlan PlanQuery(const dsl::Query& query, const Catalog& catalog, const PlanSettings& settings) {
  const RelationPtr relation = QueryBinder(catalog).Bind(query);
  for (const Column& column : relation->columns) {
    if (HoldsInterval(column.type))
      throw Unsupported("an INTERVAL as a result, as in " + Quoted(column.name) + ",", query.position);
  }
  QueryPlan plan = RewriteAndLower(relation, settings, query.position);
  plan.output.assign(relation->columns.begin(), relation->columns.end());
  return plan;
}

QueryPlan PlanInsert(const dsl::Insert& insert, const Catalog& catalog, const PlanSettings& settings) {
  BoundInsert bound = BindInsert(insert, catalog, *settings.zone);
  QueryPlan plan = RewriteAndLower(bound.rows, settings, insert.query.position);
  if (std::ranges::count(plan.plan->pipelines, engine::Pace::kClock, &engine::Pipeline::pace) == 0)
    plan.plan->result_lag_ms = bound.result_lag_ms;
  plan.output = std::move(bound.output);
  plan.target = std::move(bound.target);
  return plan;
}

std::vector<std::string> Explain(const QueryPlan& plan) { return plan.plan->Explain(); }

bool IsAboutRetraction(const Error& error) {
  return std::string_view(error.what()).ends_with(WouldRetract(""));
}

}  // namespace penstock::planner
