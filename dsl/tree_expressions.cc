// Operators, operands and calls.

#include <fmt/core.h>
#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>
#include "dsl/tree_builder.h"
#include "dsl/utf8.h"

namespace penstock::dsl {
namespace {

Expression NegateIf(bool negated, Expression expression) {
  if (!negated) return expression;
  const Position position = expression.position;
  return Call("NOT", position, std::move(expression));
}

std::string ComparisonName(std::string_view op) {
  if (op == "!=") return "<>";
  if (op == "UNKNOWN") return "IS NULL";
  if (op == "DISTINCT") return "IS DISTINCT FROM";
  return op.size() <= 2 ? std::string(op) : fmt::format("IS {}", op);
}

Expression BuildReference(const Token& token) {
  constexpr std::array<std::string_view, 5> kCalledWithoutParentheses = {
      "CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", "LOCALTIME", "LOCALTIMESTAMP"};
  if (std::ranges::count(kCalledWithoutParentheses, token.upper) > 0)
    return Call(token.upper, token.position);
  if (token.upper == "UNKNOWN") return ReadLiteral(token);
  return Node(ExpressionKind::kColumn, ReadName(token).text, token.position);
}

}  // namespace

std::vector<Expression> TreeBuilder::Build(Sql::ExpressionsContext* context) {
  return BuildEach(context->expression());
}

Expression TreeBuilder::Build(Sql::ExpressionContext* context) { return BuildConnective("OR", context); }

Expression TreeBuilder::Build(Sql::ConjunctionContext* context) { return BuildConnective("AND", context); }

Expression TreeBuilder::Build(Sql::SumContext* context) { return BuildLeftToRight(context); }

Expression TreeBuilder::Build(Sql::ProductContext* context) { return BuildLeftToRight(context); }

template <typename Chain>
Expression TreeBuilder::BuildConnective(std::string_view name, Chain* context) {
  if (context->operands.size() == 1) return Build(context->operands.front());
  const Descent descent(*this, context);
  Expression call = Call(name, Whole(context));
  call.arguments = BuildEach(context->operands);
  return call;
}

template <typename Chain>
Expression TreeBuilder::BuildLeftToRight(Chain* context) {
  const Descent descent(*this, context, context->operators.size());
  Expression left = Build(context->operands.front());
  for (size_t i = 0; i < context->operators.size(); ++i) {
    auto* right = context->operands[i + 1];
    left = Call(At(context->operators[i]).text, Between(context, right), std::move(left), Build(right));
  }
  return left;
}

Expression TreeBuilder::ApplyPrefixes(const std::vector<antlr4::Token*>& prefixes, Expression operand,
                                      Context* context) {
  for (auto prefix = prefixes.rbegin(); prefix != prefixes.rend(); ++prefix) {
    operand = Call(At(*prefix).upper, Span(At(*prefix), Last(context)), std::move(operand));
  }
  return operand;
}

Expression TreeBuilder::Build(Sql::NegationContext* context) {
  size_t levels = context->nots.size();
  for (const auto* comparison : context->comparisons) levels += comparison->negated != nullptr ? 2 : 1;
  const Descent descent(*this, context, levels);

  auto* first = context->predicate();
  Expression left = Build(first);
  for (auto* comparison : context->comparisons) {
    Expression call =
        Call(ComparisonName(At(comparison->op).upper), Between(first, comparison), std::move(left));
    if (comparison->predicate() != nullptr) call.arguments.push_back(Build(comparison->predicate()));
    if (call.text == "IS JSON")
      call.arguments.push_back(KeywordOr("VALUE", comparison->shape, call.position));
    left = NegateIf(comparison->negated != nullptr, std::move(call));
  }
  return ApplyPrefixes(context->nots, std::move(left), context);
}

Expression TreeBuilder::KeywordOr(std::string_view otherwise, const antlr4::Token* keyword,
                                  Position around) const {
  if (keyword == nullptr) return Node(ExpressionKind::kKeyword, otherwise, around);
  return Node(ExpressionKind::kKeyword, At(keyword).upper, At(keyword).position);
}

Expression TreeBuilder::Build(Sql::PredicateContext* context) {
  auto* test = context->membership();
  if (test == nullptr) return Build(context->sum());
  const Descent descent(*this, context,
                        (test->negated != nullptr ? 2 : 1) + (test->query() != nullptr ? 1 : 0));

  Expression call = Call(At(test->op).upper, Whole(context), Build(context->sum()));
  if (call.text == "SIMILAR") call.text += " TO";
  if (test->symmetric != nullptr) call.text += " SYMMETRIC";
  if (test->query() != nullptr) call.arguments.push_back(BuildSubquery(test->query()));
  if (auto* list = test->expressions()) {
    for (auto* item : list->expression()) call.arguments.push_back(Build(item));
  }
  for (auto* operand : test->sum()) call.arguments.push_back(Build(operand));
  return NegateIf(test->negated != nullptr, std::move(call));
}

Expression TreeBuilder::Build(Sql::FactorContext* context) {
  const Descent descent(*this, context, context->signs.size() + context->accessors.size());
  auto* primary = context->primary();
  Expression value = Build(primary);
  for (auto* accessor : context->accessors) {
    value = Access(std::move(value), accessor, Between(primary, accessor));
  }
  return ApplyPrefixes(context->signs, std::move(value), context);
}

Expression TreeBuilder::Access(Expression value, Sql::AccessorContext* context, Position position) {
  if (value.kind == ExpressionKind::kStar) throw SyntaxError("nothing can follow .*", Whole(context));
  if (context->star() != nullptr) return Node(ExpressionKind::kStar, "*", position, std::move(value));
  if (auto* field = context->name()) {
    return Node(ExpressionKind::kField, Build(field).text, position, std::move(value));
  }
  std::vector<Expression> items = Build(context->expressions());
  const std::string_view before = tokens_[context->start->getTokenIndex() - 1].upper;
  if (value.kind == ExpressionKind::kColumn && (before == "ARRAY" || before == "MAP")) {
    Expression collection = Call(before, position);
    collection.arguments = std::move(items);
    return collection;
  }
  if (items.size() > 1) throw SyntaxError("a subscript is one expression", Whole(context));
  return Call("ITEM", position, std::move(value), std::move(items.front()));
}

Expression TreeBuilder::Build(Sql::PrimaryContext* context) {
  if (auto* parenthesized = As<Sql::ParenthesizedContext>(context)) return Build(parenthesized);
  const Descent descent(*this, context);
  if (As<Sql::LiteralContext>(context) != nullptr) return ReadLiteral(First(context));
  if (As<Sql::ReferenceContext>(context) != nullptr) return BuildReference(First(context));
  if (auto* function = As<Sql::FunctionContext>(context)) return Build(function);
  if (auto* special = As<Sql::SpecialContext>(context)) return Build(special->specialCall());
  if (auto* typed = As<Sql::TypedLiteralContext>(context)) return Build(typed);
  if (auto* interval = As<Sql::IntervalContext>(context)) return Build(interval);
  if (auto* case_of = As<Sql::CaseOfContext>(context)) return Build(case_of);
  if (auto* cast = As<Sql::CastContext>(context)) return Build(cast);
  if (auto* exists = As<Sql::ExistsContext>(context)) {
    const Descent to_subquery(*this, context);
    return Call("EXISTS", Whole(context), BuildSubquery(exists->subquery()->query()));
  }
  return BuildSubquery(As<Sql::ScalarQueryContext>(context)->query());
}

Expression TreeBuilder::Build(Sql::ParenthesizedContext* context) {
  const std::vector<Sql::ExpressionContext*> items = context->expressions()->expression();
  if (items.size() == 1) return Build(items.front());
  const Descent descent(*this, context);
  Expression row = Call("ROW", Whole(context));
  row.arguments = BuildEach(items);
  return row;
}

Expression TreeBuilder::BuildSubquery(Sql::QueryContext* context) {
  Expression subquery = Node(ExpressionKind::kSubquery, "", Whole(context));
  subquery.query = Share(Build(context));
  return subquery;
}

Expression TreeBuilder::Build(Sql::TypedLiteralContext* context) {
  ExpressionKind kind = ExpressionKind::kTimestamp;
  if (First(context).upper == "DATE") kind = ExpressionKind::kDate;
  if (First(context).upper == "TIME") kind = ExpressionKind::kTime;
  return Node(kind, ReadName(Last(context)).text, Whole(context));
}

Expression TreeBuilder::Build(Sql::IntervalContext* context) {
  const bool negative = context->sign != nullptr && At(context->sign).text == "-";
  const Descent descent(*this, context, negative ? 2 : 1);
  Expression interval = Node(ExpressionKind::kInterval, ReadName(At(context->STRING())).text, Whole(context));
  interval.arguments = BuildEach(context->intervalUnits()->timeUnit());
  if (negative) return Call("-", Whole(context), std::move(interval));
  return interval;
}

Expression TreeBuilder::Build(Sql::TimeUnitContext* context) { return ReadTimeUnit(First(context)); }

Expression TreeBuilder::Build(Sql::CaseOfContext* context) {
  Expression call = Call(context->subject != nullptr ? "SIMPLE CASE" : "CASE", Whole(context));
  if (context->subject != nullptr) call.arguments.push_back(Build(context->subject));
  for (auto* when : context->whenClause()) {
    Expression condition = Build(when->conditions[0]);
    if (when->conditions.size() > 1) {
      condition = Call("ROW", Whole(when));
      for (auto* value : when->conditions) condition.arguments.push_back(Build(value));
    }
    call.arguments.push_back(std::move(condition));
    call.arguments.push_back(Build(when->result));
  }
  call.arguments.push_back(context->otherwise != nullptr
                               ? Build(context->otherwise)
                               : Node(ExpressionKind::kNull, "NULL", Last(context).position));
  return call;
}

Expression TreeBuilder::Build(Sql::CastContext* context) {
  const std::string_view name = First(context).upper;
  Expression cast = Node(name == "CAST" ? ExpressionKind::kCast : ExpressionKind::kTryCast, name,
                         Whole(context), Build(context->expression()));
  cast.type = Share(Build(context->typeName()));
  return cast;
}

Expression TreeBuilder::Build(Sql::SpecialCallContext* context) {
  Expression call = Call(First(context).upper, Whole(context));
  if (call.text == "TRIM") {
    call.arguments.push_back(KeywordOr("BOTH", context->side, call.position));
    if (context->expression().size() == 1)
      call.arguments.push_back(Node(ExpressionKind::kString, " ", call.position));
  }
  for (antlr4::tree::ParseTree* child : context->children) {
    if (auto* unit = dynamic_cast<Sql::TimeUnitContext*>(child)) call.arguments.push_back(Build(unit));
    if (auto* sum = dynamic_cast<Sql::SumContext*>(child)) call.arguments.push_back(Build(sum));
    if (auto* operand = dynamic_cast<Sql::ExpressionContext*>(child))
      call.arguments.push_back(Build(operand));
  }
  return call;
}

Expression TreeBuilder::Build(Sql::FunctionContext* context) {
  Expression call = Build(context->call());
  call.position = Whole(context);
  if (auto* filter = context->callFilter()) call.filter = Share(Build(filter->expression()));
  if (auto* over = context->over()) {
    call.over = Share(over->window() != nullptr ? Build(over->window())
                                                : WindowSpecification{.position = Last(over).position,
                                                                      .base = Build(over->name())});
  }
  return call;
}

Expression TreeBuilder::Build(Sql::CallContext* context) {
  Expression call = Call(UpperAscii(ReadName(First(context)).text), Whole(context));
  call.distinct = IsDistinct(context->quantifier());
  call.arguments = BuildEach(context->argument());
  if ((call.text == "TIMESTAMPADD" || call.text == "TIMESTAMPDIFF") && !call.arguments.empty()) {
    const Token& unit = First(context->argument(0));
    Expression keyword = ReadTimeUnit(unit);
    if (call.arguments[0].kind != ExpressionKind::kColumn) {
      throw SyntaxError(fmt::format("the first argument of {} is a time unit alone", call.text),
                        call.arguments[0].position);
    }
    call.arguments[0] = std::move(keyword);
  }
  const auto is_key = [](Sql::ArgumentContext* argument) { return argument->jsonKey() != nullptr; };
  if (!call.text.starts_with("JSON_OBJECT") &&
      (context->jsonValue(0) != nullptr || std::ranges::any_of(context->argument(), is_key)))
    throw SyntaxError("only JSON_OBJECT takes KEY and VALUE", call.position);
  if (context->star() != nullptr) call.arguments.push_back(Build(context->star()));
  if (auto* clauses = context->jsonClauses()) {
    if (!call.text.starts_with("JSON_")) {
      throw SyntaxError("only JSON functions take RETURNING, ON EMPTY and ON ERROR", Whole(clauses));
    }
    if (clauses->typeName() != nullptr) call.type = Share(Build(clauses->typeName()));
    for (auto* fallback : clauses->jsonFallback()) call.arguments.push_back(Build(fallback));
  }
  return call;
}

Expression TreeBuilder::Build(Sql::JsonFallbackContext* context) {
  const Descent descent(*this, context);
  const std::string name = fmt::format("ON {}", Last(context).upper);
  if (context->expression() != nullptr) return Call(name, Whole(context), Build(context->expression()));
  const Token& word = First(context);
  return Call(name, Whole(context),
              word.upper == "ERROR" || word.upper == "ABSENT"
                  ? Node(ExpressionKind::kKeyword, std::string(word.upper), word.position)
                  : ReadLiteral(word));
}

Expression TreeBuilder::Build(Sql::ArgumentContext* context) {
  if (context->jsonKey() != nullptr) return ReadLiteral(Last(context));
  const bool named = context->argumentName() != nullptr;
  const Descent descent(*this, context, named ? 1 : 0);
  Expression value =
      context->expression() != nullptr ? Build(context->expression()) : Build(context->tableArgument());
  if (auto* partition = context->tablePartition()) {
    if (value.kind != ExpressionKind::kTable && value.kind != ExpressionKind::kSubquery) {
      throw SyntaxError("only a table can be partitioned", value.position, "write TABLE before its name");
    }
    value.kind = ExpressionKind::kTable;
    for (auto* key :
         partition->name() != nullptr ? std::vector{partition->name()} : partition->nameList()->name()) {
      value.arguments.push_back(Node(ExpressionKind::kColumn, Build(key).text, Whole(key)));
    }
  }
  if (!named) return value;
  return Node(ExpressionKind::kNamedArgument, UpperAscii(ReadName(First(context)).text), Whole(context),
              std::move(value));
}

Expression TreeBuilder::Build(Sql::TableArgumentContext* context) {
  const Descent descent(*this, context);
  if (auto* name = context->objectName()) return Node(ExpressionKind::kTable, Build(name).text, Whole(name));
  Expression table = BuildSubquery(context->subquery()->query());
  table.kind = ExpressionKind::kTable;
  return table;
}

}  // namespace penstock::dsl
