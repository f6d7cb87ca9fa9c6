#include "server/script/scope.h"

#include <algorithm>

#include "dsl/ast.h"

namespace penstock::server {

Scope::Entry Scope::Find(const std::string& name) const {
  if (dsl::IsSystemName(name)) return system_tables_.Find(name);
  const Entry temporary = temporary_.Find(name);
  return temporary ? temporary : shared_.Find(name);
}

std::map<std::string, Scope::Entry> Scope::Entries() const {
  std::map<std::string, Entry> entries = temporary_.Entries();
  entries.merge(shared_.Entries());
  return entries;
}

TablePtr Scope::FindShared(const std::string& name) const {
  return (dsl::IsSystemName(name) ? Find(name) : shared_.Find(name)).table;
}

bool Scope::IsShared(const planner::TablePtr& definition) const {
  const TablePtr table = FindShared(definition->name);
  return table && table->definition == definition;
}

TablePtr Scope::TableOf(const planner::TablePtr& definition) const {
  if (IsShared(definition)) return FindShared(definition->name);
  const TablePtr table = temporary_.Find(definition->name).table;
  if (table && table->definition == definition) return table;
  // Only another session's temporary view cannot keep a table from being dropped.
  throw Error("table " + Quoted(definition->name) + " was dropped after a view of it was created",
              "drop the view and create it again");
}

Scope::Entry Scope::LookUp(const std::string& name) const {
  Entry entry = Find(name);
  if (entry.origin && std::ranges::count(looked_up_, entry.origin) == 0) looked_up_.push_back(entry.origin);
  return entry;
}

planner::TablePtr Scope::FindTable(const std::string& name) const {
  const TablePtr table = LookUp(name).table;
  return table ? table->definition : nullptr;
}

planner::ViewPtr Scope::FindView(const std::string& name) const { return LookUp(name).view; }

std::vector<std::string> Scope::Names() const {
  std::vector<std::string> names = SystemTables::Names();
  for (const auto& [name, entry] : Entries()) names.push_back(name);
  return names;
}

}  // namespace penstock::server
