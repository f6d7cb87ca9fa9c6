#pragma once

#include <SqlParser.h>
#include <fmt/core.h>

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "dsl/ast.h"
#include "dsl/literals.h"
#include "dsl/parser.h"
#include "dsl/token.h"

namespace penstock::dsl {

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

inline bool IsDistinct(const Sql::QuantifierContext* context) {
  return context != nullptr && context->distinct != nullptr;
}

// Turns the parse of one statement into a tree that refers to neither that nor the tokens, which it borrows.
// Has a Build for each rule of the grammar. Not part of the layer's interface.
class TreeBuilder {
 public:
  explicit TreeBuilder(std::span<const Token> tokens) : tokens_(tokens) {}

  // Of the grammar's `statement` rule. Throws SyntaxError for what the grammar lets through and for a tree
  // that would be too deep.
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

  // tree_statements.cc
  std::vector<Name> Build(Sql::NameListContext* context);
  Name Build(Sql::ObjectNameContext* context);
  Statement::Body BuildBody(Context* context);
  Statement::Body Build(Sql::RunContext* context);
  Insert Build(Sql::InsertContext* context);
  // Its tokens but those of `omitted`, if there is one, with a space wherever anything was between two.
  std::string Definition(const Context* context, const Context* omitted) const;
  CreateView Build(Sql::CreateViewContext* context);
  CreateTable Build(Sql::CreateTableContext* context);
  template <typename Element>
  void SetPrimaryKey(CreateTable& table, Element* element, std::vector<Name> columns);
  ColumnDefinition Build(Sql::ColumnContext* context);
  std::string Build(Sql::CommentContext* context);
  Option Build(Sql::OptionContext* context);

  // tree_queries.cc
  Query Build(Sql::SubqueryContext* context);
  Query Build(Sql::QueryContext* context);
  CommonTable Build(Sql::CommonTableContext* context);
  template <typename Chain>
  Query BuildSetOperations(Chain* context);
  Query Build(Sql::IntersectChainContext* context);
  Query Build(Sql::QueryTermContext* context);
  Select Build(Sql::SelectContext* context);
  SelectItem Build(Sql::SelectItemContext* context);
  Expression Build(Sql::StarContext* context);
  Expression Build(Sql::GroupingContext* context);
  std::vector<SortKey> Build(Sql::OrderByContext* context);
  SortKey Build(Sql::SortKeyContext* context);
  WindowSpecification Build(Sql::WindowContext* context);
  Frame Build(Sql::FrameContext* context);
  FrameBound Build(Sql::FrameBoundContext* context);
  Relation BuildFrom(Sql::SelectContext* context);
  Relation Build(Sql::JoinChainContext* context);
  Relation Build(Sql::AliasedRelationContext* context);
  Relation Build(Sql::RelationContext* context);
  Expression BuildTableFunction(Sql::CallContext* context);

  // tree_expressions.cc
  std::vector<Expression> Build(Sql::ExpressionsContext* context);
  Expression Build(Sql::ExpressionContext* context);
  Expression Build(Sql::ConjunctionContext* context);
  Expression Build(Sql::SumContext* context);
  Expression Build(Sql::ProductContext* context);
  template <typename Chain>
  Expression BuildConnective(std::string_view name, Chain* context);
  template <typename Chain>
  Expression BuildLeftToRight(Chain* context);
  Expression ApplyPrefixes(const std::vector<antlr4::Token*>& prefixes, Expression operand, Context* context);
  Expression Build(Sql::NegationContext* context);
  Expression KeywordOr(std::string_view otherwise, const antlr4::Token* keyword, Position around) const;
  Expression Build(Sql::PredicateContext* context);
  Expression Build(Sql::FactorContext* context);
  Expression Access(Expression value, Sql::AccessorContext* context, Position position);
  Expression Build(Sql::PrimaryContext* context);
  Expression Build(Sql::ParenthesizedContext* context);
  Expression BuildSubquery(Sql::QueryContext* context);
  Expression Build(Sql::TypedLiteralContext* context);
  Expression Build(Sql::IntervalContext* context);
  Expression Build(Sql::TimeUnitContext* context);
  Expression Build(Sql::CaseOfContext* context);
  Expression Build(Sql::CastContext* context);
  Expression Build(Sql::SpecialCallContext* context);
  Expression Build(Sql::FunctionContext* context);
  Expression Build(Sql::CallContext* context);
  Expression Build(Sql::JsonFallbackContext* context);
  Expression Build(Sql::ArgumentContext* context);
  Expression Build(Sql::TableArgumentContext* context);

  // tree_types.cc
  TypeName Build(Sql::TypeNameContext* context);
  TypeName Build(Sql::BaseTypeContext* context);
  std::string CanonicalName(Sql::NamedTypeContext* context) const;

  std::span<const Token> tokens_;
  size_t depth_ = 0;
};

}  // namespace penstock::dsl
