#pragma once

#include <map>
#include <memory>
#include <shared_mutex>
#include <string>
#include <vector>

#include "server/state/table.h"

namespace penstock::server {

// Tables and views by name. Thread-safe, and its lock is held only to touch the map, so a transport's
// lookup never waits for a script. A copy shares the tables and views themselves.
class Catalog {
 public:
  // At most one is set; neither, if nothing has the name.
  struct Entry {
    TablePtr table;
    planner::ViewPtr view;
    std::shared_ptr<const std::string> definition;  // The CREATE statement of either, to be shown.
    DefinitionPtr origin;

    explicit operator bool() const { return table || view; }
  };

  static constexpr size_t kMostEntries = 10'000;

  Catalog() = default;
  Catalog(const Catalog& other) : entries_(other.Entries()) {}

  Entry Find(const std::string& name) const;
  // Throws Error, offering the nearest name, if there is no such table.
  TablePtr GetTable(const std::string& name) const;
  // The same, and also if producers do not feed it.
  ingress::FedTablePtr GetFedTable(const std::string& name) const;

  // A view that reads `table`, or null.
  planner::ViewPtr FindViewOf(const planner::TablePtr& table) const;

  std::map<std::string, Entry> Entries() const;
  std::vector<TablePtr> Tables() const;
  std::vector<ingress::FedTablePtr> FedTables() const;
  size_t size() const;

  // An empty entry removes the name.
  void Put(const std::string& name, Entry entry);

 private:
  mutable std::shared_mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace penstock::server
