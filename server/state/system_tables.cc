#include "server/state/system_tables.h"

#include <fmt/core.h>

#include "dsl/parser.h"
#include "ingress/connectors/losses/losses.h"
#include "planner/planner.h"

namespace penstock::server {
namespace {

constexpr const char* kLateRowsTable = "sys.late_rows";
constexpr const char* kRejectedRowsTable = "sys.rejected_rows";

Catalog::Entry DefineLossTable(const std::string& name, engine::LossStream& stream) {
  std::string columns;
  for (const auto& [column, type, nullable] : engine::LossStream::Columns())
    columns += fmt::format("{}{} {}{}", columns.empty() ? "" : ", ", column, type.ToString(),
                           nullable ? "" : " NOT NULL");
  const auto statement =
      std::make_shared<const std::string>(fmt::format("CREATE TABLE {} ({})", name, columns));
  planner::Table definition =
      planner::BindTable(std::get<dsl::CreateTable>(dsl::ParseScript(*statement).front().body));
  const auto connector = std::make_shared<ingress::LossesConnector>(stream);
  definition.layout = connector->layout();
  return {.table = std::make_shared<const Table>(
              Table{.definition = std::make_shared<planner::Table>(std::move(definition)),
                    .connector = connector,
                    .counters = std::make_shared<TableCounters>(),
                    .losses = &stream}),
          .definition = statement};
}

}  // namespace

std::vector<std::string> SystemTables::Names() { return {kLateRowsTable, kRejectedRowsTable}; }

Catalog::Entry SystemTables::Find(const std::string& name) {
  if (!dsl::IsSystemName(name)) return {};
  std::call_once(defined_, [this] {
    catalog_.Put(kLateRowsTable, DefineLossTable(kLateRowsTable, engine_.late_rows()));
    catalog_.Put(kRejectedRowsTable, DefineLossTable(kRejectedRowsTable, engine_.rejected_rows()));
  });
  return catalog_.Find(name);
}

}  // namespace penstock::server
