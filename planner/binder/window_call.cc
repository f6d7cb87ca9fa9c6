#include "planner/binder/window_call.h"

#include <algorithm>
#include <vector>

#include "planner/errors.h"

namespace penstock::planner {
namespace {

using dsl::ExpressionKind;

struct Form {
  std::string name;
  std::vector<std::string> lengths;  // The parameters after the time column, but for the offset.
  std::string wanted;
  std::string example;
};

const Form& FormOf(const std::string& name, const dsl::Position& position) {
  static const std::vector<Form> kForms = {
      {"TUMBLE", {"SIZE"}, "a size", "INTERVAL '1' MINUTE"},
      {"HOP", {"SLIDE", "SIZE"}, "a slide, a size", "INTERVAL '10' SECOND, INTERVAL '1' MINUTE"},
      {"CUMULATE", {"STEP", "SIZE"}, "a step, a size", "INTERVAL '1' HOUR, INTERVAL '1' DAY"},
      {"SESSION", {"GAP"}, "a gap", "INTERVAL '1' MINUTE"}};
  std::vector<std::string> names = {"UNNEST"};
  for (const Form& form : kForms) {
    if (form.name == name) return form;
    names.push_back(form.name);
  }
  throw Unsupported("the table function " + name, position, DidYouMean(name, names));
}

// Null for each that is left out. Empty if they do not fit the names.
std::vector<const dsl::Expression*> ArgumentsInOrder(const dsl::Expression& call,
                                                     const std::vector<std::string>& names,
                                                     dsl::Position& culprit) {
  std::vector<const dsl::Expression*> given(names.size());
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const dsl::Expression* argument = &call.arguments[i];
    size_t place = i;
    if (argument->kind == ExpressionKind::kNamedArgument) {
      place = static_cast<size_t>(std::find(names.begin(), names.end(), argument->text) - names.begin());
      if (place == names.size()) {
        throw Mistake(call.text + " has no parameter " + argument->text, argument->position,
                      DidYouMean(argument->text, names));
      }
      argument = argument->arguments.data();
    }
    if (place >= given.size() || given[place] != nullptr) {
      culprit = argument->position;
      return {};
    }
    given[place] = argument;
  }
  return given;
}

// The columns of a window function's result.
Relation WithWindowColumns(const Relation& input, size_t time, Windows windows, TimeRole start) {
  Relation result{.columns = input.columns, .window = windows};
  for (RelationColumn& column : result.columns) {
    if (column.role != TimeRole::kProcessingTime) column.role = TimeRole::kNone;
  }
  result.columns[time].role = TimeRole::kWindowedTime;
  result.columns.push_back({{"window_start", Type::kTimestamp, false}, start});
  result.columns.push_back({{"window_end", Type::kTimestamp, false}, TimeRole::kWindowEnd});
  result.columns.push_back({{"window_time", {input.columns[time].type.id, 3}, false}, TimeRole::kWindowTime});
  return result;
}

RelationPtr InFixedWindows(const RelationPtr& input, size_t time, Windows windows) {
  const Relation result = WithWindowColumns(*input, time, windows, TimeRole::kWindowStart);
  const std::span<const RelationColumn> bounds = std::span(result.columns).last(3);
  Relation assigned{Windowing{time}, {input}, {result.columns.begin(), result.columns.end() - 3}, windows};
  assigned.columns.push_back(bounds[1]);
  const RelationPtr windowed = MakeRelation(std::move(assigned));

  Expressions values = windowed->AllColumns();
  const ExpressionPtr end = values.back();
  values.pop_back();
  for (const RelationColumn& column : bounds)
    values.push_back(WindowBound(end, windows, column.role, column.type));
  return MakeProjectAs(result, windowed, std::move(values));
}

// `windows` has the gap for a size. Sessions are found among instants, and only their bounds are local.
RelationPtr InSessions(const RelationPtr& input, size_t time, Windows windows, Expressions key) {
  const Sessions node{key.size(), windows.by_clock ? engine::Pace::kClock : engine::Pace::kEventTime,
                      windows.size_ms};
  windows.size_ms = windows.slide_ms = 1;
  const Relation result = WithWindowColumns(*input, time, windows, TimeRole::kSessionStart);
  key.push_back(input->ColumnAt(time));
  StateLayout layout(input, std::move(key), false);
  Expressions values = layout.PlaceAllColumns(0);
  Relation assigned{node, {layout.Finish()}};
  assigned.columns = assigned.inputs[0]->columns;
  for (const char* name : {"session start", "session end"}) {
    assigned.columns.push_back({{name, Type::kTimestamp, false}});
    const ExpressionPtr bound = assigned.ColumnAt(assigned.columns.size() - 1);
    values.push_back(windows.zone != nullptr ? LocalTime(bound) : bound);
  }
  values.push_back(WindowBound(assigned.ColumnAt(assigned.columns.size() - 1), {1, 1}, TimeRole::kWindowTime,
                               result.columns.back().type));
  return MakeProjectAs(result, MakeRelation(std::move(assigned)), std::move(values));
}

}  // namespace

WindowCall WindowCall::InFrom(const dsl::Expression& call) {
  const Form& form = FormOf(call.text, call.position);
  const bool is_session = form.name == "SESSION";
  const auto misused = [&](const dsl::Position& position) {
    return Mistake(form.name + " takes a table, its time column" +
                       (is_session ? " and " + form.wanted : ", " + form.wanted + " and perhaps an offset"),
                   position,
                   "as in TABLE(" + form.name + "(TABLE t" + (is_session ? " PARTITION BY k" : "") +
                       ", DESCRIPTOR(ts), " + form.example + "))");
  };
  std::vector<std::string> names = {"DATA", "TIMECOL"};
  names.insert(names.end(), form.lengths.begin(), form.lengths.end());
  const size_t required = names.size();
  if (!is_session) names.emplace_back("OFFSET");
  dsl::Position culprit = call.position;
  const std::vector<const dsl::Expression*> given = ArgumentsInOrder(call, names, culprit);
  if (given.empty() || std::ranges::count(std::span(given).first(required), nullptr) != 0)
    throw misused(culprit);

  WindowCall window(form.name);
  window.data_ = given[0];
  if ((given[0]->kind != ExpressionKind::kTable && given[0]->kind != ExpressionKind::kSubquery) ||
      (!is_session && !given[0]->arguments.empty()))
    throw misused(given[0]->position);
  const dsl::Expression& descriptor = *given[1];
  if (!descriptor.IsCall("DESCRIPTOR") || descriptor.arguments.size() != 1 ||
      descriptor.arguments[0].kind != ExpressionKind::kColumn) {
    throw misused(descriptor.position);
  }
  window.time_column_ = descriptor.arguments.data();
  window.slide_ = form.lengths.size() == 2 ? given[2] : nullptr;
  window.size_ = given[required - 1];
  window.offset_ = is_session ? nullptr : given.back();
  return window;
}

WindowCall WindowCall::InGroupBy(const dsl::Expression& call, const std::string& window_name) {
  const Form& form = FormOf(window_name, call.position);
  if (call.arguments.size() != 1 + form.lengths.size()) {
    throw Mistake(call.text + " takes a time column, " + form.wanted + " and no more here", call.position,
                  "as in " + call.text + "(ts, " + form.example + "); for an offset, select FROM " +
                      std::string(kTumbleExample));
  }
  WindowCall window(form.name);
  window.time_column_ = call.arguments.data();
  window.slide_ = form.lengths.size() == 2 ? &call.arguments[1] : nullptr;
  window.size_ = &call.arguments.back();
  return window;
}

size_t WindowCall::BindTime(const Scope& scope) const {
  const ExpressionPtr time = ExpressionBinder{scope, name_}.Bind(*time_column_);
  if (!time->IsColumn()) {
    throw Mistake(name_ + " takes a time column, not " + ToString(*time), time_column_->position,
                  "compute it in the table, or for PROCTIME() in a subquery");
  }
  return time->column;
}

bool WindowCall::IsSameAs(const WindowCall& other, const Scope& scope) const {
  return name_ == other.name_ && BindTime(scope) == other.BindTime(scope) &&
         BindWindows() == other.BindWindows();
}

int64_t WindowCall::BindLength(const dsl::Expression& expression, const std::string& what) const {
  const std::string subject = "the " + what + " of " + name_;
  const int64_t length = BindInterval(expression, subject);
  if (length <= 0 || length > kLatestTimestamp - kEarliestTimestamp)
    throw Mistake(subject + " must be from 1 millisecond to 10,000 years", expression.position);
  return length;
}

Windows WindowCall::BindWindows() const {
  constexpr int64_t kMostWindowsPerRow = 100'000;
  Windows windows{BindLength(*size_, name_ == "SESSION" ? "gap" : "size")};
  const bool cumulates = name_ == "CUMULATE";
  const std::string slide = cumulates ? "step" : "slide";
  windows.slide_ms = slide_ != nullptr ? BindLength(*slide_, slide) : windows.size_ms;
  if (windows.size_ms / windows.slide_ms > kMostWindowsPerRow) {
    throw Mistake(name_ + " would put each row in over 100,000 windows", slide_->position,
                  "lengthen the " + slide + ", or use OVER with RANGE");
  }
  if (cumulates && windows.size_ms % windows.slide_ms != 0)
    throw Mistake("the size of CUMULATE must be a multiple of its step", size_->position);
  windows.cumulative = cumulates && !windows.tumbling();
  if (offset_ == nullptr) return windows;
  const int64_t offset = BindInterval(*offset_, "the offset of " + name_);
  if (slide_ == nullptr && (offset <= -windows.size_ms || offset >= windows.size_ms))
    throw Mistake("the offset of TUMBLE must be shorter than its size", offset_->position);
  const int64_t period = cumulates ? windows.size_ms : windows.slide_ms;
  windows.offset_ms = (offset % period + period) % period;
  return windows;
}

RelationPtr WindowCall::Apply(RelationPtr input, const Scope& scope, const Expressions& key) const {
  const size_t time = BindTime(scope);
  const RelationColumn column = input->columns[time];
  if (!column.IsEventTime() && column.role != TimeRole::kProcessingTime)
    throw NotAnEventTime(*input, time_column_->text, time_column_->position);
  for (const RelationColumn& other : input->columns) {
    if (data_ != nullptr &&
        (other.name == "window_start" || other.name == "window_end" || other.name == "window_time")) {
      throw Mistake("the input of " + name_ + " already has a column " + Quoted(other.name), data_->position,
                    "rename it with AS");
    }
  }
  Windows windows = BindWindows();
  if (column.type.id == TypeId::kTimestampLtz) windows.zone = &TimeZone::Utc();
  windows.by_clock = column.role == TimeRole::kProcessingTime;
  if (windows.by_clock) {
    Expressions values = input->AllColumns();
    values[time] = Stamp(column.type);
    input = MakeProjectAs(*input, input, std::move(values));
  }
  return name_ == "SESSION" ? InSessions(input, time, windows, key) : InFixedWindows(input, time, windows);
}

int64_t BindInterval(const dsl::Expression& expression, const std::string& what) {
  ExpressionPtr length;
  try {
    length = ExpressionBinder{{.description = "a constant"}, what}.Bind(expression);
  } catch (const Error& error) {
    throw Error(what + ": " + error.what(), error.hint(), error.position());
  }
  if (length->type == Type::kMonths) {
    throw Mistake(what + ": an interval in MONTHS is not supported, since months differ in length",
                  expression.position, "write it in days, as in INTERVAL '30' DAY");
  }
  const auto* milliseconds = std::get_if<int64_t>(&length->value);
  if (milliseconds == nullptr || length->type != Type::kInterval) {
    throw Mistake(what + " must be a constant interval", expression.position, "as in INTERVAL '10' SECOND");
  }
  return *milliseconds;
}

Error NotAnEventTime(const Relation& relation, const std::string& name, const dsl::Position& position) {
  const auto actual = std::find_if(relation.columns.begin(), relation.columns.end(),
                                   std::mem_fn(&RelationColumn::IsEventTime));
  return Mistake(Quoted(name) + " is not an event time", position,
                 actual != relation.columns.end()
                     ? "did you mean " + Quoted(actual->name) + "?"
                     : "declare it in the table, as in WATERMARK FOR " + name + " AS " + name +
                           " - INTERVAL '5' SECOND, and pass it on unchanged; or go by processing time, with "
                           "a column AS PROCTIME()");
}

}  // namespace penstock::planner
