#include "dsl/tree_builder.h"

#include <SqlParser.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "dsl/literals.h"
#include "dsl/parser.h"
#include "dsl/utf8.h"

namespace penstock::dsl {
namespace {

using Sql = penstock_grammar::SqlParser;
using Context = antlr4::ParserRuleContext;

template <typename Alternative>
Alternative* As(Context* context) {
  return dynamic_cast<Alternative*>(context);
}

template <typename Node>
std::shared_ptr<const Node> Share(Node node) {
  return std::make_shared<const Node>(std::move(node));
}

// Moves its arguments, where a braced list would copy whole subtrees.
template <typename... Arguments>
Expression Node(ExpressionKind kind, std::string_view text, Position position, Arguments... arguments) {
  Expression node = {.kind = kind, .position = position, .text = std::string(text)};
  (node.arguments.push_back(std::move(arguments)), ...);
  return node;
}

template <typename... Arguments>
Expression Call(std::string_view name, Position position, Arguments... arguments) {
  return Node(ExpressionKind::kCall, name, position, std::move(arguments)...);
}

Expression NegateIf(bool negated, Expression expression) {
  if (!negated) return expression;
  const Position position = expression.position;
  return Call("NOT", position, std::move(expression));
}

bool IsCall(const Expression& expression, std::string_view name) {
  return expression.kind == ExpressionKind::kCall && expression.text == name;
}

Query SelectAllFrom(Relation relation, Position position) {
  Select select = {.from = std::move(relation)};
  select.items.push_back({.expression = Node(ExpressionKind::kStar, "*", position)});
  return {.position = position, .body = std::move(select)};
}

// Has a Build for each rule of the grammar.
class TreeBuilder {
 public:
  explicit TreeBuilder(std::span<const Token> tokens) : tokens_(tokens) {}

  Statement BuildStatement(Context* context) {
    const char* begin = std::to_address(First(context).text.begin());
    const char* end = std::to_address(Last(context).text.end());
    return {.position = Whole(context), .text = std::string(begin, end), .body = BuildBody(context)};
  }

 private:
  // Accounts for levels of the tree before what lies below them is built, since a tree that is too
  // deep could not even be destroyed. All the operands of a chain count as its deepest one.
  class Descent {
   public:
    Descent(TreeBuilder& builder, Context* context, size_t levels = 1)
        : depth_(builder.depth_), levels_(levels) {
      if (depth_ + levels > kMaxTreeDepth) {
        throw SyntaxError(
            fmt::format("the statement is too complex: it is more than {} operations deep", kMaxTreeDepth),
            builder.First(context).position,
            "group a long chain with parentheses, or move some of it into a view");
      }
      depth_ += levels;
    }
    ~Descent() { depth_ -= levels_; }
    Descent(const Descent&) = delete;
    Descent& operator=(const Descent&) = delete;

   private:
    size_t& depth_;
    size_t levels_;
  };

  // Tokens and names

  const Token& At(const antlr4::Token* token) const { return tokens_[token->getTokenIndex()]; }
  const Token& At(antlr4::tree::TerminalNode* terminal) const { return At(terminal->getSymbol()); }
  const Token& First(const Context* context) const { return At(context->start); }
  const Token& Last(const Context* context) const { return At(context->stop); }
  Position Between(const Context* first, const Context* last) const { return Span(First(first), Last(last)); }
  Position Whole(const Context* context) const { return Between(context, context); }

  // Builds each of a rule's repeated parts.
  template <typename Part>
  auto BuildEach(const std::vector<Part*>& parts) {
    std::vector<decltype(Build(parts.front()))> built;
    built.reserve(parts.size());
    for (Part* part : parts) built.push_back(Build(part));
    return built;
  }

  Name Build(Sql::NameContext* context) { return ReadName(First(context)); }
  Name Build(Sql::AliasContext* context) { return ReadName(Last(context)); }

  std::vector<Name> Build(Sql::NameListContext* context) {
    return context != nullptr ? BuildEach(context->name()) : std::vector<Name>();
  }

  Name Build(Sql::ObjectNameContext* context) {
    std::vector<Name> parts = BuildEach(context->name());
    const size_t count = parts.size();
    if (count == 2 && parts[0].text == kSystemSchema)
      return {.text = parts[0].text + "." + parts[1].text, .position = Whole(context)};
    if (count > 3 || (count == 3 && parts[0].text != "default_catalog") ||
        (count >= 2 && parts[count - 2].text != "default_database")) {
      throw SyntaxError(
          "catalogs and databases are not supported", Whole(context),
          "all tables and views share one namespace; a name with a dot in it goes in back quotes");
    }
    return std::move(parts.back());
  }

  // Statements

  Statement::Body BuildBody(Context* context) {
    if (auto* run = As<Sql::RunContext>(context)) return Build(run);
    if (auto* table = As<Sql::CreateTableContext>(context)) return Build(table);
    if (auto* view = As<Sql::CreateViewContext>(context)) return Build(view);
    if (auto* drop = As<Sql::DropContext>(context)) {
      return Drop{.kind = drop->view != nullptr ? Drop::Kind::kView : Drop::Kind::kTable,
                  .name = Build(drop->objectName()),
                  .temporary = drop->temporary != nullptr,
                  .if_exists = drop->ifExists != nullptr};
    }
    if (auto* set = As<Sql::SetContext>(context)) {
      return set->option() != nullptr ? Set{Build(set->option())} : Set{};
    }
    if (auto* reset = As<Sql::ResetOptionContext>(context)) {
      return reset->STRING() != nullptr ? Reset{ReadName(Last(reset))} : Reset{};
    }
    if (auto* show = As<Sql::ShowContext>(context)) {
      if (show->jobs != nullptr) return Show{Show::Kind::kJobs};
      return Show{show->views != nullptr ? Show::Kind::kViews : Show::Kind::kTables};
    }
    if (auto* show = As<Sql::ShowCreateContext>(context)) {
      return ShowCreate{.name = Build(show->objectName()), .view = show->view != nullptr};
    }
    if (auto* describe = As<Sql::DescribeContext>(context)) {
      if (describe->STRING() != nullptr) return DescribeJob{ReadName(Last(describe))};
      return Describe{Build(describe->objectName())};
    }
    if (auto* analyze = As<Sql::AnalyzeContext>(context)) {
      Statement::Body body;
      auto& subject = body.emplace<Analyze>().subject;
      if (analyze->query() != nullptr) subject = Build(analyze->query());
      if (analyze->query() == nullptr) subject = ReadName(Last(analyze));
      return body;
    }
    auto* stop = As<Sql::StopJobContext>(context);
    return StopJob{.job = ReadName(At(stop->STRING())), .drain = stop->drain != nullptr};
  }

  Statement::Body Build(Sql::RunContext* context) {
    const auto explained_if_asked = [&](auto subject) -> Statement::Body {
      if (context->explain == nullptr) return subject;
      Statement::Body body;
      body.emplace<Explain>().subject = std::move(subject);
      return body;
    };
    if (context->query() != nullptr) return explained_if_asked(Build(context->query()));
    return explained_if_asked(Build(context->insert()));
  }

  Insert Build(Sql::InsertContext* context) {
    Insert insert;
    insert.position = Whole(context);
    insert.table = Build(context->objectName());
    insert.overwrite = context->overwrite != nullptr;
    insert.columns = Build(context->nameList());
    insert.query = Build(context->query());
    return insert;
  }

  // Its tokens but those of `omitted`, if there is one, with a space wherever anything was between two.
  std::string Definition(const Context* context, const Context* omitted) const {
    std::string text(First(context).text);
    for (const Token* token = &First(context) + 1; token <= &Last(context); ++token) {
      if (omitted != nullptr && token >= &First(omitted) && token <= &Last(omitted)) continue;
      const Token& previous = token[-1];
      if (token->offset != previous.offset + previous.position.length) text += ' ';
      text += token->text;
    }
    return text;
  }

  CreateView Build(Sql::CreateViewContext* context) {
    CreateView view;
    view.name = Build(context->objectName());
    view.temporary = context->temporary != nullptr;
    view.if_not_exists = context->ifNotExists() != nullptr;
    view.columns = Build(context->nameList());
    view.comment = Build(context->comment());
    view.query = Build(context->query());
    view.definition = Definition(context, context->ifNotExists());
    return view;
  }

  CreateTable Build(Sql::CreateTableContext* context) {
    CreateTable table;
    table.name = Build(context->objectName());
    table.temporary = context->temporary != nullptr;
    table.if_not_exists = context->ifNotExists() != nullptr;
    for (Context* element : context->tableElement()) {
      if (auto* column = As<Sql::ColumnContext>(element)) {
        table.columns.push_back(Build(column));
        if (column->primaryKey() != nullptr) SetPrimaryKey(table, column, {table.columns.back().name});
      } else if (auto* key = As<Sql::TableKeyContext>(element)) {
        SetPrimaryKey(table, key, Build(key->nameList()));
      } else {
        if (table.watermark) throw SyntaxError("a table can have only one watermark", Whole(element));
        auto* watermark = As<Sql::WatermarkContext>(element);
        Name name = Build(watermark->name());
        Expression expression = Build(watermark->expression());
        table.watermark = {Whole(element), std::move(name), std::move(expression)};
      }
    }
    table.comment = Build(context->comment());
    table.options = BuildEach(context->option());
    table.definition = Definition(context, context->ifNotExists());
    return table;
  }

  template <typename Element>
  void SetPrimaryKey(CreateTable& table, Element* element, std::vector<Name> columns) {
    const Position position = Whole(element->primaryKey());
    if (table.primary_key) {
      throw SyntaxError("a table can have only one primary key", position,
                        "a key of several columns is written PRIMARY KEY (a, b) NOT ENFORCED");
    }
    if (element->notEnforced() == nullptr) {
      throw SyntaxError("an enforced primary key is not supported", position, "add NOT ENFORCED");
    }
    table.primary_key = {position, std::move(columns)};
  }

  ColumnDefinition Build(Sql::ColumnContext* context) {
    ColumnDefinition column = {.name = Build(context->name())};
    column.comment = Build(context->comment());
    if (context->expression() != nullptr) {
      column.kind = ColumnDefinition::Kind::kComputed;
      column.expression = Build(context->expression());
      return column;
    }
    column.type = Build(context->typeName());
    if (auto* metadata = context->metadata()) {
      column.kind = ColumnDefinition::Kind::kMetadata;
      if (metadata->STRING() != nullptr) column.metadata_key = ReadName(At(metadata->STRING()));
      column.is_virtual = metadata->isVirtual != nullptr;
    }
    return column;
  }

  std::string Build(Sql::CommentContext* context) {
    return context != nullptr ? ReadName(Last(context)).text : "";
  }
  Option Build(Sql::OptionContext* context) {
    return {ReadName(At(context->key)), ReadName(At(context->value))};
  }

  // Queries

  Query Build(Sql::SubqueryContext* context) { return Build(context->query()); }

  Query Build(Sql::QueryContext* context) {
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

  CommonTable Build(Sql::CommonTableContext* context) {
    CommonTable table = {.name = Build(context->name())};
    table.columns = Build(context->nameList());
    table.query = Share(Build(context->subquery()));
    return table;
  }

  template <typename Chain>
  Query BuildSetOperations(Chain* context) {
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

  Query Build(Sql::IntersectChainContext* context) { return BuildSetOperations(context); }

  Query Build(Sql::QueryTermContext* context) {
    if (context->select() != nullptr) return {.position = Whole(context), .body = Build(context->select())};
    if (context->subquery() != nullptr) return Build(context->subquery());
    if (auto* table = context->objectName()) {
      const Descent descent(*this, context);
      return SelectAllFrom({.position = Whole(table), .name = Build(table)}, Whole(context));
    }
    Values values;
    for (Expression& row : Build(context->expressions())) {
      if (IsCall(row, "ROW")) {
        values.rows.push_back(std::move(row.arguments));
      } else {
        values.rows.emplace_back().push_back(std::move(row));
      }
    }
    return {.position = Whole(context), .body = std::move(values)};
  }

  Select Build(Sql::SelectContext* context) {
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

  static bool IsDistinct(const Sql::QuantifierContext* context) {
    return context != nullptr && context->distinct != nullptr;
  }

  SelectItem Build(Sql::SelectItemContext* context) {
    SelectItem item = {.expression = context->star() != nullptr ? Build(context->star())
                                                                : Build(context->expression())};
    if (auto* alias = context->alias()) {
      if (item.expression.kind == ExpressionKind::kStar)
        throw SyntaxError("* cannot have an alias", Whole(alias));
      item.alias = Build(alias);
    }
    return item;
  }

  Expression Build(Sql::StarContext* context) { return Node(ExpressionKind::kStar, "*", Whole(context)); }

  Expression Build(Sql::GroupingContext* context) {
    if (context->expression() != nullptr) return Build(context->expression());
    const Descent descent(*this, context);
    Expression sets = Call(First(context).text == "(" ? "ROW" : "GROUPING SETS", Whole(context));
    sets.arguments = BuildEach(context->grouping());
    return sets;
  }

  std::vector<SortKey> Build(Sql::OrderByContext* context) {
    return context != nullptr ? BuildEach(context->sortKey()) : std::vector<SortKey>();
  }

  SortKey Build(Sql::SortKeyContext* context) {
    SortKey key = {.expression = Build(context->expression()), .descending = context->descending != nullptr};
    if (context->first != nullptr) key.nulls = NullOrder::kFirst;
    if (context->last != nullptr) key.nulls = NullOrder::kLast;
    return key;
  }

  WindowSpecification Build(Sql::WindowContext* context) {
    WindowSpecification window = {.position = Whole(context)};
    if (context->name() != nullptr) window.base = Build(context->name());
    if (context->expressions() != nullptr) window.partition_by = Build(context->expressions());
    window.order_by = Build(context->orderBy());
    if (context->frame() != nullptr) window.frame = Build(context->frame());
    return window;
  }

  Frame Build(Sql::FrameContext* context) {
    Frame frame = {.unit = context->range != nullptr ? Frame::Unit::kRange : Frame::Unit::kRows,
                   .position = Whole(context)};
    frame.start = Build(context->low);
    frame.end = context->high != nullptr ? Build(context->high) : FrameBound{.position = frame.position};
    return frame;
  }

  FrameBound Build(Sql::FrameBoundContext* context) {
    using enum FrameBound::Kind;
    FrameBound bound = {.position = Whole(context)};
    if (context->sum() != nullptr) bound.offset = Build(context->sum());
    if (context->preceding != nullptr) bound.kind = bound.offset ? kPreceding : kUnboundedPreceding;
    if (context->following != nullptr) bound.kind = bound.offset ? kFollowing : kUnboundedFollowing;
    return bound;
  }

  // Relations

  static Relation Join(Relation left, Relation right, Position position) {
    Relation join = {.kind = Relation::Kind::kJoin, .position = position};
    join.inputs.push_back(std::move(left));
    join.inputs.push_back(std::move(right));
    return join;
  }

  Relation BuildFrom(Sql::SelectContext* context) {
    const Descent descent(*this, context->operands.front(), context->commas.size());
    Relation from = Build(context->operands.front());
    for (size_t i = 0; i < context->commas.size(); ++i) {
      from = Join(std::move(from), Build(context->operands[i + 1]), At(context->commas[i]).position);
    }
    return from;
  }

  Relation Build(Sql::JoinChainContext* context) {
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

  static JoinKind JoinKindOf(std::string_view keyword) {
    if (keyword == "CROSS") return JoinKind::kCross;
    if (keyword == "LEFT") return JoinKind::kLeft;
    if (keyword == "RIGHT") return JoinKind::kRight;
    return keyword == "FULL" ? JoinKind::kFull : JoinKind::kInner;
  }

  static void CheckJoinCondition(const Relation& join) {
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

  Relation Build(Sql::AliasedRelationContext* context) {
    Relation relation = Build(context->relation());
    if (context->alias() != nullptr) {
      if (relation.alias) throw SyntaxError("this table already has an alias", Whole(context->alias()));
      relation.alias = Build(context->alias());
      relation.column_aliases = Build(context->nameList());
    }
    return relation;
  }

  Relation Build(Sql::RelationContext* context) {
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

  Expression BuildTableFunction(Sql::CallContext* context) {
    const Descent descent(*this, context);
    Expression call = Build(context);
    for (Expression& argument : call.arguments) {
      Expression& value = argument.kind == ExpressionKind::kNamedArgument ? argument.arguments[0] : argument;
      if (value.kind == ExpressionKind::kSubquery) value.kind = ExpressionKind::kTable;
    }
    return call;
  }

  // Operators

  std::vector<Expression> Build(Sql::ExpressionsContext* context) { return BuildEach(context->expression()); }
  Expression Build(Sql::ExpressionContext* context) { return BuildConnective("OR", context); }
  Expression Build(Sql::ConjunctionContext* context) { return BuildConnective("AND", context); }
  Expression Build(Sql::SumContext* context) { return BuildLeftToRight(context); }
  Expression Build(Sql::ProductContext* context) { return BuildLeftToRight(context); }

  template <typename Chain>
  Expression BuildConnective(std::string_view name, Chain* context) {
    if (context->operands.size() == 1) return Build(context->operands.front());
    const Descent descent(*this, context);
    Expression call = Call(name, Whole(context));
    call.arguments = BuildEach(context->operands);
    return call;
  }

  template <typename Chain>
  Expression BuildLeftToRight(Chain* context) {
    const Descent descent(*this, context, context->operators.size());
    Expression left = Build(context->operands.front());
    for (size_t i = 0; i < context->operators.size(); ++i) {
      auto* right = context->operands[i + 1];
      left = Call(At(context->operators[i]).text, Between(context, right), std::move(left), Build(right));
    }
    return left;
  }

  Expression ApplyPrefixes(const std::vector<antlr4::Token*>& prefixes, Expression operand,
                           Context* context) {
    for (auto prefix = prefixes.rbegin(); prefix != prefixes.rend(); ++prefix) {
      operand = Call(At(*prefix).upper, Span(At(*prefix), Last(context)), std::move(operand));
    }
    return operand;
  }

  Expression Build(Sql::NegationContext* context) {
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

  static std::string ComparisonName(std::string_view op) {
    if (op == "!=") return "<>";
    if (op == "UNKNOWN") return "IS NULL";
    if (op == "DISTINCT") return "IS DISTINCT FROM";
    return op.size() <= 2 ? std::string(op) : fmt::format("IS {}", op);
  }

  Expression KeywordOr(std::string_view otherwise, const antlr4::Token* keyword, Position around) const {
    if (keyword == nullptr) return Node(ExpressionKind::kKeyword, otherwise, around);
    return Node(ExpressionKind::kKeyword, At(keyword).upper, At(keyword).position);
  }

  Expression Build(Sql::PredicateContext* context) {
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

  Expression Build(Sql::FactorContext* context) {
    const Descent descent(*this, context, context->signs.size() + context->accessors.size());
    auto* primary = context->primary();
    Expression value = Build(primary);
    for (auto* accessor : context->accessors) {
      value = Access(std::move(value), accessor, Between(primary, accessor));
    }
    return ApplyPrefixes(context->signs, std::move(value), context);
  }

  Expression Access(Expression value, Sql::AccessorContext* context, Position position) {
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

  // Operands

  Expression Build(Sql::PrimaryContext* context) {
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

  Expression Build(Sql::ParenthesizedContext* context) {
    const std::vector<Sql::ExpressionContext*> items = context->expressions()->expression();
    if (items.size() == 1) return Build(items.front());
    const Descent descent(*this, context);
    Expression row = Call("ROW", Whole(context));
    row.arguments = BuildEach(items);
    return row;
  }

  static Expression BuildReference(const Token& token) {
    constexpr std::array<std::string_view, 5> kCalledWithoutParentheses = {
        "CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", "LOCALTIME", "LOCALTIMESTAMP"};
    if (std::ranges::count(kCalledWithoutParentheses, token.upper) > 0)
      return Call(token.upper, token.position);
    if (token.upper == "UNKNOWN") return ReadLiteral(token);
    return Node(ExpressionKind::kColumn, ReadName(token).text, token.position);
  }

  Expression BuildSubquery(Sql::QueryContext* context) {
    Expression subquery = Node(ExpressionKind::kSubquery, "", Whole(context));
    subquery.query = Share(Build(context));
    return subquery;
  }

  Expression Build(Sql::TypedLiteralContext* context) {
    ExpressionKind kind = ExpressionKind::kTimestamp;
    if (First(context).upper == "DATE") kind = ExpressionKind::kDate;
    if (First(context).upper == "TIME") kind = ExpressionKind::kTime;
    return Node(kind, ReadName(Last(context)).text, Whole(context));
  }

  Expression Build(Sql::IntervalContext* context) {
    const bool negative = context->sign != nullptr && At(context->sign).text == "-";
    const Descent descent(*this, context, negative ? 2 : 1);
    Expression interval =
        Node(ExpressionKind::kInterval, ReadName(At(context->STRING())).text, Whole(context));
    interval.arguments = BuildEach(context->intervalUnits()->timeUnit());
    if (negative) return Call("-", Whole(context), std::move(interval));
    return interval;
  }

  Expression Build(Sql::TimeUnitContext* context) { return ReadTimeUnit(First(context)); }

  Expression Build(Sql::CaseOfContext* context) {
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

  Expression Build(Sql::CastContext* context) {
    const std::string_view name = First(context).upper;
    Expression cast = Node(name == "CAST" ? ExpressionKind::kCast : ExpressionKind::kTryCast, name,
                           Whole(context), Build(context->expression()));
    cast.type = Share(Build(context->typeName()));
    return cast;
  }

  // Calls

  Expression Build(Sql::SpecialCallContext* context) {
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

  Expression Build(Sql::FunctionContext* context) {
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

  static std::string ReadUpperName(const Token& token) {
    std::string name = ReadName(token).text;
    std::ranges::transform(name, name.begin(), ToUpperAscii);
    return name;
  }

  Expression Build(Sql::CallContext* context) {
    Expression call = Call(ReadUpperName(First(context)), Whole(context));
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

  Expression Build(Sql::JsonFallbackContext* context) {
    const Descent descent(*this, context);
    const std::string name = fmt::format("ON {}", Last(context).upper);
    if (context->expression() != nullptr) return Call(name, Whole(context), Build(context->expression()));
    const Token& word = First(context);
    return Call(name, Whole(context),
                word.upper == "ERROR" || word.upper == "ABSENT"
                    ? Node(ExpressionKind::kKeyword, std::string(word.upper), word.position)
                    : ReadLiteral(word));
  }

  Expression Build(Sql::ArgumentContext* context) {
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
    return Node(ExpressionKind::kNamedArgument, ReadUpperName(First(context)), Whole(context),
                std::move(value));
  }

  Expression Build(Sql::TableArgumentContext* context) {
    const Descent descent(*this, context);
    if (auto* name = context->objectName())
      return Node(ExpressionKind::kTable, Build(name).text, Whole(name));
    Expression table = BuildSubquery(context->subquery()->query());
    table.kind = ExpressionKind::kTable;
    return table;
  }

  // Types

  TypeName Build(Sql::TypeNameContext* context) {
    const std::vector<Sql::TypeSuffixContext*> suffixes = context->typeSuffix();
    const auto collections = std::ranges::count_if(suffixes, [](auto* suffix) { return suffix->collection; });
    const Descent descent(*this, context, 1 + static_cast<size_t>(collections));
    TypeName type = Build(context->baseType());
    for (auto* suffix : suffixes) {
      if (suffix->collection == nullptr) {
        type.not_null = suffix->notNull != nullptr;
        continue;
      }
      TypeName collection = {.name = std::string(First(suffix).upper), .position = Between(context, suffix)};
      collection.elements.push_back(std::move(type));
      type = std::move(collection);
    }
    return type;
  }

  TypeName Build(Sql::BaseTypeContext* context) {
    TypeName type = {.name = std::string(First(context).upper), .position = Whole(context)};
    if (auto* row = As<Sql::RowTypeContext>(context)) {
      for (auto* field : row->rowField()) {
        type.field_names.push_back(Build(field->name()));
        type.elements.push_back(Build(field->typeName()));
      }
    } else if (auto* interval = As<Sql::IntervalTypeContext>(context)) {
      const std::vector<Expression> units = BuildEach(interval->intervalUnits()->timeUnit());
      type.name += " " + units.front().text + (units.size() > 1 ? " TO " + units.back().text : "");
    } else {
      auto* named = As<Sql::NamedTypeContext>(context);
      type.name = CanonicalName(named);
      if (auto* arguments = named->typeArguments()) {
        for (auto* parameter : arguments->INTEGER())
          type.parameters.push_back(ReadTypeParameter(At(parameter)));
        type.elements = BuildEach(arguments->typeName());
      }
    }
    return type;
  }

  std::string CanonicalName(Sql::NamedTypeContext* context) const {
    std::string name(First(context).upper);
    if (auto* second = context->typeWord()) name += fmt::format(" {}", First(second).upper);
    if (name == "DOUBLE PRECISION") name = "DOUBLE";
    if (name == "CHAR VARYING" || name == "CHARACTER VARYING") name = "VARCHAR";
    if (auto* zone = context->timeZone()) {
      if (name != "TIMESTAMP" && name != "TIME") {
        throw SyntaxError("only TIME and TIMESTAMP can have a time zone", Whole(zone));
      }
      if (zone->without == nullptr) name += zone->local != nullptr ? "_LTZ" : "_TZ";
    }
    return name;
  }

  std::span<const Token> tokens_;
  size_t depth_ = 0;
};

}  // namespace

Statement BuildStatement(antlr4::ParserRuleContext& statement, std::span<const Token> tokens) {
  return TreeBuilder(tokens).BuildStatement(&statement);
}

}  // namespace penstock::dsl
