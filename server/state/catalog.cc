#include "server/state/catalog.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "server/results/suggestion.h"

namespace penstock::server {

Catalog::Entry Catalog::Find(const std::string& name) const {
  const std::shared_lock lock(mutex_);
  const auto found = entries_.find(name);
  return found == entries_.end() ? Entry() : found->second;
}

TablePtr Catalog::GetTable(const std::string& name) const {
  const Entry entry = Find(name);
  if (entry.table) return entry.table;
  if (entry.view) throw Error(Quoted(name) + " is a view, not a table");
  std::vector<std::string> names;
  for (const TablePtr& table : Tables()) names.push_back(table->name());
  throw Error("there is no table " + Quoted(name), Suggestion(name, names));
}

ingress::FedTablePtr Catalog::GetFedTable(const std::string& name) const {
  const TablePtr table = GetTable(name);
  if (!table->connector->takes_producers()) {
    throw Error("table " + Quoted(name) + " has the " + table->connector->name() +
                    " connector, so it takes no rows from producers",
                "producers feed a table that has no 'connector'");
  }
  return table->fed;
}

planner::ViewPtr Catalog::FindViewOf(const planner::TablePtr& table) const {
  const std::shared_lock lock(mutex_);
  for (const auto& [name, entry] : entries_) {
    if (entry.view && std::ranges::count(entry.view->tables, table) != 0) return entry.view;
  }
  return nullptr;
}

std::map<std::string, Catalog::Entry> Catalog::Entries() const {
  const std::shared_lock lock(mutex_);
  return entries_;
}

std::vector<TablePtr> Catalog::Tables() const {
  const std::shared_lock lock(mutex_);
  std::vector<TablePtr> tables;
  for (const auto& [name, entry] : entries_) {
    if (entry.table) tables.push_back(entry.table);
  }
  return tables;
}

std::vector<ingress::FedTablePtr> Catalog::FedTables() const {
  std::vector<ingress::FedTablePtr> tables;
  for (const TablePtr& table : Tables()) {
    if (table->connector->takes_producers()) tables.push_back(table->fed);
  }
  return tables;
}

size_t Catalog::size() const {
  const std::shared_lock lock(mutex_);
  return entries_.size();
}

void Catalog::Put(const std::string& name, Entry entry) {
  const std::unique_lock lock(mutex_);
  // The old entry leaves in the argument, so it is destroyed outside the lock.
  const auto place = entries_.try_emplace(name).first;
  std::swap(place->second, entry);
  if (!place->second) entries_.erase(place);
}

}  // namespace penstock::server
