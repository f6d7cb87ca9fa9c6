#pragma once

#include <map>
#include <string>
#include <vector>

#include "planner/planner.h"
#include "server/state/catalog.h"
#include "server/state/system_tables.h"

namespace penstock::server {

// The names that a statement can use: the sys tables, then temporary ones, then shared ones. Its catalogs are
// copies, so changing them has no effect outside. Used by one thread; `system_tables` must outlive it.
class Scope final : public planner::Catalog {
 public:
  using Entry = server::Catalog::Entry;

  explicit Scope(SystemTables& system_tables, const server::Catalog& shared = {},
                 const server::Catalog& temporary = {})
      : system_tables_(system_tables), shared_(shared), temporary_(temporary) {}

  server::Catalog& shared() { return shared_; }
  server::Catalog& temporary() { return temporary_; }

  Entry Find(const std::string& name) const;
  // But for the sys tables, and names that are hidden.
  std::map<std::string, Entry> Entries() const;
  // Whether other sessions have it too.
  bool IsShared(const planner::TablePtr& definition) const;
  // Throws Error if it has been dropped.
  TablePtr TableOf(const planner::TablePtr& definition) const;

  planner::TablePtr FindTable(const std::string& name) const override;
  planner::ViewPtr FindView(const std::string& name) const override;
  std::vector<std::string> Names() const override;

  // What the planner has found through those, which is all that a restart needs to plan the same again.
  const std::vector<DefinitionPtr>& looked_up() const { return looked_up_; }
  void ForgetLookUps() { looked_up_.clear(); }

 private:
  Entry LookUp(const std::string& name) const;
  TablePtr FindShared(const std::string& name) const;

  SystemTables& system_tables_;
  server::Catalog shared_;
  server::Catalog temporary_;
  mutable std::vector<DefinitionPtr> looked_up_;
};

}  // namespace penstock::server
