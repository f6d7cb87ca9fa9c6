#include "server/script/split.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/exchange/cut.h"

namespace penstock::server {
namespace {

bool TakesPartialStates(const PlannedInput& input) {
  return input.table->fed && input.table->connector->has_partial_states();
}

std::vector<std::string> WarnOfLateRows(const PlannedJob& job, const Table& target) {
  const auto has_time = [](const PlannedInput& input) {
    return input.table->definition->watermark.has_value();
  };
  if (!target.connector->feeds_jobs() || !target.definition->watermark || job.query.plan->result_lag_ms ||
      std::ranges::none_of(job.inputs, has_time))
    return {};
  return {
      "the job cannot pass its watermark to table " + Quoted(target.name()) +
      ", so rows that are out of order by more than that table's delay will be late there; to pass it on, "
      "give the table's time an event time or window_time as it is"};
}

void RefuseInputOrder(const PlannedJob& job) {
  if (!job.query.needs_input_order) return;
  throw Error(
      "this query cannot be split over daemons: FIRST_VALUE, LAST_VALUE and LISTAGG go by the order of the "
      "input, and "
      "the rows of several daemons have none",
      "rank the rows of each window by a column, with ROW_NUMBER");
}

void CutForTree(PlannedJob& job, bool imports, bool exports) {
  engine::Cut cut(*job.query.plan);
  if (cut.empty()) {
    throw Error("this query has no partial states, since it neither groups, ranks nor joins rows by window",
                imports
                    ? "a table with 'content' = 'partial-states' is read by the query that its senders run"
                    : "remove 'content' to send its rows");
  }
  RefuseInputOrder(job);
  for (const size_t stream : cut.streams()) {
    if (!imports || TakesPartialStates(job.inputs[stream])) continue;
    throw Error("the query merges partial states, so it cannot also take the rows of table " +
                    Quoted(job.inputs[stream].table->name()),
                "give each of its streams 'content' = 'partial-states'");
  }
  const uint64_t query = job.query.fingerprint(planner::Covering::kState);
  job.first_stream = job.inputs[cut.streams().front()].table->name();
  if (imports) cut.Import({query});
  if (exports) cut.Export({query});
  const std::vector<PlannedInput> all = std::exchange(job.inputs, {});
  job.query.inputs.clear();
  for (const size_t place : cut.Finish()) {
    job.inputs.push_back(all[place]);
    job.query.inputs.push_back(all[place].table->definition);
  }
}

std::vector<std::string> FormGroup(PlannedJob& job, const TablePtr& target, const ScaleOut& settings) {
  if (job.outline.batch) throw Error("a job in batch mode cannot be split over daemons");
  if (target->connector->feeds_jobs()) {
    throw Error("a job that daemons share cannot write table " + Quoted(target->name()) +
                    ", since it has no one watermark to pass on",
                "write to a topic, and read that");
  }
  const engine::Cut cut(*job.query.plan);
  RefuseInputOrder(job);
  ingress::GroupSpec& group =
      job.group.emplace(ingress::GroupSpec{.name = settings.group,
                                           .commit_interval = settings.commit_interval,
                                           .query = job.query.fingerprint(planner::Covering::kResults),
                                           .make_plan = job.query.plan_again,
                                           .streams = cut.streams(),
                                           .target = target->connector});
  if (!cut.empty()) {
    const engine::Spread spread = cut.ChooseSpread();
    group.exchange = {group.query, spread == engine::Spread::kNone ? 1 : settings.ranges, spread};
  }
  for (const PlannedInput& input : job.inputs)
    group.inputs.push_back({input.table->connector, input.table->ConfigFor({}), input.start});
  return group.inputs[group.streams.front()].connector->CheckGroup(group);
}

}  // namespace

std::vector<std::string> Split(PlannedJob& job, const SetOptions& options) {
  const TablePtr& target = job.outline.target;
  const std::optional<ScaleOut> scale_out = ScaleOutOf(options);
  if (target != nullptr && scale_out) return FormGroup(job, target, *scale_out);
  const bool imports = std::ranges::any_of(job.inputs, TakesPartialStates);
  const bool exports = target != nullptr && target->connector->has_partial_states();
  if (imports || exports) CutForTree(job, imports, exports);
  return target != nullptr ? WarnOfLateRows(job, *target) : std::vector<std::string>();
}

std::vector<std::string> ExplainSplit(const PlannedJob& job) {
  if (!job.group) return planner::Explain(job.query);
  const ingress::GroupSpec& group = *job.group;
  std::vector<std::string> lines;
  const auto add = [&](const std::string& heading, const auto& change) {
    const std::shared_ptr<engine::Plan> plan = group.make_plan();
    engine::Cut cut(*plan);
    change(cut, *plan);
    cut.Finish();
    lines.push_back(heading);
    for (const std::string& line : plan->Explain()) lines.push_back("  " + line);
  };
  add(fmt::format("Each daemon of group {}, over its partitions:", Quoted(group.name)),
      [&](engine::Cut& cut, engine::Plan&) {
        if (group.exchange) cut.Export(*group.exchange);
      });
  if (!group.exchange) return lines;
  add(group.exchange->ranges == 1 ? "One daemon, over the exchange:"
                                  : "Each daemon, over its share of the exchange:",
      [&](engine::Cut& cut, engine::Plan& plan) {
        cut.Import({group.query});
        plan.inputs[group.streams.front()] = group.exchange_topic();
      });
  return lines;
}

}  // namespace penstock::server
