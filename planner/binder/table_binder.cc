#include <algorithm>

#include "planner/binder/expression_binder.h"
#include "planner/binder/type_names.h"
#include "planner/errors.h"

namespace penstock::planner {
namespace {

constexpr size_t kMostColumns = 4096;

// The names that a computed column can use.
Scope BindStoredColumns(const dsl::CreateTable& statement, const TimeZone& zone, Table& table) {
  using ColumnKind = dsl::ColumnDefinition::Kind;
  Schema metadata;
  for (auto column = statement.columns.begin(); column != statement.columns.end(); ++column) {
    const std::string& name = column->name.text;
    if (std::any_of(statement.columns.begin(), column,
                    [&](const auto& earlier) { return earlier.name.text == name; })) {
      throw Mistake("column " + Quoted(name) + " is declared twice", column->name.position);
    }
    if (column->kind == ColumnKind::kComputed) continue;
    Column bound{name, BindType(column->type), !column->type.not_null};
    if (column->kind == ColumnKind::kMetadata) {
      const dsl::Name& key = column->metadata_key.value_or(column->name);
      if (bound.type.id == TypeId::kTimestamp && !zone.is_utc())
        throw Mistake("outside UTC, a METADATA column cannot be a TIMESTAMP", key.position,
                      "write TIMESTAMP_LTZ(3)");
      table.metadata.push_back({key.text, column->is_virtual, PositionOf(key.position)});
    }
    (column->kind == ColumnKind::kMetadata ? metadata : table.stored).push_back(std::move(bound));
  }
  if (table.stored.empty())
    throw Mistake("a table needs a column that is not computed", statement.name.position);
  table.stored.insert(table.stored.end(), metadata.begin(), metadata.end());
  Scope scope{.description = "table " + Quoted(table.name)};
  for (const Column& column : table.stored) scope.entries.push_back({column});
  return scope;
}

Watermark BindWatermark(const dsl::Watermark& watermark, const Scope& scope) {
  const dsl::Name& name = watermark.column;
  const size_t column = scope.Find(nullptr, name.text, name.position);
  const Type type = scope.entries[column].column.type;
  if (!type.IsTimestamp() || type.precision > 3) {
    throw Mistake("an event time must be a TIMESTAMP(3) or TIMESTAMP_LTZ(3), but " + Quoted(name.text) +
                      " is " + type.ToString(),
                  name.position,
                  type.IsNumeric() ? "for epoch milliseconds, add a column such as ts AS TO_TIMESTAMP_LTZ(" +
                                         name.text + ", 3)"
                                   : "");
  }
  const ExpressionPtr value = ExpressionBinder{scope, "a watermark"}.Bind(watermark.expression);
  const bool delayed = value->IsCall("-") || value->IsCall("+");
  const Expression& time = delayed ? *value->arguments[0] : *value;
  engine::Value delay = delayed ? value->arguments[1]->value : int64_t{0};
  auto* milliseconds = std::get_if<int64_t>(&delay);
  if (milliseconds != nullptr && value->IsCall("+")) *milliseconds = -std::max(*milliseconds, -INT64_MAX);
  if (!time.IsColumn() || time.column != column || milliseconds == nullptr || *milliseconds < 0 ||
      *milliseconds > kLatestTimestamp - kEarliestTimestamp) {
    throw Mistake("a watermark must be its column, perhaps less a constant interval",
                  watermark.expression.position, "as in " + name.text + " - INTERVAL '5' SECOND");
  }
  std::string text = name.text;
  if (delayed) {
    const std::string fraction =
        *milliseconds % 1000 == 0 ? "" : "." + std::to_string(1000 + *milliseconds % 1000).substr(1);
    text += " - INTERVAL '" + std::to_string(*milliseconds / 1000) + fraction + "' SECOND";
  }
  return {column, std::chrono::milliseconds(*milliseconds), text};
}

}  // namespace

Table BindTable(const dsl::CreateTable& statement, const TimeZone& zone) {
  if (statement.columns.size() > kMostColumns) {
    throw Mistake("a table has at most " + std::to_string(kMostColumns) + " columns",
                  statement.name.position);
  }
  Table table{.name = statement.name.text};
  const Scope stored = BindStoredColumns(statement, zone, table);
  Scope all{.description = stored.description};
  for (const dsl::ColumnDefinition& column : statement.columns) {
    if (!column.expression) {
      const auto place = static_cast<size_t>(
          std::ranges::find(table.stored, column.name.text, &Column::name) - table.stored.begin());
      table.columns.push_back({table.stored[place], MakeColumn(place, table.stored[place])});
      if (!column.is_virtual) table.written.push_back(place);
    } else {
      const ExpressionPtr value = ExpressionBinder{stored, "a computed column"}.Bind(*column.expression);
      table.columns.push_back({{column.name.text, value->type, value->nullable}, value, ToString(*value)});
    }
    all.entries.push_back({table.columns.back().column});
  }
  if (statement.primary_key) {
    for (const dsl::Name& part : statement.primary_key->columns)
      table.primary_key.push_back(all.Find(nullptr, part.text, part.position));
  }
  if (statement.watermark) {
    table.watermark = BindWatermark(*statement.watermark, all);
    // The feed and each job compute it for themselves, and must agree.
    ExpressionPtr& time = table.columns[table.watermark->column].value;
    if (Varies(*time))
      throw Unsupported("a watermark on the time of processing", statement.watermark->position);
    if (DependsOnZone(*time)) table.watermark->zone = &zone;
    time = InZone(time, zone);
  }
  return table;
}

}  // namespace penstock::planner
