#include "planner/binder/over_binder.h"

#include <algorithm>

#include "planner/binder/select_calls.h"
#include "planner/binder/window_call.h"
#include "planner/errors.h"
#include "planner/functions/types.h"

namespace penstock::planner {
namespace {

using engine::Reduction;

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

// What a call's OVER says, be it there or partly under a name in the SELECT's WINDOW clause.
dsl::WindowSpecification WrittenOut(const dsl::WindowSpecification& written,
                                    std::span<const dsl::NamedWindow> named) {
  if (!written.base) return written;
  const auto base = std::ranges::find_if(
      named, [&](const dsl::NamedWindow& window) { return window.name.text == written.base->text; });
  if (base == named.end())
    throw Mistake("there is no window " + Quoted(written.base->text), written.base->position);
  dsl::WindowSpecification whole = WrittenOut(base->specification, {named.begin(), base});
  if (!written.partition_by.empty() || (!written.order_by.empty() && !whole.order_by.empty()) ||
      (written.frame && whole.frame))
    throw Mistake("a named window can only be given the ORDER BY or the frame that it lacks",
                  written.base->position);
  if (!written.order_by.empty()) whole.order_by = written.order_by;
  if (written.frame) whole.frame = written.frame;
  return whole;
}

}  // namespace

ExpressionPtr OverWindows::Bind(const dsl::Expression& call, const ExpressionBinder& binder) {
  const AggregateFunction* function = FindAggregate(call.text);
  if (function == nullptr && call.text != "ROW_NUMBER" && call.text != "LAG") {
    throw Unsupported(call.text + " with OVER", call.position,
                      call.text == "LEAD"
                          ? "a stream cannot look ahead, but LAG gives the later row the earlier one's value"
                          : "ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY ...) ranks "
                            "the rows of a window");
  }
  const dsl::WindowSpecification syntax = WrittenOut(*call.over, select_.windows);
  Ordering ordering{.position = syntax.position};
  for (const dsl::Expression& key : syntax.partition_by) AddOnce(ordering.partition, binder.Bind(key));
  for (const dsl::SortKey& key : syntax.order_by) ordering.Add(key, binder.Bind(key.expression));
  if (function != nullptr) {
    return BindAggregate(call, BindAggregateArguments(call, *function, binder), ordering,
                         syntax.frame ? BindFrame(*syntax.frame) : engine::FrameExtent());
  }
  if (syntax.frame) throw Mistake(call.text + " takes no frame", syntax.frame->position);
  if (syntax.order_by.empty()) throw Mistake(call.text + " needs an ORDER BY", syntax.position);
  if (call.text == "LAG") return BindLag(call, {call.text, binder.BindArguments(call)}, ordering);
  if (!call.arguments.empty() || call.filter != nullptr) throw Error("ROW_NUMBER takes no arguments");
  return ReductionsOver(ordering, std::nullopt).Add({Reduction::Kind::kCount}, nullptr);
}

ReductionList& OverWindows::ReductionsOver(const Ordering& ordering, std::optional<engine::FrameExtent> frame,
                                           size_t earliest) {
  for (size_t i = earliest; i < windows_.size(); ++i) {
    if (windows_[i].frame == frame && windows_[i].ordering.IsSameAs(ordering)) return windows_[i].reductions;
  }
  return windows_.emplace_back(Window{ordering, frame, ReductionList(1 + windows_.size())}).reductions;
}

// The first value of a frame of just that length. As in Flink, rows of one time share a result.
ExpressionPtr OverWindows::BindLag(const dsl::Expression& call, const Arguments& arguments,
                                   const Ordering& ordering) {
  if (arguments.size() == 0 || arguments.size() > 3 || call.distinct || call.filter != nullptr)
    throw Error("LAG takes a value, and perhaps how many rows back and a default");
  const int64_t back = arguments.size() > 1 ? arguments.IntegerConstant(1) : 1;
  if (back < 0) throw Error("LAG cannot look ahead, so its offset must not be negative");
  ReductionList& reductions =
      ReductionsOver(ordering, engine::FrameExtent{false, back, ordering.order.size() == 1});
  const ExpressionPtr& value = arguments[0];
  ExpressionPtr earlier = reductions.Add({Reduction::Kind::kFirst}, value);
  if (value->nullable)
    earlier = OnlyIf(reductions.Add({Reduction::Kind::kFirst}, MakeIsNotNull(value)), earlier);
  const ExpressionPtr reaches =
      CallFunction(">", {reductions.Add({Reduction::Kind::kCount}, nullptr), BigIntLiteral(back)});
  const Type type = value->type.IsText() ? Type::kString : value->type;
  return CallFunction("CASE",
                      {reaches, earlier, arguments.size() == 3 ? Cast(arguments[2], type) : NullLiteral()});
}

ExpressionPtr OverWindows::BindAggregate(const dsl::Expression& call, Expressions arguments,
                                         const Ordering& ordering, engine::FrameExtent frame) {
  const AggregateFunction& function = *FindAggregate(call.text);
  const bool adds_up = call.text == "COUNT" || call.text == "SUM" || call.text == "AVG";
  if (!call.distinct || !adds_up || frame.preceding)
    return function.resolve({call.text, std::move(arguments)}, call.distinct,
                            ReductionsOver(ordering, frame));
  // No value ever leaves the frame, so only its first row counts, and no rows need be kept.
  Ordering by_value = ordering;
  for (const ExpressionPtr& argument : arguments) AddOnce(by_value.partition, argument);
  const ExpressionPtr seen =
      ReductionsOver(by_value, engine::FrameExtent{false}).Add({Reduction::Kind::kCount}, nullptr);
  size_t after = 0;
  while (!windows_[after++].reductions.IndexOf(*seen)) {
  }
  const ExpressionPtr is_first = CallFunction("=", {seen, BigIntLiteral(1)});
  arguments[0] = OnlyIf(is_first, arguments[0]);
  return function.resolve({call.text, std::move(arguments)}, false, ReductionsOver(ordering, frame, after));
}

Dependents OverWindows::Inputs() {
  Dependents inputs;
  for (Window& window : windows_) {
    for (ExpressionPtr& key : window.ordering.partition) inputs.push_back(&key);
    for (Ordering::Key& key : window.ordering.order) inputs.push_back(&key.value);
    for (ReductionList::Entry& entry : window.reductions.entries()) {
      if (entry.argument != nullptr) inputs.push_back(&entry.argument);
    }
  }
  return inputs;
}

RelationPtr OverWindows::Apply(RelationPtr input, const Dependents& dependents) {
  Dependents readers = Inputs();
  readers.insert(readers.end(), dependents.begin(), dependents.end());
  for (const Window& window : windows_) {
    const std::vector<ReductionList::Entry>& entries = window.reductions.entries();
    std::vector<size_t> columns(entries.size());
    for (const bool mergeable : {true, false}) {
      std::vector<ReductionList::Entry> alike;
      for (size_t i = 0; i < entries.size(); ++i) {
        if (entries[i].reduction.IsMergeable() != mergeable) continue;
        columns[i] = input->columns.size() + alike.size();
        alike.push_back(entries[i]);
      }
      if (alike.empty()) continue;
      input = window.frame ? WithAggregates(input, window.ordering, *window.frame, alike)
                           : WithRowNumber(input, window.ordering);
    }
    const auto to_column = [&](const ExpressionPtr& value) {
      const std::optional<size_t> index = window.reductions.IndexOf(*value);
      return index ? input->ColumnAt(columns[*index]) : nullptr;
    };
    for (ExpressionPtr* reader : readers) *reader = Transform(*reader, to_column);
  }
  return input;
}

}  // namespace penstock::planner
