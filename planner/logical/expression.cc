#include "planner/logical/expression.h"

#include <algorithm>

#include "engine/expression/logic.h"

namespace penstock::planner {
namespace {

// Some functions repeat an argument, so nesting them could otherwise double the size at each level.
constexpr size_t kMostNodes = 100'000;

ExpressionPtr Fold(const Operation& operation, const Expressions& arguments) {
  if (!operation.kernel) return MakeLiteral(operation.type, arguments[0]->value);
  // Computed strings are all that a kernel allocates, and folding has no job to charge them to.
  static memory::Pool pool({.limit_bytes = size_t{64} << 20, .hbm_mode = memory::HbmMode::kOff});
  std::vector<engine::Vector> vectors;
  std::vector<const engine::Vector*> columns;
  vectors.reserve(arguments.size());
  for (const ExpressionPtr& argument : arguments) {
    engine::Fill(vectors.emplace_back(argument->type.lane()), argument->value);
    columns.push_back(&vectors.back());
  }
  engine::Vector out(operation.type.lane());
  engine::TextArena texts({&pool});
  engine::RowErrors errors;
  operation.kernel({1, columns, out, nullptr, texts, errors});
  return errors.empty() ? MakeLiteral(operation.type, engine::ValueAt(out, 0)) : nullptr;
}

ExpressionPtr CallOf(const std::shared_ptr<const Operation>& operation, Expressions arguments) {
  const auto is_literal = [](const ExpressionPtr& argument) { return argument->IsLiteral(); };
  if (!arguments.empty() && !operation->zoned &&
      std::all_of(arguments.begin(), arguments.end(), is_literal)) {
    if (ExpressionPtr folded = Fold(*operation, arguments)) return folded;
  }
  Expression call{.kind = Expression::Kind::kCall,
                  .type = operation->type,
                  .nullable = operation->nulls == Operation::Nulls::kAlways,
                  .fallible = operation->fallible,
                  .operation = operation};
  for (const ExpressionPtr& argument : arguments) {
    call.nullable |= argument->nullable && operation->nulls == Operation::Nulls::kIfAnyArgument;
    call.fallible |= argument->fallible;
    call.size += argument->size;
  }
  if (call.size > kMostNodes)
    throw Error("the expression is too large: it has over " + std::to_string(kMostNodes) + " parts");
  call.arguments = std::move(arguments);
  return std::make_shared<const Expression>(std::move(call));
}

std::string LiteralText(const Expression& literal) {
  std::string text = engine::ValueText(literal.value, literal.type);
  if (literal.nullable) return text;
  if (literal.type.IsTimestamp()) return "TIMESTAMP '" + text + "'";
  if (literal.type.id == TypeId::kDate) return "DATE '" + text + "'";
  if (!literal.type.IsText()) return text;
  std::string quoted = "'";
  for (const char c : text) quoted.append(c == '\'' ? 2 : 1, c);
  return quoted + "'";
}

void Write(const Expression& expression, bool within_operator, std::string& out) {
  if (expression.kind != Expression::Kind::kCall) {
    out += expression.IsColumn() ? expression.name : LiteralText(expression);
    return;
  }
  const Operation& operation = *expression.operation;
  const std::vector<std::string>& spelling = operation.spelling;
  const bool invisible = spelling == std::vector<std::string>{"", ""};
  const bool parenthesised = within_operator && operation.is_operator;
  if (parenthesised) out += '(';
  out += spelling.empty() ? operation.name + "(" : spelling[0];
  for (size_t i = 0; i < expression.arguments.size(); ++i) {
    Write(*expression.arguments[i], invisible ? within_operator : operation.is_operator, out);
    out += !spelling.empty() ? spelling[i + 1] : i + 1 < expression.arguments.size() ? ", " : "";
  }
  if (spelling.empty()) out += ')';
  if (parenthesised) out += ')';
}

bool HasCall(const Expression& expression, bool (*is_wanted)(const Expression& call)) {
  if (expression.kind != Expression::Kind::kCall) return false;
  return is_wanted(expression) ||
         std::ranges::any_of(expression.arguments,
                             [&](const ExpressionPtr& argument) { return HasCall(*argument, is_wanted); });
}

}  // namespace

ExpressionPtr MakeColumn(size_t index, const Column& column, Position position) {
  return std::make_shared<const Expression>(Expression{.kind = Expression::Kind::kColumn,
                                                       .type = column.type,
                                                       .nullable = column.nullable,
                                                       .column = index,
                                                       .name = column.name,
                                                       .position = position});
}

ExpressionPtr MakeLiteral(Type type, engine::Value value) {
  const bool is_null = std::holds_alternative<std::monostate>(value);
  return std::make_shared<const Expression>(Expression{
      .kind = Expression::Kind::kLiteral, .type = type, .nullable = is_null, .value = std::move(value)});
}

ExpressionPtr MakeCall(Operation operation, Expressions arguments) {
  return CallOf(std::make_shared<const Operation>(std::move(operation)), std::move(arguments));
}

ExpressionPtr MakeAnd(Expressions terms) {
  if (terms.size() == 1) return terms[0];
  Operation all{.name = "AND",
                .type = Type::kBoolean,
                .kernel = engine::AndKernel(),
                .laziness = Operation::Laziness::kAnd,
                .spelling = Infix("AND", terms.size()),
                .is_operator = true};
  return MakeCall(std::move(all), std::move(terms));
}

ExpressionPtr MakeIsNotNull(ExpressionPtr value) {
  return MakeCall({.name = "IS NOT NULL",
                   .type = Type::kBoolean,
                   .kernel = engine::TestKernel(engine::Test::kNotNull),
                   .nulls = Operation::Nulls::kNever,
                   .spelling = {"", " IS NOT NULL"},
                   .is_operator = true},
                  {std::move(value)});
}

Expressions Conjuncts(const ExpressionPtr& condition) {
  if (condition->IsLiteral() && condition->value == engine::Value(uint8_t{1})) return {};
  if (!condition->IsCall("AND")) return {condition};
  Expressions terms;
  for (const ExpressionPtr& argument : condition->arguments) {
    const Expressions inner = Conjuncts(argument);
    terms.insert(terms.end(), inner.begin(), inner.end());
  }
  return terms;
}

std::optional<int64_t> UpperBound(const Expression& condition, size_t column) {
  if (condition.arguments.size() != 2) return std::nullopt;
  const bool flipped = condition.arguments[0]->IsLiteral();
  const Expression& variable = *condition.arguments[flipped ? 1 : 0];
  const auto* constant = std::get_if<int64_t>(&condition.arguments[flipped ? 0 : 1]->value);
  if (constant == nullptr || !variable.IsColumn() || variable.column != column) return std::nullopt;
  if (condition.IsCall("=") || condition.IsCall(flipped ? ">=" : "<="))
    return std::max<int64_t>(*constant, 0);
  if (condition.IsCall(flipped ? ">" : "<")) return std::max<int64_t>(*constant, 1) - 1;
  return std::nullopt;
}

bool Equal(const Expression& a, const Expression& b) {
  if (a.kind != b.kind || a.type != b.type || a.size != b.size) return false;
  if (a.IsColumn()) return a.column == b.column;
  if (a.IsLiteral()) return LiteralText(a) == LiteralText(b);
  return a.operation->name == b.operation->name && a.operation->spelling == b.operation->spelling &&
         std::equal(a.arguments.begin(), a.arguments.end(), b.arguments.begin(), b.arguments.end(),
                    [](const ExpressionPtr& x, const ExpressionPtr& y) { return Equal(*x, *y); });
}

std::optional<size_t> FindEqual(std::span<const ExpressionPtr> list, const Expression& value) {
  for (size_t i = 0; i < list.size(); ++i) {
    if (Equal(*list[i], value)) return i;
  }
  return std::nullopt;
}

size_t AddOnce(Expressions& list, const ExpressionPtr& value) {
  if (const std::optional<size_t> place = FindEqual(list, *value)) return *place;
  list.push_back(value);
  return list.size() - 1;
}

std::string ToString(const Expression& expression) {
  std::string text;
  Write(expression, false, text);
  return text;
}

void ForEachColumn(const Expression& expression, const std::function<void(size_t)>& visit) {
  if (expression.IsColumn()) visit(expression.column);
  for (const ExpressionPtr& argument : expression.arguments) ForEachColumn(*argument, visit);
}

bool Varies(const Expression& expression) {
  return HasCall(expression, [](const Expression& call) { return call.arguments.empty(); });
}

bool ReadsOnly(const Expression& expression, size_t first, size_t end) {
  bool within = true;
  ForEachColumn(expression, [&](size_t column) { within &= column >= first && column < end; });
  return within;
}

ExpressionPtr Transform(const ExpressionPtr& expression,
                        const std::function<ExpressionPtr(const ExpressionPtr&)>& replace) {
  if (ExpressionPtr replacement = replace(expression)) return replacement;
  Expressions arguments;
  for (const ExpressionPtr& argument : expression->arguments)
    arguments.push_back(Transform(argument, replace));
  return arguments == expression->arguments ? expression
                                            : CallOf(expression->operation, std::move(arguments));
}

ExpressionPtr Substitute(const ExpressionPtr& expression, const Expressions& columns, size_t first) {
  return Transform(expression, [&](const ExpressionPtr& node) {
    return node->IsColumn() ? columns[node->column - first] : nullptr;
  });
}

bool DependsOnZone(const Expression& expression) {
  return HasCall(expression, [](const Expression& call) { return call.operation->zoned != nullptr; });
}

ExpressionPtr InZone(const ExpressionPtr& expression, const TimeZone& zone) {
  return Transform(expression, [&](const ExpressionPtr& node) -> ExpressionPtr {
    if (node->kind != Expression::Kind::kCall || !node->operation->zoned) return nullptr;
    Operation operation = *node->operation;
    operation.kernel = std::exchange(operation.zoned, nullptr)(zone);
    Expressions arguments;
    for (const ExpressionPtr& argument : node->arguments) arguments.push_back(InZone(argument, zone));
    return MakeCall(std::move(operation), std::move(arguments));
  });
}

std::vector<std::string> Infix(const std::string& symbol, size_t count) {
  std::vector<std::string> spelling(count + 1, " " + symbol + " ");
  spelling.front() = spelling.back() = "";
  return spelling;
}

}  // namespace penstock::planner
