#include "planner/logical/relation.h"

#include <algorithm>

#include "engine/expression/arithmetic.h"

namespace penstock::planner {
namespace {

// Views that each read the one before twice double the size at every level. It also bounds the
// depth of the recursion over a plan, and of a pipeline's steps.
constexpr size_t kMostRelations = 500;

void CollectTables(const Relation& relation, std::vector<TablePtr>& tables) {
  if (const auto* scan = relation.As<Scan>()) {
    if (std::find(tables.begin(), tables.end(), scan->table) == tables.end()) tables.push_back(scan->table);
  }
  for (const RelationPtr& input : relation.inputs) CollectTables(*input, tables);
}

}  // namespace

Expressions Relation::AllColumns() const {
  Expressions all;
  for (size_t i = 0; i < columns.size(); ++i) all.push_back(ColumnAt(i));
  return all;
}

bool Relation::IsStatic() const {
  const std::vector<TablePtr> tables = TablesOf(*this);
  return std::all_of(tables.begin(), tables.end(),
                     [](const TablePtr& table) { return table->bounded && !table->watermark; });
}

RelationPtr MakeRelation(Relation relation) {
  relation.size = 1;
  for (const RelationPtr& input : relation.inputs) relation.size += input->size;
  if (relation.size > kMostRelations) {
    throw Error("the query is too large: with its views written out, it has over " +
                std::to_string(kMostRelations) + " steps");
  }
  return std::make_shared<const Relation>(std::move(relation));
}

RelationPtr WithInputs(const Relation& relation, std::vector<RelationPtr> inputs) {
  return MakeRelation({relation.node, std::move(inputs), relation.columns, relation.window});
}

RelationPtr MakeFilter(RelationPtr input, Expressions conditions) {
  if (conditions.empty()) return input;
  return MakeRelation({Filter{MakeAnd(std::move(conditions))}, {input}, input->columns, input->window});
}

RelationPtr MakeProject(RelationPtr input, Expressions values, const std::vector<std::string>& names) {
  std::vector<RelationColumn> columns;
  for (size_t i = 0; i < values.size(); ++i) {
    const Expression& value = *values[i];
    columns.push_back({{names.empty() ? ToString(value) : names[i], value.type, value.nullable},
                       value.IsColumn() ? input->columns[value.column].role : TimeRole::kNone});
  }
  return MakeRelation({Project{std::move(values)}, {input}, std::move(columns), input->window});
}

RelationPtr MakeProjectAs(const Relation& like, RelationPtr input, Expressions values) {
  return MakeRelation({Project{std::move(values)}, {std::move(input)}, like.columns, like.window});
}

RelationPtr MakeTableScan(const TablePtr& table) {
  Relation scan{Scan{table}};
  for (size_t i = 0; i < table->stored.size(); ++i) {
    scan.columns.push_back(
        {{table->stored[i].name, table->stored[i].type, table->layout->fields[i].nullable()}});
  }
  const Expressions stored = scan.AllColumns();
  Expressions values;
  std::vector<std::string> names;
  for (const TableColumn& column : table->columns) {
    values.push_back(Substitute(column.value, stored));
    names.push_back(column.column.name);
  }
  Relation computed = *MakeProject(MakeRelation(std::move(scan)), std::move(values), names);
  if (table->watermark) {
    // Rows without one were rejected on the way in.
    computed.columns[table->watermark->column].nullable = false;
    computed.columns[table->watermark->column].role = TimeRole::kEventTime;
  }
  return MakeRelation(std::move(computed));
}

std::vector<TablePtr> TablesOf(const Relation& relation) {
  std::vector<TablePtr> tables;
  CollectTables(relation, tables);
  return tables;
}

std::string DurationText(int64_t milliseconds) {
  const std::pair<int64_t, const char*> units[] = {
      {kMillisPerDay, milliseconds == kMillisPerDay ? " day" : " days"},
      {3'600'000, " h"},
      {60'000, " min"},
      {1000, " s"}};
  for (const auto& [unit, name] : units) {
    if (milliseconds % unit == 0) return std::to_string(milliseconds / unit) + name;
  }
  return std::to_string(milliseconds) + " ms";
}

std::string WindowsText(Windows windows) {
  return DurationText(windows.size_ms) +
         (windows.tumbling() ? "" : " every " + DurationText(windows.slide_ms)) +
         (windows.offset_ms == 0 ? "" : ", offset " + DurationText(windows.offset_ms));
}

ExpressionPtr WindowBound(ExpressionPtr end, Windows window, TimeRole role, Type type) {
  if (role == TimeRole::kWindowEnd) return end;
  const int64_t before_end = role == TimeRole::kWindowStart ? window.size_ms : 1;
  return MakeCall({.name = "WINDOW BOUND",
                   .type = type,
                   .kernel = engine::ShiftKernel(-before_end),
                   .spelling = {"", " - " + DurationText(before_end)},
                   .is_operator = true},
                  {std::move(end)});
}

size_t StateLayout::Place(const ExpressionPtr& value) {
  // The window's end is not among the columns that an operator keeps.
  const auto found = std::find_if(values_.begin() + (windowed_ ? 1 : 0), values_.end(),
                                  [&](const ExpressionPtr& placed) { return Equal(*placed, *value); });
  if (found != values_.end()) return static_cast<size_t>(found - values_.begin());
  values_.push_back(value);
  return values_.size() - 1;
}

Expressions StateLayout::PlaceAllColumns(size_t offset) {
  Expressions restored;
  for (size_t i = 0; i < input_->columns.size(); ++i) {
    const RelationColumn& column = input_->columns[i];
    if (windowed_ && column.DescribesWindow()) {
      const ExpressionPtr end = MakeColumn(offset, {"window_end", Type::kTimestamp, false});
      restored.push_back(WindowBound(end, *input_->window, column.role, column.type));
    } else {
      restored.push_back(MakeColumn(offset + Place(input_->ColumnAt(i)), column));
    }
  }
  return restored;
}

}  // namespace penstock::planner
