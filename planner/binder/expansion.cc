#include "planner/binder/expansion.h"

#include <algorithm>
#include <memory>

#include "planner/errors.h"
#include "planner/functions/functions.h"
#include "planner/functions/members.h"

namespace penstock::planner {
namespace {

engine::Kernel LookUpKernel(Lane lane, const Expressions& literals) {
  return engine::WithLane(lane, [&]<typename T>(T) -> engine::Kernel {
    return [literals](const engine::Call& call) {
      call.out.ClearNulls();
      for (size_t i = 0; i < call.rows; ++i) {
        const engine::Value& value = literals[call.in<int64_t>(0)[i] - 1]->value;
        const auto* known =
            std::get_if<std::conditional_t<std::is_same_v<T, engine::Text>, std::string, T>>(&value);
        call.out.values<T>()[i] = known != nullptr ? T(*known) : T();
        if (known == nullptr) call.out.SetNull(i);
      }
    };
  });
}

}  // namespace

ExpressionPtr Pick(const ExpressionPtr& number, Expressions choices) {
  choices = Arguments("VALUES", {}).Unified(std::move(choices));
  if (choices.size() == 1) return choices[0];
  if (!std::ranges::all_of(choices, &Expression::IsLiteral)) {
    Expressions cases;
    for (size_t i = 0; i < choices.size(); ++i) {
      if (i + 1 < choices.size())
        cases.push_back(CallFunction("=", {number, IntLiteral(static_cast<int32_t>(i + 1))}));
      cases.push_back(choices[i]);
    }
    return CallFunction("CASE", std::move(cases));
  }
  std::string list;
  for (const ExpressionPtr& choice : choices) list += (list.empty() ? "ARRAY[" : ", ") + ToString(*choice);
  return MakeCall({.name = "PICK",
                   .type = choices[0]->type,
                   .kernel = LookUpKernel(choices[0]->type.lane(), choices),
                   .nulls = std::ranges::any_of(choices, &Expression::nullable) ? Operation::Nulls::kAlways
                                                                                : Operation::Nulls::kNever,
                   .spelling = {list + "][", "]"}},
                  {number});
}

RelationPtr BindValues(const dsl::Values& values, const dsl::Position& position) {
  const Scope nothing{.description = "VALUES"};
  std::vector<Expressions> columns(values.rows[0].size());
  for (const std::vector<dsl::Expression>& row : values.rows) {
    if (row.size() != columns.size() || row.empty())
      throw Mistake("the rows of VALUES must have one length", row.empty() ? position : row[0].position);
    for (size_t i = 0; i < row.size(); ++i)
      columns[i].push_back(ExpressionBinder{nothing, "VALUES"}.Bind(row[i]));
  }
  const RelationPtr rows =
      MakeExpand(MakeRelation({OneRow{}}), IntLiteral(static_cast<int32_t>(values.rows.size())),
                 "a row for each of VALUES");
  Expressions picked;
  std::vector<std::string> names;
  for (Expressions& column : columns) {
    names.push_back("EXPR$" + std::to_string(names.size()));
    picked.push_back(Pick(rows->ColumnAt(0), std::move(column)));
  }
  return MakeProject(rows, std::move(picked), names);
}

RelationPtr BindUnnest(const dsl::Relation& unnest, const RelationPtr& input, const Scope& scope,
                       bool keeps_empty) {
  const dsl::Expression& call = *unnest.call;
  const Expressions arguments = ExpressionBinder{scope, "UNNEST"}.BindArguments(call);
  if (arguments.size() != 1 || !arguments[0]->type.IsNested() || arguments[0]->type.id == TypeId::kRow)
    throw Mistake("UNNEST takes one ARRAY or MAP", call.position,
                  "SPLIT(text, ' ') makes an array of a string");
  const ExpressionPtr& subject = arguments[0];
  const size_t width = input->columns.size();
  Expressions values = input->AllColumns();
  values.push_back(subject->type.id == TypeId::kMap ? CallFunction("MAP_ENTRIES", {subject}) : subject);
  const RelationPtr with_array = MakeProject(input, values);
  const ExpressionPtr array = with_array->ColumnAt(width);
  const ExpressionPtr length = CallFunction("CARDINALITY", {array});
  const auto if_any = [&](const ExpressionPtr& value, const ExpressionPtr& otherwise) {
    return keeps_empty ? CallFunction("CASE", {CallFunction(">", {length, IntLiteral(0)}), value, otherwise})
                       : value;
  };
  const RelationPtr expanded = MakeExpand(with_array, if_any(length, IntLiteral(1)),
                                          "a row for each element of " + ToString(*subject));

  values.pop_back();
  std::vector<std::string> names;
  names.reserve(width);
  for (const RelationColumn& column : input->columns) names.push_back(column.name);
  const ExpressionPtr number = expanded->ColumnAt(width + 1);
  const ExpressionPtr element = CallFunction("ITEM", {array, number});
  const bool is_row = element->type.id == TypeId::kRow;
  for (size_t i = 0; i < (is_row ? element->type.members->size() : 1); ++i) {
    values.push_back(is_row ? FieldAt(element, i) : element);
    names.push_back(is_row ? (*element->type.members)[i].name : "EXPR$0");
  }
  if (unnest.with_ordinality) {
    values.push_back(if_any(number, NullLiteral()));
    names.emplace_back("ORDINALITY");
  }
  return MakeProject(expanded, std::move(values), names);
}

}  // namespace penstock::planner
