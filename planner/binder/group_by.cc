#include "planner/binder/group_by.h"

#include <algorithm>

#include "planner/binder/expansion.h"
#include "planner/errors.h"

namespace penstock::planner {
namespace {

constexpr size_t kMostSets = 4096;

bool MakesSets(const dsl::Expression& item) {
  return item.IsCall("GROUPING SETS") || item.IsCall("ROLLUP") || item.IsCall("CUBE");
}

template <typename Sets>
Sets Crossed(const Sets& left, const Sets& right) {
  if (left.size() * right.size() > kMostSets)
    throw Error("GROUP BY has over " + std::to_string(kMostSets) + " sets");
  Sets all;
  for (const auto& first : left) {
    for (const auto& second : right) all.emplace_back(first).insert(second.begin(), second.end());
  }
  return all;
}

}  // namespace

std::string GroupWindowOf(const dsl::Expression& call) {
  for (const std::string window : {"TUMBLE", "HOP", "SESSION"}) {
    for (const char* suffix : {"", "_START", "_END", "_ROWTIME", "_PROCTIME"}) {
      if (call.IsCall(window + suffix)) return window;
    }
  }
  return {};
}

GroupBy::GroupBy(const dsl::Select& select, RelationPtr input, Scope scope)
    : select_(select), input_(std::move(input)), scope_(std::move(scope)) {
  // A key is NULL in the sets that lack it, which no expression may rule out.
  if (std::ranges::any_of(select.group_by, MakesSets)) {
    for (size_t i = 0; i < scope_.entries.size(); ++i)
      scope_.entries[i].column.nullable |= input_->columns[i].role < TimeRole::kSessionStart;
  }
  const dsl::Expression* window = nullptr;
  for (const dsl::Expression& item : select.group_by) {
    if (!item.text.empty() && GroupWindowOf(item) == item.text) {
      if (std::exchange(window, &item) != nullptr) throw Mistake("GROUP BY takes one window", item.position);
    } else {
      sets_ = At(item.position, [&] { return Crossed(sets_, BindSets(item)); });
    }
  }
  if (window != nullptr) AddWindow(*window);
}

GroupBy::Sets GroupBy::BindSets(const dsl::Expression& item) {
  if (!MakesSets(item) && !item.IsCall("ROW"))
    return {{AddOnce(keys_, ExpressionBinder{scope_, "GROUP BY"}.Bind(item))}};
  Sets sets(item.text == "GROUPING SETS" ? 0 : 1);
  for (const dsl::Expression& argument : item.arguments) {
    Sets own = BindSets(argument);
    if (item.text == "CUBE") own.emplace_back();
    if (item.text == "ROLLUP") own = Crossed(Sets{sets.back()}, own);
    if (item.text == "CUBE" || item.text == "ROW") {
      sets = Crossed(sets, own);
    } else {
      sets.insert(sets.end(), own.begin(), own.end());
    }
  }
  return sets;
}

void GroupBy::AddWindow(const dsl::Expression& call) {
  if (call.text == "SESSION" && sets_.size() > 1)
    throw Unsupported("SESSION beside grouping sets", call.position,
                      "select FROM TABLE(SESSION(...)) instead");
  input_ = window_.emplace(WindowCall::InGroupBy(call, call.text)).Apply(input_, scope_, keys_);
  for (size_t column = scope_.entries.size(); column < input_->columns.size(); ++column)
    sets_ = Crossed(sets_, Sets{{AddOnce(keys_, input_->ColumnAt(column))}});
}

ExpressionPtr GroupBy::BindCall(const dsl::Expression& call) {
  if (call.text == "GROUPING" || call.text == "GROUPING_ID") return BindGrouping(call);
  const std::string window_name = GroupWindowOf(call);
  return window_name.empty() ? nullptr : BindWindowBound(call, window_name);
}

ExpressionPtr GroupBy::BindWindowBound(const dsl::Expression& call, const std::string& window_name) const {
  if (call.text == window_name)
    throw Error(call.text + " stands only in GROUP BY",
                "select " + call.text + "_START with the same arguments");
  if (!window_ || !window_->IsSameAs(WindowCall::InGroupBy(call, window_name), scope_))
    throw Error(call.text + " needs a GROUP BY " + window_name + " with the same arguments");
  const size_t start = scope_.entries.size();
  if (call.text.ends_with("_PROCTIME")) return CallFunction("PROCTIME", {});
  return input_->ColumnAt(start + (call.text.ends_with("_START") ? 0 : call.text.ends_with("_END") ? 1 : 2));
}

// It stands for its values in the sets until Apply has numbered those.
ExpressionPtr GroupBy::BindGrouping(const dsl::Expression& call) const {
  constexpr size_t kMostBits = 63;
  const Expressions arguments = ExpressionBinder{scope_, call.text}.BindArguments(call);
  if (arguments.empty() || arguments.size() > kMostBits)
    throw Error(call.text + " takes from 1 to 63 keys of GROUP BY");
  for (const ExpressionPtr& argument : arguments) {
    if (!FindEqual(keys_, *argument) || argument->IsLiteral())
      throw Error(call.text + " takes keys of GROUP BY, and " + ToString(*argument) + " is none");
  }
  return MakeCall({.name = "GROUPING", .type = Type::kBigInt, .nulls = Operation::Nulls::kNever}, arguments);
}

Expressions GroupBy::GroupingValues(const Expression& call) const {
  Expressions values;
  for (const std::set<size_t>& set : sets_) {
    int64_t bits = 0;
    for (const ExpressionPtr& argument : call.arguments)
      bits = 2 * bits + (set.contains(FindEqual(keys_, *argument).value_or(SIZE_MAX)) ? 0 : 1);
    values.push_back(BigIntLiteral(bits));
  }
  return values;
}

RelationPtr GroupBy::Apply(const Dependents& dependents) const {
  if (select_.group_by.empty() && !select_.having && reductions_.entries().empty()) return input_;
  RelationPtr rows = input_;
  ExpressionPtr number;
  if (sets_.size() > 1) {
    rows = MakeExpand(rows, IntLiteral(static_cast<int32_t>(sets_.size())), "a row for each grouping set");
    number = rows->ColumnAt(input_->columns.size());
  }
  Expressions keys = keys_;
  for (size_t k = 0; k < keys.size(); ++k) {
    Expressions is_grouped;
    for (const std::set<size_t>& set : sets_) is_grouped.push_back(BooleanLiteral(set.contains(k)));
    if (!std::ranges::all_of(sets_, [&](const std::set<size_t>& set) { return set.contains(k); }))
      keys[k] = OnlyIf(Pick(number, std::move(is_grouped)), keys[k]);
  }
  if (!WindowedKeys::Find(*rows, keys)) {
    throw NeedsWindow(
        "an aggregate", number != nullptr ? "each grouping set" : "GROUP BY", *input_,
        (select_.group_by.empty() ? select_.items[0].expression : select_.group_by[0]).position);
  }
  const auto in_set = [&](const ExpressionPtr& value) -> ExpressionPtr {
    if (value->IsCall("GROUPING")) return Pick(number, GroupingValues(*value));
    const std::optional<size_t> key = FindEqual(keys_, *value);
    return key ? keys[*key] : nullptr;
  };
  for (ExpressionPtr* dependent : dependents) *dependent = Transform(*dependent, in_set);
  if (number != nullptr) keys.push_back(number);
  return Group(rows, keys, reductions_, dependents);
}

}  // namespace penstock::planner
