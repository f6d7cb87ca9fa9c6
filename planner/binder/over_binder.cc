#include "planner/binder/over_binder.h"

#include <algorithm>

#include "planner/binder/errors.h"
#include "planner/binder/window_call.h"

namespace penstock::planner {
namespace {

struct BoundOver {
  Expressions keys;  // Without repeats.
  ExpressionPtr time;
  engine::FrameExtent frame;

  bool operator==(const BoundOver& other) const {
    const auto equal = [](const ExpressionPtr& a, const ExpressionPtr& b) { return Equal(*a, *b); };
    return frame == other.frame && equal(time, other.time) && std::ranges::equal(keys, other.keys, equal);
  }
};

engine::FrameExtent BindFrame(const dsl::Frame& frame) {
  using Bound = dsl::FrameBound::Kind;
  if (frame.end.kind != Bound::kCurrentRow)
    throw Mistake("on a stream, a frame must end at the CURRENT ROW", frame.end.position);
  engine::FrameExtent extent{.by_time = frame.unit == dsl::Frame::Unit::kRange};
  if (frame.start.kind == Bound::kUnboundedPreceding) return extent;
  if (frame.start.kind > Bound::kCurrentRow)
    throw Mistake("a frame cannot start after it ends", frame.start.position);
  extent.preceding = 0;
  if (frame.start.kind == Bound::kCurrentRow) return extent;
  const dsl::Expression& offset = *frame.start.offset;
  if (extent.by_time) {
    extent.preceding =
        std::min(BindInterval(offset, "the start of a RANGE"), kLatestTimestamp - kEarliestTimestamp);
  } else {
    const ExpressionPtr rows = ExpressionBinder{{.description = "a constant"}, "ROWS"}.Bind(offset);
    const auto* count = std::get_if<int64_t>(&rows->value);
    if (count == nullptr || !rows->type.IsInteger())
      throw Mistake("ROWS takes a constant whole number", offset.position);
    extent.preceding = *count;
  }
  if (*extent.preceding < 0) throw Mistake("a frame cannot start after it ends", offset.position);
  return extent;
}

BoundOver BindSpecification(const dsl::WindowSpecification& syntax, const Relation& input,
                            const Scope& scope) {
  const ExpressionBinder binder{scope, "OVER"};
  BoundOver bound;
  for (const dsl::Expression& expression : syntax.partition_by) {
    const ExpressionPtr key = binder.Bind(expression);
    if (std::ranges::none_of(bound.keys, [&](const ExpressionPtr& other) { return Equal(*other, *key); }))
      bound.keys.push_back(key);
  }
  if (syntax.order_by.size() != 1 || syntax.order_by[0].descending) {
    throw Mistake("an aggregate's OVER must ORDER BY the event time alone, ascending",
                  syntax.order_by.empty() ? syntax.position : syntax.order_by.back().expression.position);
  }
  bound.time = binder.Bind(syntax.order_by[0].expression);
  if (!bound.time->IsColumn() || !input.columns[bound.time->column].IsEventTime())
    throw NotAnEventTime(input, ToString(*bound.time), syntax.order_by[0].expression.position);
  if (syntax.frame) bound.frame = BindFrame(*syntax.frame);
  return bound;
}

}  // namespace

const dsl::WindowSpecification& SpecificationOf(const dsl::Select& select, const dsl::Expression& call) {
  const dsl::WindowSpecification& written = *call.over;
  if (!written.base) return written;
  const auto named =
      std::find_if(select.windows.begin(), select.windows.end(),
                   [&](const dsl::NamedWindow& window) { return window.name.text == written.base->text; });
  if (named == select.windows.end())
    throw Mistake("there is no window " + Quoted(written.base->text), written.base->position);
  if (!written.partition_by.empty() || !written.order_by.empty() || written.frame ||
      named->specification.base)
    throw Unsupported("adding to a named window", written.base->position);
  return named->specification;
}

RelationPtr BindOverAggregates(const dsl::Select& select, const OverCalls& over, const RelationPtr& input,
                               const Scope& scope) {
  const BoundOver bound = BindSpecification(SpecificationOf(select, *over.calls[0]), *input, scope);
  for (const dsl::Expression* call : over.calls) {
    if (BindSpecification(SpecificationOf(select, *call), *input, scope) != bound) {
      throw Mistake("all the aggregates of a SELECT must have the same OVER", call->over->position,
                    "put the others in a subquery");
    }
  }
  Expressions leading = bound.keys;
  leading.push_back(bound.time);
  StateLayout layout(input, std::move(leading), false);
  Over node{bound.keys.size(), bound.frame};
  for (const ReductionList::Entry& entry : over.reductions.entries()) {
    node.reductions.push_back(entry.reduction);
    if (entry.argument != nullptr) node.reductions.back().argument = layout.Place(entry.argument);
  }
  Expressions restored = layout.PlaceAllColumns(0);
  const RelationPtr laid_out = layout.Finish();
  std::vector<RelationColumn> columns = laid_out->columns;
  Relation result{.columns = input->columns, .window = input->window};
  for (const ReductionList::Entry& entry : over.reductions.entries()) {
    restored.push_back(MakeColumn(columns.size(), entry.result));
    columns.push_back({entry.result});
    result.columns.push_back({entry.result});
  }
  return MakeProjectAs(result, MakeRelation({std::move(node), {laid_out}, std::move(columns), input->window}),
                       std::move(restored));
}

}  // namespace penstock::planner
