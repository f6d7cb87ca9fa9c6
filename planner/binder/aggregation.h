#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dsl/ast.h"
#include "planner/binder/aggregates.h"
#include "planner/logical/relation.h"

// Grouping rows by a window and a key. Mistakes are thrown as Error.
namespace penstock::planner {

// Expressions over a relation, which are rewritten as another is put on top of it.
using Dependents = std::vector<ExpressionPtr*>;

// A list of keys that includes a window.
struct WindowedKeys {
  static std::optional<WindowedKeys> Find(const Relation& input, const Expressions& keys);
  StateLayout StartLayout(const RelationPtr& input) const;

  ExpressionPtr window_end;
  Expressions others;  // Without repeats.
};

Error NeedsWindow(const std::string& what, const std::string& clause, const Relation& input,
                  const dsl::Position& position);

// Gives each key and then each reduction. The keys must include a window.
RelationPtr Group(const RelationPtr& input, const Expressions& keys, const ReductionList& reductions,
                  const Dependents& dependents);

// Each row once. `what` names the clause that asks for it.
RelationPtr Distinct(const RelationPtr& input, const std::string& what, const dsl::Position& position);

}  // namespace penstock::planner
