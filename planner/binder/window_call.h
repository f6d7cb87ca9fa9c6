#pragma once

#include <string>

#include "dsl/ast.h"
#include "planner/binder/expression_binder.h"
#include "planner/logical/relation.h"

namespace penstock::planner {

// A call of TUMBLE or HOP in FROM. Borrows the syntax. Mistakes are thrown as Error.
class WindowCall {
 public:
  explicit WindowCall(const dsl::Expression& call);

  // The table or subquery.
  const dsl::Expression& data() const { return *data_; }
  // Its rows with window_start, window_end and window_time.
  RelationPtr Apply(const RelationPtr& input, const Scope& scope) const;

 private:
  Windows BindWindows() const;
  int64_t BindLength(const dsl::Expression& expression, const std::string& what) const;

  std::string name_;
  const dsl::Expression* data_;
  const dsl::Expression* time_column_;
  const dsl::Expression* slide_;  // Null for TUMBLE.
  const dsl::Expression* size_;
  const dsl::Expression* offset_;  // May be null.
};

// `what` is for the error if it is none.
int64_t BindInterval(const dsl::Expression& expression, const std::string& what);

Error NotAnEventTime(const Relation& relation, const std::string& name, const dsl::Position& position);

}  // namespace penstock::planner
