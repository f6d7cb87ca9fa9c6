#include <algorithm>
#include <set>

#include "engine/pipeline/pipeline.h"

namespace penstock::engine {
namespace {

std::string HeadingOf(const Plan& plan, size_t index) {
  const auto state = [](size_t operator_index) { return "state " + std::to_string(operator_index + 1); };
  const Pipeline& pipeline = plan.pipelines[index];
  return "Pipeline " + std::to_string(index + 1) + ": " +
         (pipeline.from_input      ? "table " + plan.inputs[*pipeline.from_input]
          : pipeline.from_operator ? state(*pipeline.from_operator)
                                   : "one row") +
         " -> " + (pipeline.to ? state(pipeline.to->operator_index) : "sink");
}

std::string TextOfLine(PlanLine line) {
  constexpr size_t kPrimitiveWidth = 15;
  line.primitive.resize(std::max(line.primitive.size() + 1, kPrimitiveWidth), ' ');
  return "  " + line.primitive + line.detail;
}

// A step with no line of its own loads or numbers rows for the next, so that one bears its cost.
struct ChargedLine {
  PlanLine line;
  Meter::Reading borne;
};

std::vector<ChargedLine> LinesOf(const Plan& plan, const Pipeline& pipeline) {
  std::vector<ChargedLine> charged;
  Meter::Reading borne;
  const auto add = [&](std::vector<PlanLine> lines, const Meter& meter) {
    for (PlanLine& line : lines) line.meter = line.meter != nullptr ? line.meter : &meter;
    if (std::ranges::count(lines, &meter, &PlanLine::meter) == 0) borne.AddCost(meter.Read());
    for (PlanLine& line : lines) charged.push_back({std::move(line), std::exchange(borne, {})});
  };
  if (pipeline.from_operator) {
    const Operator& source = *plan.operators[*pipeline.from_operator];
    std::vector<PlanLine> lines;
    source.ExplainAdvance(lines);
    add(std::move(lines), source.results_meter);
  }
  for (const auto& step : pipeline.steps) {
    std::vector<PlanLine> lines;
    step->Explain(lines);
    add(std::move(lines), step->meter);
  }
  return charged;
}

}  // namespace

std::vector<std::string> Plan::Explain() const {
  std::vector<std::string> text;
  for (size_t p = 0; p < pipelines.size(); ++p) {
    text.push_back(HeadingOf(*this, p));
    for (const auto& [line, borne] : LinesOf(*this, pipelines[p])) text.push_back(TextOfLine(line));
  }
  return text;
}

std::vector<Plan::AnalysedLine> Plan::Analyse(std::span<const std::chrono::nanoseconds> decoding) const {
  std::vector<AnalysedLine> analysed;
  std::set<size_t> decoded;
  std::set<const Meter*> shown;  // The branches of a union end in the same primitives.
  for (size_t p = 0; p < pipelines.size(); ++p) {
    const Pipeline& pipeline = pipelines[p];
    const size_t heading = analysed.size();
    const uint64_t rows = pipeline.steps.front()->meter.Read().rows;
    analysed.push_back({HeadingOf(*this, p), rows});
    if (pipeline.from_input && decoded.insert(*pipeline.from_input).second) {
      analysed.push_back(
          {TextOfLine({"Decode", "rows of " + inputs[*pipeline.from_input] + ", into bundles"}), rows,
           Meter::Reading{.time = decoding[*pipeline.from_input]}});
    }
    for (auto& [line, cost] : LinesOf(*this, pipeline)) {
      AnalysedLine& added = analysed.emplace_back(AnalysedLine{TextOfLine(line)});
      if (line.primitive == "Unbounded") continue;
      const Meter::Reading reading = line.meter->Read();
      added.rows = reading.rows;
      if (!shown.insert(line.meter).second) continue;
      cost.AddCost(reading);
      added.cost = cost;
    }
    Meter::Reading total;
    for (const AnalysedLine& line : std::span(analysed).subspan(heading))
      total.AddCost(line.cost.value_or(Meter::Reading()));
    analysed[heading].cost = total;
    if (pipeline.from_operator) analysed[heading].rows = analysed[heading + 1].rows;
    if (pipeline.stage == nullptr) continue;
    analysed.insert(analysed.begin() + static_cast<ptrdiff_t>(heading) + 1,
                    {TextOfLine({"Placement", pipeline.stage->Describe()})});
  }
  return analysed;
}

}  // namespace penstock::engine
