#include "planner/binder/expression_binder.h"

#include <algorithm>

#include "planner/binder/aggregates.h"
#include "planner/binder/literals.h"
#include "planner/binder/select_calls.h"
#include "planner/binder/type_names.h"
#include "planner/errors.h"
#include "planner/functions/members.h"
#include "planner/functions/types.h"

namespace penstock::planner {
namespace {

using Kind = dsl::ExpressionKind;

// Whether what stands before a dot is a value and not a table. A name of both is the table, if that has the
// column `next`.
bool IsValue(const Scope& scope, const dsl::Expression& qualifier, const std::string& next = {}) {
  if (qualifier.kind != Kind::kColumn) return true;
  bool names_table = false;
  const Column* column = nullptr;
  for (const Scope::Entry& entry : scope.entries) {
    if (entry.qualifier == qualifier.text && entry.column.name == next) return false;
    names_table |= entry.qualifier == qualifier.text;
    if (entry.column.name == qualifier.text) column = &entry.column;
  }
  return column != nullptr && (!names_table || column->type.id == TypeId::kRow);
}

// Refuses a qualifier that names no table.
void CheckQualifier(const Scope& scope, const dsl::Expression& qualifier) {
  std::vector<std::string> tables;
  for (const Scope::Entry& entry : scope.entries) {
    if (qualifier.kind == Kind::kColumn && entry.qualifier == qualifier.text) return;
    if (!entry.qualifier.empty()) tables.push_back(entry.qualifier);
  }
  if (IsValue(scope, qualifier))
    throw Unsupported("* of a nested value", qualifier.position, "select its fields one by one");
  throw Mistake("nothing in FROM is called " + Quoted(qualifier.text), qualifier.position,
                DidYouMean(qualifier.text, tables));
}

Error Ambiguous(const Scope::Entry& a, const Scope::Entry& b, const dsl::Position& position) {
  const std::string& name = a.column.name;
  return Mistake("column " + Quoted(name) + " is ambiguous", position,
                 a.qualifier.empty() || b.qualifier.empty()
                     ? "give each table an alias, and put it before the name"
                     : "write " + a.qualifier + "." + name + " or " + b.qualifier + "." + name);
}

Error SubqueryInExpression(const dsl::Position& position) {
  return Unsupported("a subquery in an expression", position,
                     "EXISTS and IN can be terms of WHERE, joined by AND; otherwise join with it on "
                     "window_start and window_end");
}

Error UnknownFunction(const dsl::Expression& call) {
  return Mistake("the function " + call.text + " does not exist or is not supported yet", call.position,
                 DidYouMean(call.text, FunctionNames()));
}

}  // namespace

size_t Scope::Find(const dsl::Expression* qualifier, const std::string& name,
                   const dsl::Position& position) const {
  if (qualifier != nullptr) CheckQualifier(*this, *qualifier);
  std::optional<size_t> found;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (entries[i].column.name != name ||
        (qualifier != nullptr ? entries[i].qualifier != qualifier->text : entries[i].qualified_only))
      continue;
    if (found) throw Ambiguous(entries[*found], entries[i], position);
    found = i;
  }
  if (found) return *found;
  std::vector<std::string> names;
  for (const Entry& entry : entries) {
    if (qualifier == nullptr || entry.qualifier == qualifier->text) names.push_back(entry.column.name);
  }
  std::string hint = DidYouMean(name, names);
  if (name == "window_start" || name == "window_end" || name == "window_time") {
    hint = "it comes from a window, as in FROM " + std::string(kTumbleExample);
  }
  throw Mistake(
      (qualifier != nullptr ? Quoted(qualifier->text) : description) + " has no column " + Quoted(name),
      position, hint);
}

std::vector<size_t> Scope::Expand(const dsl::Expression& star) const {
  if (!star.arguments.empty()) CheckQualifier(*this, star.arguments[0]);
  if (entries.empty()) throw Mistake("* needs a FROM clause", star.position);
  std::vector<size_t> columns;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (star.arguments.empty() ? !entries[i].qualified_only : entries[i].qualifier == star.arguments[0].text)
      columns.push_back(i);
  }
  return columns;
}

std::vector<std::string> Scope::Names() const {
  std::vector<std::string> names;
  names.reserve(entries.size());
  for (const Entry& entry : entries) names.push_back(entry.column.name);
  return names;
}

ExpressionPtr ExpressionBinder::Bind(const dsl::Expression& expression) const {
  const dsl::Position& position = expression.position;
  switch (expression.kind) {
    case Kind::kColumn:
    case Kind::kField: {
      if (expression.kind == Kind::kField && IsValue(scope, expression.arguments[0], expression.text))
        return At(position, [&] { return FieldNamed(Bind(expression.arguments[0]), expression.text); });
      const size_t index = scope.Find(expression.kind == Kind::kField ? expression.arguments.data() : nullptr,
                                      expression.text, position);
      return MakeColumn(index, scope.entries[index].column, PositionOf(position));
    }
    case Kind::kCall:
      return At(position, [&] { return BindCall(expression); });
    case Kind::kCast:
    case Kind::kTryCast:
      return At(position, [&] {
        const ExpressionPtr value = Bind(expression.arguments[0]);
        return Cast(value, BindType(*expression.type, !value->type.IsText()),
                    expression.kind == Kind::kCast ? CastStyle::kExplicit : CastStyle::kTry);
      });
    case Kind::kSubquery:
      throw SubqueryInExpression(position);
    case Kind::kStar:
      throw Mistake("* stands only in a select list or in COUNT(*)", position);
    case Kind::kKeyword:
      return StringLiteral(expression.text);
    case Kind::kNamedArgument:
    case Kind::kTable:
      throw Mistake("expected a value here", position);
    default:
      return BindLiteral(expression);
  }
}

ExpressionPtr ExpressionBinder::BindCondition(const dsl::Expression& expression) const {
  return At(expression.position, [&] { return Arguments(clause, {Bind(expression)}).Boolean(0); });
}

Expressions ExpressionBinder::BindArguments(const dsl::Expression& call) const {
  Expressions arguments;
  for (const dsl::Expression& argument : call.arguments) arguments.push_back(Bind(argument));
  return arguments;
}

ExpressionPtr ExpressionBinder::BindCall(const dsl::Expression& call) const {
  if (ExpressionPtr value = BindSelectCall(call, *this)) return value;
  if (call.text == "EXISTS") throw SubqueryInExpression(call.position);
  if (call.text == "SIMPLE CASE" && !call.arguments.empty()) return BindSimpleCase(call);
  if (FindFunction(call.text) == nullptr) throw UnknownFunction(call);
  if (call.distinct || call.filter != nullptr)
    throw Error("DISTINCT and FILTER are for aggregates, and " + call.text + " is none");
  // The least integer of each type is one literal, though its magnitude needs the next type.
  if (call.text == "-" && call.arguments.size() == 1 && call.arguments[0].kind == Kind::kInteger) {
    return BindLiteral(
        {.kind = Kind::kInteger, .position = call.position, .text = "-" + call.arguments[0].text});
  }
  if (call.text.starts_with("JSON_")) return BindJsonCall(call);
  return CallFunction(call.text, BindArguments(call));
}

ExpressionPtr ExpressionBinder::BindJsonCall(const dsl::Expression& call) const {
  const auto makes_json = [](const dsl::Expression& part) {
    return part.IsCall("JSON_OBJECT") || part.IsCall("JSON_ARRAY") || part.IsCall("JSON");
  };
  Expressions arguments;
  Clauses clauses;
  if (call.type != nullptr) clauses["RETURNING"].value = MakeLiteral(BindType(*call.type), {});
  for (const dsl::Expression& part : call.arguments) {
    if (part.kind == Kind::kCall && part.text.starts_with("ON ") && part.arguments.size() == 1) {
      const dsl::Expression& choice = part.arguments[0];
      const Clause content =
          choice.kind == Kind::kKeyword ? Clause{choice.text} : Clause{.value = Bind(choice)};
      if (!clauses.emplace(part.text, content).second)
        throw Mistake(part.text + " is given twice", part.position);
      continue;
    }
    ExpressionPtr value = Bind(part);
    const bool is_key = call.text == "JSON_OBJECT" && arguments.size() % 2 == 0;
    if (is_key && !value->type.IsText())
      throw Mistake("a key of JSON_OBJECT must be a string", part.position);
    // Only how it was written tells JSON that is to be nested from a string that is to be quoted.
    if (makes_json(call) && (is_key || !makes_json(part))) value = CallFunction("JSON_STRING", {value});
    arguments.push_back(std::move(value));
  }
  return CallFunction(call.text, std::move(arguments), std::move(clauses));
}

ExpressionPtr ExpressionBinder::BindSimpleCase(const dsl::Expression& call) const {
  const ExpressionPtr subject = Bind(call.arguments[0]);
  Expressions searched;
  for (size_t i = 1; i < call.arguments.size(); ++i) {
    const dsl::Expression& part = call.arguments[i];
    if (i % 2 == 0 || i + 1 == call.arguments.size()) {
      searched.push_back(Bind(part));
    } else if (part.IsCall("ROW") && subject->type.id != TypeId::kRow) {
      Expressions candidates = BindArguments(part);
      candidates.insert(candidates.begin(), subject);
      searched.push_back(CallFunction("IN", std::move(candidates)));
    } else {
      searched.push_back(CallFunction("=", {subject, Bind(part)}));
    }
  }
  return CallFunction("CASE", std::move(searched));
}

std::vector<std::string> FunctionNames() {
  std::vector<std::string> names;
  for (const Function& function : NamedFunctions()) names.emplace_back(function.name);
  for (const AggregateFunction& function : AggregateFunctions()) names.emplace_back(function.name);
  return names;
}

}  // namespace penstock::planner
