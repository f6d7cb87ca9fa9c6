#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "dsl/ast.h"
#include "planner/logical/expression.h"

namespace penstock::planner {

// The columns that an expression can name, in the order of the relation that they belong to.
struct Scope {
  struct Entry {
    Column column;
    std::string qualifier;        // The alias or name of its table, if that has one.
    bool qualified_only = false;  // Another column has its bare name, and its place in a bare *.
  };

  std::vector<Entry> entries;
  std::string description;  // Such as `table "plugs"`.

  // `qualifier` is null for a bare name. Throws Error if there is not exactly one such column.
  size_t Find(const dsl::Expression* qualifier, const std::string& name, const dsl::Position& position) const;
  // The columns of `*` or `t.*`.
  std::vector<size_t> Expand(const dsl::Expression& star) const;
  std::vector<std::string> Names() const;
};

class GroupBy;
class OverWindows;

// Who collects the calls of one clause that need more than their own row. Those that are null are refused.
struct SelectCalls {
  GroupBy* group_by = nullptr;
  OverWindows* over = nullptr;
};

// Resolves the names and types in the expressions of one clause. Borrows everything.
struct ExpressionBinder {
  const Scope& scope;
  std::string clause;  // For errors.
  SelectCalls calls;

  ExpressionPtr Bind(const dsl::Expression& expression) const;
  ExpressionPtr BindCondition(const dsl::Expression& expression) const;
  Expressions BindArguments(const dsl::Expression& call) const;

 private:
  ExpressionPtr BindCall(const dsl::Expression& call) const;
  ExpressionPtr BindJsonCall(const dsl::Expression& call) const;
  ExpressionPtr BindSimpleCase(const dsl::Expression& call) const;
};

}  // namespace penstock::planner
