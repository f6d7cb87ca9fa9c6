#include "planner/logical/relation.h"

#include <algorithm>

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

TimeRole Relation::RoleOf(const Expression& value) const {
  if (value.IsColumn()) return columns[value.column].role;
  return value.IsCall("PROCTIME") ? TimeRole::kProcessingTime : TimeRole::kNone;
}

bool Relation::Contains(const std::function<bool(const Relation&)>& is_such) const {
  return is_such(*this) ||
         std::ranges::any_of(inputs, [&](const RelationPtr& input) { return input->Contains(is_such); });
}

bool Relation::IsStatic() const {
  return !Contains([](const Relation& part) {
    if (const auto* scan = part.As<Scan>())
      return !scan->table->bounded || scan->table->watermark.has_value();
    return part.As<Windowing>() != nullptr || part.As<Sessions>() != nullptr || part.As<Over>() != nullptr;
  });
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
    columns.push_back(
        {{names.empty() ? ToString(value) : names[i], value.type, value.nullable}, input->RoleOf(value)});
  }
  return MakeRelation({Project{std::move(values)}, {input}, std::move(columns), input->window});
}

RelationPtr MakeProjectAs(const Relation& like, RelationPtr input, Expressions values) {
  return MakeRelation({Project{std::move(values)}, {std::move(input)}, like.columns, like.window});
}

RelationPtr MakeExpand(const RelationPtr& input, ExpressionPtr count, std::string text) {
  Expand node{.text = std::move(text)};
  if (const auto* constant = std::get_if<int64_t>(&count->value))
    node.usual_count = std::max<int64_t>(*constant, 1);
  node.count = std::move(count);
  Relation expanded{std::move(node), {input}, input->columns, input->window};
  expanded.columns.push_back({{"copy", Type::kInt, false}});
  return MakeRelation(std::move(expanded));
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

FlatRelation Flatten(const RelationPtr& relation) {
  const auto* project = relation->As<Project>();
  const auto* filter = relation->As<Filter>();
  if (project == nullptr && filter == nullptr) return {relation, relation->AllColumns()};
  FlatRelation flat = Flatten(relation->inputs[0]);
  if (filter != nullptr) {
    for (const ExpressionPtr& term : Conjuncts(filter->condition))
      flat.conditions.push_back(Substitute(term, flat.columns));
    return flat;
  }
  Expressions columns;
  for (const ExpressionPtr& value : project->values) columns.push_back(Substitute(value, flat.columns));
  flat.columns = std::move(columns);
  return flat;
}

size_t StateLayout::Place(const ExpressionPtr& value) {
  // The window's end is not among the columns that an operator keeps.
  const size_t first = windowed_ ? 1 : 0;
  if (const auto place = FindEqual(std::span(values_).subspan(first), *value)) return first + *place;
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
