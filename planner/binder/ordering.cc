#include "planner/binder/ordering.h"

#include <algorithm>

#include "planner/binder/aggregation.h"
#include "planner/binder/literals.h"
#include "planner/binder/window_call.h"
#include "planner/errors.h"

namespace penstock::planner {
namespace {

using engine::Pace;

const Column kRowNumber{"ROW_NUMBER()", Type::kBigInt, false};

// No two rows arrive at once, so a processing time stands for the input order and settles every tie.
RowOrder PlaceOrder(const Relation& input, std::span<const Ordering::Key> order, StateLayout& layout) {
  RowOrder placed;
  for (const Ordering::Key& key : order) {
    if (input.RoleOf(*key.value) == TimeRole::kProcessingTime) {
      placed.latest_first = key.descending;
      break;
    }
    placed.columns.push_back({layout.Place(key.value), key.descending, key.nulls_first});
  }
  return placed;
}

// `node` gives the layout's columns and then `added`. The result is `like` and then those.
RelationPtr Extended(Relation like, Relation::Node node, StateLayout& layout, const Schema& added) {
  Expressions values = layout.PlaceAllColumns(0);
  Relation extended{std::move(node), {layout.Finish()}, {}, like.window};
  extended.columns = extended.inputs[0]->columns;
  for (const Column& column : added) {
    values.push_back(MakeColumn(extended.columns.size(), column));
    extended.columns.push_back({column});
    like.columns.push_back({column});
  }
  return MakeProjectAs(like, MakeRelation(std::move(extended)), std::move(values));
}

// The order of arrival needs no clock, unless it is that of several inputs or the frame is a length of time.
Pace PaceOf(const Relation& input, const Expression& time, engine::FrameExtent frame) {
  if (input.RoleOf(time) != TimeRole::kProcessingTime) return Pace::kEventTime;
  return input.HasUnion() || (frame.by_time && frame.preceding) ? Pace::kClock : Pace::kArrival;
}

RelationPtr RankInWindows(const RelationPtr& input, const Ordering& ordering, const WindowedKeys& keys) {
  StateLayout layout = keys.StartLayout(input);
  TopN node{keys.others.size(), PlaceOrder(*input, ordering.order, layout)};
  node.by_time_descending = ordering.order.size() == 1 && ordering.order[0].descending &&
                            input->RoleOf(*ordering.order[0].value) == TimeRole::kWindowedTime;
  return Extended(*input, std::move(node), layout, {kRowNumber});
}

int64_t BindRowCount(const dsl::Expression& count) {
  const ExpressionPtr bound = BindLiteral(count);
  if (!bound->type.IsInteger()) throw Mistake(count.text + " rows are too many to count", count.position);
  return std::get<int64_t>(bound->value);
}

}  // namespace

Ordering Ordering::OfArrival() { return {.order = {{CallFunction("PROCTIME", {})}}}; }

void Ordering::Add(const dsl::SortKey& key, ExpressionPtr value) {
  const bool nulls_first =
      key.nulls == dsl::NullOrder::kUnspecified ? !key.descending : key.nulls == dsl::NullOrder::kFirst;
  if (value->type.IsNested())
    throw Unsupported("ORDER BY a value of type " + value->type.ToString(), key.expression.position);
  order.push_back({std::move(value), key.descending, nulls_first, key.expression.position});
}

bool Ordering::StartsWithRisingTime(const Relation& input) const {
  if (order.empty() || order[0].descending) return false;
  const RelationColumn time{{}, input.RoleOf(*order[0].value)};
  return time.IsEventTime() || time.role == TimeRole::kProcessingTime;
}

bool Ordering::IsSameAs(const Ordering& other) const {
  const auto same_value = [](const ExpressionPtr& a, const ExpressionPtr& b) { return Equal(*a, *b); };
  const auto same_key = [](const Key& a, const Key& b) {
    return Equal(*a.value, *b.value) && a.descending == b.descending && a.nulls_first == b.nulls_first;
  };
  return std::ranges::equal(partition, other.partition, same_value) &&
         std::ranges::equal(order, other.order, same_key);
}

RelationPtr WithAggregates(const RelationPtr& input, const Ordering& ordering, engine::FrameExtent frame,
                           const std::vector<ReductionList::Entry>& entries) {
  if (ordering.order.empty() || ordering.order[0].descending ||
      (frame.by_time && ordering.order.size() > 1)) {
    throw Mistake("an aggregate's OVER must ORDER BY the event time alone, ascending",
                  ordering.order.empty() ? ordering.position : ordering.order.back().position);
  }
  const ExpressionPtr& time = ordering.order[0].value;
  if (!ordering.StartsWithRisingTime(*input))
    throw NotAnEventTime(*input, ToString(*time), ordering.order[0].position);
  const Pace pace = PaceOf(*input, *time, frame);
  // No two rows arrive at once.
  if (pace != Pace::kEventTime) frame = {frame.by_time && frame.preceding, frame.preceding};

  Expressions leading = ordering.partition;
  leading.push_back(pace == Pace::kEventTime ? time : Stamp());
  StateLayout layout(input, std::move(leading), false);
  Over node{ordering.partition.size(), pace, PlaceOrder(*input, std::span(ordering.order).subspan(1), layout),
            frame, PlaceArguments(entries, layout)};
  std::erase_if(node.ties.columns,
                [&](const engine::ColumnOrder& tie) { return tie.column <= node.key_count; });

  // Rows wait for their own time, and any other falls behind the watermark meanwhile.
  Relation like = *input;
  for (size_t i = 0; pace != Pace::kArrival && i < like.columns.size(); ++i) {
    RelationColumn& column = like.columns[i];
    const bool goes_with_time =
        pace == Pace::kEventTime && (i == time->column || (column.role != TimeRole::kEventTime &&
                                                           input->RoleOf(*time) == TimeRole::kWindowTime));
    if (!goes_with_time && column.role != TimeRole::kProcessingTime) column.role = TimeRole::kNone;
  }
  Schema results;
  for (const ReductionList::Entry& entry : entries) results.push_back(entry.result);
  return Extended(std::move(like), std::move(node), layout, results);
}

RelationPtr WithRowNumber(const RelationPtr& input, const Ordering& ordering) {
  if (const std::optional<WindowedKeys> keys = WindowedKeys::Find(*input, ordering.partition))
    return RankInWindows(input, ordering, *keys);
  if (ordering.StartsWithRisingTime(*input))
    return WithAggregates(input, ordering, {.by_time = false},
                          {{{engine::Reduction::Kind::kCount}, nullptr, kRowNumber}});

  const Error refusal = NeedsWindow("ROW_NUMBER", "PARTITION BY", *input, ordering.position);
  const ExpressionPtr& time = ordering.order[0].value;
  if (ordering.order.size() > 1 || !time->IsColumn() || !input->columns[time->column].IsEventTime())
    throw Error(refusal);
  Relation last{KeepLast{ordering.partition, time, refusal}, {input}, input->columns, input->window};
  last.columns.push_back({kRowNumber});
  return MakeRelation(std::move(last));
}

RelationPtr Sorted(const RelationPtr& input, const Ordering& ordering, const dsl::Query& query) {
  if (!ordering.order.empty() && !ordering.StartsWithRisingTime(*input)) {
    throw Mistake(
        WouldRetract("ORDER BY anything but the event time, ascending,"), ordering.order[0].position,
        "ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY ...) ranks the rows of a window");
  }
  const RelationPtr numbered =
      WithRowNumber(input, ordering.order.empty() ? Ordering::OfArrival() : ordering);
  Expressions columns = numbered->AllColumns();
  const ExpressionPtr number = columns.back();
  columns.pop_back();
  const ExpressionPtr skipped = BigIntLiteral(query.offset ? BindRowCount(*query.offset) : 0);
  Expressions conditions;
  if (query.offset) conditions.push_back(CallFunction(">", {number, skipped}));
  if (query.limit) {
    conditions.push_back(CallFunction("<=", {query.offset ? CallFunction("-", {number, skipped}) : number,
                                             BigIntLiteral(BindRowCount(*query.limit))}));
  }
  return MakeProject(MakeFilter(numbered, std::move(conditions)), std::move(columns));
}

}  // namespace penstock::planner
