#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "dsl/ast.h"
#include "engine/base/error.h"
#include "engine/data/time_zone.h"
#include "engine/runtime/engine.h"
#include "planner/catalog.h"

namespace penstock::engine {
class EventTimeReader;
struct Plan;
}  // namespace penstock::engine

// From syntax trees to tables, views and plans that run. These are pure functions, which any thread
// with an 8 MiB stack may call. A mistake, or SQL that is not supported, throws Error with its position.
namespace penstock::planner {

inline Position PositionOf(const dsl::Position& position) {
  return {static_cast<uint32_t>(position.line), static_cast<uint32_t>(position.column),
          static_cast<uint32_t>(position.length)};
}

// What a plan depends on besides its statement and the catalog.
struct PlanSettings {
  engine::Grouping grouping = engine::Grouping::kAuto;
  const TimeZone* zone = &TimeZone::Utc();  // 'table.local-time-zone'
  // For tables that have event time: their rows before that are left out.
  std::map<TablePtr, EventTime> since;
};

// Checks the columns, key and watermark, and ignores the options. Its computed columns keep `zone`.
Table BindTable(const dsl::CreateTable& statement, const TimeZone& zone = TimeZone::Utc());
View BindView(const dsl::CreateView& statement, const Catalog& catalog, const PlanSettings& settings);

// For a table's feed, once its layout is set. Null if it has no watermark.
std::shared_ptr<const engine::EventTimeReader> CompileEventTime(const Table& table);

enum class Covering : uint8_t { kState, kResults };

struct QueryPlan {
  std::shared_ptr<engine::Plan> plan;
  std::vector<TablePtr> inputs;  // One for each feed that it needs; only a bounded table can be here twice.
  Schema output;                 // For an INSERT, the target's stored columns, less the virtual ones.
  TablePtr target;               // Null for a SELECT.
  std::function<std::shared_ptr<engine::Plan>()> plan_again;  // Any thread may call it.
  // The same for two queries that agree in that, whatever their tables' names and starts, and the engine.
  std::function<uint64_t(Covering)> fingerprint;
  bool needs_input_order = false;  // An aggregate goes by it.
};

QueryPlan PlanQuery(const dsl::Query& query, const Catalog& catalog, const PlanSettings& settings);
QueryPlan PlanInsert(const dsl::Insert& insert, const Catalog& catalog, const PlanSettings& settings);

// What the plan will run, a line at a time.
std::vector<std::string> Explain(const QueryPlan& plan);

// Whether a query was refused because its results would not be final.
bool IsAboutRetraction(const Error& error);

// Of the scalar and the aggregate functions.
std::vector<std::string> FunctionNames();

// "there is no table ...", with the nearest name in the catalog as a hint.
Error UnknownTable(const dsl::Name& name, const Catalog& catalog);

}  // namespace penstock::planner
