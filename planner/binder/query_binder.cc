#include "planner/binder/query_binder.h"

#include <algorithm>
#include <array>

#include "engine/expression/arithmetic.h"
#include "planner/binder/errors.h"

namespace penstock::planner {
namespace {

using Kind = dsl::ExpressionKind;

BoundFrom Named(RelationPtr relation, const std::string& qualifier, std::string description) {
  Scope scope{.description = std::move(description)};
  for (const RelationColumn& column : relation->columns) scope.entries.push_back({column, qualifier});
  return {std::move(relation), std::move(scope)};
}

// So that a plan can tell a.k from b.k.
RelationPtr WithQualifiedNames(const BoundFrom& from) {
  std::vector<std::string> names;
  names.reserve(from.scope.entries.size());
  for (const auto& [column, qualifier] : from.scope.entries)
    names.push_back(qualifier.empty() ? column.name : qualifier + "." + column.name);
  return MakeProject(from.relation, from.relation->AllColumns(), names);
}

struct TumbleArguments {
  const dsl::Expression* data;
  const dsl::Expression* time_column;
  const dsl::Expression* size;
  const dsl::Expression* offset;  // May be null.
};

TumbleArguments MatchTumbleArguments(const dsl::Expression& call) {
  static const std::vector<std::string> kNames = {"DATA", "TIMECOL", "SIZE", "OFFSET"};
  const auto misused = [&](const dsl::Position& position) {
    return Mistake("TUMBLE takes a table, its time column, a size and perhaps an offset", position,
                   "as in " + std::string(kTumbleExample));
  };
  std::array<const dsl::Expression*, 4> given{};
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const dsl::Expression* argument = &call.arguments[i];
    size_t place = i;
    if (argument->kind == Kind::kNamedArgument) {
      place = static_cast<size_t>(std::find(kNames.begin(), kNames.end(), argument->text) - kNames.begin());
      if (place == kNames.size()) {
        throw Mistake("TUMBLE has no parameter " + argument->text, argument->position,
                      DidYouMean(argument->text, kNames));
      }
      argument = argument->arguments.data();
    }
    if (place >= given.size() || given[place] != nullptr) throw misused(argument->position);
    given[place] = argument;
  }
  const auto [data, descriptor, size, offset] = given;
  if (data == nullptr || descriptor == nullptr || size == nullptr) throw misused(call.position);
  if ((data->kind != Kind::kTable && data->kind != Kind::kSubquery) || !data->arguments.empty())
    throw misused(data->position);
  if (descriptor->kind != Kind::kCall || descriptor->text != "DESCRIPTOR" ||
      descriptor->arguments.size() != 1 || descriptor->arguments[0].kind != Kind::kColumn) {
    throw misused(descriptor->position);
  }
  return {data, descriptor->arguments.data(), size, offset};
}

int64_t BindLength(const dsl::Expression& expression, const std::string& what) {
  ExpressionPtr length;
  try {
    length = ExpressionBinder{{.description = "a constant"}, what}.Bind(expression);
  } catch (const Error& error) {
    throw Error(what + ": " + error.what(), error.hint(), error.position());
  }
  const auto* milliseconds = std::get_if<int64_t>(&length->value);
  if (milliseconds == nullptr || length->type != Type::kInterval) {
    throw Mistake(what + " must be a constant interval", expression.position, "as in INTERVAL '10' SECOND");
  }
  return *milliseconds;
}

TumblingWindow BindLengths(const TumbleArguments& arguments) {
  TumblingWindow window{BindLength(*arguments.size, "the size of TUMBLE")};
  if (window.size_ms <= 0 || window.size_ms > kLatestTimestamp - kEarliestTimestamp) {
    throw Mistake("the size of TUMBLE must be from 1 millisecond to 10,000 years", arguments.size->position);
  }
  if (arguments.offset == nullptr) return window;
  const int64_t offset = BindLength(*arguments.offset, "the offset of TUMBLE");
  if (offset <= -window.size_ms || offset >= window.size_ms) {
    throw Mistake("the offset of TUMBLE must be shorter than its size", arguments.offset->position);
  }
  window.offset_ms = (offset + window.size_ms) % window.size_ms;
  return window;
}

bool IsEventTime(const RelationColumn& column) {
  return column.role == TimeRole::kEventTime || column.role == TimeRole::kWindowTime;
}

Error NotAnEventTime(const Relation& relation, const std::string& name, const dsl::Position& position) {
  const auto actual = std::find_if(relation.columns.begin(), relation.columns.end(), IsEventTime);
  return Mistake(
      Quoted(name) + " is not an event time", position,
      actual != relation.columns.end()
          ? "did you mean " + Quoted(actual->name) + "?"
          : "declare it in the table, as in WATERMARK FOR " + name + " AS " + name +
                " - INTERVAL '5' SECOND, and pass it on unchanged; processing time is not supported yet");
}

RelationPtr WithWindowColumns(const RelationPtr& input, size_t time_column, TumblingWindow window) {
  const std::string offset = window.offset_ms == 0 ? "" : ", offset " + DurationText(window.offset_ms);
  const ExpressionPtr time = input->ColumnAt(time_column);
  const ExpressionPtr end =
      MakeCall({.name = "TUMBLE_END",
                .type = Type::kTimestamp,
                .kernel = engine::WindowEndKernel(window.size_ms, window.offset_ms),
                .spelling = {"TUMBLE_END(", ", " + DurationText(window.size_ms) + offset + ")"}},
               {time});
  Relation windowed{.inputs = {input}, .columns = input->columns, .window = window};
  for (RelationColumn& column : windowed.columns) column.role = TimeRole::kNone;
  windowed.columns[time_column].role = TimeRole::kWindowedTime;
  windowed.columns.push_back({{"window_start", Type::kTimestamp, false}, TimeRole::kWindowStart});
  windowed.columns.push_back({{"window_end", Type::kTimestamp, false}, TimeRole::kWindowEnd});
  windowed.columns.push_back({{"window_time", {time->type.id, 3}, false}, TimeRole::kWindowTime});
  Expressions values = input->AllColumns();
  for (const RelationColumn& column : std::span(windowed.columns).last(3)) {
    values.push_back(WindowBound(end, window, column.role, column.type));
  }
  windowed.node = Project{std::move(values)};
  return MakeRelation(std::move(windowed));
}

}  // namespace

RelationPtr Renamed(RelationPtr relation, const std::vector<dsl::Name>& names) {
  if (names.empty()) return relation;
  if (names.size() != relation->columns.size()) {
    throw Mistake(std::to_string(names.size()) + " names are given for " +
                      std::to_string(relation->columns.size()) + " columns",
                  names[0].position);
  }
  std::vector<std::string> texts;
  for (const dsl::Name& name : names) {
    if (std::find(texts.begin(), texts.end(), name.text) != texts.end())
      throw Mistake(Quoted(name.text) + " is given twice", name.position);
    texts.push_back(name.text);
  }
  return MakeProject(relation, relation->AllColumns(), texts);
}

RelationPtr QueryBinder::Bind(const dsl::Query& query) {
  if (!query.order_by.empty()) {
    throw Unsupported(
        "ORDER BY on a query", query.order_by[0].expression.position,
        "ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY ...) ranks the rows of a window");
  }
  if (const auto& count = query.limit ? query.limit : query.offset) {
    throw Unsupported(query.limit ? "LIMIT" : "OFFSET", count->position,
                      "a filter on ROW_NUMBER() keeps the first rows of each window");
  }
  if (const auto* operation = std::get_if<dsl::SetOperation>(&query.body)) {
    constexpr const char* kNames[] = {"UNION", "INTERSECT", "EXCEPT"};
    throw Unsupported(
        std::string(kNames[static_cast<size_t>(operation->kind)]) + (operation->all ? " ALL" : ""),
        operation->position);
  }
  const auto* select = std::get_if<dsl::Select>(&query.body);
  if (select == nullptr) throw Unsupported("VALUES", query.position);

  const size_t outer_tables = common_tables_.size();
  for (const dsl::CommonTable& table : query.with) {
    common_tables_.emplace_back(table.name.text, Renamed(Bind(*table.query), table.columns));
  }
  RelationPtr bound = At(query.position, [&] {
    return BindSelect(*select, select->from ? BindFrom(*select->from)
                                            : Named(MakeRelation({OneRow{}}), "", "a SELECT with no FROM"));
  });
  common_tables_.resize(outer_tables);
  return bound;
}

BoundFrom QueryBinder::BindFrom(const dsl::Relation& from) {
  BoundFrom bound;
  switch (from.kind) {
    case dsl::Relation::Kind::kTable:
      if (from.as_of)
        throw Mistake("FOR SYSTEM_TIME AS OF is for the table on the right of a join", from.as_of->position);
      bound = BindName(from.name);
      break;
    case dsl::Relation::Kind::kSubquery:
      bound = Named(Bind(*from.query), "", "the subquery");
      break;
    case dsl::Relation::Kind::kFunction:
      bound = BindWindow(*from.call);
      break;
    case dsl::Relation::Kind::kJoin:
      bound = BindJoin(from);
      break;
  }
  if (!from.alias) return bound;
  return Named(Renamed(bound.relation, from.column_aliases), from.alias->text, bound.scope.description);
}

BoundFrom QueryBinder::BindName(const dsl::Name& name) const {
  for (auto table = common_tables_.rbegin(); table != common_tables_.rend(); ++table) {
    if (table->first == name.text) return Named(table->second, name.text, Quoted(name.text));
  }
  if (const ViewPtr view = catalog_.FindView(name.text))
    return Named(view->relation, name.text, "view " + Quoted(name.text));
  if (const TablePtr table = catalog_.FindTable(name.text))
    return Named(MakeTableScan(table), name.text, "table " + Quoted(name.text));
  std::vector<std::string> known = catalog_.Names();
  for (const auto& table : common_tables_) known.push_back(table.first);
  throw Mistake("there is no table or view " + Quoted(name.text), name.position,
                DidYouMean(name.text, known));
}

BoundFrom QueryBinder::BindWindow(const dsl::Expression& call) {
  if (call.text == "HOP" || call.text == "CUMULATE" || call.text == "SESSION") {
    throw Unsupported("the " + call.text + " window", call.position,
                      "TUMBLE is, as in " + std::string(kTumbleExample));
  }
  if (call.text != "TUMBLE") {
    const std::string known = "TUMBLE";
    throw Unsupported("the table function " + call.text, call.position, DidYouMean(call.text, {&known, 1}));
  }
  const TumbleArguments arguments = MatchTumbleArguments(call);
  const dsl::Expression& data = *arguments.data;
  const BoundFrom input = data.query != nullptr ? Named(Bind(*data.query), "", "the subquery")
                                                : BindName({data.text, data.position});
  const dsl::Expression& time = *arguments.time_column;
  const size_t time_column = input.scope.Find(nullptr, time.text, time.position);
  if (!IsEventTime(input.relation->columns[time_column]))
    throw NotAnEventTime(*input.relation, time.text, time.position);
  for (const RelationColumn& column : input.relation->columns) {
    if (column.name == "window_start" || column.name == "window_end" || column.name == "window_time") {
      throw Mistake("the input of TUMBLE already has a column " + Quoted(column.name), data.position,
                    "rename it with AS");
    }
  }
  return Named(WithWindowColumns(input.relation, time_column, BindLengths(arguments)), "",
               input.scope.description);
}

BoundFrom QueryBinder::BindJoin(const dsl::Relation& join) {
  if (join.natural || !join.using_columns.empty()) {
    throw Unsupported(join.natural ? "NATURAL JOIN" : "JOIN with USING", join.position,
                      "write the condition with ON");
  }
  const BoundFrom left = BindFrom(join.inputs[0]);
  dsl::Relation right_syntax = join.inputs[1];
  right_syntax.as_of.reset();
  const BoundFrom right = BindFrom(right_syntax);

  Relation joined{.inputs = {WithQualifiedNames(left), WithQualifiedNames(right)},
                  .window = left.relation->window ? left.relation->window : right.relation->window};
  Scope scope{.description = "the join"};
  for (const BoundFrom* side : {&left, &right}) {
    const bool padded = join.join == dsl::JoinKind::kFull ||
                        join.join == (side == &left ? dsl::JoinKind::kRight : dsl::JoinKind::kLeft);
    for (size_t i = 0; i < side->scope.entries.size(); ++i) {
      RelationColumn column = side->relation->columns[i];
      column.nullable |= padded;
      if (side == &right && join.inputs[1].as_of) column.role = TimeRole::kNone;
      scope.entries.push_back({column, side->scope.entries[i].qualifier});
      joined.columns.push_back(std::move(column));
    }
  }
  for (const Scope::Entry& entry : left.scope.entries) {
    if (!entry.qualifier.empty() && !right.scope.entries.empty() &&
        entry.qualifier == right.scope.entries[0].qualifier) {
      throw Mistake(Quoted(entry.qualifier) + " is on both sides of the join", join.inputs[1].position,
                    "give one of them another name with AS");
    }
  }
  Join node{.kind = join.join == dsl::JoinKind::kCross ? dsl::JoinKind::kInner : join.join,
            .condition = join.condition ? ExpressionBinder{scope, "ON"}.BindCondition(*join.condition)
                                        : MakeLiteral(Type::kBoolean, uint8_t{1}),
            .position = PositionOf(join.position)};
  if (join.inputs[1].as_of) BindAsOf(join.inputs[1], left, *right.relation, node);
  joined.node = std::move(node);
  return {MakeRelation(std::move(joined)), std::move(scope)};
}

// A static table is the same at any time, so for one of those the clause changes nothing.
void QueryBinder::BindAsOf(const dsl::Relation& table, const BoundFrom& left, const Relation& right,
                           Join& join) const {
  const dsl::Position& position = table.as_of->position;
  const ExpressionPtr time = ExpressionBinder{left.scope, "AS OF"}.Bind(*table.as_of);
  if (!time->type.IsTimestamp()) throw Mistake("AS OF takes the time of the table on the left", position);
  if (right.IsStatic()) return;

  const TablePtr versioned = catalog_.FindTable(table.name.text);
  const bool shadowed = std::any_of(common_tables_.begin(), common_tables_.end(),
                                    [&](const auto& common) { return common.first == table.name.text; });
  if (versioned == nullptr || shadowed)
    throw Unsupported("FOR SYSTEM_TIME AS OF on a view of a stream", table.position);
  if (!versioned->bounded) {
    throw Unsupported("FOR SYSTEM_TIME AS OF on a table that does not end", table.position,
                      "keep the table in a file");
  }
  if (versioned->primary_key.empty()) {
    throw Mistake(
        "table " + Quoted(versioned->name) + " has a watermark, so it needs a PRIMARY KEY to have versions",
        table.position,
        "add PRIMARY KEY (...) NOT ENFORCED, or remove the watermark to make it a static table");
  }
  const RelationColumn* column = time->IsColumn() ? &left.relation->columns[time->column] : nullptr;
  if (column == nullptr || !(IsEventTime(*column) || column->role == TimeRole::kWindowedTime)) {
    throw NotAnEventTime(*left.relation, ToString(*time), position);
  }
  join.as_of = time;
  join.primary_key = versioned->primary_key;
}

}  // namespace penstock::planner
