#include "engine/exchange/cut.h"

#include <algorithm>
#include <set>

#include "engine/base/error.h"
#include "engine/operators/external_join.h"
#include "engine/pipeline/steps.h"
#include "engine/runtime/connector.h"

namespace penstock::engine {
namespace {

Error CannotSplit(const std::string& reason, std::string hint = {}) {
  return Error("this query cannot be split over daemons: " + reason, std::move(hint));
}

WindowOperator* WindowOperatorAt(const Plan& plan, size_t index) {
  return dynamic_cast<WindowOperator*>(plan.operators[index].get());
}

// Hands partial states to the sink as they are.
struct HandOverStep final : Step {
  std::string text;

  void Run(Batch batch) const override {
    Task& task = batch.task();
    const Slot slot = Exporter::kPartialSlot;
    task.sink.Encode(batch.frame().ColumnsOf({&slot, 1}), batch.frame().size(), task.output);
    task.output_rows += batch.frame().size();
  }
  void Explain(std::vector<PlanLine>& lines) const override { lines.push_back({"Exchange", text}); }
};

std::string TextOfSpread(const ExportSpec& spec, const WindowOperator& kept) {
  if (spec.spread == Spread::kNone) return "sends partial states, all to one daemon";
  return "sends partial states, in " + std::to_string(spec.ranges) +
         (spec.spread == Spread::kByKey ? " ranges of " + kept.shape(0).key_name : " sets of windows");
}

}  // namespace

Cut::Cut(Plan& plan) : plan_(plan) {
  bool passes_rows_on = false;
  for (const Pipeline& pipeline : plan.pipelines) {
    if (FillsLookupTable(pipeline) || pipeline.from_operator) continue;
    if (!pipeline.from_input)
      throw CannotSplit("it has rows that come from no table, which each would repeat");
    if (std::ranges::count(streams_, *pipeline.from_input) == 0) streams_.push_back(*pipeline.from_input);
    if (!pipeline.to) {
      passes_rows_on = true;
    } else if (WindowOperatorAt(plan, pipeline.to->operator_index) == nullptr) {
      throw CannotSplit(
          "SESSION, OVER, deduplication, and joins that are not by window need each key's rows in order, and "
          "have "
          "no partial states",
          "group the rows by TUMBLE, HOP or CUMULATE first, or run it on one daemon");
    } else if (pipeline.pace != Pace::kEventTime) {
      throw CannotSplit("its windows go by processing time, and each daemon has its own clock",
                        "use a column with a WATERMARK");
    } else {
      ports_.emplace(pipeline.to->operator_index, pipeline.to->port);
    }
  }
  if (passes_rows_on && !empty())
    throw CannotSplit("it is a union of a stream's own rows and the results of windows",
                      "write an INSERT for each");
}

bool Cut::FillsLookupTable(const Pipeline& pipeline) const {
  return pipeline.to &&
         dynamic_cast<LookupTable*>(plan_.operators[pipeline.to->operator_index].get()) != nullptr;
}

Spread Cut::ChooseSpread() const {
  bool by_key = true;
  for (const Pipeline& pipeline : plan_.pipelines) {
    if (!pipeline.from_operator || !pipeline.to) continue;
    by_key = false;
    const WindowOperator* from = WindowOperatorAt(plan_, *pipeline.from_operator);
    const WindowOperator* to = WindowOperatorAt(plan_, pipeline.to->operator_index);
    if (from == nullptr || to == nullptr || from->windows() != to->windows() ||
        !(to->windows().tumbling() || to->has_window(pipeline.to->port))) {
      throw CannotSplit("a later step keeps state for longer than the first windows last",
                        "write the results of those windows to a topic, and read that in a second job");
    }
  }
  bool by_window = true;
  for (const auto& [index, port] : ports_) {
    const WindowOperator& first = *WindowOperatorAt(plan_, index);
    by_key &= first.shape(port).keyed();
    by_window &= first.windows().tumbling();
  }
  return by_key ? Spread::kByKey : by_window ? Spread::kByWindow : Spread::kNone;
}

void Cut::Import(const ImportSpec& spec) {
  std::erase_if(plan_.pipelines, [&](const Pipeline& pipeline) { return ReadsStream(pipeline); });
  auto place = plan_.pipelines.begin();
  for (const auto& [index, port] : ports_) {
    auto step = std::make_unique<AbsorbStep>();
    step->target = WindowOperatorAt(plan_, index);
    step->operator_index = index;
    step->spec = spec;
    Pipeline pipeline{.from_input = streams_.front(), .to = Port{index, port}, .slots = {{Lane::kText}}};
    pipeline.steps.push_back(std::move(step));
    place = plan_.pipelines.insert(place, std::move(pipeline)) + 1;
  }
}

void Cut::Export(const ExportSpec& spec) {
  std::erase_if(plan_.pipelines, [](const Pipeline& pipeline) { return pipeline.from_operator.has_value(); });
  for (const auto& [index, port] : ports_) {
    std::unique_ptr<WindowOperator> kept(static_cast<WindowOperator*>(plan_.operators[index].release()));
    auto step = std::make_unique<HandOverStep>();
    step->text = TextOfSpread(spec, *kept);
    plan_.operators[index] = std::make_unique<Exporter>(std::move(kept), index, spec);
    Pipeline pipeline{.from_operator = index, .slots = {{Lane::kInt}, {Lane::kInt}, {Lane::kText}}};
    pipeline.steps.push_back(std::move(step));
    plan_.pipelines.push_back(std::move(pipeline));
  }
  plan_.result_lag_ms = 0;
}

std::vector<size_t> Cut::Finish() {
  // A lookup table is filled before the pipelines that read it, so one pass from the end finds all that are
  // read.
  std::set<size_t> read_tables;
  for (size_t p = plan_.pipelines.size(); p-- > 0;) {
    const Pipeline& pipeline = plan_.pipelines[p];
    if (FillsLookupTable(pipeline) && !read_tables.contains(pipeline.to->operator_index)) {
      plan_.pipelines.erase(plan_.pipelines.begin() + static_cast<ptrdiff_t>(p));
    } else {
      read_tables.insert(pipeline.waits_for.begin(), pipeline.waits_for.end());
    }
  }
  std::vector<size_t> places;
  std::vector<std::string> names;
  for (Pipeline& pipeline : plan_.pipelines) {
    if (!pipeline.from_input) continue;
    const auto place = static_cast<size_t>(std::ranges::find(places, *pipeline.from_input) - places.begin());
    if (place == places.size()) {
      places.push_back(*pipeline.from_input);
      names.push_back(plan_.inputs[*pipeline.from_input]);
    }
    pipeline.from_input = place;
  }
  plan_.inputs = std::move(names);
  return places;
}

}  // namespace penstock::engine
