// The functions of arrays and maps.

#include <algorithm>
#include <vector>

#include "engine/expression/nested.h"
#include "planner/functions/families.h"
#include "planner/functions/members.h"
#include "planner/functions/signature.h"
#include "planner/functions/types.h"

namespace penstock::planner::collections {
namespace {

using engine::Member;
using engine::Nested;
using engine::NestedWriter;
using std::string_view;

Type TypeOfKind(const Arguments& arguments, size_t index, TypeId kind) {
  if (arguments[index]->type.id != kind) arguments.Refuse(kind == TypeId::kArray ? "an ARRAY" : "a MAP");
  return arguments[index]->type;
}

Type ArrayType(const Arguments& arguments) { return TypeOfKind(arguments, 0, TypeId::kArray); }

Lane OrderedLane(const Arguments& arguments) {
  const Type element = ArrayType(arguments).member();
  if (element.IsNested()) arguments.Refuse("an ARRAY of values that have an order");
  return element.lane();
}

// An array and a value, with the elements and the value in one type.
Arguments ArrayAndElement(const Arguments& arguments) {
  const ExpressionPtr element =
      arguments.Unified({MakeLiteral(ArrayType(arguments).member(), {}), arguments[1]})[1];
  return {arguments.name(), {Cast(arguments[0], Type::ArrayOf(element->type)), element}};
}

Arguments LikeTyped(const Arguments& arguments, TypeId kind) {
  Arguments unified(arguments.name(), arguments.Unified(arguments.all()));
  TypeOfKind(unified, 0, kind);
  return unified;
}

int32_t ElementCount(Nested array) { return static_cast<int32_t>(array.size()); }
int32_t EntryCount(Nested map) { return static_cast<int32_t>(map.size() / 2); }

// 0 if it is not there.
int32_t PlaceOf(Nested array, Member element) {
  for (size_t i = 0; i < array.size(); ++i) {
    if (array[i] == element) return static_cast<int32_t>(i + 1);
  }
  return 0;
}

bool Holds(Nested array, Member element) { return PlaceOf(array, element) != 0; }

std::optional<int32_t> PlaceOfValue(Nested array, Member element) {
  return element ? std::optional(PlaceOf(array, element)) : std::nullopt;
}

int32_t PlaceOfOnly(Nested array) {
  if (array.size() > 1)
    throw Error("ELEMENT takes an array of at most one element, not " + std::to_string(array.size()));
  return 1;
}

ExpressionPtr Cardinality(const Arguments& arguments) {
  if (arguments[0]->type.id == TypeId::kMap) return Total<EntryCount>(arguments);
  if (arguments[0]->type.id != TypeId::kArray) arguments.Refuse("an ARRAY or a MAP");
  return Total<ElementCount>(arguments);
}

ExpressionPtr Extreme(const Arguments& arguments) {
  const auto place = [lane = OrderedLane(arguments),
                      greatest = arguments.name() == "ARRAY_MAX"](Nested array) {
    size_t best = 0;
    for (size_t i = 1; i < array.size(); ++i) {
      if (array[i] && (!array[best] ||
                       engine::MemberIsLess(lane, *array[greatest ? best : i], *array[greatest ? i : best])))
        best = i;
    }
    return static_cast<int32_t>(best + 1);
  };
  return MemberOf(
      arguments[0], arguments[0]->type.member(),
      MakeCall({"PLACE_OF_" + arguments.name(), Type::kInt, engine::RowwiseKernel(place)}, arguments.all()));
}

// The thread's one list, so that a row allocates nothing.
std::vector<Member>& ElementsOf(Nested first, Nested second = Nested({})) {
  thread_local std::vector<Member> elements;
  elements.clear();
  for (const Nested array : {first, second}) {
    for (size_t i = 0; i < array.size(); ++i) elements.push_back(array[i]);
  }
  return elements;
}

string_view Written(std::string& out, std::span<const Member> elements) {
  NestedWriter writer(out);
  for (const Member& element : elements) writer.Add(element);
  return writer.Finish();
}

// Keeps those of the first `count` elements for which `keep(occurrence, others)` holds: which occurrence of
// its value it is among them, from 1, and how often the rest have that value.
template <typename Keep>
string_view Filtered(std::string& out, const std::vector<Member>& elements, size_t count, Keep keep) {
  thread_local std::vector<std::pair<Member, size_t>> sorted;
  thread_local std::vector<uint8_t> kept;
  sorted.clear();
  for (size_t i = 0; i < elements.size(); ++i) sorted.emplace_back(elements[i], i);
  std::sort(sorted.begin(), sorted.end());
  kept.assign(count, 0);
  for (size_t start = 0, end = 0; start < sorted.size(); start = end) {
    size_t others = 0;
    for (; end < sorted.size() && sorted[end].first == sorted[start].first; ++end)
      others += sorted[end].second >= count ? 1 : 0;
    for (size_t i = start; i < end - others; ++i) kept[sorted[i].second] = keep(i - start + 1, others);
  }
  NestedWriter writer(out);
  for (size_t i = 0; i < count; ++i) {
    if (kept[i] != 0) writer.Add(elements[i]);
  }
  return writer.Finish();
}

string_view Union(std::string& out, Nested a, Nested b) {
  return Filtered(out, ElementsOf(a, b), a.size() + b.size(),
                  [](size_t occurrence, size_t) { return occurrence == 1; });
}

string_view Distinct(std::string& out, Nested array) { return Union(out, array, Nested({})); }

string_view Except(std::string& out, Nested a, Nested b) {
  return Filtered(out, ElementsOf(a, b), a.size(),
                  [](size_t occurrence, size_t others) { return occurrence == 1 && others == 0; });
}

string_view Intersect(std::string& out, Nested a, Nested b) {
  return Filtered(out, ElementsOf(a, b), a.size(),
                  [](size_t occurrence, size_t others) { return occurrence == 1 && others != 0; });
}

string_view Concatenated(std::string& out, Nested a, Nested b) { return Written(out, ElementsOf(a, b)); }

string_view Reversed(std::string& out, Nested array) {
  std::vector<Member>& elements = ElementsOf(array);
  std::reverse(elements.begin(), elements.end());
  return Written(out, elements);
}

string_view Without(std::string& out, Nested array, Member element) {
  std::vector<Member>& elements = ElementsOf(array);
  std::erase(elements, element);
  return Written(out, elements);
}

template <bool kAtEnd>
string_view With(std::string& out, Nested array, Member element) {
  std::vector<Member>& elements = ElementsOf(array);
  elements.insert(kAtEnd ? elements.end() : elements.begin(), element);
  return Written(out, elements);
}

string_view Slice(std::string& out, Nested array, int64_t first, int64_t last) {
  const auto size = static_cast<int64_t>(array.size());
  first = std::max<int64_t>(first < 0 ? first + size + 1 : first, 1);
  if (last < 0) last += size + 1;
  last = std::min(last == 0 ? 1 : last, size);
  if (first > last) return Written(out, {});
  return Written(out, std::span(ElementsOf(array)).subspan(first - 1, last - first + 1));
}

ExpressionPtr Sort(const Arguments& arguments) {
  const auto sort = [lane = OrderedLane(arguments)](std::string& out, Nested array, bool ascending,
                                                    bool nulls_first) {
    std::vector<Member>& elements = ElementsOf(array);
    std::sort(elements.begin(), elements.end(), [&](const Member& a, const Member& b) {
      if (!a || !b) return nulls_first ? !a && b : a && !b;
      return engine::MemberIsLess(lane, ascending ? *a : *b, ascending ? *b : *a);
    });
    return Written(out, elements);
  };
  const ExpressionPtr ascending = arguments.size() > 1 ? arguments.Boolean(1) : BooleanLiteral(true);
  return MakeCall({"ARRAY_SORT", arguments[0]->type, engine::RowwiseKernel(sort)},
                  {arguments[0], ascending, arguments.size() > 2 ? arguments.Boolean(2) : ascending});
}

string_view JoinedWith(std::string& out, Nested array, string_view separator, Member for_null) {
  bool first = true;
  for (size_t i = 0; i < array.size(); ++i) {
    const Member element = array[i] ? array[i] : for_null;
    if (element) out.append(std::exchange(first, false) ? "" : separator).append(*element);
    CheckStringSize(out.size());
  }
  return out;
}

string_view Joined(std::string& out, Nested array, string_view separator) {
  return JoinedWith(out, array, separator, std::nullopt);
}

string_view JoinedWithText(std::string& out, Nested array, string_view separator, string_view for_null) {
  return JoinedWith(out, array, separator, for_null);
}

ExpressionPtr Join(const Arguments& arguments) {
  if (!ArrayType(arguments).member().IsText()) arguments.Refuse("an ARRAY of strings");
  return arguments.size() == 2 ? Partial<Joined>(arguments) : Partial<JoinedWithText>(arguments);
}

template <size_t kSide>
string_view SideOfMap(std::string& out, Nested map) {
  NestedWriter writer(out);
  for (size_t i = kSide; i < map.size(); i += 2) writer.Add(map[i]);
  return writer.Finish();
}

template <size_t kSide>
ExpressionPtr MapSide(const Arguments& arguments) {
  return Apply<SideOfMap<kSide>>(
      arguments, {.type = Type::ArrayOf(TypeOfKind(arguments, 0, TypeId::kMap).member(kSide))});
}

string_view EntriesOf(std::string& out, Nested map) {
  NestedWriter writer(out);
  for (size_t i = 0; i < map.size(); i += 2) {
    Written(out, std::array{map[i], map[i + 1]});
    writer.EndMember();
  }
  return writer.Finish();
}

ExpressionPtr MapEntries(const Arguments& arguments) {
  const Type map = TypeOfKind(arguments, 0, TypeId::kMap);
  return Apply<EntriesOf>(
      arguments, {.type = Type::ArrayOf(Type::RowOf({{"key", map.member(0)}, {"value", map.member(1)}}))});
}

ExpressionPtr MapFromArrays(const Arguments& arguments) {
  const Type type =
      Type::MapOf(ArrayType(arguments).member(), TypeOfKind(arguments, 1, TypeId::kArray).member());
  const auto zip = [lane = type.member(0).lane()](std::string& out, Nested keys, Nested values) {
    if (keys.size() != values.size()) {
      throw Error("MAP_FROM_ARRAYS has " + std::to_string(keys.size()) + " keys for " +
                  std::to_string(values.size()) + " values");
    }
    NestedWriter writer(out);
    for (size_t i = 0; i < 2 * keys.size(); ++i) writer.Add((i % 2 == 0 ? keys : values)[i / 2]);
    return writer.FinishMap(lane);
  };
  return MakeCall(
      {.name = arguments.name(), .type = type, .kernel = engine::RowwiseKernel(zip), .fallible = true},
      arguments.all());
}

ExpressionPtr MapUnion(const Arguments& arguments) {
  const Arguments maps = LikeTyped(arguments, TypeId::kMap);
  const auto merge = [lane = maps[0]->type.member(0).lane()](std::string& out, Nested a, Nested b) {
    NestedWriter writer(out);
    for (const Member& member : ElementsOf(a, b)) writer.Add(member);
    return writer.FinishMap(lane);
  };
  ExpressionPtr all = maps[0];
  for (size_t i = 1; i < maps.size(); ++i)
    all = MakeCall({maps.name(), all->type, engine::RowwiseKernel(merge)}, {all, maps[i]});
  return all;
}

// These give an array of the type of their first argument.

template <auto kFunction>
ExpressionPtr OfArray(const Arguments& arguments) {
  return Apply<kFunction>(arguments, {.type = ArrayType(arguments)});
}

template <auto kFunction>
ExpressionPtr OfArrayAndElement(const Arguments& arguments) {
  return OfArray<kFunction>(ArrayAndElement(arguments));
}

template <auto kFunction>
ExpressionPtr OfArrays(const Arguments& arguments) {
  const Arguments arrays = LikeTyped(arguments, TypeId::kArray);
  ExpressionPtr all = arrays[0];
  for (size_t i = 1; i < arrays.size(); ++i) all = OfArray<kFunction>({arrays.name(), {all, arrays[i]}});
  return all;
}

constexpr Function kFunctions[] = {
    {"ARRAY", 1, kAnyNumber, NewArray},
    {"ARRAY_APPEND", 2, 2, OfArrayAndElement<With<true>>},
    {"ARRAY_CONCAT", 1, kAnyNumber, OfArrays<Concatenated>},
    {"ARRAY_CONTAINS", 2, 2, [](const Arguments& a) { return Total<Holds>(ArrayAndElement(a)); }},
    {"ARRAY_DISTINCT", 1, 1, OfArray<Distinct>},
    {"ARRAY_EXCEPT", 2, 2, OfArrays<Except>},
    {"ARRAY_INTERSECT", 2, 2, OfArrays<Intersect>},
    {"ARRAY_JOIN", 2, 3, Join},
    {"ARRAY_MAX", 1, 1, Extreme},
    {"ARRAY_MIN", 1, 1, Extreme},
    {"ARRAY_POSITION", 2, 2, [](const Arguments& a) { return Total<PlaceOfValue>(ArrayAndElement(a)); }},
    {"ARRAY_PREPEND", 2, 2, OfArrayAndElement<With<false>>},
    {"ARRAY_REMOVE", 2, 2, OfArrayAndElement<Without>},
    {"ARRAY_REVERSE", 1, 1, OfArray<Reversed>},
    {"ARRAY_SLICE", 2, 3, [](const Arguments& a) { return OfArray<Slice>(a.Or(2, IntLiteral(-1))); }},
    {"ARRAY_SORT", 1, 3, Sort},
    {"ARRAY_UNION", 2, 2, OfArrays<Union>},
    {"CARDINALITY", 1, 1, Cardinality},
    {"ELEMENT", 1, 1,
     [](const Arguments& a) {
       const Type element = ArrayType(a).member();
       return MemberOf(a[0], element, Partial<PlaceOfOnly>(a));
     }},
    {"ITEM", 2, 2, Subscript},
    {"MAP", 2, kAnyNumber, NewMap},
    {"MAP_ENTRIES", 1, 1, MapEntries},
    {"MAP_FROM_ARRAYS", 2, 2, MapFromArrays},
    {"MAP_KEYS", 1, 1, MapSide<0>},
    {"MAP_UNION", 1, kAnyNumber, MapUnion},
    {"MAP_VALUES", 1, 1, MapSide<1>},
    {"ROW", 1, kAnyNumber, NewRow},
};

}  // namespace

std::span<const Function> Functions() { return kFunctions; }

}  // namespace penstock::planner::collections
