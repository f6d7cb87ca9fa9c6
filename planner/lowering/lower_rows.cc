// The relations that keep no state.

#include <algorithm>
#include <iterator>

#include "planner/lowering/lowerer.h"

namespace penstock::planner {
namespace {

// Later copies of a row tie, and go by their values.
constexpr int64_t kMostOrderedCopies = 4096;

Location LocationOf(const ExpressionPtr& value, const RelationColumn& column, Stream& stream) {
  if (value->IsColumn()) return stream.columns[value->column];
  const auto compute = [value, inputs = stream.columns, name = column.name](PipelineBuilder& builder) {
    const Slot slot = builder.Compute(*value, inputs);
    if (value->kind == Expression::Kind::kCall && value->operation->kernel) {
      std::string text = ToString(*value);
      if (text != name) text.insert(0, name + " = ");
      builder.Note(text);
    }
    return slot;
  };
  // The table has computed it once already, so it cannot fail, and its bounds are often enough.
  if (column.role == TimeRole::kEventTime) return std::make_shared<Deferred>(Deferred{compute});
  return compute(stream.builder);
}

}  // namespace

Streams Lowerer::Lower(const Relation& /*relation*/, const OneRow& /*row*/) { return Only({}); }

Streams Lowerer::Lower(const Relation& /*relation*/, const Join& /*join*/) {
  CheckFailed("joins are resolved", __FILE__, __LINE__);
}

Streams Lowerer::Lower(const Relation& /*relation*/, const KeepLast& /*last*/) {
  CheckFailed("it is refused earlier", __FILE__, __LINE__);
}

Streams Lowerer::Lower(const Relation& /*relation*/, const Scan& scan) {
  if (const TimeZone* zone = scan.table->watermark ? scan.table->watermark->zone : nullptr;
      zone != nullptr && zone->name() != zone_.name()) {
    throw Error("the event time of table " + Quoted(scan.table->name) + " is computed in " + zone->name() +
                    ", the zone that it was created in, but this query's zone is " + zone_.name(),
                "SET 'table.local-time-zone' before CREATE TABLE, and to the same zone for its queries");
  }
  // Streams share an input. A lookup table has its own, as it must be read while they wait.
  const auto shared = lookup_depth_ == 0 ? stream_inputs_.find(scan.table) : stream_inputs_.end();
  const size_t input = shared != stream_inputs_.end() ? shared->second : result_.inputs.size();
  if (input == result_.inputs.size()) {
    result_.inputs.push_back(scan.table);
    plan().inputs.push_back(scan.table->name);
    if (lookup_depth_ == 0) stream_inputs_[scan.table] = input;
  }
  Stream stream{.columns = {scan.table->layout->fields.begin(), scan.table->layout->fields.end()}};
  stream.builder.pipeline().from_input = input;
  return Only(std::move(stream));
}

Streams Lowerer::Lower(const Relation& relation, const Filter& filter) {
  Streams streams = Lower(*relation.inputs[0]);
  for (Stream& stream : streams) stream.Select(*InZone(filter.condition, zone_), ToString(*filter.condition));
  return streams;
}

Streams Lowerer::Lower(const Relation& relation, const Project& project) {
  Streams streams = Lower(*relation.inputs[0]);
  for (Stream& stream : streams) {
    std::vector<Location> columns(project.values.size());
    for (size_t i = 0; i < columns.size(); ++i) {
      if (relation.columns[i].used)
        columns[i] = LocationOf(InZone(project.values[i], zone_), relation.columns[i], stream);
    }
    stream.columns = std::move(columns);
  }
  return streams;
}

Streams Lowerer::Lower(const Relation& relation, const Expand& expand) {
  Streams streams = Lower(*relation.inputs[0]);
  for (Stream& stream : streams) {
    auto step = std::make_unique<engine::ExpandStep>();
    step->count = stream.builder.Compute(*InZone(expand.count, zone_), stream.columns);
    if (!expand.count->IsLiteral()) step->live.push_back(step->count);
    step->usual_count = expand.usual_count;
    step->text = expand.text;
    engine::ExpandStep& added = stream.builder.Add(std::move(step));
    added.number = stream.builder.NewSlot(Lane::kInt);
    stream.columns.emplace_back(added.number);
    if (order_wanted_)
      stream.builder.RefineOrdinal(added.number, expand.count->IsLiteral()
                                                     ? static_cast<int64_t>(expand.usual_count) + 1
                                                     : kMostOrderedCopies);
  }
  return streams;
}

Streams Lowerer::Lower(const Relation& relation, const Union& /*all*/) {
  Streams streams;
  for (const RelationPtr& input : relation.inputs)
    std::ranges::move(Lower(*input), std::back_inserter(streams));
  for (size_t i = 0; order_wanted_ && i < streams.size(); ++i) {
    PipelineBuilder& builder = streams[i].builder;
    builder.RefineOrdinal(builder.Constant(Type::kBigInt, static_cast<int64_t>(i)),
                          static_cast<int64_t>(streams.size()));
  }
  return streams;
}

}  // namespace penstock::planner
