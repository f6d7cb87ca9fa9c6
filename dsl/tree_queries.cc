// Queries, their clauses, and the items of FROM.

#include <fmt/core.h>
#include <utility>
#include <vector>
#include "dsl/tree_builder.h"

namespace penstock::dsl {
namespace {

Query SelectAllFrom(Relation relation, Position position) {
  Select select = {.from = std::move(relation)};
  select.items.push_back({.expression = Node(ExpressionKind::kStar, "*", position)});
  return {.position = position, .body = std::move(select)};
}

Relation Join(Relation left, Relation right, Position position) {
  Relation join = {.kind = Relation::Kind::kJoin, .position = position};
  join.inputs.push_back(std::move(left));
  join.inputs.push_back(std::move(right));
  return join;
}

JoinKind JoinKindOf(std::string_view keyword) {
  if (keyword == "CROSS") return JoinKind::kCross;
  if (keyword == "LEFT") return JoinKind::kLeft;
  if (keyword == "RIGHT") return JoinKind::kRight;
  return keyword == "FULL" ? JoinKind::kFull : JoinKind::kInner;
}

void CheckJoinCondition(const Relation& join) {
  const bool has_condition = join.condition || !join.using_columns.empty();
  const bool needs_condition = !join.natural && join.join != JoinKind::kCross;
  if (needs_condition && !has_condition) {
    throw SyntaxError("this join needs ON or USING", join.position,
                      "to pair every two rows, write CROSS JOIN");
  }
  if (!needs_condition && has_condition) {
    throw SyntaxError(fmt::format("a {} join cannot have ON or USING", join.natural ? "NATURAL" : "CROSS"),
                      join.position);
  }
}

}  // namespace

Query TreeBuilder::Build(Sql::SubqueryContext* context) { return Build(context->query()); }

Query TreeBuilder::Build(Sql::QueryContext* context) {
  // Any child but the chain is a clause around it, for which the chain may have to be wrapped.
  const bool has_clauses = context->children.size() > 1;
  const bool may_wrap = has_clauses && First(context->unionChain()).text == "(";
  const Descent descent(*this, context, may_wrap ? 2 : 1);

  std::vector<CommonTable> with = BuildEach(context->commonTable());
  Query query = BuildSetOperations(context->unionChain());
  if (!has_clauses) return query;
  if (!query.with.empty() || !query.order_by.empty() || query.limit || query.offset) {
    const Position inner = query.position;
    Relation from = {.kind = Relation::Kind::kSubquery, .position = inner};
    from.query = Share(std::move(query));
    query = SelectAllFrom(std::move(from), inner);
  }
  query.position = Whole(context);
  query.with = std::move(with);
  query.order_by = Build(context->orderBy());
  if (auto* limit = context->rowLimit(); limit != nullptr && limit->INTEGER() != nullptr) {
    query.limit = ReadLiteral(Last(limit));
  }
  if (auto* offset = context->rowOffset()) query.offset = ReadLiteral(At(offset->INTEGER()));
  if (auto* fetch = context->rowFetch()) {
    if (context->rowLimit() != nullptr)
      throw SyntaxError("a query cannot have both LIMIT and FETCH", Whole(fetch));
    query.limit = fetch->INTEGER() != nullptr ? ReadLiteral(At(fetch->INTEGER()))
                                              : Node(ExpressionKind::kInteger, "1", Whole(fetch));
  }
  return query;
}

CommonTable TreeBuilder::Build(Sql::CommonTableContext* context) {
  CommonTable table = {.name = Build(context->name())};
  table.columns = Build(context->nameList());
  table.query = Share(Build(context->subquery()));
  return table;
}

template <typename Chain>
Query TreeBuilder::BuildSetOperations(Chain* context) {
  const auto& operators = context->operators;
  const auto starts_run = [&](size_t i) {
    return i == 0 || First(operators[i]).upper != First(operators[i - 1]).upper ||
           (operators[i]->all == nullptr) != (operators[i - 1]->all == nullptr);
  };
  size_t runs = 0;
  for (size_t i = 0; i < operators.size(); ++i) runs += starts_run(i) ? 1 : 0;
  const Descent descent(*this, context, runs);

  Query query = Build(context->operands.front());
  for (size_t i = 0; i < operators.size(); ++i) {
    if (starts_run(i)) {
      SetOperation operation = {.all = operators[i]->all != nullptr, .position = Whole(operators[i])};
      if (First(operators[i]).upper == "INTERSECT") operation.kind = SetOperation::Kind::kIntersect;
      if (First(operators[i]).upper == "EXCEPT") operation.kind = SetOperation::Kind::kExcept;
      operation.inputs.push_back(std::move(query));
      query = Query{.body = std::move(operation)};
    }
    std::get<SetOperation>(query.body).inputs.push_back(Build(context->operands[i + 1]));
    query.position = Between(context, context->operands[i + 1]);
  }
  return query;
}

Query TreeBuilder::Build(Sql::IntersectChainContext* context) { return BuildSetOperations(context); }

Query TreeBuilder::Build(Sql::QueryTermContext* context) {
  if (context->select() != nullptr) return {.position = Whole(context), .body = Build(context->select())};
  if (context->subquery() != nullptr) return Build(context->subquery());
  if (auto* table = context->objectName()) {
    const Descent descent(*this, context);
    return SelectAllFrom({.position = Whole(table), .name = Build(table)}, Whole(context));
  }
  Values values;
  for (Expression& row : Build(context->expressions())) {
    if (row.IsCall("ROW")) {
      values.rows.push_back(std::move(row.arguments));
    } else {
      values.rows.emplace_back().push_back(std::move(row));
    }
  }
  return {.position = Whole(context), .body = std::move(values)};
}

Select TreeBuilder::Build(Sql::SelectContext* context) {
  Select select = {.distinct = IsDistinct(context->quantifier())};
  select.items = BuildEach(context->selectItem());
  if (!context->operands.empty()) select.from = BuildFrom(context);
  if (context->where != nullptr) select.where = Build(context->where);
  select.group_by = BuildEach(context->grouping());
  if (context->having != nullptr) select.having = Build(context->having);
  if (context->qualify != nullptr) select.qualify = Build(context->qualify);
  for (auto* named : context->namedWindow()) {
    NamedWindow& window = select.windows.emplace_back();
    window.name = Build(named->name());
    window.specification = Build(named->window());
  }
  return select;
}

SelectItem TreeBuilder::Build(Sql::SelectItemContext* context) {
  SelectItem item = {.expression =
                         context->star() != nullptr ? Build(context->star()) : Build(context->expression())};
  if (auto* alias = context->alias()) {
    if (item.expression.kind == ExpressionKind::kStar)
      throw SyntaxError("* cannot have an alias", Whole(alias));
    item.alias = Build(alias);
  }
  return item;
}

Expression TreeBuilder::Build(Sql::StarContext* context) {
  return Node(ExpressionKind::kStar, "*", Whole(context));
}

Expression TreeBuilder::Build(Sql::GroupingContext* context) {
  if (context->expression() != nullptr) return Build(context->expression());
  const Descent descent(*this, context);
  Expression sets = Call(First(context).text == "(" ? "ROW" : "GROUPING SETS", Whole(context));
  sets.arguments = BuildEach(context->grouping());
  return sets;
}

std::vector<SortKey> TreeBuilder::Build(Sql::OrderByContext* context) {
  return context != nullptr ? BuildEach(context->sortKey()) : std::vector<SortKey>();
}

SortKey TreeBuilder::Build(Sql::SortKeyContext* context) {
  SortKey key = {.expression = Build(context->expression()), .descending = context->descending != nullptr};
  if (context->first != nullptr) key.nulls = NullOrder::kFirst;
  if (context->last != nullptr) key.nulls = NullOrder::kLast;
  return key;
}

WindowSpecification TreeBuilder::Build(Sql::WindowContext* context) {
  WindowSpecification window = {.position = Whole(context)};
  if (context->name() != nullptr) window.base = Build(context->name());
  if (context->expressions() != nullptr) window.partition_by = Build(context->expressions());
  window.order_by = Build(context->orderBy());
  if (context->frame() != nullptr) window.frame = Build(context->frame());
  return window;
}

Frame TreeBuilder::Build(Sql::FrameContext* context) {
  Frame frame = {.unit = context->range != nullptr ? Frame::Unit::kRange : Frame::Unit::kRows,
                 .position = Whole(context)};
  frame.start = Build(context->low);
  frame.end = context->high != nullptr ? Build(context->high) : FrameBound{.position = frame.position};
  return frame;
}

FrameBound TreeBuilder::Build(Sql::FrameBoundContext* context) {
  using enum FrameBound::Kind;
  FrameBound bound = {.position = Whole(context)};
  if (context->sum() != nullptr) bound.offset = Build(context->sum());
  if (context->preceding != nullptr) bound.kind = bound.offset ? kPreceding : kUnboundedPreceding;
  if (context->following != nullptr) bound.kind = bound.offset ? kFollowing : kUnboundedFollowing;
  return bound;
}

Relation TreeBuilder::BuildFrom(Sql::SelectContext* context) {
  const Descent descent(*this, context->operands.front(), context->commas.size());
  Relation from = Build(context->operands.front());
  for (size_t i = 0; i < context->commas.size(); ++i) {
    from = Join(std::move(from), Build(context->operands[i + 1]), At(context->commas[i]).position);
  }
  return from;
}

Relation TreeBuilder::Build(Sql::JoinChainContext* context) {
  const std::vector<Sql::JoinContext*> joins = context->join();
  const Descent descent(*this, context, joins.size());
  Relation relation = Build(context->aliasedRelation());
  for (auto* join : joins) {
    auto* keywords = join->joinOperator();
    relation = Join(std::move(relation), Build(join->aliasedRelation()), Whole(keywords));
    relation.join = JoinKindOf(keywords->kind != nullptr ? At(keywords->kind).upper : "INNER");
    relation.natural = keywords->natural != nullptr;
    if (join->expression() != nullptr) relation.condition = Build(join->expression());
    relation.using_columns = Build(join->nameList());
    CheckJoinCondition(relation);
  }
  return relation;
}

Relation TreeBuilder::Build(Sql::AliasedRelationContext* context) {
  Relation relation = Build(context->relation());
  if (context->alias() != nullptr) {
    if (relation.alias) throw SyntaxError("this table already has an alias", Whole(context->alias()));
    relation.alias = Build(context->alias());
    relation.column_aliases = Build(context->nameList());
  }
  return relation;
}

Relation TreeBuilder::Build(Sql::RelationContext* context) {
  if (auto* nested = As<Sql::NestedRelationContext>(context)) return Build(nested->joinChain());
  const Descent descent(*this, context);
  Relation relation = {.position = Whole(context)};
  if (auto* named = As<Sql::NamedRelationContext>(context)) {
    relation.name = Build(named->objectName());
    if (named->asOf() != nullptr) relation.as_of = Build(named->asOf()->sum());
  } else if (auto* function = As<Sql::FunctionRelationContext>(context)) {
    relation.kind = Relation::Kind::kFunction;
    relation.call = BuildTableFunction(function->call());
    relation.with_ordinality = function->withOrdinality() != nullptr;
  } else {
    relation.kind = Relation::Kind::kSubquery;
    relation.query = Share(Build(As<Sql::QueryRelationContext>(context)->query()));
  }
  return relation;
}

Expression TreeBuilder::BuildTableFunction(Sql::CallContext* context) {
  const Descent descent(*this, context);
  Expression call = Build(context);
  for (Expression& argument : call.arguments) {
    Expression& value = argument.kind == ExpressionKind::kNamedArgument ? argument.arguments[0] : argument;
    if (value.kind == ExpressionKind::kSubquery) value.kind = ExpressionKind::kTable;
  }
  return call;
}

}  // namespace penstock::dsl
