#include <algorithm>
#include <array>

#include "planner/errors.h"
#include "planner/functions/functions.h"
#include "planner/rewrite/join_times.h"
#include "planner/rewrite/rules.h"

namespace penstock::planner {
namespace {

// A condition that equates a value of the left input with one of the right.
struct Equality {
  ExpressionPtr condition;
  std::array<ExpressionPtr, 2> sides;  // Each over its own input's columns.
  bool matches_nulls;
};

class JoinResolver {
 public:
  JoinResolver(const Relation& relation, RelationPtr left, RelationPtr right, Expressions conditions)
      : relation_(relation),
        join_(*relation.As<Join>()),
        form_{join_.kind},
        inputs_{std::move(left), std::move(right)},
        residual_(std::move(conditions)) {}

  RelationPtr Resolve() {
    if (join_.as_of != nullptr) return Versioned();
    if (inputs_[1]->IsStatic() && !form_.GivesLone(1)) return External(0);
    if (inputs_[0]->IsStatic() && !form_.GivesLone(0)) return External(1);
    if (inputs_[0]->IsStatic() || inputs_[1]->IsStatic()) {
      throw Refusal(
          std::string(form_.GivesPairs() ? "an outer join that keeps the unmatched rows of a static table"
                                         : "testing the rows of a static table against a stream") +
              " is not supported",
          "which of them stay unmatched is not known until the stream ends; use LEFT JOIN with the "
          "stream on the left");
    }
    if (const std::optional<Equality> same_end = FindSameWindow()) return Windowed(*same_end);
    if (const std::optional<TimeBounds> bounds = TakeTimeBounds(residual_, *inputs_[0], *inputs_[1]))
      return WithinInterval(*bounds);
    return Regular();
  }

 private:
  Error Refusal(const std::string& message, std::string hint) const {
    return Error(message, std::move(hint), join_.position);
  }

  std::optional<Equality> AsEquality(const ExpressionPtr& condition) const {
    const bool matches_nulls = condition->IsCall("IS NOT DISTINCT FROM");
    if (!matches_nulls && !condition->IsCall("=")) return std::nullopt;
    const size_t split = inputs_[0]->columns.size();
    for (size_t left = 0; left < 2; ++left) {
      const ExpressionPtr& a = condition->arguments[left];
      const ExpressionPtr& b = condition->arguments[1 - left];
      const bool has_constant = ReadsOnly(*a, 0, 0) || ReadsOnly(*b, 0, 0);
      if (has_constant || !ReadsOnly(*a, 0, split) || !ReadsOnly(*b, split, SIZE_MAX)) continue;
      return Equality{
          condition,
          {Substitute(a, inputs_[0]->AllColumns()), Substitute(b, inputs_[1]->AllColumns(), split)},
          matches_nulls};
    }
    return std::nullopt;
  }

  void TakeKeys() {
    std::erase_if(residual_, [&](const ExpressionPtr& condition) {
      const std::optional<Equality> equality = AsEquality(condition);
      if (equality) keys_.push_back(*equality);
      return equality.has_value();
    });
  }

  // Of what both sides equate, if they agree.
  TimeRole RoleOf(const Equality& equality) const {
    const TimeRole role = inputs_[0]->RoleOf(*equality.sides[0]);
    return role == inputs_[1]->RoleOf(*equality.sides[1]) ? role : TimeRole::kNone;
  }

  // The equality of the windows' ends, if there is one of their starts too.
  std::optional<Equality> FindSameWindow() const {
    std::optional<Equality> same_end;
    bool same_start = false;
    for (const ExpressionPtr& condition : residual_) {
      const std::optional<Equality> equality = AsEquality(condition);
      const TimeRole role = equality ? RoleOf(*equality) : TimeRole::kNone;
      same_start |= role == TimeRole::kWindowStart || role == TimeRole::kSessionStart;
      if (role == TimeRole::kWindowEnd) same_end = equality;
    }
    return same_start ? same_end : std::nullopt;
  }

  bool KeepsUnmatched(size_t side) const { return form_.GivesLone(side) && join_.kind != JoinKind::kSemi; }
  bool IsPadded(size_t side) const { return form_.GivesLone(1 - side); }

  // The key, and then `time` if there is one.
  Expressions Leading(size_t side, const ExpressionPtr& time = nullptr) const {
    Expressions leading;
    for (const Equality& key : keys_) leading.push_back(key.sides[side]);
    if (time != nullptr) leading.push_back(time);
    return leading;
  }

  // The operators take NULL for a key like any other, so it is removed where it must match nothing.
  RelationPtr WithoutNullKeys(const RelationPtr& laid_out, size_t first_key) const {
    Expressions conditions;
    for (size_t k = 0; k < keys_.size(); ++k) {
      if (!keys_[k].matches_nulls && laid_out->columns[first_key + k].nullable)
        conditions.push_back(MakeIsNotNull(laid_out->ColumnAt(first_key + k)));
    }
    return MakeFilter(laid_out, std::move(conditions));
  }

  // Where unmatched rows are kept, a condition on one side alone says whether a row may match, not whether it
  // is kept. So it becomes one more key, which is TRUE throughout the other side.
  void KeyOnOneSidedConditions() {
    for (size_t side = 0; side < 2; ++side) {
      if (!form_.GivesLone(side)) continue;
      const size_t first = side == 0 ? 0 : inputs_[0]->columns.size();
      const Relation& input = *inputs_[side];
      Expressions conditions;
      // In a full join neither side can lose its NULL keys, so this keeps them apart.
      for (size_t k = 0; side == 0 && join_.kind == JoinKind::kFull && k < keys_.size(); ++k) {
        if (!keys_[k].matches_nulls && keys_[k].sides[0]->nullable && keys_[k].sides[1]->nullable)
          conditions.push_back(MakeIsNotNull(keys_[k].sides[0]));
      }
      const bool has_table = inputs_[1 - side]->IsStatic();
      std::erase_if(residual_, [&](const ExpressionPtr& condition) {
        if (!ReadsOnly(*condition, first, first + input.columns.size()) ||
            (condition->fallible && !has_table))
          return false;
        conditions.push_back(Substitute(condition, input.AllColumns(), first));
        return true;
      });
      if (conditions.empty()) continue;
      Equality& key = keys_.emplace_back();
      key.sides[side] = MakeAnd(std::move(conditions));
      key.sides[1 - side] = BooleanLiteral(true);
    }
  }

  // Of an input of the new join.
  struct LaidOut {
    size_t side;
    RelationPtr relation;
    Expressions restored;  // The side's original columns, in terms of that.
  };

  LaidOut LayOut(size_t side, Expressions leading, bool windowed, bool drops_null_keys) const {
    StateLayout layout(inputs_[side], std::move(leading), windowed);
    Expressions restored = layout.PlaceAllColumns(0);
    const RelationPtr laid_out = layout.Finish();
    return {side, drops_null_keys ? WithoutNullKeys(laid_out, windowed ? 1 : 0) : laid_out,
            std::move(restored)};
  }

  LaidOut LayOutStream(size_t side, const ExpressionPtr& time) const {
    return LayOut(side, Leading(side, time), false, !KeepsUnmatched(side));
  }

  ResolvedJoin Common() const { return {keys_.size(), join_.kind, nullptr, join_.position}; }

  template <typename Node>
  RelationPtr Finish(Node node, const std::array<LaidOut, 2>& inputs) const {
    constexpr bool kWindowed = std::is_same_v<Node, WindowJoin>;
    Relation joined{.inputs = {inputs[0].relation, inputs[1].relation}, .window = relation_.window};
    for (const LaidOut& input : inputs) {
      for (RelationColumn column : input.relation->columns) {
        column.nullable |= IsPadded(input.side);
        joined.columns.push_back(std::move(column));
      }
    }
    for (const char* name : {"has left row", "has right row"})
      joined.columns.push_back({{name, Type::kBoolean, false}});
    const Expressions own = joined.AllColumns();

    std::array<Expressions, 2> restored;
    for (size_t i = 0; i < 2; ++i) {
      const Expressions from(own.begin() + static_cast<ptrdiff_t>(i * inputs[0].relation->columns.size()),
                             own.end());
      for (const ExpressionPtr& value : inputs[i].restored)
        restored[inputs[i].side].push_back(Substitute(value, from));
    }
    Expressions residual;
    for (const ExpressionPtr& condition : residual_)
      residual.push_back(Substitute(condition, Both(restored)));
    const bool is_inner = join_.kind == JoinKind::kInner;
    if (!is_inner && !residual.empty()) {
      const ExpressionPtr matches = MakeAnd(std::exchange(residual, {}));
      if (join_.as_of == nullptr) node.condition = matches;
      // A row meets one version at most, so if the other conditions refuse that, its columns become NULL.
      for (size_t i = 0; join_.as_of != nullptr && i < restored[1].size(); ++i)
        restored[1][i] = OnlyIf(matches, restored[1][i]);
    }
    // A window is the join's own, so it is there even if the side's row is not.
    for (size_t side = 0; kWindowed && side < 2; ++side) {
      for (size_t i = 0; IsPadded(side) && i < restored[side].size(); ++i) {
        if (inputs_[side]->columns[i].DescribesWindow())
          restored[side][i] = OnlyIf(own[own.size() - 2 + side], restored[side][i]);
      }
    }
    joined.node = std::move(node);
    return MakeProjectAs(relation_, MakeFilter(MakeRelation(std::move(joined)), std::move(residual)),
                         form_.GivesPairs() ? Both(restored) : restored[0]);
  }

  static Expressions Both(const std::array<Expressions, 2>& sides) {
    Expressions all = sides[0];
    all.insert(all.end(), sides[1].begin(), sides[1].end());
    return all;
  }

  RelationPtr Windowed(const Equality& same_end) {
    if (inputs_[0]->window != inputs_[1]->window)
      throw Refusal("the two sides of the join have different windows",
                    "give them one size, slide and offset, and times of one type");
    TakeKeys();
    std::erase_if(keys_, [&](const Equality& key) { return RoleOf(key) >= TimeRole::kWindowStart; });
    KeyOnOneSidedConditions();
    const auto lay_out = [&](size_t side) {
      Expressions leading = Leading(side);
      leading.insert(leading.begin(), same_end.sides[side]);
      return LayOut(side, std::move(leading), true, !KeepsUnmatched(side));
    };
    return Finish(WindowJoin{Common()}, {lay_out(0), lay_out(1)});
  }

  RelationPtr WithinInterval(const TimeBounds& bounds) {
    TakeKeys();
    KeyOnOneSidedConditions();
    const bool by_clock = inputs_[0]->columns[bounds.columns[0]].role == TimeRole::kProcessingTime;
    const auto lay_out = [&](size_t side) {
      return LayOutStream(side, by_clock ? Stamp() : inputs_[side]->ColumnAt(bounds.columns[side]));
    };
    return Finish(
        IntervalJoin{Common(), bounds.offsets, by_clock ? engine::Pace::kClock : engine::Pace::kEventTime},
        {lay_out(0), lay_out(1)});
  }

  RelationPtr Regular() {
    if (join_.kind != JoinKind::kInner) {
      const std::string unbounded = " of two streams that is within neither a window nor an interval";
      throw Refusal(
          join_.kind == JoinKind::kSemi
              ? "IN or EXISTS" + unbounded + " is not supported yet"
              : WouldRetract((form_.GivesPairs() ? "an outer join" : "NOT IN or NOT EXISTS") + unbounded),
          "TUMBLE both sides and add a.window_start = b.window_start AND a.window_end = b.window_end, or "
          "add b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' MINUTE; or, if one side is a file to look values "
          "up in, remove its WATERMARK");
    }
    TakeKeys();
    const ExpressionPtr no_time = MakeLiteral(Type::kTimestamp, int64_t{0});
    return Finish(IntervalJoin{Common()}, {LayOutStream(0, no_time), LayOutStream(1, no_time)});
  }

  // A version is chosen by the primary key alone, and other equalities then apply to that version.
  void KeepOnlyPrimaryKey() {
    std::vector<Equality> others = std::exchange(keys_, {});
    for (const size_t column : join_.primary_key) {
      const auto found = std::find_if(others.begin(), others.end(), [&](const Equality& key) {
        const Expression* value = key.sides[1].get();
        if (value->IsCall("CAST") && !value->operation->kernel) value = value->arguments[0].get();
        return value->IsColumn() && value->column == column;
      });
      if (found == others.end()) {
        throw Refusal("a join with a versioned table must equate its primary key, and " +
                          Quoted(inputs_[1]->columns[column].name) + " is left out",
                      "");
      }
      keys_.push_back(*found);
      others.erase(found);
    }
    for (const Equality& other : others) residual_.insert(residual_.begin(), other.condition);
  }

  RelationPtr Versioned() {
    if (join_.kind != JoinKind::kInner && join_.kind != JoinKind::kLeft)
      throw Refusal("FOR SYSTEM_TIME AS OF takes an inner or a left join", "");
    TakeKeys();
    KeepOnlyPrimaryKey();
    const LaidOut versions = LayOutStream(1, inputs_[1]->ColumnAt(join_.version_time));
    const bool is_file = !inputs_[1]->Contains([](const Relation& part) {
      const auto* scan = part.As<Scan>();
      return scan != nullptr ? !scan->table->bounded
                             : part.As<Project>() == nullptr && part.As<Filter>() == nullptr;
    });
    const LaidOut rows = LayOut(0, Leading(0, join_.as_of), false, false);
    return is_file ? Finish(ExternalJoin{Common(), true}, {rows, versions})
                   : Finish(VersionedJoin{Common()}, {rows, versions});
  }

  RelationPtr External(size_t stream) {
    TakeKeys();
    KeyOnOneSidedConditions();
    // Those that can fail have stayed here until now, in the hope of seeing only rows that have a match.
    const size_t split = inputs_[0]->columns.size();
    std::erase_if(residual_, [&](const ExpressionPtr& condition) {
      RelationPtr& table = inputs_[1 - stream];
      const size_t first = stream == 0 ? split : 0;
      if (join_.kind == JoinKind::kInner || !ReadsOnly(*condition, first, first + table->columns.size()))
        return false;
      table = MakeFilter(table, {Substitute(condition, table->AllColumns(), first)});
      return true;
    });
    if (join_.kind != JoinKind::kInner && !residual_.empty()) {
      throw Refusal(std::string(form_.GivesPairs() ? "an outer join" : "a subquery") +
                        " with the condition " + ToString(*residual_[0]) + " is not supported yet",
                    "against a static table, it can equate the two sides, and test each side alone");
    }
    ExternalJoin node{Common()};
    if (node.kind == JoinKind::kRight) node.kind = JoinKind::kLeft;
    return Finish(node, {LayOut(stream, Leading(stream), false, false), LayOutStream(1 - stream, nullptr)});
  }

  const Relation& relation_;
  const Join& join_;
  const engine::JoinForm form_;
  std::array<RelationPtr, 2> inputs_;
  Expressions residual_;  // Over the columns of both inputs.
  std::vector<Equality> keys_;
};

}  // namespace

RelationPtr ResolveJoin(const Relation& join, RelationPtr left, RelationPtr right,
                        const Expressions& conditions) {
  return JoinResolver(join, std::move(left), std::move(right), conditions).Resolve();
}

}  // namespace penstock::planner
