#include "planner/binder/type_names.h"

#include <algorithm>
#include <array>
#include "planner/errors.h"
#include "planner/functions/types.h"

namespace penstock::planner {
namespace {

constexpr std::array<std::pair<std::string_view, TypeId>, 22> kTypeNames = {{
    {"ARRAY", TypeId::kArray},
    {"MAP", TypeId::kMap},
    {"ROW", TypeId::kRow},
    {"BOOLEAN", TypeId::kBoolean},
    {"TINYINT", TypeId::kTinyInt},
    {"SMALLINT", TypeId::kSmallInt},
    {"INT", TypeId::kInt},
    {"INTEGER", TypeId::kInt},
    {"BIGINT", TypeId::kBigInt},
    {"DECIMAL", TypeId::kDecimal},
    {"NUMERIC", TypeId::kDecimal},
    {"DEC", TypeId::kDecimal},
    {"FLOAT", TypeId::kFloat},
    {"REAL", TypeId::kFloat},
    {"DOUBLE", TypeId::kDouble},
    {"CHAR", TypeId::kChar},
    {"CHARACTER", TypeId::kChar},
    {"VARCHAR", TypeId::kVarchar},
    {"STRING", TypeId::kVarchar},
    {"DATE", TypeId::kDate},
    {"TIMESTAMP", TypeId::kTimestamp},
    {"TIMESTAMP_LTZ", TypeId::kTimestampLtz},
}};

TypeId FindTypeId(const dsl::TypeName& name) {
  std::vector<std::string> known;
  for (const auto& [spelling, id] : kTypeNames) {
    if (spelling == name.name) return id;
    known.emplace_back(spelling);
  }
  for (const std::string_view flink_only :
       {"TIME", "TIME_LTZ", "TIMESTAMP_TZ", "BINARY", "VARBINARY", "BYTES", "MULTISET", "RAW", "VARIANT"}) {
    if (name.name == flink_only) throw Unsupported("the type " + name.name, name.position);
  }
  if (name.name.starts_with("INTERVAL")) throw Unsupported("the type " + name.name, name.position);
  throw Mistake("there is no type " + name.name, name.position,
                name.name == "TEXT" ? DidYouMean("STRING", known) : DidYouMean(name.name, known));
}

Type BindNestedType(const dsl::TypeName& name, TypeId kind) {
  const size_t count = name.elements.size();
  if (!name.parameters.empty() || count == 0 || (kind == TypeId::kArray && count != 1) ||
      (kind == TypeId::kMap && count != 2) || (kind == TypeId::kRow && name.field_names.size() != count)) {
    throw Mistake(name.name + " has the wrong members", name.position,
                  "write it as in ARRAY<INT>, MAP<STRING, INT> or ROW<id INT, name STRING>");
  }
  Schema members;
  for (size_t i = 0; i < count; ++i) {
    const std::string field = kind == TypeId::kRow ? name.field_names[i].text : "";
    const auto same_name = [&](const Column& earlier) { return earlier.name == field; };
    if (kind == TypeId::kRow && std::any_of(members.begin(), members.end(), same_name))
      throw Mistake("field " + Quoted(field) + " is declared twice", name.field_names[i].position);
    members.push_back({field, BindType(name.elements[i])});
  }
  return At(name.position, [&] { return NestedOf(kind, std::move(members)); });
}

}  // namespace

Type BindType(const dsl::TypeName& name, bool holds_whole_milliseconds) {
  Type type{FindTypeId(name)};
  if (type.IsNested()) return BindNestedType(name, type.id);
  const std::vector<int>& parameters = name.parameters;
  const size_t most = type.id == TypeId::kDecimal                                      ? 2
                      : (type.IsText() && name.name != "STRING") || type.IsTimestamp() ? 1
                                                                                       : 0;
  if (parameters.size() > most || !name.elements.empty()) {
    throw Mistake(name.name + (most == 0 ? " takes no parameters" : " has too many parameters"),
                  name.position);
  }
  const auto parameter = [&](size_t index, int fallback) {
    return index < parameters.size() ? parameters[index] : fallback;
  };
  if (type.id == TypeId::kDecimal) {
    type = {type.id, parameter(0, 10), parameter(1, 0)};
    if (type.precision < 1 || type.precision > kMaxDecimalPrecision || type.scale > type.precision) {
      throw Mistake("a DECIMAL has a precision from 1 to 38, and a scale of at most that", name.position);
    }
  } else if (type.IsTimestamp()) {
    type.precision = parameter(0, 6);
    if (type.precision > (holds_whole_milliseconds ? 9 : 3)) {
      throw Mistake(type.ToString() + " is not supported: times are kept in milliseconds", name.position,
                    "write " + name.name + "(3)");
    }
  } else if (type.IsText()) {
    constexpr int kLongestChar = 65535;
    type.precision = parameter(0, type.id == TypeId::kChar ? 1 : INT32_MAX);
    if (type.precision < 1) throw Mistake("a string type's length is at least 1", name.position);
    if (type.id == TypeId::kChar && type.precision > kLongestChar)
      throw Mistake("a CHAR's length is at most 65535", name.position, "use STRING");
    if (type.precision == INT32_MAX) type = Type::kString;
  }
  return type;
}

}  // namespace penstock::planner
