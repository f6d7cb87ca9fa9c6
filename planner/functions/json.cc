#include "engine/expression/json.h"

#include "engine/base/utf8.h"
#include "engine/base/value_text.h"
#include "planner/functions/families.h"
#include "planner/functions/signature.h"
#include "planner/functions/types.h"

namespace penstock::planner::json {
namespace {

using engine::JsonPath;
using engine::Member;
using std::optional;
using std::string_view;
using Outcome = JsonPath::Outcome;

bool IsScalar(string_view value) { return value[0] != '{' && value[0] != '['; }

// What a path function does when it finds nothing suitable.
class Fallbacks {
 public:
  explicit Fallbacks(const Arguments& arguments)
      : fails_if_empty_(Fails(arguments, "ON EMPTY")), fails_on_error_(Fails(arguments, "ON ERROR")) {}

  // Throws if the call said ERROR ON that outcome.
  void Check(Outcome outcome, string_view document) const {
    if (outcome == Outcome::kEmpty ? fails_if_empty_ : fails_on_error_)
      throw Error("the path finds nothing suitable in " + Quoted(document));
  }

  // The first two arguments are the document and the path.
  ExpressionPtr Call(const Arguments& arguments, Type type, engine::Kernel kernel,
                     const Expressions& defaults = {}, const std::string& clause = {}) const {
    Expressions values = {arguments.String(0), PatternArgument<JsonPath>(arguments, 1)};
    const bool fallible = fails_if_empty_ || fails_on_error_ || !values[1]->IsLiteral();
    values.insert(values.end(), defaults.begin(), defaults.end());
    std::vector<std::string> spelling(values.size() + 1, ", ");
    spelling.front() = arguments.name() + "(";
    spelling.back() =
        clause + (fails_if_empty_ ? " ERROR ON EMPTY" : "") + (fails_on_error_ ? " ERROR ON ERROR)" : ")");
    return MakeCall({.name = arguments.name(),
                     .type = type,
                     .kernel = std::move(kernel),
                     .nulls = Operation::Nulls::kAlways,
                     .fallible = fallible,
                     .spelling = std::move(spelling)},
                    std::move(values));
  }

 private:
  static bool Fails(const Arguments& arguments, const std::string& event) {
    const Clause* clause = arguments.FindClause(event);
    if (clause != nullptr && clause->keyword == "ABSENT") throw Error("ABSENT goes only with ON NULL");
    return clause != nullptr && clause->keyword == "ERROR";
  }

  bool fails_if_empty_;
  bool fails_on_error_;
};

// Null if the clause is absent or has none.
ExpressionPtr ValueOf(const Arguments& arguments, const std::string& name) {
  const Clause* clause = arguments.FindClause(name);
  return clause == nullptr ? nullptr : clause->value;
}

Type Returned(const Arguments& arguments) {
  const ExpressionPtr returning = ValueOf(arguments, "RETURNING");
  return returning == nullptr || returning->type.IsText() ? Type::kString : returning->type;
}

string_view ScalarText(string_view value, std::string& out) {
  if (value[0] == '"') return engine::JsonStringContent(value, out);
  out.clear();
  engine::AppendSortedJson(value, out);
  return out;
}

bool Suits(string_view value, Type type) {
  if (type.IsText()) return true;
  if (type.id == TypeId::kBoolean) return value == "true" || value == "false";
  if (!type.IsInteger()) return value[0] == '-' || (value[0] >= '0' && value[0] <= '9');
  const optional<int64_t> integer = ParseInteger(value);
  return integer && RangeOf(type).Contains(*integer);
}

// The scalar or a default is chosen as text, and then cast.
ExpressionPtr Value(const Arguments& arguments) {
  const Type type = Returned(arguments);
  if (!type.IsText() && !type.IsNumeric() && type.id != TypeId::kBoolean)
    throw Error("JSON_VALUE returns a string, a number or a BOOLEAN, not " + type.ToString());
  const Fallbacks fallbacks(arguments);
  const auto find = [=](std::string& out, string_view document, const JsonPath& path, Member if_empty,
                        Member on_error) -> optional<string_view> {
    auto [outcome, value] = path.Find(document, out);
    if (outcome == Outcome::kFound) {
      if (IsScalar(value) && Suits(value, type)) return ScalarText(value, out);
      outcome = IsScalar(value) ? Outcome::kError : path.miss();
    }
    fallbacks.Check(outcome, document);
    return outcome == Outcome::kEmpty ? if_empty : on_error;
  };
  Expressions defaults;
  for (const char* event : {"ON EMPTY", "ON ERROR"}) {
    const ExpressionPtr value = ValueOf(arguments, event);
    defaults.push_back(value == nullptr ? MakeLiteral(Type::kString, {})
                                        : Cast(Cast(value, type), Type::kString));
  }
  return Cast(fallbacks.Call(arguments, Type::kString, engine::RowwiseKernel(find), defaults,
                             type.IsText() ? "" : " RETURNING " + type.ToString()),
              type);
}

ExpressionPtr Exists(const Arguments& arguments) {
  const Fallbacks fallbacks(arguments);
  const auto exists = [=](std::string& scratch, string_view document, const JsonPath& path,
                          Member on_error) -> optional<bool> {
    const Outcome outcome = path.Find(document, scratch).outcome;
    if (outcome != Outcome::kError) return outcome == Outcome::kFound;
    fallbacks.Check(outcome, document);
    return on_error ? optional(engine::MemberAs<uint8_t>(*on_error) != 0) : std::nullopt;
  };
  const ExpressionPtr on_error = ValueOf(arguments, "ON ERROR");
  return fallbacks.Call(
      arguments, Type::kBoolean, engine::RowwiseKernel(exists),
      {on_error == nullptr ? BooleanLiteral(false) : Arguments("ON ERROR", {on_error}).Boolean(0)});
}

string_view ElementTexts(std::string& out, string_view array) {
  thread_local std::string text;
  engine::NestedWriter writer(out);
  for (engine::JsonItems items(array); items.Next();)
    writer.Add(items.value() == "null" ? Member() : ScalarText(items.value(), text));
  return writer.Finish();
}

ExpressionPtr Query(const Arguments& arguments) {
  const Type type = Returned(arguments);
  if (type != Type::kString && type != Type::ArrayOf(Type::kString))
    throw Error("JSON_QUERY returns STRING or ARRAY<STRING>, not " + type.ToString());
  for (const char* event : {"ON EMPTY", "ON ERROR"}) {
    if (const ExpressionPtr value = ValueOf(arguments, event);
        value != nullptr && value->type.id != TypeId::kNull)
      throw Error(std::string("JSON_QUERY takes NULL or ERROR before ") + event);
  }
  const Fallbacks fallbacks(arguments);
  const auto find = [=](std::string& out, string_view document,
                        const JsonPath& path) -> optional<string_view> {
    thread_local std::string matches;
    const auto [outcome, value] = path.Find(document, matches);
    if (outcome != Outcome::kFound || IsScalar(value) || (type.IsNested() && value[0] != '[')) {
      fallbacks.Check(outcome == Outcome::kFound ? path.miss() : outcome, document);
      return std::nullopt;
    }
    if (type.IsNested()) return ElementTexts(out, value);
    engine::AppendSortedJson(value, out);
    return out;
  };
  return fallbacks.Call(arguments, type, engine::RowwiseKernel(find));
}

bool HasShape(Member text, string_view shape) {
  if (!text || !engine::IsJson(*text)) return false;
  const char first = Trimmed(*text)[0];
  return shape == "VALUE" || shape == (first == '{' ? "OBJECT" : first == '[' ? "ARRAY" : "SCALAR");
}

string_view Unquote(std::string& out, string_view text) {
  const bool is_string = text.starts_with('"') && text.ends_with('"') && engine::IsJson(text);
  return is_string ? engine::JsonStringContent(text, out) : text;
}

// In ASCII alone.
string_view Quote(std::string& out, string_view text) {
  out += '"';
  while (!text.empty()) {
    const string_view character = TakeCodePoint(text);
    if (const size_t i = string_view("\"\\/\b\f\n\r\t").find(character); i != string_view::npos) {
      out += {'\\', "\"\\/bfnrt"[i]};
    } else if (character.size() == 1 && character[0] >= ' ') {
      out += character;
    } else {
      for (const char16_t unit : ToUtf16(character)) {
        out += "\\u";
        for (int shift = 12; shift >= 0; shift -= 4) out += "0123456789abcdef"[unit >> shift & 15];
      }
    }
  }
  return out += '"';
}

ExpressionPtr Written(const Arguments& arguments) {
  const Type type = arguments[0]->type;
  if (HoldsInterval(type)) arguments.Refuse("a value that a table can hold");
  const auto write = [type](std::string& out, Member value) -> optional<string_view> {
    if (!value) return std::nullopt;
    thread_local std::string unsorted;
    unsorted.clear();
    engine::AppendJson(type, value, {.iso_timestamps = true, .short_fractions = true}, unsorted);
    engine::AppendSortedJson(unsorted, out);
    return out;
  };
  return MakeCall({"JSON_STRING", Type::kString, engine::RowwiseKernel(write)}, arguments.all());
}

optional<string_view> Checked(std::string& out, string_view text) {
  if (Trimmed(text).empty()) return std::nullopt;
  if (!engine::IsJson(text)) throw Error(Quoted(text) + " is not JSON");
  engine::AppendSortedJson(Trimmed(text), out);
  return out;
}

// The binder has made JSON text of each key and value.
ExpressionPtr Construct(const Arguments& arguments) {
  const bool is_object = arguments.name() == "JSON_OBJECT";
  const size_t step = is_object ? 2 : 1;
  if (arguments.size() % step != 0) throw Error("JSON_OBJECT takes entries such as 'name' VALUE x");
  const Clause* on_null = arguments.FindClause("ON NULL");
  if (on_null != nullptr && on_null->keyword != "ABSENT" &&
      (on_null->value == nullptr || on_null->value->type.id != TypeId::kNull))
    throw Error(arguments.name() + " takes NULL ON NULL or ABSENT ON NULL");
  if (arguments.size() == 0) return StringLiteral(is_object ? "{}" : "[]");
  const bool omits_nulls = on_null != nullptr ? on_null->keyword == "ABSENT" : !is_object;
  const auto write = [=](const engine::Call& call) {
    call.out.ClearNulls();
    std::string unsorted, sorted;
    for (size_t row = 0; row < call.rows; ++row) {
      unsorted = is_object ? '{' : '[';
      for (size_t i = 0; i < call.arguments.size(); i += step) {
        const Member key = engine::MemberAt(*call.arguments[i], row);
        const Member value = engine::MemberAt(*call.arguments[i + step - 1], row);
        if (is_object && !key && call.Matters(row)) call.Fail(row, "a key of JSON_OBJECT is NULL");
        if ((is_object && !key) || (!value && omits_nulls)) continue;
        if (unsorted.size() > 1) unsorted += ',';
        if (is_object) unsorted.append(*key).append(":");
        unsorted += value.value_or("null");
      }
      sorted.clear();
      engine::AppendSortedJson(unsorted += is_object ? '}' : ']', sorted);
      call.out.values<engine::Text>()[row] = call.texts.Copy(sorted);
    }
  };
  std::vector<std::string> spelling(arguments.size() + 1, ", ");
  spelling.front() = arguments.name() + "(";
  spelling.back() = omits_nulls ? " ABSENT ON NULL)" : " NULL ON NULL)";
  return MakeCall({.name = arguments.name(),
                   .type = Type::kString,
                   .kernel = write,
                   .nulls = Operation::Nulls::kNever,
                   .fallible = is_object,
                   .spelling = std::move(spelling)},
                  arguments.all());
}

constexpr Function kFunctions[] = {
    {"IS JSON", 2, 2, [](const Arguments& a) { return Total<HasShape>({a.name(), {a.String(0), a[1]}}); }},
    {"JSON", 1, 1, Partial<Checked>},
    {"JSON_ARRAY", 0, kAnyNumber, Construct, "ON NULL"},
    {"JSON_EXISTS", 2, 2, Exists, "ON ERROR"},
    {"JSON_OBJECT", 0, kAnyNumber, Construct, "ON NULL"},
    {"JSON_QUERY", 2, 2, Query, "RETURNING, ON EMPTY, ON ERROR"},
    {"JSON_QUOTE", 1, 1, Total<Quote>},
    {"JSON_STRING", 1, 1, Written},
    {"JSON_UNQUOTE", 1, 1, Total<Unquote>},
    {"JSON_VALUE", 2, 2, Value, "RETURNING, ON EMPTY, ON ERROR"},
};

}  // namespace

std::span<const Function> Functions() { return kFunctions; }

}  // namespace penstock::planner::json
