#pragma once

#include <string>
#include <utility>
#include <vector>

#include "dsl/ast.h"
#include "planner/binder/expression_binder.h"
#include "planner/catalog.h"
#include "planner/logical/relation.h"

namespace penstock::planner {

// A relation, and how its columns are named in the SELECT that reads it.
struct BoundFrom {
  RelationPtr relation;
  Scope scope;
};

// Binds one query and those within it, looking up tables, views and WITH queries.
class QueryBinder {
 public:
  explicit QueryBinder(const Catalog& catalog) : catalog_(catalog) {}

  RelationPtr Bind(const dsl::Query& query);

 private:
  BoundFrom BindFrom(const dsl::Relation& from);
  BoundFrom BindName(const dsl::Name& name) const;
  BoundFrom BindWindow(const dsl::Expression& call);
  BoundFrom BindJoin(const dsl::Relation& join);
  void BindAsOf(const dsl::Relation& table, const BoundFrom& left, const Relation& right, Join& join) const;

  const Catalog& catalog_;
  std::vector<std::pair<std::string, RelationPtr>> common_tables_;  // The innermost last.
};

// Everything in a SELECT after its FROM.
RelationPtr BindSelect(const dsl::Select& select, const BoundFrom& from);

// With the given names, as in `AS t (a, b)`. With none, `relation` itself.
RelationPtr Renamed(RelationPtr relation, const std::vector<dsl::Name>& names);

}  // namespace penstock::planner
