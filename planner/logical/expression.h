#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <optional>
#include <span>
#include "engine/base/error.h"
#include "engine/data/time_zone.h"
#include "engine/expression/kernel.h"
#include "engine/expression/value.h"

namespace penstock::planner {

struct Expression;
using ExpressionPtr = std::shared_ptr<const Expression>;
using Expressions = std::vector<ExpressionPtr>;

// A function or operator, resolved for the types of its arguments.
struct Operation {
  enum class Nulls : uint8_t { kIfAnyArgument, kNever, kAlways };
  // Which rows an argument is computed for, where that can spare an error.
  enum class Laziness : uint8_t { kEager, kAnd, kOr, kCase, kCoalesce };

  std::string name;
  Type type;
  engine::Kernel kernel;  // Empty if the value is that of the one argument.
  Nulls nulls = Nulls::kIfAnyArgument;
  bool fallible = false;
  Laziness laziness = Laziness::kEager;
  // The text before each argument and after the last; if empty, NAME(a, b). With `name` and `type`
  // it must tell this operation from every other on the same arguments.
  std::vector<std::string> spelling;
  bool is_operator = false;  // Then it needs parentheses inside another operator.
  // Of one integer: the result never falls as that rises, and those that have a result are one range.
  bool rises = false;
  // For one that depends on the time zone: InZone makes its kernel with this.
  std::function<engine::Kernel(const TimeZone&)> zoned;
};

// A typed expression over the columns of one relation. Immutable, so subtrees are shared.
struct Expression {
  enum class Kind : uint8_t { kColumn, kLiteral, kCall };

  Kind kind;
  Type type;
  bool nullable = false;
  bool fallible = false;  // Anywhere within.
  size_t size = 1;        // In nodes, counting shared ones as often as they occur.

  size_t column = 0;
  std::string name;   // Of the column.
  Position position;  // Where the column was named, if it was.
  engine::Value value;
  std::shared_ptr<const Operation> operation;
  Expressions arguments;

  bool IsCall(std::string_view called) const { return kind == Kind::kCall && operation->name == called; }
  bool IsLiteral() const { return kind == Kind::kLiteral; }
  bool IsColumn() const { return kind == Kind::kColumn; }
};

ExpressionPtr MakeColumn(size_t index, const Column& column, Position position = {});
ExpressionPtr MakeLiteral(Type type, engine::Value value);
// Of no type, until its context gives it one.
inline ExpressionPtr NullLiteral() { return MakeLiteral({}, {}); }
inline ExpressionPtr BooleanLiteral(bool value) { return MakeLiteral(Type::kBoolean, uint8_t{value}); }
inline ExpressionPtr IntLiteral(int32_t value) { return MakeLiteral(Type::kInt, int64_t{value}); }
inline ExpressionPtr BigIntLiteral(int64_t value) { return MakeLiteral(Type::kBigInt, value); }
inline ExpressionPtr StringLiteral(std::string value) { return MakeLiteral(Type::kString, std::move(value)); }

// A call of literals is computed here, unless that fails: it may be in a branch that is never taken.
// Throws Error if the expression has grown unreasonably large.
ExpressionPtr MakeCall(Operation operation, Expressions arguments);

// Of one or more conditions.
ExpressionPtr MakeAnd(Expressions terms);
ExpressionPtr MakeIsNotNull(ExpressionPtr value);
// The terms of nested ANDs, in order.
Expressions Conjuncts(const ExpressionPtr& condition);
// The greatest value of `column` that a comparison with a constant allows, if that is what it is.
std::optional<int64_t> UpperBound(const Expression& condition, size_t column);

bool Equal(const Expression& a, const Expression& b);
// The place of the first that is equal to `value`.
std::optional<size_t> FindEqual(std::span<const ExpressionPtr> list, const Expression& value);
// The same, after adding it unless it is there already.
size_t AddOnce(Expressions& list, const ExpressionPtr& value);

std::string ToString(const Expression& expression);
void ForEachColumn(const Expression& expression, const std::function<void(size_t)>& visit);
// Whether it reads the clock or draws by chance, so that computing it twice could give two values.
bool Varies(const Expression& expression);
// Whether it reads no column outside [first, end).
bool ReadsOnly(const Expression& expression, size_t first, size_t end);

// Replaces the outermost nodes for which `replace` gives something.
ExpressionPtr Transform(const ExpressionPtr& expression,
                        const std::function<ExpressionPtr(const ExpressionPtr&)>& replace);
// Replaces column i with columns[i - first].
ExpressionPtr Substitute(const ExpressionPtr& expression, const Expressions& columns, size_t first = 0);

bool DependsOnZone(const Expression& expression);
// Ready to be computed: its operations that depend on the time zone have taken this one.
ExpressionPtr InZone(const ExpressionPtr& expression, const TimeZone& zone);

// The spelling of `count` arguments with `symbol` between them.
std::vector<std::string> Infix(const std::string& symbol, size_t count = 2);

}  // namespace penstock::planner
