#include "planner/functions/members.h"

#include "engine/expression/nested.h"
#include "planner/errors.h"
#include "planner/functions/signature.h"
#include "planner/functions/types.h"

namespace penstock::planner {
namespace {

ExpressionPtr FromMembers(const std::string& name, Type type, Expressions members) {
  std::vector<std::string> spelling(members.size() + 1, ", ");
  spelling.front() = name + (type.id == TypeId::kRow ? "(" : "[");
  spelling.back() = type.id == TypeId::kRow ? ")" : "]";
  return MakeCall({.name = name,
                   .type = type,
                   .kernel = engine::ConstructorKernel(type),
                   .nulls = Operation::Nulls::kNever,
                   .spelling = std::move(spelling)},
                  std::move(members));
}

int32_t PlaceUnderKey(engine::Nested map, engine::Member key) {
  for (size_t i = 0; key && i < map.size(); i += 2) {
    if (map[i] == key) return static_cast<int32_t>(i + 2);
  }
  return 0;
}

}  // namespace

ExpressionPtr NewArray(const Arguments& arguments) {
  Expressions elements = arguments.Unified(arguments.all());
  const Type type = Type::ArrayOf(elements[0]->type);
  return FromMembers("ARRAY", type, std::move(elements));
}

ExpressionPtr NewRow(const Arguments& arguments) {
  Schema fields;
  for (const ExpressionPtr& value : arguments.all())
    fields.push_back({"EXPR$" + std::to_string(fields.size()), value->type});
  return FromMembers("ROW", Type::RowOf(std::move(fields)), arguments.all());
}

ExpressionPtr NewMap(const Arguments& arguments) {
  if (arguments.size() % 2 != 0) arguments.Refuse("keys and values in turn");
  Expressions sides[2];
  for (size_t i = 0; i < arguments.size(); ++i) sides[i % 2].push_back(arguments[i]);
  for (Expressions& side : sides) side = arguments.Unified(std::move(side));
  Expressions members;
  for (size_t i = 0; i < arguments.size(); ++i) members.push_back(sides[i % 2][i / 2]);
  return FromMembers("MAP", Type::MapOf(sides[0][0]->type, sides[1][0]->type), std::move(members));
}

ExpressionPtr MemberOf(const ExpressionPtr& nested, Type type, const ExpressionPtr& place) {
  return MakeCall({.name = "ITEM",
                   .type = type,
                   .kernel = engine::ItemKernel(type.lane()),
                   .nulls = Operation::Nulls::kAlways,
                   .spelling = {"", "[", "]"}},
                  {nested, place});
}

ExpressionPtr Subscript(const Arguments& arguments) {
  const Type type = arguments[0]->type;
  if (type.id == TypeId::kArray) return MemberOf(arguments[0], type.member(), arguments.Integer(1));
  if (type.id == TypeId::kRow) return FieldNamed(arguments[0], arguments.StringConstant(1));
  if (type.id != TypeId::kMap) throw Error("a subscript needs an ARRAY or a MAP, not " + type.ToString());
  const ExpressionPtr key = arguments.Unified({MakeLiteral(type.member(0), {}), arguments[1]})[1];
  const ExpressionPtr map = Cast(arguments[0], Type::MapOf(key->type, type.member(1)));
  return MemberOf(map, type.member(1), Total<PlaceUnderKey>({"PLACE", {map, key}}));
}

ExpressionPtr FieldAt(const ExpressionPtr& row, size_t index) {
  if (row->IsCall("ROW")) return row->arguments[index];
  const Column& field = (*row->type.members)[index];
  return MakeCall({.name = "FIELD " + std::to_string(index),
                   .type = field.type,
                   .kernel = engine::FieldKernel(field.type.lane(), index),
                   .nulls = Operation::Nulls::kAlways,
                   .spelling = {"", "." + field.name}},
                  {row});
}

ExpressionPtr FieldNamed(const ExpressionPtr& row, const std::string& name) {
  if (row->type.id != TypeId::kRow) {
    throw Error(ToString(*row) + " has no field " + Quoted(name) + ", since it is " + row->type.ToString() +
                    " and not a ROW",
                row->type.IsText() ? "JSON_VALUE finds a field in JSON text" : "");
  }
  std::vector<std::string> names;
  for (const Column& field : *row->type.members) {
    if (field.name == name) return FieldAt(row, names.size());
    names.push_back(field.name);
  }
  throw Error(ToString(*row) + " has no field " + Quoted(name), DidYouMean(name, names));
}

}  // namespace penstock::planner
