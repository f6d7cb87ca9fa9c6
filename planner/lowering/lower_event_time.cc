// The program by which a table's feed finds the event time of its rows.

#include "engine/pipeline/event_time.h"
#include "planner/lowering/pipeline_builder.h"
#include "planner/planner.h"

namespace penstock::planner {
namespace {

bool FollowsOneField(const Expression& time) {
  if (time.kind != Expression::Kind::kCall) return time.IsColumn() && time.type.lane() == Lane::kInt;
  return (time.operation->rises || !time.operation->kernel) && FollowsOneField(*time.arguments[0]);
}

}  // namespace

std::shared_ptr<const engine::EventTimeReader> CompileEventTime(const Table& table) {
  if (!table.watermark) return nullptr;
  const TableColumn& column = table.columns[table.watermark->column];
  PipelineBuilder builder;
  const Slot time =
      builder.Compute(*column.value, {table.layout->fields.begin(), table.layout->fields.end()});
  engine::Pipeline& pipeline = builder.pipeline();
  engine::Program program;
  if (!pipeline.steps.empty())
    program = std::move(static_cast<engine::ComputeStep&>(*pipeline.steps[0]).program);
  return std::make_shared<const engine::EventTimeReader>(column.column.name, table.watermark->delay,
                                                         std::move(pipeline.slots), std::move(program), time,
                                                         FollowsOneField(*column.value));
}

}  // namespace penstock::planner
