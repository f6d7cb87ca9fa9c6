#include "engine/primitives/reduction.h"

#include <algorithm>
#include <cmath>

#include "engine/base/error.h"
#include "engine/data/fields.h"
#include "engine/primitives/folds.h"

namespace penstock::engine {
namespace {

using namespace folds;

template <typename Fold>
class MergeableReducer final : public FoldingReducer {
  using Input = typename Fold::Input;
  using State = typename Fold::State;

 public:
  MergeableReducer(std::optional<size_t> argument, Layout& layout)
      : argument_(argument), offset_(layout.stride) {
    Fold::AddFields(layout);
    PENSTOCK_CHECK(layout.stride == offset_ + sizeof(State));
  }

  void Start(Columns columns, size_t count, std::byte* first, size_t stride,
             TextArena& texts) const override {
    std::byte* const at = first + offset_;
    ForEachRow(columns, count, [=, &texts](size_t row, const Input& value, bool is_null) {
      State state{};
      if (!is_null) Fold::Add(state, value, texts);
      StoreUnaligned(at + row * stride, state);
    });
  }

  void Update(Columns columns, std::span<std::byte* const> records, TextArena& texts) const override {
    ForEachRow(columns, records.size(),
               [=, &texts, offset = offset_](size_t row, const Input& value, bool is_null) {
                 if (is_null) return;
                 std::byte* at = records[row] + offset;
                 auto state = LoadUnaligned<State>(at);
                 Fold::Add(state, value, texts);
                 StoreUnaligned(at, state);
               });
  }

  void UpdateOne(Columns columns, size_t count, std::byte* record, TextArena& texts) const override {
    auto state = LoadUnaligned<State>(record + offset_);
    if (std::is_same_v<Input, double> && argument_ && !columns[*argument_]->may_have_nulls()) {
      Fold::Merge(state, InLanes(columns[*argument_]->template values<Input>(), count, texts));
    } else {
      ForEachRow(columns, count, [&](size_t, const Input& value, bool is_null) {
        if (!is_null) Fold::Add(state, value, texts);
      });
    }
    StoreUnaligned(record + offset_, state);
  }

  void Merge(const Groups& groups, size_t first, size_t count, std::byte* out, size_t stride) const override {
    for (size_t i = 0; i < count; ++i) StoreUnaligned(out + i * stride + offset_, StateOf(groups[first + i]));
  }

  void Combine(std::span<const Combination> in_order) const override {
    const size_t offset = offset_;
    for (const auto [to, a, b] : in_order) {
      auto state = LoadUnaligned<State>(a + offset);
      Fold::Merge(state, LoadUnaligned<State>(b + offset));
      StoreUnaligned(to + offset, state);
    }
  }

  void Results(const std::byte* first, size_t stride, size_t count, Vector& out) const override {
    Output(count, [&](size_t i) { return LoadUnaligned<State>(first + i * stride + offset_); }, out);
  }

  void Finish(Groups& groups, size_t first, size_t count, Vector& out,
              Workspace& /*workspace*/) const override {
    Output(count, [&](size_t i) { return StateOf(groups[first + i]); }, out);
  }

 private:
  template <typename Function>
  void ForEachRow(Columns columns, size_t count, Function function) const {
    const Vector* column = argument_ ? columns[*argument_] : nullptr;
    const Input* values = column != nullptr ? column->values<Input>() : nullptr;
    const auto value = [=](size_t row) { return std::is_same_v<Fold, CountFold> ? Input{} : values[row]; };
    if (column == nullptr || !column->may_have_nulls()) {
#pragma GCC unroll 4
      for (size_t i = 0; i < count; ++i) function(i, value(i), false);
      return;
    }
    const uint8_t* nulls = column->nulls();
    for (size_t i = 0; i < count; ++i) function(i, value(i), nulls[i] != 0);
  }

  // Each step of floating-point arithmetic waits for the one before, so several go side by side.
  static State InLanes(const Input* values, size_t count, TextArena& texts) {
    State lanes[4] = {};
    size_t i = 0;
    for (; i + std::size(lanes) <= count; i += std::size(lanes)) {
      for (size_t lane = 0; lane < std::size(lanes); ++lane) Fold::Add(lanes[lane], values[i + lane], texts);
    }
    State all{};
    for (const State& lane : lanes) Fold::Merge(all, lane);
    for (; i < count; ++i) Fold::Add(all, values[i], texts);
    return all;
  }

  State StateOf(std::span<const Pair> group) const {
    auto state = LoadUnaligned<State>(group[0].record + offset_);
    for (const Pair& pair : group.subspan(1)) Fold::Merge(state, LoadUnaligned<State>(pair.record + offset_));
    return state;
  }

  template <typename StateAt>
  static void Output(size_t count, StateAt state_at, Vector& out) {
    out.ClearNulls();
    for (size_t i = 0; i < count; ++i) {
      if (!Fold::Result(state_at(i), out.values<typename Fold::Output>()[i])) out.SetNull(i);
    }
  }

  std::optional<size_t> argument_;
  size_t offset_;
};

// Keeps each row's value in the row's own record, and sorts a group's values when it is finished.
template <typename T>
class SortingReducer : public Reducer {
 public:
  SortingReducer(const Reduction& reduction, Layout& layout)
      : argument_(*reduction.argument), field_(layout.Add(kTypeOf<T>, reduction.argument_nullable)) {}

  void Start(Columns columns, size_t count, std::byte* first, size_t stride, TextArena& texts) const final {
    StoreField(field_, *columns[argument_], count, first, stride, texts);
  }

 protected:
  // The pairs of `group` whose values are not NULL, in ascending order.
  std::span<const Pair> SortValues(std::span<Pair> group, Workspace& workspace) const {
    const OrderKey order{.field = field_, .nulls_first = false};
    Refine(group, {&order, 1}, workspace);
    while (!group.empty() && field_.IsNull(group.back().record)) group = group.first(group.size() - 1);
    return group;
  }
  T ValueOf(const Pair& pair) const { return LoadUnaligned<T>(pair.record + field_.offset); }

 private:
  size_t argument_;
  Field field_;
};

template <typename T, typename Fold>
class DistinctReducer final : public SortingReducer<T> {
 public:
  using SortingReducer<T>::SortingReducer;

  void Finish(Groups& groups, size_t first, size_t count, Vector& out, Workspace& workspace) const override {
    TextArena unused(workspace.allocator);
    out.ClearNulls();
    for (size_t i = 0; i < count; ++i) {
      typename Fold::State state{};
      const std::span<const Pair> sorted = this->SortValues(groups[first + i], workspace);
      for (size_t j = 0; j < sorted.size(); ++j) {
        const T value = this->ValueOf(sorted[j]);
        if (j == 0 || !SameKey(value, this->ValueOf(sorted[j - 1]))) Fold::Add(state, value, unused);
      }
      if (!Fold::Result(state, out.values<typename Fold::Output>()[i])) out.SetNull(i);
    }
  }
};

class PercentileReducer final : public SortingReducer<double> {
 public:
  PercentileReducer(const Reduction& reduction, Layout& layout)
      : SortingReducer(reduction, layout), fraction_(reduction.fraction) {}

  void Finish(Groups& groups, size_t first, size_t count, Vector& out, Workspace& workspace) const override {
    out.ClearNulls();
    for (size_t i = 0; i < count; ++i) {
      const std::span<const Pair> sorted = SortValues(groups[first + i], workspace);
      if (sorted.empty()) {
        out.SetNull(i);
        continue;
      }
      const double place = static_cast<double>(sorted.size() - 1) * fraction_;
      const double lower = ValueOf(sorted[static_cast<size_t>(std::floor(place))]);
      const double upper = ValueOf(sorted[static_cast<size_t>(std::ceil(place))]);
      out.values<double>()[i] =
          lower == upper ? lower : (std::ceil(place) - place) * lower + (place - std::floor(place)) * upper;
    }
  }

 private:
  double fraction_;
};

template <typename T, typename Fold>
std::unique_ptr<Reducer> MakeFolding(const Reduction& reduction, Layout& layout) {
  if (reduction.distinct) return std::make_unique<DistinctReducer<T, Fold>>(reduction, layout);
  return std::make_unique<MergeableReducer<Fold>>(reduction.argument, layout);
}

template <typename T, typename Sum>
std::unique_ptr<Reducer> MakeSum(const Reduction& reduction, Layout& layout) {
  if (reduction.distinct || reduction.argument_nullable)
    return MakeFolding<T, SumFold<T, Sum>>(reduction, layout);
  return std::make_unique<MergeableReducer<PlainSumFold<T, Sum>>>(reduction.argument, layout);
}

}  // namespace

Type Reduction::ResultType() const {
  if (kind == Kind::kCount) return Type::kBigInt;
  if (kind != Kind::kSum) return argument_type;
  return argument_type.IsReal() ? Type::kDouble
                                : Type{TypeId::kDecimal, kMaxDecimalPrecision, argument_type.scale};
}

std::unique_ptr<Reducer> Reducer::Create(const Reduction& reduction, Layout& layout) {
  using Kind = Reduction::Kind;
  const Lane lane = reduction.argument_type.lane();
  if (reduction.kind == Kind::kPercentile) {
    return std::make_unique<PercentileReducer>(reduction, layout);
  }
  if (reduction.kind == Kind::kSum) {
    if (lane == Lane::kInt) return MakeSum<int64_t, Int128>(reduction, layout);
    if (lane == Lane::kReal) return MakeSum<double, double>(reduction, layout);
    return MakeFolding<Int128, DecimalSumFold>(reduction, layout);
  }
  return WithLane(lane, [&]<typename T>(T) -> std::unique_ptr<Reducer> {
    if (reduction.kind == Kind::kCount) return MakeFolding<T, CountFold>(reduction, layout);
    if (reduction.kind == Kind::kMin) {
      return std::make_unique<MergeableReducer<ExtremeFold<T, false>>>(reduction.argument, layout);
    }
    return std::make_unique<MergeableReducer<ExtremeFold<T, true>>>(reduction.argument, layout);
  });
}

std::optional<std::vector<const FoldingReducer*>> AsFolding(const Reducers& reducers) {
  std::vector<const FoldingReducer*> folding;
  for (const auto& reducer : reducers) {
    folding.push_back(dynamic_cast<const FoldingReducer*>(reducer.get()));
    if (folding.back() == nullptr) return std::nullopt;
  }
  return folding;
}

void KeyedReduce(const Reducers& reducers, Groups& groups, size_t first, size_t count, std::span<Vector> out,
                 Workspace& workspace) {
  for (size_t i = 0; i < reducers.size(); ++i) reducers[i]->Finish(groups, first, count, out[i], workspace);
}

void UnkeyedReduce(std::span<const FoldingReducer* const> reducers, Columns columns, size_t count,
                   std::byte* record, TextArena& texts) {
  for (const auto& reducer : reducers) reducer->UpdateOne(columns, count, record, texts);
}

}  // namespace penstock::engine
