#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "planner/logical/expression.h"

// Scalar functions and operators. Each is one entry of a table, which checks the arguments' types,
// converts them and picks the kernel.
namespace penstock::planner {

// What may follow the arguments of a JSON function, under its name: "ON EMPTY", "ON ERROR" and "ON NULL" have
// a keyword or a value, and "RETURNING" has a NULL of its type.
struct Clause {
  std::string keyword;
  ExpressionPtr value;
};
using Clauses = std::map<std::string, Clause>;

// A call being resolved. Its methods throw an Error with no position for arguments that do not suit.
class Arguments {
 public:
  Arguments(std::string name, Expressions values, Clauses clauses = {})
      : name_(std::move(name)), values_(std::move(values)), clauses_(std::move(clauses)) {}

  const std::string& name() const { return name_; }
  size_t size() const { return values_.size(); }
  const ExpressionPtr& operator[](size_t index) const { return values_[index]; }
  const Expressions& all() const { return values_; }
  // Null if it was not written.
  const Clause* FindClause(const std::string& name) const;

  // The argument, which must be of that family of types. A bare NULL gets a type.
  ExpressionPtr Boolean(size_t index) const;
  ExpressionPtr Number(size_t index) const;
  ExpressionPtr String(size_t index) const;
  ExpressionPtr Integer(size_t index) const;
  // Any number, as a DOUBLE.
  ExpressionPtr Double(size_t index) const;
  int64_t IntegerConstant(size_t index) const;
  // A keyword, such as a unit of time, is one too.
  const std::string& StringConstant(size_t index) const;
  // The same call, with `value` as that argument if it ends just before.
  Arguments Or(size_t index, ExpressionPtr value) const;
  // The values, converted to their common type.
  Expressions Unified(Expressions values) const;

  [[noreturn]] void Refuse(const std::string& wanted, const std::string& hint = {}) const;

 private:
  // For errors. An operator is put in quotes.
  std::string NameText() const;
  std::string PlaceText(size_t index) const;

  std::string name_;
  Expressions values_;
  Clauses clauses_;
};

// For a function that can make a string much longer than its arguments. Throws Error.
void CheckStringSize(size_t bytes);

inline constexpr size_t kAnyNumber = SIZE_MAX;

struct Function {
  std::string_view name;  // As dsl/ast.h has it.
  size_t least_arguments;
  size_t most_arguments;
  ExpressionPtr (*resolve)(const Arguments&);
  std::string_view clauses;  // The names of those that it takes.
};

// Arithmetic, comparison, logic, LIKE and CASE.
std::span<const Function> Operators();
// All the rest. docs/functions.md lists them.
std::span<const Function> NamedFunctions();

// Null if there is none.
const Function* FindFunction(std::string_view name);
// The function must exist. Throws an Error with no position.
ExpressionPtr CallFunction(std::string_view name, Expressions arguments, Clauses clauses = {});

// CASE WHEN condition THEN value END
ExpressionPtr OnlyIf(ExpressionPtr condition, ExpressionPtr value);

}  // namespace penstock::planner
