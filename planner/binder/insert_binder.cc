#include "planner/binder/insert_binder.h"

#include <algorithm>
#include "planner/binder/query_binder.h"
#include "planner/errors.h"
#include "planner/functions/types.h"

namespace penstock::planner {
namespace {

// For each stored column of the target, which of the query's columns it gets.
std::vector<std::optional<size_t>> MatchColumns(const dsl::Insert& insert, const Table& target,
                                                size_t query_columns) {
  const size_t wanted = insert.columns.empty() ? target.written.size() : insert.columns.size();
  if (query_columns != wanted) {
    std::string names;
    for (const size_t column : target.written)
      names += (names.empty() ? "" : ", ") + target.stored[column].name;
    throw Mistake("the query gives " + std::to_string(query_columns) +
                      (query_columns == 1 ? " column" : " columns") + ", but the INSERT takes " +
                      std::to_string(wanted),
                  insert.query.position, "table " + Quoted(target.name) + " has " + names);
  }
  Scope scope{.description = "table " + Quoted(target.name)};
  for (const size_t column : target.written) scope.entries.push_back({target.stored[column]});
  std::vector<std::optional<size_t>> sources(target.stored.size());
  for (size_t i = 0; i < wanted; ++i) {
    const dsl::Name* name = insert.columns.empty() ? nullptr : &insert.columns[i];
    std::optional<size_t>& source =
        sources[target.written[name == nullptr ? i : scope.Find(nullptr, name->text, name->position)]];
    if (name != nullptr && source) throw Mistake(Quoted(name->text) + " is given twice", name->position);
    source = i;
  }
  return sources;
}

std::optional<int64_t> ResultLag(const Relation& query, const Table& target,
                                 const std::vector<std::optional<size_t>>& sources, const TimeZone& zone) {
  if (!target.watermark) return std::nullopt;
  const Expression& time = *target.columns[target.watermark->column].value;
  if (!time.IsColumn() || !sources[time.column]) return std::nullopt;
  const RelationColumn& given = query.columns[*sources[time.column]];
  if (time.type.precision != 3 || (given.type.id != time.type.id && !zone.is_utc())) return std::nullopt;
  if (given.IsEventTime()) return 0;
  // The bounds of windows over instants are local times, which no watermark is.
  if (!query.window || query.window->by_clock || (query.window->zone != nullptr && !zone.is_utc()))
    return std::nullopt;
  if (given.role == TimeRole::kWindowEnd) return 0;
  return given.role == TimeRole::kWindowStart ? std::optional(query.window->size_ms - 1) : std::nullopt;
}

}  // namespace

BoundInsert BindInsert(const dsl::Insert& insert, const Catalog& catalog, const TimeZone& zone) {
  const TablePtr target = catalog.FindTable(insert.table.text);
  if (target == nullptr) {
    if (catalog.FindView(insert.table.text) == nullptr) throw UnknownTable(insert.table, catalog);
    throw Mistake(Quoted(insert.table.text) + " is a view, and only a table can be written",
                  insert.table.position);
  }
  const RelationPtr query = QueryBinder(catalog).Bind(insert.query);
  const std::vector<std::optional<size_t>> sources = MatchColumns(insert, *target, query->columns.size());
  Expressions values;
  std::vector<std::string> names;
  Schema output;
  for (size_t i = 0; i < sources.size(); ++i) {
    if (std::ranges::count(target->written, i) == 0) continue;
    Column column = output.emplace_back(target->stored[i]);
    column.nullable &= target->layout == nullptr || target->layout->fields[i].nullable();
    if (!sources[i] && !column.nullable)
      throw Mistake("column " + Quoted(column.name) + " is NOT NULL, so it needs a value",
                    insert.table.position);
    values.push_back(At(insert.query.position, [&] {
      return Assign(sources[i] ? query->ColumnAt(*sources[i]) : NullLiteral(), column);
    }));
    names.push_back(column.name);
  }
  return {target, std::move(output), MakeProject(query, std::move(values), names),
          ResultLag(*query, *target, sources, zone)};
}

}  // namespace penstock::planner
